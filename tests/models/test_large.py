"""The route of large graphs, taken by small ones."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import fastgc
from fastgc.backends import choose_backend
from fastgc.metrics import nmi
from fastgc.models import large, start
from fastgc.models.default import ensemble, heat, sample
from fastgc.models.problem import Problem
from fastgc.operators import Hop
from fastgc.relation import Relation, two_mode
from tests.planted import planted_classes, planted_edges, planted_features, planted_words

CLASSES = planted_classes([900, 600, 300, 200])
EDGES, FEATURES = planted_edges(CLASSES, 16), planted_features(CLASSES, signal=0.4)
NOISE = planted_edges(CLASSES, 8, inside=0, seed=1)


def treat_as_large(monkeypatch):
    monkeypatch.setattr(large, "MOST_WHOLE", 500)
    monkeypatch.setattr(large, "_BLOCK_ROWS", 450)
    monkeypatch.setattr(sample, "_ANCHORS", 300)


def make_problem(adjacency=EDGES, features=FEATURES):
    graph = fastgc.Graph(adjacency, features)
    backend = choose_backend("cpu", torch.device("cpu"), torch.float32)
    relations = list(graph.relations.values())
    return Problem(relations, graph.features, 4, backend, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("adjacency", "features", "n_clusters"),
    [
        (EDGES, FEATURES, 4),
        (EDGES, FEATURES, "auto"),
        (EDGES, None, 4),
        (EDGES, planted_words(CLASSES, topical=0.2), 4),
        ([EDGES, NOISE], FEATURES, 4),
        (NOISE, planted_features(CLASSES), 4),
    ],
    ids=["dense", "auto", "no features", "words", "two relations", "features alone"],
)
def test_a_sample_finds_what_the_whole_graph_does(adjacency, features, n_clusters, monkeypatch):
    graph = fastgc.Graph(adjacency, features)
    whole = fastgc.FastGC(4, random_state=0).fit(graph)
    treat_as_large(monkeypatch)
    model = fastgc.FastGC(n_clusters, random_state=0).fit(graph)
    assert nmi(CLASSES, model.labels_) > max(nmi(CLASSES, whole.labels_) - 0.02, 0.9)
    assert (model.relations_, model.has_structure_) == (whole.relations_, True)
    assert model.embedding_.shape == (len(CLASSES), 12)
    np.testing.assert_allclose(np.linalg.norm(model.embedding_, axis=1), 1, atol=1e-5)
    assert 0.8 < model.confidence_.mean() < model.confidence_.max() <= 1 + 1e-6


@pytest.mark.parametrize("features", [FEATURES, planted_words(CLASSES).toarray()[:, :90], None])
def test_blocks_and_slabs_give_the_same_signal(features, monkeypatch):
    problem = make_problem(features=features)
    whole = start.Signal(problem).matrix
    treat_as_large(monkeypatch)
    cut = start.Signal(problem).matrix
    torch.testing.assert_close(cut @ cut[:50].T, whole @ whole[:50].T, atol=1e-3, rtol=0)


def test_hops_stop_where_they_settle_and_only_there(monkeypatch):
    ring = sp.eye_array(len(CLASSES), k=1) + sp.eye_array(len(CLASSES), k=2)
    hops, apply, nodes = [], Hop.apply, torch.arange(0, len(CLASSES), 3)
    monkeypatch.setattr(Hop, "apply", lambda *args: hops.append(apply(*args)))
    counts = []
    for adjacency in planted_edges(CLASSES, 60, inside=0.95), ring:
        problem = make_problem(adjacency, FEATURES[:, :16])
        walk, x = (
            start.mixed_filter(problem, "random_walk", "typical"),
            start.Signal(problem).matrix,
        )
        x, scale = x[:, :16], torch.ones(16)
        (exact,) = heat.heat(walk, x, [12.0], None, scale)
        with monkeypatch.context() as patched:
            treat_as_large(patched)
            hops.clear()
            (found,) = heat.heat(walk, x, [12.0], nodes, scale)
        counts.append(len(hops))
        assert torch.cosine_similarity(found, exact[nodes]).mean() > 0.98
    assert counts[0] <= 4 < 8 <= counts[1]


@pytest.mark.parametrize("kind", ["plain", "weighted", "two-mode"])
def test_neighbors_are_drawn_as_the_random_walk_steps(kind):
    rng = np.random.default_rng(0)
    matrix = sp.random_array((12, 12), density=0.3, rng=rng).tolil()
    matrix[5], matrix[:, 5] = 0, 0
    matrix = matrix.tocsr() > 0 if kind == "plain" else matrix.tocsr()
    relation = two_mode(matrix) if kind == "two-mode" else Relation.from_matrix(matrix)
    drawn = sample._step(relation, np.arange(12).repeat(20_000), rng)
    counts = sp.coo_array((np.ones(len(drawn[0])), drawn), (12, 12)).toarray()
    shares = [
        each / each.sum(1, keepdims=True).clip(1e-9)
        for each in (counts, relation.to_scipy().toarray())
    ]
    np.testing.assert_allclose(*shares, atol=0.025)


def test_new_nodes_of_a_large_graph(monkeypatch):
    old = slice(0, 1800)
    model = fastgc.FastGC(4, random_state=0).fit(EDGES[old, old], features=FEATURES[old])
    graph = fastgc.Graph(EDGES, FEATURES)
    labels, embedding = model.predict(graph), model.transform(graph)
    treat_as_large(monkeypatch)
    np.testing.assert_array_equal(model.predict(graph), labels)
    extended = model.transform(graph)
    np.testing.assert_array_equal(extended[old], model.embedding_)
    assert np.linalg.norm(extended[1800:] - embedding[1800:]) < 0.2 * np.linalg.norm(
        embedding[1800:]
    )


def test_another_default_device_does_not_reach_a_large_fit(method, monkeypatch):
    treat_as_large(monkeypatch)
    with torch.device("meta"):
        labels = method(4, random_state=0, device="cpu").fit_predict(EDGES, features=FEATURES)
    assert nmi(CLASSES, labels) > 0.9


def test_a_depth_whose_first_share_underflows(monkeypatch):
    problem = make_problem()
    walk, x = start.mixed_filter(problem, "random_walk", "typical"), torch.ones(len(CLASSES), 2)
    monkeypatch.setattr(problem.backend, "empty", lambda *shape: torch.full(shape, torch.nan))
    (smoothed,) = heat.heat(walk, x, [800.0], None, torch.ones(2))
    assert ((smoothed > 0.95) & (smoothed < 1)).all()


def test_an_outvoted_favourite_does_not_carry_the_vote(monkeypatch):
    def favouring_the_first(*arguments):
        first, *others = judge(*arguments)
        return [first._replace(score=1.01 * max(each.score for each in others)), *others]

    judge = ensemble.judge
    monkeypatch.setattr(ensemble, "judge", favouring_the_first)
    treat_as_large(monkeypatch)
    features = planted_features(CLASSES, signal=0.25)
    assert fastgc.FastGC(4, random_state=0).fit(EDGES, features=features).depth_ > 1

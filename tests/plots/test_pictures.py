import os
import sys
from importlib import import_module
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.neighbors import NearestNeighbors

import fastgc
from fastgc import plots
from fastgc.plots.adjacency import densities
from fastgc.plots.clusters import sample_nodes
from fastgc.plots.confusion import count_pairs
from fastgc.plots.embedding import lay_out
from fastgc.relation import Relation, two_mode


@pytest.mark.parametrize(
    ("name", "own"), [("FastGC", "score_by_k"), ("SCGC", "training"), ("BTGF", "training")]
)
def test_each_estimator_gets_the_pictures_that_suit_it(graph, models, name, own):
    model = models[name]
    figures = plots.pictures(graph, model)
    assert list(figures) == ["embedding", "adjacency", own, "confusion"]
    drawn = figures[own].axes[0].lines[0].get_ydata()
    scores = [model.scores_[k] for k in sorted(model.scores_)] if name == "FastGC" else None
    np.testing.assert_array_equal(drawn, scores or model.history_["loss"])
    assert len(figures["embedding"].axes[0].collections[0].get_offsets()) == graph.n_nodes


def test_names_stay_text_and_no_global_state_changes(graph, models, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    before, model = matplotlib.rcParams.copy(), models["FastGC"]
    texts = set()
    for figure in plots.adjacency(graph, model), plots.confusion(graph.labels, model):
        plots.save(figure, tmp_path / "picture.svg")
        texts |= set(ElementTree.parse(tmp_path / "picture.svg").getroot().itertext())
    assert {r"$\frac{a$", r"</text>東\x00京", r"$\frac{a$<script>alert(…"} <= texts
    assert dict.__eq__(matplotlib.rcParams, before)


def test_the_layout_keeps_clusters_apart_beyond_its_landmarks(monkeypatch):
    monkeypatch.setattr(import_module("fastgc.plots.embedding"), "_LANDMARKS", 120)
    rng, labels = np.random.default_rng(0), np.arange(900) % 6
    places = lay_out(rng.normal(size=(900, 8)) + 9 * np.eye(8)[labels], labels)
    nearest = NearestNeighbors(n_neighbors=3).fit(places).kneighbors(return_distance=False)
    assert (labels[nearest] == labels[:, None]).mean() > 0.99
    assert len(np.unique(places, axis=0)) == 900


@pytest.mark.parametrize("shape", [(1, 4), (2, 1), (30, 4), (30, 2)])
def test_a_degenerate_graph_is_still_drawn(shape):
    labels = np.zeros(shape[0], int)
    dots = plots.embedding(np.ones(shape), labels).axes[0].collections[0].get_offsets()
    np.testing.assert_array_equal(dots, np.zeros((shape[0], 2)))
    empty = plots.adjacency(sp.csr_array((shape[0], shape[0])), labels)
    assert not empty.axes[0].images[0].get_array().any()


def test_a_sample_keeps_a_tiny_cluster():
    labels = (np.arange(100_000) < 5).astype(int)
    counts = np.bincount(labels[sample_nodes(labels, 1_000)])
    assert 900 < counts[0] < 1_100
    assert counts[1] == 5


@pytest.mark.parametrize("kind", ["weighted", "unweighted", "product"])
@pytest.mark.parametrize("n_cells", [6, 30])
def test_the_adjacency_shows_the_mean_weight_of_each_block(kind, n_cells):
    matrix, labels = sp.random_array((30, 30), density=0.2, rng=0).tocsr(), np.arange(30) % 3
    build = two_mode if kind == "product" else Relation.from_matrix
    relation = build(matrix > 0 if kind == "unweighted" else matrix)
    order = np.lexsort((-relation.degrees, labels))
    ordered, side = relation.to_scipy().toarray()[order][:, order], 30 // n_cells
    sums = ordered.reshape(n_cells, side, n_cells, side).sum((1, 3))
    pairs = np.maximum(side**2 - side * np.eye(n_cells), 1)
    np.testing.assert_allclose(densities(relation, labels, n_cells), sums / pairs, rtol=1e-5)


def test_confusion_follows_the_clusters_and_leaves_out_the_unlabelled():
    counts, classes, clusters = count_pairs(["b", "a", "a", None, "b", "b"], [1, 0, 0, 0, 1, 0])
    assert (counts.tolist(), classes, clusters) == ([[2, 0], [1, 2]], ["a", "b"], ["0", "1"])


def test_many_classes_are_gathered_and_no_node_is_lost():
    counts, classes, clusters = count_pairs(np.arange(500) % 100, np.arange(500) % 50)
    assert (counts.shape, counts.sum()) == ((40, 40), 500)
    assert (classes[-1], clusters[-1]) == ("61 others", "11 others")


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda graph, _: plots.embedding(fastgc.FastGC()), "Call fit first"),
        (lambda graph, _: plots.embedding(np.ones((3, 3))), "and clusters"),
        (lambda graph, _: plots.embedding(np.full((2, 3), np.nan), [0, 1]), "finite"),
        (lambda graph, _: plots.adjacency(graph, [0, 1]), "24 nodes"),
        (lambda graph, _: plots.adjacency(graph, [-1] * 24), "count from 0"),
        (lambda graph, _: plots.confusion(None, [0, 1]), "No node has a true class"),
        (lambda _, models: plots.training(models["FastGC"]), "no history_"),
        (lambda _, models: plots.score_by_k(models["SCGC"]), "no scores_"),
        (lambda _, models: plots.save(plots.training(models["SCGC"]), "a.doc"), r"\.png"),
    ],
)
def test_bad_input_is_explained(graph, models, draw, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=message):
        draw(graph, models)
    assert not os.listdir()

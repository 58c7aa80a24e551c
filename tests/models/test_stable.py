"""What the stable variants choose without labels."""

import numpy as np
import pytest
import torch

import fastgc
from fastgc.backends import choose_backend
from fastgc.metrics import accuracy
from fastgc.models import large
from fastgc.models.btgf import _learned_view
from fastgc.models.default import sample
from fastgc.models.stable import judge
from fastgc.operators import Dense
from fastgc.planted import planted_graph
from tests.planted import planted_classes, planted_edges, planted_features
from tests.support import assert_close, make_graph, refuses

CLASSES = planted_classes([70, 60, 50])
GRAPH = fastgc.Graph(planted_edges(CLASSES), planted_features(CLASSES))
CPU = choose_backend("cpu", torch.device("cpu"), torch.float64)


@pytest.fixture(params=[fastgc.SCGC, fastgc.BTGF])
def method(request):
    return request.param


def test_training_stops_early_and_keeps_the_best_epoch(method):
    model = method(3, epochs=500, patience=2, random_state=0).fit(GRAPH)
    kept = model.choices_["epoch"]
    assert len(model.history_["loss"]) == kept + 20
    shorter = method(3, epochs=kept, random_state=0).fit(GRAPH)
    np.testing.assert_array_equal(model.embedding_, shorter.embedding_)


def test_training_that_does_harm_is_undone(method):
    untrained = method(3, epochs=0, random_state=0).fit(GRAPH)
    model = method(3, learning_rate=100.0, random_state=0).fit(GRAPH)
    assert model.choices_["score"] >= untrained.choices_["score"]
    assert accuracy(CLASSES, model.labels_) > 0.95


def test_a_callback_sees_what_a_shorter_fit_returns(method, monkeypatch):
    monkeypatch.setattr(judge.Cut, "beats", lambda *_: True)  # Every look changes the result.
    seen = {}

    def fit(epochs, callback=None):
        return method(7, epochs=epochs, random_state=0, callback=callback).fit(GRAPH)

    watched = fit(20, lambda now: seen.update({now.epoch: (now.embedding(), now.labels())}))
    assert watched.choices_["epoch"] == 20
    for epochs, model in [(0, fit(0)), (13, fit(13)), (20, fit(20)), (20, watched)]:
        np.testing.assert_array_equal(seen[epochs][0], model.embedding_)
        np.testing.assert_array_equal(seen[epochs][1], model.labels_)


def test_noisier_features_get_a_deeper_filter():
    def depth(signal):
        graph = planted_graph(900, 3, degree=8, inside=0.8, n_features=16, signal=signal).graph()
        return fastgc.SCGC(3, epochs=0, random_state=0).fit(graph).choices_["depth"]

    assert depth(0.15) > depth(3.0)
    assert fastgc.SCGC(3, epochs=0, steps=5).fit(GRAPH).choices_["depth"] == 5


def test_a_relation_of_noise_is_left_out(method):
    relations = {"noise": make_graph("plain", 180), "real": planted_edges(CLASSES)}
    model = method(3, epochs=0, random_state=0).fit(relations, features=GRAPH.features)
    assert model.choices_["relation_weights"] == {"noise": 0, "real": 1}
    assert model.relations_ == ["real"]


@pytest.mark.parametrize("n_features", [0, 16])
def test_a_large_graph_is_judged_on_a_sample(method, n_features, monkeypatch):
    monkeypatch.setattr(large, "MOST_WHOLE", 1000)
    monkeypatch.setattr(sample, "_ANCHORS", 200)
    lengths, cut = set(), judge.Judge.best_cut
    spy = lambda self, z, *rest: lengths.add(len(z)) or cut(self, z, *rest)  # noqa: E731
    monkeypatch.setattr(judge.Judge, "best_cut", spy)
    graph = planted_graph(2000, 3, inside=(0.8, 0.7), n_features=n_features, signal=0.4).graph()
    labels = method(3, batch_size=500, random_state=0).fit_predict(graph)
    assert 200 < min(lengths) == max(lengths) <= 1000
    assert accuracy(graph.labels, labels) > 0.95


@pytest.mark.parametrize("smooth_steps", [0, 2])
def test_btgfs_views_are_the_learned_filter(smooth_steps):
    settings = fastgc.BTGF(order=2, smooth_steps=smooth_steps, loops="one").settings()
    x = torch.tensor(GRAPH.features, dtype=torch.float64)
    view = _learned_view(GRAPH.relations["edges"], Dense(CPU, x), settings)
    assert_close(view.matrix, fastgc.ops.learned_filter(GRAPH, x, 2, 10, smooth_steps=smooth_steps))


def test_the_papers_variants_have_no_patience(method):
    with refuses("patience"):
        method(3, variant="released", patience=2).fit(GRAPH)

"""What every estimator promises."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn.base import clone

import fastgc
from fastgc.metrics import accuracy
from tests.planted import planted_classes, planted_edges, planted_features, planted_words
from tests.support import edge_index, make_graph, refuses

CLASSES = planted_classes([150, 120, 90])
EDGES, FEATURES = planted_edges(CLASSES), planted_features(CLASSES)
GRAPH = fastgc.Graph(EDGES, FEATURES)


@pytest.fixture(params=["SCGC", "BTGF", "FastGC"])
def method(request):
    return getattr(fastgc, request.param)


@pytest.mark.parametrize("n_relations", [1, 3])
@pytest.mark.parametrize("features", [FEATURES, planted_words(CLASSES), None], ids=type)
def test_defaults_find_planted_clusters(method, features, n_relations):
    relations = [planted_edges(CLASSES, seed=seed) for seed in range(n_relations)]
    model = method(3, random_state=0).fit(relations, features=features)
    assert accuracy(CLASSES, model.labels_) > 0.95
    assert len(model.embedding_) == len(CLASSES)
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()


def test_a_column_in_huge_units_does_not_swamp_the_rest(method):
    views = 1e6 * np.random.default_rng(0).random((len(CLASSES), 1))
    labels = method(3, random_state=0).fit_predict(EDGES, features=np.hstack([FEATURES, views]))
    assert accuracy(CLASSES, labels) > 0.95


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_the_features_overall_scale_does_not_matter(method, scale):
    labels = method(3, random_state=0).fit_predict(EDGES, features=np.float32(FEATURES * scale))
    assert accuracy(CLASSES, labels) > 0.95


def test_true_labels_never_reach_a_fit(method):
    told = method(3, random_state=0).fit(fastgc.Graph(EDGES, FEATURES, labels=CLASSES), CLASSES)
    np.testing.assert_array_equal(told.embedding_, method(3, random_state=0).fit(GRAPH).embedding_)


def test_every_form_of_a_graph_gives_one_answer(method):
    expected = method(3, random_state=1).fit_predict(GRAPH)
    for adjacency in EDGES.toarray(), EDGES.T, edge_index(EDGES), fastgc.Graph(EDGES):
        labels = method(3, random_state=1).fit_predict(adjacency, features=sp.csr_array(FEATURES))
        np.testing.assert_array_equal(labels, expected)


def test_global_state_is_left_alone(method):
    def state():
        numpy_state = np.random.get_state()[1].tobytes()  # noqa: NPY002
        return numpy_state, torch.get_rng_state().tolist(), torch.get_num_threads()

    before = state()
    method(3).fit(GRAPH)
    assert state() == before


def test_scikit_learn_conventions(method):
    model = method(3, random_state=5)
    fitted = pickle.loads(pickle.dumps(clone(model).fit(GRAPH)))
    assert fitted.get_params() == model.get_params()
    np.testing.assert_array_equal(fitted.labels_, model.fit_predict(GRAPH))


AWKWARD = {
    "no edges": (make_graph("edgeless", 40), FEATURES[:40], 3),
    "nothing at all": (make_graph("edgeless", 40), None, 3),
    "complete": (make_graph("complete", 40), FEATURES[:40], 3),
    "one hub": (make_graph("star", 40), None, 3),
    "zero features": (make_graph("plain", 40), np.zeros((40, 5)), 3),
    "equal features": (make_graph("plain", 40), np.ones((40, 5)), 3),
    "one feature": (make_graph("plain", 40), FEATURES[:40, :1], 3),
    "many features": (make_graph("messy", 20), planted_features(CLASSES[:20], 500), 3),
    "one cluster": (make_graph("plain", 40), FEATURES[:40], 1),
    "one node each": (make_graph("plain", 12), FEATURES[:12], 12),
    "one node": (np.zeros((1, 1)), FEATURES[:1], 1),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_graphs(method, case):
    adjacency, features, k = AWKWARD[case]
    model = method(k, random_state=0).fit(adjacency, features=features)
    assert np.isfinite(model.embedding_).all()
    assert set(model.labels_) == set(range(model.labels_.max() + 1)) <= set(range(k))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_clusters": 361}, "361.*360 nodes"),
        ({"n_clusters": 0}, "n_clusters"),
        ({"n_clusters": 2.5}, "n_clusters"),
        ({"relations": ["cites"]}, "cites.*edges"),
        ({"device": "tpu"}, "device"),
        ({"dtype": "float16"}, "dtype"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_bad_settings(method, options, cause):
    with refuses(cause):
        method(**{"n_clusters": 3} | options).fit(GRAPH)

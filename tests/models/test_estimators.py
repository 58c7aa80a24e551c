"""What every estimator promises."""

import pickle
import random

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn.base import clone
from threadpoolctl import threadpool_info

import fastgc
from fastgc.metrics import accuracy
from tests.planted import planted_classes, planted_edges, planted_features, planted_words
from tests.support import edge_index, refuses

CLASSES = planted_classes([150, 120, 90])
EDGES, FEATURES = planted_edges(CLASSES), planted_features(CLASSES)
GRAPH = fastgc.Graph(EDGES, FEATURES)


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
        modes = torch.is_grad_enabled(), torch.get_float32_matmul_precision(), np.geterr()
        pools = {each["filepath"]: each["num_threads"] for each in threadpool_info()}
        randomness = numpy_state, random.getstate(), torch.get_rng_state().tolist()
        return randomness, modes, pools, torch.get_num_threads()

    method(3).fit(GRAPH)  # It may load a library with a pool of its own.
    before = state()
    method(3).fit(GRAPH)
    assert state() == before


def test_scikit_learn_conventions(method):
    model = method(3, random_state=5)
    fitted = pickle.loads(pickle.dumps(clone(model).fit(GRAPH)))
    assert fitted.get_params() == model.get_params()
    np.testing.assert_array_equal(fitted.labels_, model.fit_predict(GRAPH))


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

"""Default settings on real data, for every one of several seeds."""

import pytest

import fastgc
from fastgc.metrics import accuracy


@pytest.mark.parametrize(
    ("method", "file", "k", "least"),
    [("SCGC", "cora.npz", 7, 0.68), ("BTGF", "files/ACM3025.mat", 3, 0.9)],
)
def test_accuracy(shared_data, method, file, k, least):
    graph = fastgc.read(shared_data / file)
    for seed in range(5):
        labels = getattr(fastgc, method)(k, random_state=seed).fit_predict(graph)
        assert accuracy(graph.labels, labels) >= least


@pytest.mark.parametrize(("file", "k"), [("yelp.npz", 3), ("blogcatalog.npz", 6)])
def test_a_dense_graph_is_not_smoothed_until_the_features_are_lost(shared_data, file, k):
    graph = fastgc.read(shared_data / file)
    assert (
        accuracy(graph.labels, fastgc.SCGC(k, epochs=0, random_state=0).fit_predict(graph)) > 0.85
    )

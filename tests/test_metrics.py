import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn import metrics as sklearn_metrics

from fastgc import Graph, metrics

HALVES = [0, 0, 0, 1, 1, 1]


def two_triangles(bridge=1.0):
    matrix = np.kron(np.eye(2), 1 - np.eye(3))
    matrix[2, 3] = matrix[3, 2] = bridge
    return matrix


def test_renamed_clusters_score_one():
    scores = metrics.scores([0, 0, 5, 5, 9], [70, 70, 3, 3, 1])
    assert scores == pytest.approx({"acc": 1, "nmi": 1, "ari": 1, "f1": 1})


def test_scores_match_scikit_learn_after_the_matching():
    generator = np.random.default_rng(0)
    true = generator.integers(4, size=300)
    noisy = np.where(generator.random(300) < 0.3, generator.integers(4, size=300), true)
    predicted = torch.tensor([7, 2, 0, 4])[noisy]
    assert metrics.scores(true, predicted) == pytest.approx(
        {
            "acc": sklearn_metrics.accuracy_score(true, noisy),
            "nmi": sklearn_metrics.normalized_mutual_info_score(true, noisy),
            "ari": sklearn_metrics.adjusted_rand_score(true, noisy),
            "f1": sklearn_metrics.f1_score(true, noisy, average="macro"),
        }
    )


def test_more_clusters_than_classes():
    assert metrics.accuracy(HALVES, [0, 0, 1, 2, 2, 2]) == pytest.approx(5 / 6)
    assert metrics.f1(HALVES, [0, 0, 1, 2, 2, 2]) == pytest.approx((0.8 + 1) / 2)


def test_fewer_clusters_than_classes():
    assert metrics.accuracy([0, 0, 1, 2, 2, 2], HALVES) == pytest.approx(5 / 6)
    assert metrics.f1([0, 0, 1, 2, 2, 2], HALVES) == pytest.approx((0.8 + 0 + 1) / 3)


def test_tied_matchings_do_not_depend_on_cluster_numbers():
    true, predicted = [0, 0, 0, 1], np.array([0, 0, 1, 0])
    assert metrics.f1(true, predicted) == metrics.f1(true, 1 - predicted) == pytest.approx(0.5)


@pytest.mark.parametrize(
    "true",
    [[0, -1, 0, 1], [0, np.nan, 0, 1], ["a", None, "a", "b"], ["a", np.nan, "a", "b"]],
)
def test_unlabelled_nodes_are_left_out(true):
    assert metrics.count_labelled(true) == 3
    assert list(metrics.scores(true, [4, 2, 4, 2]).values()) == pytest.approx([1, 1, 1, 1])


def test_nodes_without_a_prediction_still_count():
    assert metrics.accuracy(HALVES, [0, 0, -1, 1, 1, 1]) == pytest.approx(5 / 6)


@pytest.mark.parametrize(
    ("true", "message"),
    [([0, 1, 1], "3 labels.* 2"), ([-1, -1], "no labelled node"), ([[0], [1]], r"shape \(2, 1\)")],
)
def test_bad_labels_are_refused(true, message):
    with pytest.raises(ValueError, match=message):
        metrics.accuracy(true, [0, 1])


@pytest.mark.parametrize("form", [np.asarray, sp.coo_array, Graph])
def test_two_triangles(form):
    graph = form(two_triangles() + np.eye(6))
    assert metrics.modularity(graph, HALVES) == pytest.approx(5 / 14)
    assert metrics.conductance(graph, list("aaabbb")) == pytest.approx(1 / 7)


def test_relations_are_averaged_with_their_weights():
    graph = Graph([two_triangles(), two_triangles(bridge=4)])
    assert metrics.modularity(graph, HALVES) == pytest.approx((5 / 14 + 0.1) / 2)
    assert metrics.conductance(graph, HALVES) == pytest.approx((1 / 7 + 0.4) / 2)


@pytest.mark.parametrize("block", [1, 7, 10_000])
def test_blocks_give_the_dense_formula(monkeypatch, block):
    monkeypatch.setattr("fastgc.blocks._BLOCK_VALUES", block)
    generator = np.random.default_rng(1)
    upper = np.triu(generator.random((31, 31)) * (generator.random((31, 31)) < 0.2), 1)
    matrix = np.pad(upper + upper.T, 2)
    labels = generator.integers(3, size=35)
    degrees = matrix.sum(axis=1)
    surplus = matrix - np.outer(degrees, degrees) / degrees.sum()
    expected = surplus[labels[:, None] == labels].sum() / degrees.sum()
    assert metrics.modularity(matrix, labels) == pytest.approx(expected)


def test_no_edges_or_one_cluster_score_zero():
    for graph, labels in [(np.zeros((6, 6)), HALVES), (two_triangles(0.3), [0] * 6)]:
        assert metrics.modularity(graph, labels) == pytest.approx(0)
        assert metrics.conductance(graph, labels) == 0


def test_labels_must_cover_the_graph():
    with pytest.raises(ValueError, match=r"2 values.* 6 nodes"):
        metrics.modularity(two_triangles(), [0, 1])

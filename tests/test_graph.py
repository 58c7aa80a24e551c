"""The rules by which a Graph reads its input."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from fastgc import Graph
from fastgc.columns import Column
from tests.support import GRAPH_KINDS, SPARSE_FORMS, dense_adjacency, make_graph, randn, refuses

PATH = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
FORMS = {
    **SPARSE_FORMS,
    "numpy": lambda matrix: matrix.toarray(),
    "fortran": lambda matrix: matrix.toarray(order="F"),
    "big_endian": lambda matrix: matrix.toarray().astype(">f8"),
    "lists": lambda matrix: matrix.toarray().tolist(),
    "torch": lambda matrix: torch.tensor(matrix.toarray(), requires_grad=True),
}


def only_relation(graph):
    (relation,) = graph.relations.values()
    return relation


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else matrix


def assert_edges(graph, expected):
    np.testing.assert_array_equal(only_relation(graph).to_scipy().toarray(), expected)


def stored_arrays(graph):
    relation, features = only_relation(graph), graph.features
    values = [features.data, features.indices] if sp.issparse(features) else [features]
    edges = [relation.indptr, relation.indices, relation.weights, relation.diagonal]
    return [*edges, *values, graph.labels, graph.node_names]


def full_graph(features):
    return Graph(2.5 * PATH, features, node_names=["c", "a", "b"], labels=[1, -1, 0])


def test_a_one_way_edge_counts_both_ways_and_the_larger_weight_wins():
    assert_edges(Graph([[0, 2, 0], [5, 0, 0], [0, 0.5, 0]]), [[0, 5, 0], [5, 0, 0.5], [0, 0.5, 0]])


def test_self_loops_are_stored_apart():
    graph = Graph(PATH + np.diag([3, 0, 0.5]))
    assert_edges(graph, PATH)
    assert only_relation(graph).diagonal.tolist() == [3, 0, 0.5]
    assert only_relation(graph).weights is None


def test_stored_zeros_are_not_edges():
    relation = only_relation(Graph.from_edges([0, 1, 2], [1, 2, 2], [1.0, 0.0, 0.0]))
    assert (relation.n_nodes, relation.n_edges) == (3, 1)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(0, 255)), max_size=40))
def test_repeated_edges_add_up_only_if_they_have_weights(edges):
    source, target, weights = np.array(edges, np.uint8).reshape(-1, 3).T
    totals, present = np.zeros((2, 6, 6))
    for row, column, weight in edges:
        if row != column:
            totals[row, column] += weight
            present[row, column] = present[column, row] = 1
    assert_edges(Graph.from_edges(source, target, weights, n_nodes=6), np.maximum(totals, totals.T))
    assert_edges(Graph.from_edges(source, target, n_nodes=6), present)
    assert_edges(Graph(torch.tensor(np.array([source, target])).long(), np.ones((6, 1))), present)


@pytest.mark.parametrize("form", FORMS)
def test_forms(form):
    matrix = make_graph("messy", 23)
    graph = Graph(FORMS[form](matrix), FORMS[form](matrix[:, :7]))
    assert_edges(graph, dense_adjacency(matrix))
    np.testing.assert_array_equal(only_relation(graph).diagonal, matrix.diagonal())
    np.testing.assert_array_equal(dense(graph.features), matrix[:, :7].toarray())


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.float16, np.longdouble])
def test_number_types(dtype):
    graph = Graph(PATH.astype(dtype), PATH.astype(dtype))
    assert_edges(graph, PATH)
    assert graph.features.dtype in (np.float32, np.float64)


@pytest.mark.parametrize("kind", GRAPH_KINDS)
@pytest.mark.parametrize("n", [1, 23])
def test_what_a_relation_derives(n, kind):
    matrix = make_graph(kind, n)
    relation = only_relation(Graph(SPARSE_FORMS["csr_repeats"](matrix)))
    expected = dense_adjacency(matrix).numpy()
    assert relation.indices.tolist() == expected.nonzero()[1].tolist()
    assert relation.n_edges == np.count_nonzero(np.triu(expected))
    assert relation.squared_weight == pytest.approx((expected**2).sum(), rel=1e-12)
    np.testing.assert_allclose(relation.degrees, expected.sum(axis=1), rtol=1e-12)


def test_several_relations_keep_their_names_and_order():
    graph = Graph({"writes": PATH, "cites": sp.csr_array(1 - PATH)})
    edges = [(name, relation.n_edges) for name, relation in graph.relations.items()]
    assert edges == [("writes", 2), ("cites", 1)]
    assert [each.n_edges for each in Graph([1 - PATH, PATH]).relations.values()] == [1, 2]
    assert repr(graph) == "Graph(3 nodes, 0 features, edges {writes: 2, cites: 1})"


def test_the_size_of_a_list_of_edges():
    edges = torch.tensor([[0, 1], [1, 2]])
    assert Graph(edges).n_nodes == 3
    assert Graph(edges, np.ones((5, 2))).n_nodes == 5
    assert Graph([edges, edges + 4]).n_nodes == 7
    assert Graph([edges, np.ones((6, 6))]).n_nodes == 6
    assert Graph(edges, node_names=list("abcd")).n_nodes == 4
    assert Graph.from_edges(*edges, node_names=list("abcd")).n_nodes == 4
    assert Graph.from_edges(*edges, features=np.ones((5, 2))).n_nodes == 5


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_features_are_sparse_if_most_are_zero(form):
    assert sp.issparse(Graph(PATH, form(np.eye(3, 40))).features)
    assert isinstance(Graph(PATH, form(np.ones((3, 40)))).features, np.ndarray)


def test_defaults():
    graph = Graph(PATH)
    assert (graph.features, graph.labels, graph.n_features) == (None, None, 0)
    assert graph.node_names.tolist() == [0, 1, 2]


@pytest.mark.parametrize("n", [1, 2, 7, 40])
def test_features_alone_give_a_nearest_neighbour_graph(n):
    (features,) = randn((n, 3))
    ranks = cdist(features, features).argsort(axis=1).argsort(axis=1)
    near = (ranks >= 1) & (ranks <= 10)
    assert_edges(Graph(None, features), near | near.T)


@pytest.mark.parametrize("features", [np.ones((3, 2)), sp.eye_array(3, 40, format="csr")])
def test_the_graph_owns_its_data(features):
    adjacency, features = sp.csr_array(2.5 * PATH), features.copy()
    names, labels, before = np.array([7, 8, 9]), torch.tensor([0, 1, 0]), dense(features).copy()
    graph = Graph(adjacency, features, node_names=names, labels=labels)
    for array in (adjacency.data, adjacency.indices, names, labels):
        array[:] = 0
    features *= 0
    only_relation(graph).to_scipy().data[:] = 0
    assert_edges(graph, 2.5 * PATH)
    np.testing.assert_array_equal(dense(graph.features), before)
    assert (graph.node_names.tolist(), graph.labels.tolist()) == ([7, 8, 9], [0, 1, 0])


def test_the_input_is_left_unchanged():
    matrix, original = (SPARSE_FORMS["csr_repeats"](make_graph("messy", 60)) for _ in range(2))
    Graph(matrix, matrix)
    for name in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(matrix, name), getattr(original, name))


@pytest.mark.parametrize("features", [np.ones((3, 2)), np.eye(3, 40)], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    "duplicate",
    [lambda graph: graph, copy.deepcopy, lambda graph: pickle.loads(pickle.dumps(graph))],
    ids=["itself", "deepcopy", "pickle"],
)
def test_a_graph_and_its_copies_are_equal_and_read_only(duplicate, features):
    graph = duplicate(full_graph(features))
    for array, expected in zip(*map(stored_arrays, [graph, full_graph(features)]), strict=True):
        np.testing.assert_array_equal(array, expected)
        assert not array.flags.writeable
    with pytest.raises(TypeError, match="assignment"):
        graph.relations["other"] = only_relation(graph)


def broken(array, value):
    matrix = sp.csr_array(PATH)
    getattr(matrix, array)[1] = value
    return matrix


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"adjacency": np.ones((3, 4))}, r"square.*\(3, 4\)"),
        ({"adjacency": np.ones(3)}, "matrix"),
        ({"adjacency": np.ones((0, 0))}, "no nodes"),
        ({"adjacency": []}, "no relation"),
        ({"adjacency": None}, "both are None"),
        ({"adjacency": "edges.csv"}, "fastgc.read"),
        ({"adjacency": [["a"]]}, "real numbers"),
        ({"adjacency": PATH * 1j}, "complex"),
        ({"adjacency": -PATH}, "negative weight: -1 at row 0, column 1"),
        ({"adjacency": sp.csr_array(PATH) * np.nan}, "NaN at row 0, column 1"),
        ({"adjacency": sp.coo_array(PATH) * np.inf}, "finite"),
        ({"adjacency": {"good": PATH, "bad": -PATH}}, "'bad'"),
        ({"adjacency": [PATH, np.ones((4, 4))]}, "same nodes"),
        ({"adjacency": broken("indices", 3)}, "index 3"),
        ({"adjacency": broken("indices", -1)}, "index -1"),
        ({"adjacency": broken("indptr", 9)}, "indptr"),
        ({"features": np.ones((4, 2))}, "4 rows.*3 nodes"),
        ({"features": np.ones((3, 0))}, "no columns"),
        ({"features": np.ones(3)}, "features must be a matrix"),
        ({"features": [[1], [np.nan], [1]]}, "NaN at row 1, column 0"),
        ({"features": sp.eye_array(3, 40) * np.inf}, "inf at row 0, column 0"),
        ({"node_names": ["a", "b", "a"]}, "'a' twice"),
        ({"node_names": ["a", "b"]}, "node_names"),
        ({"labels": [0, 1]}, "labels"),
        ({"columns": [Column("age", "number", 0, 1)]}, "within the 0 features"),
        ({"adjacency": torch.tensor([[0], [2 * 10**9]])}, "only 1 edges"),
    ],
)
def test_bad_input(arguments, cause):
    with refuses(cause):
        Graph(**{"adjacency": PATH} | arguments)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"target": [1]}, "one target"),
        ({"target": [1.0, 1.0]}, "integers"),
        ({"target": [1, -1]}, "node -1"),
        ({"target": [1, 10**15]}, "only 2 edges"),
        ({"n_nodes": 1}, "node 1"),
        ({"weights": [1]}, "one weight"),
        ({"weights": [2, -1]}, "edge 1 has -1"),
        ({"weights": [np.nan, 1]}, "edge 0 has nan"),
    ],
)
def test_bad_edges(arguments, cause):
    with refuses(cause):
        Graph.from_edges(**{"source": [0, 0], "target": [1, 1]} | arguments)

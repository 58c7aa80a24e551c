import numpy as np
import pytest
import torch

from fastgc import Graph
from fastgc.relation import two_mode
from tests.support import refuses

pyg = pytest.importorskip("torch_geometric")

INDEX = torch.tensor([[0, 1, 1], [1, 0, 2]])
WRITES = np.array([[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]])
APPEARS = np.array([[1, 0], [0, 1], [0, 1], [1, 0]])


def adjacency(graph, name="edges"):
    return graph.relations[name].to_scipy().toarray()


@pytest.fixture
def library():
    data = pyg.data.HeteroData()
    data["author"].x, data["author"].y = torch.eye(3), torch.tensor([0, 0, 1])
    data["paper"].x, data["venue"].num_nodes = torch.ones(4, 2), 2
    for kind, matrix in {
        ("author", "writes", "paper"): WRITES,
        ("paper", "rev_writes", "author"): WRITES.T,
        ("paper", "in", "venue"): APPEARS,
    }.items():
        data[kind].edge_index = torch.tensor(np.array(matrix.nonzero()))
    return data


@pytest.mark.parametrize("form", [torch.clone, pyg.EdgeIndex])
def test_data(form):
    x, y, weights = torch.ones(4, 2), torch.tensor([[1], [0], [1], [0]]), torch.tensor([2.0, 2, 3])
    graph = Graph(pyg.data.Data(x, form(INDEX), y=y, edge_weight=weights))
    assert adjacency(graph)[1].tolist() == [2, 0, 3, 0]
    assert (graph.n_features, graph.labels.tolist()) == (2, [1, 0, 1, 0])
    assert Graph(form(INDEX)).relations["edges"].n_edges == 2


def test_edge_attributes_and_other_targets_are_not_guessed():
    data = pyg.data.Data(None, INDEX, torch.tensor([[2.0], [2], [3]]), torch.ones(1), num_nodes=3)
    assert (Graph(data).relations["edges"].weights, Graph(data).labels) == (None, None)
    assert adjacency(Graph(data, weight="edge_attr"))[1].tolist() == [2, 0, 3]


def test_a_sparse_tensor_or_no_edges():
    matrix = torch.sparse_coo_tensor(INDEX, torch.ones(3), (3, 3), check_invariants=True)
    assert Graph(pyg.data.Data(adj_t=matrix, num_nodes=3)).relations["edges"].n_edges == 2
    assert list(Graph(pyg.data.Data(torch.eye(3))).relations) == ["neighbors"]


def test_by_default_the_labelled_nodes_are_linked_through_their_neighbours(library):
    graph = Graph(library)
    assert list(graph.relations) == ["author-writes-paper"]
    expected = two_mode(WRITES).to_scipy().toarray()
    np.testing.assert_array_equal(adjacency(graph, "author-writes-paper"), expected)
    assert (graph.n_features, graph.labels.tolist()) == (3, [0, 0, 1])
    assert len(Graph(library, node_type="paper").relations) == 2


@pytest.mark.parametrize(
    "path",
    [
        ["author", "paper", "venue", "paper", "author"],
        [
            ("author", "writes", "paper"),
            ("paper", "venue"),
            ("venue", "paper"),
            ("paper", "author"),
        ],
    ],
)
def test_a_meta_path_counts_paths(library, path):
    half = WRITES @ APPEARS
    graph = Graph(library, meta_paths={"APVPA": path})
    np.testing.assert_array_equal(adjacency(graph, "APVPA"), half @ half.T * (1 - np.eye(3)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"node_type": "editor"}, "no 'editor'.*'venue'"),
        ({"meta_paths": [["author", "paper"]]}, "back to it"),
        ({"meta_paths": [["author", "venue", "author"]]}, "No edges make"),
        ({"meta_paths": ["author", "paper", "author"]}, "list of paths"),
    ],
)
def test_bad_choices(library, options, cause):
    with refuses(cause):
        Graph(library, **options)

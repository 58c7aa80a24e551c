"""Other libraries' graphs give the graph that their matrix would, under their own names."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fastgc
from fastgc import Graph
from tests.planted import planted_classes, planted_edges
from tests.support import refuses

nx, igraph, pd = map(pytest.importorskip, ["networkx", "igraph", "pandas"])

CLASSES = planted_classes([20, 20])
EDGES = Graph(planted_edges(CLASSES)).relations["edges"].to_scipy().tocoo()
WEIGHTS = 1.0 + (EDGES.row + EDGES.col) % 3
X = np.random.default_rng(0).standard_normal((40, 3)) + CLASSES[:, None]
NAMES = [f"n{number}" for number in range(40, 0, -1)]
EXPECTED = Graph.from_edges(*EDGES.coords, WEIGHTS, X)


def as_networkx(kind=nx.Graph):
    graph = kind()
    for name, x, label in zip(NAMES, X, CLASSES, strict=True):
        graph.add_node(name, x=x, club=label, size=x[0])
    for source, target, weight in zip(*EDGES.coords, WEIGHTS, strict=True):
        if source < target:
            graph.add_edge(NAMES[source], NAMES[target], weight=weight)
    return graph


def as_frames(library):
    source, target = (np.array(NAMES)[each] for each in EDGES.coords)
    edges = library.DataFrame({"source": source, "target": target, "weight": WEIGHTS})
    return edges, library.DataFrame({"id": NAMES, "a": X[:, 0], "b": X[:, 1], "c": X[:, 2]})


OBJECTS = {
    "networkx": lambda: (as_networkx(), None),
    "directed": lambda: (as_networkx(nx.MultiDiGraph), None),
    "igraph": lambda: (igraph.Graph.from_networkx(as_networkx()), None),
    "pandas": lambda: as_frames(pd),
    "polars": lambda: as_frames(pl),
    "pandas_matrix": lambda: (nx.to_pandas_adjacency(as_networkx()), X),
    "joined_by_index": lambda: (as_networkx(), as_frames(pd)[1].set_index("id")[::-1]),
    "joined_by_column": lambda: (as_networkx(), as_frames(pl)[1][::-1]),
    "named_by_index": lambda: (EXPECTED.relations, as_frames(pd)[1].set_index("id")),
}


def adjacency(graph):
    return graph.relations["edges"].to_scipy().toarray()


@pytest.mark.parametrize("kind", OBJECTS)
def test_every_object_gives_the_same_graph_and_clusters(kind):
    edges, features = OBJECTS[kind]()
    graph = Graph(edges, features)
    np.testing.assert_array_equal(adjacency(graph), adjacency(EXPECTED))
    np.testing.assert_array_equal(graph.features, X)
    assert graph.node_names.tolist() == NAMES
    np.testing.assert_array_equal(
        fastgc.cluster(edges, 2, features=features, random_state=0),
        fastgc.cluster(EXPECTED, 2, random_state=0),
    )


def test_attributes_are_chosen_by_name():
    graph = Graph(as_networkx(), ["size", "x"], labels="club", weight=None)
    assert graph.feature_names.tolist() == ["size", "x[0]", "x[1]", "x[2]"]
    np.testing.assert_array_equal(graph.features, X[:, [0, 0, 1, 2]])
    np.testing.assert_array_equal(graph.labels, CLASSES)
    assert graph.relations["edges"].weights is None


def test_other_attributes_are_not_features():
    karate = nx.karate_club_graph()
    nx.set_node_attributes(karate, 1.5, "x")
    assert Graph(karate).features is None


@pytest.mark.parametrize("names", [[1, "1", 2.5], [(0, 0), (0, 1), (1, 0)], [-1, 2**63, 5]])
def test_names_stay_what_they_are(names):
    assert Graph(nx.path_graph(names)).node_names.tolist() == names


def test_parallel_edges_add_up_only_if_they_have_weights():
    graph = nx.MultiGraph([(0, 1), (1, 0), (1, 2)])
    assert adjacency(Graph(graph))[1].tolist() == [1, 0, 1]
    graph.add_edge(1, 0, weight=0.5)
    assert adjacency(Graph(graph))[1].tolist() == [2.5, 0, 1]


def test_a_matrix_of_features_follows_the_numbers_in_a_frame_of_edges():
    graph = Graph(pd.DataFrame({"source": [2, 1], "target": [1, 3]}), X[:4])
    assert graph.node_names.tolist() == [0, 1, 2, 3]
    assert graph.relations["edges"].degrees.tolist() == [0, 2, 1, 1]


def test_a_frame_of_features_may_hold_categories_and_classes():
    nodes = pd.DataFrame({"a": X[:, 0], "team": ["red", "blue"] * 20, "truth": CLASSES})
    graph = Graph(EDGES, nodes, labels="truth")
    assert [(each.name, each.kind) for each in graph.columns] == [
        ("a", "number"),
        ("team", "category"),
    ]
    assert fastgc.metrics.nmi(graph.labels, CLASSES) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"weight": "cost"}, "no attribute 'cost'.*'weight'"),
        ({"wieght": "cost"}, "no option 'wieght'.*'weight'"),
        ({"features": pd.DataFrame(X, index=range(1, 41))}, "index of features"),
        ({"adjacency": nx.karate_club_graph(), "features": "club"}, "must be a number"),
        ({"adjacency": [as_networkx()]}, "own order"),
        ({"adjacency": nx.Graph()}, "no nodes"),
        ({"adjacency": EDGES, "labels": "club"}, "no table or object"),
    ],
)
def test_bad_input(arguments, cause):
    with refuses(cause):
        Graph(**{"adjacency": as_networkx()} | arguments)


def test_a_matrix_loads_no_other_library():
    libraries = {"anndata", "h5py", "igraph", "networkx", "pandas", "polars", "torch_geometric"}
    code = f"import sys, fastgc; fastgc.Graph([[0.0]]); print({libraries} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("name", ["edges.csv", Path("edges.csv")])
def test_the_name_of_a_file_is_sent_to_read(name):
    with refuses(r"fastgc\.read"):
        fastgc.cluster(name, 2)

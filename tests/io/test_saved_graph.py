from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import fastgc
from fastgc import Graph
from fastgc.columns import Column
from fastgc.io.archive import read_archive, write_archive
from fastgc.relation import meta_path
from tests.support import refuses

VERSION_1 = Path(__file__).parent / "saved" / "graph_v1.npz"
PATH = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
SPARSE = np.eye(3, 40)


def whole_graph(features=SPARSE):
    """What the file of each version holds."""
    return Graph(
        {"plain": PATH, "a/b": 2.5 * PATH + np.eye(3), "paths": meta_path([PATH, PATH])},
        features,
        node_names=np.fromiter(["007", 7, (1, "é")], object),
        feature_names=[f"f{column}" for column in range(features.shape[1])],
        labels=[1, -1, 0],
        columns=[Column("age", "number", 0, 1, fill=0.5), Column("team", "category", 1, 2, ["x"])],
    )


def as_lists(graph):
    relations = [
        (name, type(each), each.to_scipy().toarray().tolist(), each.diagonal.tolist())
        for name, each in graph.relations.items()
    ]
    features = None if graph.features is None else sp.csr_array(graph.features).toarray().tolist()
    vectors = (
        np.asarray(v).tolist() for v in (graph.node_names, graph.feature_names, graph.labels)
    )
    return relations, type(graph.features), features, *vectors, graph.columns


@pytest.mark.parametrize(
    "make", [whole_graph, lambda: whole_graph(np.ones((3, 2), "f4")), lambda: Graph(np.eye(2))]
)
def test_a_graph_comes_back_whole(tmp_path, make):
    make().save(tmp_path / "a.npz")
    graph = fastgc.read(tmp_path / "a.npz")
    graph.save(tmp_path / "a.npz")  # The open graph keeps the file that was replaced.
    assert as_lists(graph) == as_lists(fastgc.read(tmp_path / "a.npz")) == as_lists(make())


def test_version_1_is_still_read():
    assert as_lists(fastgc.read(VERSION_1)) == as_lists(whole_graph())
    assert list(fastgc.read(VERSION_1, relations="paths").relations) == ["paths"]


@pytest.mark.parametrize("features", [SPARSE, np.ones((3, 2))])
def test_arrays_are_mapped_and_not_copied(tmp_path, features):
    whole_graph(features).save(tmp_path / "a.npz")
    graph = fastgc.read(tmp_path / "a.npz")
    values = graph.features.data if sp.issparse(graph.features) else graph.features
    edges, paths = graph.relations["a/b"], graph.relations["paths"]
    for owner in values, edges.indices, edges.weights, paths.factors[0].indices:
        while isinstance(owner, np.ndarray):
            owner = owner.base
        assert type(owner).__name__ == "mmap"
    found, expected = (fastgc.cluster(g, 2, random_state=0) for g in (graph, whole_graph(features)))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("relations/0/indices", np.int32([1, 0, 3, 1])),
        ("relations/0/indices", np.int32([1, 2, 0, 1])),
        ("relations/0/indices", np.int32([2, 0, 2, 1])),
        ("relations/0/indices", np.int8([1, 0, 2, 1])),
        ("relations/0/indptr", np.int64([0, 9, 3, 4])),
        ("relations/0/diagonal", np.zeros(2)),
        ("relations/1/weights", np.ones(3)),
        ("relations/1/weights", np.full(4, np.nan)),
        ("relations/1/diagonal", None),
        ("relations/2/factors/1/shape", np.array([3, 4])),
        ("relations/2/factors/0/indices", np.int32([1, 7])),
        ("features/indices", np.int32([0, 1, 40])),
    ],
)
def test_wrong_arrays_under_right_checksums_are_refused(tmp_path, name, value):
    version, metadata, arrays = read_archive(VERSION_1, "graph")
    del arrays[name]
    arrays |= {} if value is None else {name: value}
    write_archive(tmp_path / "a.npz", "graph", version, metadata, arrays)
    with refuses("damaged"):
        fastgc.read(tmp_path / "a.npz")


def test_a_later_version_and_another_ending_are_refused(tmp_path):
    write_archive(tmp_path / "a.npz", "graph", 2, {}, {"new": np.ones(2)})
    with refuses("version 2.*Upgrade"):
        fastgc.read(tmp_path / "a.npz")
    with refuses(r"end in \.npz"):
        Graph(PATH).save(tmp_path / "a.graph")

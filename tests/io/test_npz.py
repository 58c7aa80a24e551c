import numpy as np
import pytest

from fastgc import read

ARRAYS = {
    "relations": ["path", "heavy"],
    "path_indptr": [0, 1, 2, 2],
    "path_indices": [1, 2],
    "heavy_indptr": [0, 1, 1, 1],
    "heavy_indices": [2],
    "heavy_data": [2.5],
    "features_indptr": [0, 1, 1, 2],
    "features_indices": [0, 1],
    "features_data": [3.0, 4.0],
    "features_shape": [3, 2],
    "labels": [1, -1, 0],
}


@pytest.fixture
def save(tmp_path):
    def save(**changes):
        arrays = {name: value for name, value in (ARRAYS | changes).items() if value is not None}
        np.savez(tmp_path / "graph.npz", **arrays)
        return tmp_path / "graph.npz"

    return save


def test_reads_every_array(save):
    graph = read(save())
    assert graph.relations["path"].to_scipy().toarray().tolist() == [
        [0, 1, 0],
        [1, 0, 1],
        [0, 1, 0],
    ]
    assert graph.relations["heavy"].degrees.tolist() == [2.5, 0, 2.5]
    assert graph.features.tolist() == [[3, 0], [0, 0], [0, 4]]
    assert graph.labels.tolist() == [1, -1, 0]


def test_relations_are_chosen_by_name(save):
    assert list(read(save(), relations="heavy").relations) == ["heavy"]
    with pytest.raises(ValueError, match=r"no relation 'x'.*'path', 'heavy'"):
        read(save(), relations=["x"])


def test_a_table_replaces_the_features_and_gives_the_order(save, tmp_path):
    (tmp_path / "nodes.csv").write_text("id,x\n1,10\n2,20\n0,30\n")
    graph = read(save(), tmp_path / "nodes.csv")
    assert graph.features.tolist() == [[10], [20], [30]]
    assert graph.relations["path"].degrees.tolist() == [2, 1, 1]
    assert graph.labels.tolist() == [-1, 0, 1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"path_indptr": [0, 2, 1, 2]}, "'path' has a broken indptr"),
        ({"path_indptr": []}, "'path' has a broken indptr"),
        ({"path_indptr": [0, 1, 1, 1]}, "indptr ends at 1"),
        ({"path_indices": [1, 3]}, "index 3, outside 0 to 2"),
        ({"path_indices": [1.0, 2.0]}, "'path_indices' holds float64"),
        ({"path_indices": None}, "'path_indices' is missing"),
        ({"features_data": None}, "'features_data' is missing"),
        ({"features_shape": [3]}, "'features_shape' is"),
        ({"heavy_data": [1.0, 2.0]}, "1 indices and 2 values"),
        ({"labels": np.array([{}, {}, {}])}, "'labels' .* pickled"),
        ({"relations": None}, "not fastgc's npz layout.*'path_indptr'"),
    ],
)
def test_broken_archives_are_refused(save, changes, message):
    with pytest.raises(ValueError, match=message):
        read(save(**changes))


def test_a_truncated_archive_is_refused(save):
    path = save()
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(ValueError, match="not a whole npz file"):
        read(path)


def test_an_option_for_another_format_is_refused(save):
    with pytest.raises(ValueError, match="--weight applies only to an edge list"):
        read(save(), weight="w")


def test_cora(shared_data):
    graph = read(shared_data / "cora.npz")
    assert (graph.n_nodes, graph.n_features, graph.relations["edges"].n_edges) == (2708, 1433, 5278)

"""One graph in every format."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import scipy.io
import scipy.sparse as sp

import fastgc
from fastgc import read
from tests.planted import planted_classes, planted_edges, planted_words

CLASSES = planted_classes([20] * 3)
ADJACENCY = planted_edges(CLASSES, degree=8).astype(float)
WORDS = (planted_words(CLASSES, words=39, length=8) > 0).astype(float)
EDGES = pl.DataFrame(dict(zip(("source", "target"), ADJACENCY.nonzero(), strict=True)))
NODES = pl.DataFrame(WORDS.toarray()).with_columns(label=CLASSES).with_row_index("id")
EXPECTED = fastgc.Graph(ADJACENCY, WORDS)
FORMATS = {}

pytestmark = pytest.mark.usefixtures("write")


def a_format(save):
    FORMATS[save.__name__] = save
    return save


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def csr_parts(prefix, matrix):
    return {prefix + part: getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)


@a_format
def csv():
    EDGES.write_csv("e.csv")
    NODES.write_csv("n.csv")
    return read("e.csv", "n.csv")


@a_format
def compressed():
    text = "# Nodes: 60\n# FromNodeId\tToNodeId\n" + EDGES.write_csv(None, include_header=False)
    Path("e.txt.gz").write_bytes(gzip.compress(text.replace(",", "\t").encode()))
    Path("n.csv.bz2").write_bytes(bz2.compress(NODES.drop("label").write_csv().encode()))
    Path("y.txt.xz").write_bytes(lzma.compress("\n".join(map(str, CLASSES)).encode()))
    return read("e.txt.gz", "n.csv.bz2", labels="y.txt.xz")


@a_format
def zipped_csv():
    zipped("e.zip", {"e.csv": EDGES.write_csv(), "__MACOSX/._e.csv": "", "README": ""})
    Path("x.npy.gz").write_bytes(gzip.compress(npy(WORDS.toarray())))
    NODES["label", "id"].reverse().write_csv("y.csv")
    return read("e.zip", "x.npy.gz", labels="y.csv")


@a_format
def parquet():
    EDGES.write_parquet("e.parquet")
    NODES.select("id", "label", x=WORDS.toarray()).write_parquet("n.parquet")
    return read("e.parquet", "n.parquet")


@a_format
def polars_frames():
    return read(EDGES, NODES.lazy())


@a_format
def pandas_frames():
    pd = pytest.importorskip("pandas")
    edges = pd.DataFrame(EDGES.cast(pl.Float64).to_dict(as_series=False))
    graph = read(edges, pd.DataFrame(WORDS.toarray()).assign(label=CLASSES))
    assert graph.node_names.tolist() == list(range(60))
    return graph


@a_format
def matrix_as_csv():
    np.savetxt("a.csv", ADJACENCY.toarray(), "%d", ",")
    NODES.with_columns(pl.col("id") + 1).write_csv("n.csv")
    return read("a.csv", "n.csv")


@a_format
def named_matrix_as_csv():
    names = [f"n{number}" for number in range(60)]
    matrix = pl.DataFrame(ADJACENCY.toarray(), names, orient="row")
    matrix.select(pl.Series("name", names), *names[::-1]).write_csv("a.csv")
    NODES.with_columns(id=pl.Series(names)).write_csv("n.csv")
    return read("a.csv", "n.csv")


@a_format
def matrix_market():
    scipy.io.mmwrite("a.mtx", ADJACENCY.maximum(ADJACENCY.T), field="pattern", symmetry="symmetric")
    Path("a.mtx.gz").write_bytes(gzip.compress(Path("a.mtx").read_bytes()))
    scipy.io.mmwrite("x.mtx", WORDS.toarray())
    np.save("y.npy", np.eye(3)[CLASSES])
    return read("a.mtx.gz", "x.mtx", labels="y.npy")


@a_format
def numpy_edges():
    np.save("a.npy", EDGES.to_numpy())
    NODES.drop("id").write_csv("n.csv")
    return read("a.npy", "n.csv", id="none")


@a_format
def scipy_npz():
    sp.save_npz("a.npz", ADJACENCY.tocoo())
    sp.save_npz("x.npz", WORDS.tocsc())
    np.save("y.npy", CLASSES + 1)
    return read("a.npz", "x.npz", labels=Path("y.npy"))


@a_format
def gnn_benchmark():
    notes = np.array({"pickled": True})
    arrays = csr_parts("adj_", ADJACENCY) | csr_parts("attr_", WORDS)
    np.savez("g.npz", **arrays, labels=CLASSES, metadata=notes, node_names=notes)
    return read("g.npz")


@a_format
def gnn_benchmark_with_dots():
    arrays = csr_parts("adj_matrix.", ADJACENCY)
    arrays |= csr_parts("labels_", sp.csr_array(np.eye(3)[CLASSES]))
    np.savez("g.npz", **arrays, attr_matrix=WORDS.toarray())
    return read("g.npz")


@a_format
def plain_npz():
    mask = np.ones((60, 2), bool)
    np.savez("g.npz", edge_index=EDGES.to_numpy().T, x=WORDS.toarray(), y=CLASSES, val_mask=mask)
    return read("g.npz")


@a_format
def scgc_zip():
    arrays = {"adj": ADJACENCY.toarray(), "feat": WORDS.toarray(), "label": CLASSES}
    zipped("g.zip", {f"my_g/my_g_{name}.npy": npy(array) for name, array in arrays.items()})
    return read("g.zip")


@a_format
def musae():
    EDGES.write_csv("e.csv")
    lists = {node: [*row.indices.tolist(), int(row.indices[0])] for node, row in enumerate(WORDS)}
    Path("x.json").write_text(json.dumps(lists))
    NODES.select("id", other=-1, kind="label").write_csv("y.csv")
    return read("e.csv", "x.json", labels="y.csv", label_column="kind")


@a_format
def linqs():
    EDGES.write_csv("g.cites", separator="\t", include_header=False)
    NODES.cast(pl.Int8).write_csv("g.content", separator="\t", include_header=False)
    return read("g.cites")


@a_format
def matlab_edges():
    scipy.io.savemat("g.mat", {"edges": EDGES.to_numpy() + 1.0, "X": WORDS, "gnd": CLASSES + 1})
    return read("g.mat")


@a_format
def matlab_hdf5():
    h5py = pytest.importorskip("h5py")
    with h5py.File("g.mat", "w", userblock_size=512) as file:
        sparse, by_column = file.create_group("#refs#/a"), ADJACENCY.tocsc()
        sparse.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=np.uint64(60))
        sparse["data"] = by_column.data
        sparse["ir"], sparse["jc"] = np.uint64(by_column.indices), np.uint64(by_column.indptr)
        file.create_dataset("A", data=[[sparse.ref]], dtype=h5py.ref_dtype)
        file["data/fea"], file["data/gnd"] = WORDS.toarray().T, CLASSES[None] + 1.0
        file["title"], file["none"] = np.uint16([[104], [105]]), np.uint64([0, 0])
        file["title"].attrs["MATLAB_class"] = np.bytes_("char")
        file["none"].attrs["MATLAB_empty"] = np.uint8(1)
    return read("g.mat")


@a_format
def saved_graph_with_a_table():
    backwards = ADJACENCY[::-1][:, ::-1]
    fastgc.Graph(backwards, node_names=np.arange(60)[::-1]).save("g.npz")
    return read("g.npz", NODES)


@pytest.fixture(scope="module")
def clusters():
    return fastgc.cluster(EXPECTED, 3, depth=2, random_state=0)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_graph_and_clusters(name, clusters):
    graph = FORMATS[name]()
    (relation,) = graph.relations.values()
    assert (relation.to_scipy() != EXPECTED.relations["edges"].to_scipy()).nnz == 0
    assert (sp.csr_array(graph.features) != WORDS).nnz == 0
    np.testing.assert_array_equal(graph.labels, CLASSES)
    np.testing.assert_array_equal(fastgc.cluster(graph, 3, depth=2, random_state=0), clusters)


def test_a_file_for_each_relation(write):
    files = write("work.csv", "from,to\na,b\n"), write("home.txt", "c b 2\n")
    graph = read(files)
    assert graph.node_names.tolist() == ["a", "b", "c"]
    degrees = {name: each.degrees.tolist() for name, each in graph.relations.items()}
    assert degrees == {"work": [1, 1, 0], "home": [0, 2, 2]}
    assert list(read({"x": files[0], "y": files[1]}, relations="y").relations) == ["y"]


def test_json_vectors_are_not_lists_of_features(write):
    graph = read(write("e.csv", "a,b\n"), write("x.json", '{"b": [0, 0, 1], "a": [2, 1, 1]}'))
    assert graph.features.tolist() == [[0, 0, 1], [2, 1, 1]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.npy", npy(np.array([{}])), "pickled objects, which are never loaded"),
        ("a.npy", npy(np.eye(9))[:200], "damaged"),
        ("a.npy", npy(np.ones((3, 4))), "not square.*--bipartite"),
        ("a.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 3\n1 2 1\n", "not a whole"),
        ("a.mtx", "%%MatrixMarket matrix cordinate real general\n" + "1 1 1\n" * 99, "not a whole"),
        ("a.mtx.gz", gzip.compress(b"1 1 1\n" * 99), "not a whole Matrix Market"),
        ("a.csv.gz", gzip.compress(b"a,b\n" * 50)[:-9], "not a whole gz"),
        ("a.csv.xz", "a,b\n", "not a whole xz"),
        ("a.parquet", "a,b\n", "not a whole Parquet"),
        ("a.zip", "a,b\n", "not a whole zip"),
        ("a.npy", npy([[1, 2], [2, 3], [3, 10**12]]), "names the node 1000000000000"),
        ("a.json", "{}", "only as --features"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_bad_graphs_are_refused(write, name, content, message):
    with pytest.raises(ValueError, match=message):
        read(write(name, content))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.json", '{"a": [1], "b": [2], "a": [3]}', "the id 'a' twice"),
        ("x.json", "[[1], [2]]", "does not hold features"),
        ("x.json", '{"p": [1], "q": [2]}', "only 0 of the graph's 2 nodes"),
        ("x.npy", npy(np.eye(2)), "2 rows and no ids"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_bad_features_are_refused(write, name, content, message):
    with pytest.raises(ValueError, match=message):
        read(write("e.csv", "a,b\n"), write(name, content))


def test_scgc_zip_equals_its_npz(shared_data):
    graph, expected = read(shared_data / "files/bat.zip"), read(shared_data / "bat.npz")
    np.testing.assert_array_equal(
        graph.relations["adj"].indices, expected.relations["edges"].indices
    )
    np.testing.assert_array_equal(graph.labels, expected.labels)
    assert (graph.features != expected.features).nnz == 0


def test_a_frame_without_names_is_read_as_a_file_without_a_header():
    edges = pytest.importorskip("pandas").DataFrame([[5, 6, 2.5], [6, 7, 1.0]])
    assert read(edges).relations["edges"].degrees.tolist() == [2.5, 3.5, 1]

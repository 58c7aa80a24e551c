"""A graph saved in each format that fastgc reads, and the plain way to load each."""

import atexit
import json
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from functools import cache
from importlib import import_module
from io import BytesIO
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import scipy.io
import scipy.sparse as sp

from fastgc.extras import require
from fastgc.graph import Graph
from fastgc.io.saved_graph import save_graph

Loaded = tuple[Any, Any]
"""An adjacency matrix, and features or None."""


class Saved(NamedTuple):
    path: Path
    loaders: dict[str, Callable[[], Loaded]]
    features: Path | None = None


def new_folder() -> Path:
    """It lasts until the process ends."""
    return Path(tempfile.mkdtemp(dir=_scratch()))


@cache
def _scratch() -> str:
    folder = tempfile.mkdtemp(prefix="fastgc-bench-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _csv(graph: Graph, folder: Path, prefix: str = "") -> Saved:
    _edge_table(graph, prefix).write_csv(path := folder / "edges.csv")
    return Saved(path, _table_loaders(lambda library: library.read_csv(path)))


def _gzip(graph: Graph, folder: Path) -> Saved:
    _edge_table(graph).write_csv(path := folder / "edges.csv.gz", compression="gzip")
    return Saved(path, _table_loaders(lambda library: library.read_csv(path)))


def _parquet(graph: Graph, folder: Path) -> Saved:
    _edge_table(graph).write_parquet(path := folder / "edges.parquet")
    return Saved(path, _table_loaders(lambda library: library.read_parquet(path)))


def _node_table(graph: Graph, folder: Path) -> Saved:
    table = pl.from_numpy(_dense(graph.features), orient="row").with_row_index("id")
    table.write_csv(path := folder / "nodes.csv")
    edges = _csv(graph, folder)

    def load() -> Loaded:
        return edges.loaders["Polars"]()[0], pl.read_csv(path).sort("id").drop("id").to_numpy()

    return Saved(edges.path, {"Polars": load}, path)


def _musae(graph: Graph, folder: Path) -> Saved:
    words = {
        node: np.flatnonzero(row > 1).tolist() for node, row in enumerate(_dense(graph.features))
    }
    (path := folder / "features.json").write_text(json.dumps(words))
    edges = _csv(graph, folder)

    def load() -> Loaded:
        rows = json.loads(path.read_text()).values()
        indices = [word for row in rows for word in row]
        indptr = np.cumsum([0, *map(len, rows)])
        return edges.loaders["Polars"]()[0], sp.csr_array((np.ones(len(indices)), indices, indptr))

    return Saved(edges.path, {"Polars and json": load}, path)


def _linqs(graph: Graph, folder: Path) -> Saved:
    cites, content = folder / "graph.cites", folder / "graph.content"
    words = pl.from_numpy((_dense(graph.features) > 1).astype(np.int8), orient="row")
    nodes = words.with_row_index("id").with_columns(label=pl.format("c{}", pl.Series(graph.labels)))
    for table, path in (_edge_table(graph), cites), (nodes, content):
        table.write_csv(path, include_header=False, separator="\t")

    def load() -> Loaded:
        edges, nodes = (pl.read_csv(p, has_header=False, separator="\t") for p in (cites, content))
        return _from_polars(edges), nodes[:, 1:-1].to_numpy()

    return Saved(cites, {"Polars": load}, content)


def _own_npz(graph: Graph, folder: Path) -> Saved:
    arrays = _csr_arrays("edges", _edges(graph)) | _csr_arrays("features", graph.features)
    del arrays["edges_shape"]
    np.savez(path := folder / "graph.npz", relations=["edges"], **arrays)
    return Saved(path, {"NumPy": lambda: _load_csr(path, "edges", "features")})


def _gnn_benchmark(graph: Graph, folder: Path) -> Saved:
    arrays = _csr_arrays("adj", _edges(graph)) | _csr_arrays("attr", graph.features)
    np.savez(path := folder / "graph.npz", **arrays)
    return Saved(path, {"NumPy": lambda: _load_csr(path, "adj", "attr")})


def _scipy_npz(graph: Graph, folder: Path) -> Saved:
    sp.save_npz(path := folder / "graph.npz", _edges(graph))
    return Saved(path, {"SciPy": lambda: (sp.load_npz(path), None)})


def _npy(graph: Graph, folder: Path) -> Saved:
    np.save(path := folder / "graph.npy", _edges(graph).toarray())
    return Saved(path, {"NumPy": lambda: (np.load(path), None)})


def _scgc_zip(graph: Graph, folder: Path) -> Saved:
    arrays = {"adj": _edges(graph).toarray(), "feat": _dense(graph.features), "label": graph.labels}
    np.savez_compressed(buffer := BytesIO(), **{f"graph/graph_{k}": v for k, v in arrays.items()})
    (path := folder / "graph.zip").write_bytes(buffer.getvalue())

    def load() -> Loaded:
        with zipfile.ZipFile(path) as archive:
            adjacency, x = (np.load(archive.open(f"graph/graph_{k}.npy")) for k in ("adj", "feat"))
        return adjacency, x

    return Saved(path, {"NumPy": load})


def _matrix_market(graph: Graph, folder: Path) -> Saved:
    scipy.io.mmwrite(path := folder / "graph.mtx", _edges(graph), symmetry="symmetric")
    return Saved(path, {"SciPy": lambda: (scipy.io.mmread(path), None)})


def _matlab(graph: Graph, folder: Path) -> Saved:
    variables = {"A": _edges(graph).astype(np.float64), "features": graph.features}
    scipy.io.savemat(path := folder / "graph.mat", variables)
    return Saved(path, {"SciPy": lambda: itemgetter(*variables)(scipy.io.loadmat(path))})


def _matlab_hdf5(graph: Graph, folder: Path) -> Saved:
    h5py, edges = require("h5py", "files"), _edges(graph)
    with h5py.File(path := folder / "graph.mat", "w", userblock_size=512) as file:
        file.update({"A/data": edges.data, "A/ir": edges.indices, "A/jc": edges.indptr})
        file["A"].attrs["MATLAB_sparse"] = graph.n_nodes
        file["features"] = _dense(graph.features).T

    def load() -> Loaded:
        with h5py.File(path) as file:
            arrays = tuple(file[f"A/{part}"][()] for part in ("data", "ir", "jc"))
            return sp.csc_array(arrays), file["features"][()].T

    return Saved(path, {"h5py": load})


def _saved_graph(graph: Graph, folder: Path) -> Saved:
    """Its peer loads the same graph from plain arrays."""
    save_graph(graph, path := folder / "saved.npz")
    return Saved(path, _own_npz(graph, folder).loaders)


def _h5ad(graph: Graph, folder: Path) -> Saved:
    anndata = require("anndata", "files")
    cells = anndata.AnnData(np.array(graph.features), obsp={"connectivities": _edges(graph)})
    cells.obsm["X_pca"] = cells.X
    cells.write_h5ad(path := folder / "graph.h5ad")

    def load() -> Loaded:
        cells = anndata.read_h5ad(path, backed="r")
        return cells.obsp["connectivities"], cells.obsm["X_pca"]

    return Saved(path, {"anndata": load})


FORMATS: dict[str, Callable[[Graph, Path], Saved]] = {
    "csv": _csv,
    "csv-text-ids": lambda graph, folder: _csv(graph, folder, "user_"),
    "csv-gzip": _gzip,
    "parquet": _parquet,
    "node-table": _node_table,
    "musae": _musae,
    "linqs": _linqs,
    "npz": _own_npz,
    "saved-graph": _saved_graph,
    "gnn-benchmark": _gnn_benchmark,
    "scipy-npz": _scipy_npz,
    "npy": _npy,
    "scgc-zip": _scgc_zip,
    "mtx": _matrix_market,
    "mat": _matlab,
    "mat-7.3": _matlab_hdf5,
    "h5ad": _h5ad,
}


def _edges(graph: Graph) -> sp.csr_array:
    return next(iter(graph.relations.values())).to_scipy()


def _dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sp.issparse(matrix) else matrix


def _edge_table(graph: Graph, prefix: str = "") -> pl.DataFrame:
    table = pl.DataFrame(
        dict(zip(("source", "target"), sp.triu(_edges(graph)).coords, strict=True))
    )
    return table.select((prefix + pl.all().cast(pl.String)).name.keep()) if prefix else table


def _table_loaders(read: Callable[[Any], Any]) -> dict[str, Callable[[], Loaded]]:
    def with_pandas() -> Loaded:
        pandas = import_module("pandas")
        codes, names = pandas.factorize(read(pandas).to_numpy().ravel())
        return _from_ends(codes.reshape(-1, 2).T, len(names)), None

    return {"Polars": lambda: (_from_polars(read(pl)), None), "pandas": with_pandas}


def _from_polars(table: pl.DataFrame) -> sp.coo_array:
    ends = pl.concat(table.get_columns())
    if ends.dtype == pl.String:
        ends = ends.cast(pl.Categorical(pl.Categories.random())).to_physical()
    codes = ends.to_numpy()
    return _from_ends(codes.reshape(2, -1), int(codes.max()) + 1)


def _from_ends(ends: np.ndarray, size: int) -> sp.coo_array:
    return sp.coo_array((np.ones(ends.shape[1], np.float32), tuple(ends)), (size, size))


def _csr_arrays(name: str, matrix: Any) -> dict[str, Any]:
    csr = sp.csr_array(matrix)
    return {f"{name}_{part}": getattr(csr, part) for part in ("data", "indices", "indptr", "shape")}


def _load_csr(path: Path, *names: str) -> Any:
    with np.load(path) as archive:
        return tuple(
            sp.csr_array(tuple(archive[f"{name}_{part}"] for part in ("data", "indices", "indptr")))
            for name in names
        )

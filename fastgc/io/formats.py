"""Choose the reader for a file or a frame. Each loads its own library."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import ZipFile

from fastgc.io.contents import Contents, Options
from fastgc.io.files import ending

if TYPE_CHECKING:
    from fastgc.io.tables.table import Table

_KINDS = {
    ".h5ad": "h5ad",
    ".json": "json",
    ".mat": "variables",
    ".mm": "matrix",
    ".mtx": "matrix",
    ".npy": "matrix",
    ".npz": "variables",
    ".zip": "variables",
}


def kind_of(source: Any) -> str:
    """One of "table", "matrix", "variables", "h5ad" and "json"."""
    return _KINDS.get(ending(source), "table") if isinstance(source, Path) else "table"


def read_graph(source: Any, options: Options, node_table: "Table | None") -> Contents:
    kind = kind_of(source)
    if kind == "table":
        from fastgc.io.tables.edge_list import read_edge_list

        return read_edge_list(table_blocks(source, "edges"), options, node_table)
    if kind == "matrix":
        from fastgc.io.matrix import matrix_contents

        return matrix_contents(load_matrix(source), str(source), options)
    if kind == "h5ad":
        from fastgc.io.h5ad import read_h5ad

        return read_h5ad(source, options)
    if kind == "json":
        raise ValueError(f"{source}: JSON is read only as --features. Give the edges as CSV.")
    if ending(source) == ".mat":
        from fastgc.io.matlab import read_matlab

        return read_matlab(source, options)
    return _read_archive(source, options)


def table_blocks(source: Any, role: str) -> Iterator["Table"]:
    from fastgc.io.frames import frame_table, parquet_table
    from fastgc.io.tables.delimited import read_blocks

    if not isinstance(source, Path):
        return iter([frame_table(source, f"The frame of {role}", with_index=role != "edges")])
    if ending(source) in (".parquet", ".pq"):
        return iter([parquet_table(source)])
    return read_blocks(source)


def load_matrix(path: Path) -> Any:
    """The one matrix or vector that a file holds."""
    from fastgc.io import arrays
    from fastgc.io.matrix_market import load_matrix_market

    if ending(path) == ".npy":
        return arrays.load_npy(path)
    if kind_of(path) == "matrix":
        return load_matrix_market(path)
    if ending(path) == ".npz":
        with arrays.open_arrays(path) as found:
            if arrays.is_sparse_matrix(found):
                return arrays.load_sparse_matrix(path)
            if len(found) == 1:
                return next(iter(found.values()))
    raise ValueError(f"{path} is not a table or a lone matrix. Save it as CSV, npy or SciPy's npz.")


def _read_archive(path: Path, options: Options) -> Contents:
    from fastgc.io import arrays
    from fastgc.io.archive import MANIFEST
    from fastgc.io.gnn_benchmark import is_gnn_benchmark, read_gnn_benchmark
    from fastgc.io.matrix import matrix_contents
    from fastgc.io.npz import read_npz
    from fastgc.io.saved_graph import read_saved_graph
    from fastgc.io.variables import interpret

    with arrays.open_arrays(path) as found, ZipFile(path) as archive:
        is_saved = MANIFEST in archive.namelist()
        is_own = is_saved or any(name == "relations" or "_indptr" in name for name in found)
        if not (is_own or is_gnn_benchmark(found) or arrays.is_sparse_matrix(found)):
            return interpret(path, arrays.named_arrays(found), options, first_node=0)
        if options.labels not in (None, "labels") or options.feature_variable not in (None, "none"):
            raise ValueError(
                f"{path} has no variables to choose from. --labels applies only to a file, or to "
                "a table given with --features. Leave it out, and --feature-variable too."
            )
        if is_gnn_benchmark(found) and "relations" not in found:
            return read_gnn_benchmark(path, found, options)
        if not is_own:
            return matrix_contents(arrays.load_sparse_matrix(path), str(path), options)
    if options.bipartite:
        raise ValueError(f"{path} holds a finished graph. Leave out --bipartite and --side.")
    return (read_saved_graph if is_saved else read_npz)(path, options)

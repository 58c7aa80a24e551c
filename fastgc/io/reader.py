"""Choose a file's reader, join a feature table to its nodes, and build the `Graph`."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from fastgc.io.contents import Contents, Options

if TYPE_CHECKING:
    from fastgc.graph import Graph
    from fastgc.io.table import Table

# Formats that must not be mistaken for a table of text.
_OTHER_FORMATS = {
    *(".bz2", ".gexf", ".gml", ".graphml", ".gz", ".h5", ".h5ad", ".json", ".mtx", ".net"),
    *(".npy", ".ods", ".parquet", ".pickle", ".pkl", ".pt", ".xls", ".xlsx", ".xz", ".zip"),
}


def read(
    path: str | PathLike[str],
    features: str | PathLike[str] | None = None,
    *,
    relations: str | Sequence[str] | None = None,
    labels: str | None = None,
    header: bool | None = None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    relation: str | None = None,
    id: str | None = None,
    drop: str | Sequence[str] = (),
    feature_variable: str | None = None,
) -> "Graph":
    """Read a graph from fastgc's npz, a MATLAB file or an edge list.

    A column is chosen by its name, or by its number from 1. Nothing is ever unpickled.

    Args:
        path: The graph. Any ending but `.npz` and `.mat` means an edge list.
        features: A table with a row for each node, joined by id. Its rows give the node order.
        relations: The names of the relations to read. By default, all.
        labels: The column of `features`, or the MATLAB variable, that holds true classes.
        header: Whether the edge list has a header. By default its contents decide.
        source, target: The edge list's columns of node names.
        weight, relation: Its columns of weights and of relation names, or "none".
        id: The column of `features` that names the nodes.
        drop: Columns of `features` to leave out.
        feature_variable: The MATLAB variable that holds the features, or "none".

    Raises:
        ValueError: A file is missing, broken or ambiguous. The message names cause and remedy.
    """
    options = Options(
        relations=None if relations is None else _as_names(relations),
        labels=labels,
        header=header,
        source=source,
        target=target,
        weight=weight,
        relation=relation,
        id=id,
        drop=_as_names(drop),
        feature_variable=feature_variable,
    )
    graph_path, table_path = Path(path), None if features is None else Path(features)
    check_inputs(graph_path, table_path)
    _check_options(options, graph_path.suffix.lower(), table_path is not None)
    if table_path is None:
        contents = _read_format(graph_path, options, None)
    else:
        from fastgc.io.node_table import join_node_table
        from fastgc.io.table import read_table

        table = read_table(table_path)
        contents = join_node_table(_read_format(graph_path, options, table), table, options)

    from fastgc.graph import Graph

    return Graph(
        contents.relations,
        contents.features,
        node_names=contents.node_names,
        feature_names=contents.feature_names,
        labels=contents.labels,
    )


def check_inputs(path: Path, features: Path | None) -> None:
    """Refuse what is plainly unreadable, without opening it."""
    for each in filter(None, (path, features)):
        if each.is_dir():
            raise ValueError(f"{each} is a folder. Name a file in it.")
        if not each.exists():
            raise ValueError(f"{each} does not exist. Check the name and the folder.")
    if path.suffix.lower() in _OTHER_FORMATS:
        raise ValueError(
            f"{path}: fastgc does not read {path.suffix} files. "
            "Give an edge list as plain text, a MATLAB file or fastgc's npz."
        )
    if features and features.suffix.lower() in {*_OTHER_FORMATS, ".mat", ".npz"}:
        raise ValueError(f"{features}: --features takes a table as plain text. Save it as CSV.")


def _as_names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _check_options(options: Options, suffix: str, has_table: bool) -> None:
    """An option that would do nothing is a mistake, and is not ignored."""
    needs: dict[str, str] = {}
    if suffix in (".mat", ".npz"):
        needs |= dict.fromkeys(("header", "source", "target", "weight", "relation"), "an edge list")
    if suffix != ".mat":
        needs["feature_variable"] = "a MATLAB file"
    if not has_table:
        table_options = ("id", "drop") if suffix == ".mat" else ("id", "drop", "labels")
        needs |= dict.fromkeys(table_options, "a table given with --features")
    for name, needed in needs.items():
        if getattr(options, name) not in (None, []):
            raise ValueError(f"--{name.replace('_', '-')} applies only to {needed}. Leave it out.")
    if options.relations == []:
        raise ValueError("--relations is empty. Name at least one relation, or leave it out.")


def _read_format(path: Path, options: Options, node_table: "Table | None") -> Contents:
    if path.suffix.lower() == ".npz":
        from fastgc.io.npz import read_npz

        return read_npz(path, options)
    if path.suffix.lower() == ".mat":
        from fastgc.io.matlab import read_matlab

        return read_matlab(path, options, has_node_table=node_table is not None)
    from fastgc.io.edge_list import read_edge_list

    return read_edge_list(path, options, node_table)

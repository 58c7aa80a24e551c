"""Write clusters, confidences and embeddings as CSV, Parquet or npy, by the file's ending."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastgc.io.arguments import check_graph, fitted
from fastgc.io.atomic import check_output, replacing

if TYPE_CHECKING:
    import polars as pl

    from fastgc.graph import Graph

Destination = str | os.PathLike[str]

_STANDARD_OUTPUT = Path("-")
_OTHER_FORMATS = ".bz2 .gz .h5ad .json .mat .npz .ods .pkl .pt .xls .xlsx .xz .zip .zst"
_FORMULA = r"(?s)^\s*[=+\-@＝＋－＠]."
_SIGNED_NUMBER = r"^[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
# In some languages a spreadsheet splits at semicolons, which could start a cell with a formula.
_NEEDS_QUOTES = r'[",;\t\r\n]|^$'


def write_results(
    path: Destination,
    graph: "Graph",
    model: Any,
    inputs: Iterable[Path] = (),
    confidence: bool = False,
) -> None:
    """Write the columns `node`, `cluster` and perhaps `confidence`, in the graph's order.

    `model` is a fitted estimator, or the clusters that `cluster` or `predict` returned. An earlier
    file is replaced all at once or not at all, unless it is one of `inputs`. The path "-" is
    standard output. An npy has no names: it is a vector, with two fields for `confidence`.
    """
    import numpy as np

    array = _result(model, "labels_", 1)
    columns = {"cluster": array}
    if confidence:
        if not hasattr(model, "confidence_"):
            raise ValueError(f"{type(model).__name__} gives no confidences. Use FastGC for them.")
        columns["confidence"] = model.confidence_
    if confidence and Path(path).suffix.lower() == ".npy":
        array = np.rec.fromarrays(
            list(columns.values()), [(name, each.dtype) for name, each in columns.items()]
        )
    _write(Path(path), graph, array, columns, inputs)


def write_embedding(
    path: Destination, graph: "Graph", model: Any, inputs: Iterable[Path] = ()
) -> None:
    """Write the columns `node`, `z0`, `z1` and so on, or an npy of the matrix alone.

    `model` is a fitted estimator, or the matrix that `transform` returned.
    """
    rows = _result(model, "embedding_", 2)
    columns = {f"z{number}": column for number, column in enumerate(rows.T)}
    _write(Path(path), graph, rows, columns, inputs)


def check_destination(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that results cannot be written to, before any work is spent on them."""
    if path.suffix.lower() in _OTHER_FORMATS.split():
        raise ValueError(
            f"{path}: results are written as .csv, .tsv, .parquet or .npy. Choose one."
        )
    if path != _STANDARD_OUTPUT:
        check_output(path, inputs)


def _result(model: Any, attribute: str, ndim: int) -> Any:
    import numpy as np

    is_array = isinstance(model, np.ndarray) and model.ndim == ndim
    return model if is_array else fitted(model, attribute)


def _write(
    path: Path, graph: "Graph", array: Any, columns: Mapping[str, Any], inputs: Iterable[Path]
) -> None:
    import numpy as np

    check_graph(graph)
    check_destination(path, inputs)
    if len(array) != graph.n_nodes:
        raise ValueError(
            f"The model was fitted to {len(array):,} nodes, but the graph has {graph.n_nodes:,}. "
            "Give the graph that it was fitted to."
        )
    ending = path.suffix.lower()
    if path == _STANDARD_OUTPUT:
        # Through Python's own stream, so that a closed pipe raises as it does everywhere else.
        sys.stdout.buffer.write(_as_text(graph, columns).write_csv(quote_style="never").encode())
        sys.stdout.buffer.flush()
        return
    with replacing(path) as draft, draft.open("wb") as file:
        if ending == ".npy":
            np.save(file, array, allow_pickle=False)
        elif ending in (".parquet", ".pq"):
            _write_parquet(_frame(_names(graph), columns), file)
        else:
            separator = "\t" if ending == ".tsv" else ","
            _as_text(graph, columns).write_csv(file, separator=separator, quote_style="never")


def _write_parquet(frame: "pl.DataFrame", file: Any) -> None:
    import polars as pl

    try:
        frame.write_parquet(file)
    except pl.exceptions.ComputeError as error:  # This is how Polars reports a full disk.
        raise OSError(str(error)) from error


def _frame(names: "pl.Series", columns: Mapping[str, Any]) -> "pl.DataFrame":
    import polars as pl

    return pl.DataFrame({"node": names, **columns})


def _names(graph: "Graph") -> "pl.Series":
    import polars as pl

    names = graph.node_names
    if names.dtype.kind in "iu":
        return pl.Series(names)
    listed = (names.astype(str) if names.dtype.kind == "S" else names).tolist()
    return pl.Series(list(map(str, listed)), dtype=pl.String)


def _as_text(graph: "Graph", columns: Mapping[str, Any]) -> "pl.DataFrame":
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    import polars as pl

    frame, name = _frame(_names(graph), columns), pl.col("node")
    if frame["node"].dtype != pl.String:
        return frame
    is_formula = name.str.contains(_FORMULA) & ~name.str.contains(_SIGNED_NUMBER)
    frame = frame.with_columns(node=pl.when(is_formula).then("'" + name).otherwise(name))
    quoted = '"' + name.str.replace_all('"', '""', literal=True) + '"'
    needs_quotes = name.str.contains(_NEEDS_QUOTES)
    return frame.with_columns(node=pl.when(needs_quotes).then(quoted).otherwise(name))

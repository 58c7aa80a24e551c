"""Tables whose columns have types: Parquet files, and frames of Polars or pandas."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fastgc.io.contents import Contents, Options
from fastgc.io.files import open_bytes
from fastgc.io.tables.table import Table


def read_frames(edges: Any, nodes: Any = None, options: Options | None = None) -> Contents:
    """Read frames as the same edge list and node table would be read from files."""
    from fastgc.io.assembly import assemble

    return assemble({"": edges}, nodes, options or Options())


def parquet_table(path: Path) -> Table:
    with open_bytes(path) as file:
        try:
            frame = pl.read_parquet(file if path.suffix.lower() == ".parquet" else file.read())
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise ValueError(
                f"{path} is not a whole Parquet file ({error}). Save it again."
            ) from error
    return _table(frame, str(path))


def frame_table(frame: Any, name: str, with_index: bool) -> Table:
    """pandas' index comes first if it is named or is wanted, as it may hold the ids."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return _table(frame.lazy().collect(), name)
    columns = [(str(title), cells) for title, cells in frame.items()]
    index = frame.index
    if index.nlevels == 1 and (with_index or index.dtype.kind == "O"):
        columns.insert(0, (str(index.name or ""), index.to_series()))
    elif any(index.names):
        columns[:0] = [(str(title), cells) for title, cells in index.to_frame().items()]
    polars = pl.DataFrame({str(n): _from_pandas(cells) for n, (_, cells) in enumerate(columns)})
    return _table(polars, name, [title for title, _ in columns])


def with_integer_names(contents: Contents, edges: Any) -> Contents:
    """Ids that were integers in a frame come back as integers, to be joined with it again."""
    if contents.node_names is None:
        return contents
    names = pl.Series(contents.node_names, dtype=pl.String)
    numbers = names.cast(pl.Int64, strict=False)
    if not numbers.cast(pl.String).equals(names):
        return contents
    table = frame_table(edges.head(1), "edges", with_index=False)
    cells = [cell for cell in table.cells.row(0) if isinstance(cell, str)]
    return (
        contents if names.is_in(cells).any() else replace(contents, node_names=numbers.to_numpy())
    )


def _from_pandas(cells: Any) -> pl.Series:
    """Without PyArrow, which pandas does not need either."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
        return pl.Series(cells.to_numpy())
    values = cells.astype(object).where(cells.notna(), None).tolist()
    if cells.dtype.kind in "iuf" or isinstance(next(iter(values), None), list | np.ndarray):
        return pl.Series(values, strict=False)
    text = pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
    return text.cast(pl.Categorical) if cells.dtype.name == "category" else text


def _table(frame: pl.DataFrame, name: str, titles: list[str] | None = None) -> Table:
    if frame.is_empty():
        raise ValueError(f"{name} has no rows. Check that it is complete.")
    header, columns = [], []
    for title, cells in zip(titles or frame.columns, frame, strict=True):
        parts = _simple_columns(cells)
        header += [title] if len(parts) == 1 else [f"{title}_{n}" for n in range(len(parts))]
        columns += parts
    rows = pl.DataFrame({"line": np.arange(1, len(frame) + 1)}).with_columns(hashed=False)
    simple = pl.DataFrame({str(number): cells for number, cells in enumerate(columns)})
    return Table(name, simple, rows, header=tuple(header))


def _simple_columns(cells: pl.Series) -> list[pl.Series]:
    """Numbers, categories or text, with null for empty. A vector becomes a column a number."""
    kind = cells.dtype
    if isinstance(kind, pl.List | pl.Array) and not kind.inner.is_nested():
        lists = cells.cast(pl.List(kind.inner))
        widths = lists.list.len().drop_nulls().unique()
        if kind.inner.is_numeric() and len(widths) == 1:
            return [_simple_columns(lists.list.get(place))[0] for place in range(widths.item())]
        cells = lists.cast(pl.List(pl.String)).list.join(" ")
    if kind.is_numeric():
        return [cells.fill_nan(None) if kind.is_float() else cells]
    if kind in (pl.Categorical, pl.Enum):
        return [cells.cast(pl.String).cast(pl.Categorical)]
    try:
        text = cells.cast(pl.String)
    except pl.exceptions.PolarsError:  # Durations, bytes and nested values.
        text = pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
    if kind == pl.Boolean:
        text = text.str.to_titlecase()
    return [text.replace("", None)]

"""Compare and look up names. Two names are the same if their text is, however accents are held."""

import numpy as np
import polars as pl


def positions(cells: pl.Series, names: pl.Series) -> np.ndarray:
    """Where each cell first stands among `names`, or -1."""
    places = composed(names).to_frame("name").with_row_index().unique("name", keep="first")
    found = composed(cells).to_frame("name").join(places, "name", "left", maintain_order="left")
    return found["index"].cast(pl.Int32).fill_null(-1).to_numpy()


def is_among(cells: pl.Series, names: pl.Series) -> pl.Series:
    return composed(cells).is_in(composed(names).implode()).fill_null(False)


def composed(names: pl.Series) -> pl.Series:
    """With each accent joined to its letter. macOS keeps them apart."""
    return names if _is_ascii(names) else names.str.normalize("NFC")


def folded(cells: pl.Series) -> pl.Series:
    """Without case and typography."""
    if not _is_ascii(cells):
        cells = cells.str.normalize("NFKC").str.replace_all("’", "'", literal=True)
    return cells.str.to_lowercase()


def loosely(names: pl.Series) -> pl.Series:
    """Names as a person or a spreadsheet would compare them: "007" and "7.0" are both "7"."""
    return folded(names).str.replace(r"^0*(\d+)(?:\.0+)?$", "$1").str.strip_suffix(".")


def numbered(count: int, first: int = 0) -> pl.Series:
    """The names of rows that have none."""
    return pl.int_range(first, first + count, eager=True).cast(pl.String)


def _is_ascii(cells: pl.Series) -> bool:
    return cells.str.len_bytes().equals(cells.str.len_chars())

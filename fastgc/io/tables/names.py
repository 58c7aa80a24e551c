"""Compare and look up names. Two are the same if they look exactly alike."""

import numpy as np
import polars as pl

from fastgc_kernels.cpu.number_keys import KeyNumbers


def number(keys: KeyNumbers, *columns: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's number, row by row, and the places of the cells that are new to `keys`.

    Names are told apart by 96 bits of their hashes, which is many times as fast as by their text.
    Among a billion names, the chance that any two share them is about 1e-11.
    """
    hashes = (np.column_stack([each.hash(seed) for each in columns]) for seed in (1, 2))
    return keys.number(*(each.ravel() for each in hashes))


def positions(cells: pl.Series, names: pl.Series) -> np.ndarray:
    """Where each cell first stands among `names`, or -1."""
    keys = KeyNumbers()
    firsts = np.append(number(keys, composed(names))[1], -1).astype(np.int32)
    return firsts.take(number(keys, composed(cells))[0], mode="clip")


def is_among(cells: pl.Series, names: pl.Series) -> pl.Series:
    return pl.Series(positions(cells, names) >= 0) & cells.is_not_null()


def composed(names: pl.Series) -> pl.Series:
    """With plain spaces, and each accent joined to its letter. macOS keeps them apart."""
    return names if _is_ascii(names) else names.str.normalize("NFC").str.replace_all("\xa0", " ")


def folded(cells: pl.Series) -> pl.Series:
    """Without case and typography."""
    if not _is_ascii(cells):
        cells = cells.str.normalize("NFKC").str.replace_all("’", "'", literal=True)
    return cells.str.to_lowercase()


def loosely(names: pl.Series) -> pl.Series:
    """Names as a person or a spreadsheet would compare them: "007" and "7.0" are both "7"."""
    return folded(names).str.replace(r"^0*(\d+)(?:\.0+)?$", "$1").str.strip_suffix(".")


def lookalikes(names: pl.Series) -> list[str]:
    """The first distinct names that are loosely the same, if any are."""
    loose = loosely(names)
    if loose.hash().n_unique() == len(names):
        return []
    return names.filter(loose == loose.filter(loose.is_duplicated()).first()).to_list()


def numbered(count: int, first: int = 0) -> pl.Series:
    """The names of rows that have none."""
    return pl.int_range(first, first + count, eager=True).cast(pl.String)


def _is_ascii(cells: pl.Series) -> bool:
    return cells.str.len_bytes().equals(cells.str.len_chars())

"""Turn a table's columns of numbers, categories and text into features."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl
import scipy.sparse as sp

from fastgc.columns import Column
from fastgc.io.contents import Contents, listing, note
from fastgc.io.tables.names import folded, positions
from fastgc.io.tables.table import DATE, Table, categories

Kind = Literal["number", "category", "text"]

ID_NAME = re.compile(r"(?i:(^|[\W_])id)$|[a-z]I[dD]$")
_PERSONAL_NAME = re.compile(r"(?i)(name|mail|url|phone|address)$")
# Chinese and Japanese have no spaces, so each character counts as a word.
_WORD = r"\p{Han}|[\w--\p{Han}]{2,}"
_PIECE = r"\p{Han}|[^\s,;|\p{Han}]+"
_MOST_WORDS = 20_000
# In a shorter table, nothing can be told from how often values repeat.
_FEW_ROWS = 20
_WORDS_IN_A_SENTENCE = 4
_FEW_CATEGORIES = 50
_REMEDY = "Correct it, or give the column to --categorical or --drop"


def encode(
    table: Table, columns: Sequence[int], chosen: Mapping[int, Kind], n_nodes: int
) -> Contents:
    """The numbers first, in their own units. Nodes beyond the table's rows have empty cells."""
    by_kind = defaultdict(list)
    for column in columns:
        by_kind[chosen.get(column) or _guess_kind(table, column)].append(column)
    numbers = np.full((len(by_kind["number"]), n_nodes), np.nan)
    for row, column in zip(numbers, by_kind["number"], strict=True):
        row[: len(table.cells)] = table.numbers(column, _REMEDY, may_be_empty=True)
    if empty := np.isnan(numbers[:, : len(table.cells)]).sum():
        note(f"{table.path}: empty cells of numbers, which get a typical value: {empty:,}.")
    names = [table.name(column) for column in by_kind["number"]]
    described = [
        Column(name, "number", place, place + 1, fill=_fill(row))
        for place, (name, row) in enumerate(zip(names, numbers, strict=True))
    ]
    blocks = []
    kinds: list[tuple[Kind, Any, str]] = [("category", _one_hot, "="), ("text", _count_words, ":")]
    for kind, count, mark in kinds:
        for column in by_kind[kind]:
            rows, codes, values = count(table[column])
            entries = np.ones(len(rows)), (rows, codes)
            blocks.append(sp.csr_array(entries, (n_nodes, len(values))))
            start, name = len(names), table.name(column)
            names += [f"{name}{mark}{value}" for value in values]
            described += [Column(name, kind, start, len(names), values)] if values else []
    for reason, left_out in by_kind.items():
        if left_out and reason not in ("number", "category", "text"):
            note(f"{table.path}: left out, as {reason}: {listing(map(table.name, left_out))}.")
    if not names:
        return Contents({})
    features = sp.hstack([sp.csr_array(numbers.T), *blocks], "csr") if blocks else numbers.T
    return Contents({}, features, feature_names=names, columns=tuple(described))


def is_mostly_distinct(cells: pl.Series) -> bool:
    filled = cells.drop_nulls()
    return filled.n_unique() > max(_FEW_ROWS, len(filled) // 2)


def _guess_kind(table: Table, column: int) -> str:
    """A kind of feature, or the reason to leave the column out."""
    cells, name = table.cells.to_series(column), table.name(column)
    if cells.null_count() == len(cells):
        return "they are empty"
    if cells.dtype == pl.Categorical:
        return "category"
    is_id, is_personal = ID_NAME.search(name), _PERSONAL_NAME.search(name)
    if (is_id or is_personal) and is_mostly_distinct(cells):
        return "they name single nodes (--categorical or --text keeps one)"
    if table.is_numeric(column) and not is_id:
        # Postcodes and the like have leading zeros.
        is_code = cells.dtype == pl.String and cells.str.contains("^0[0-9]+$").any()
        if not is_code:
            return "number"
    filled = table[column].drop_nulls()
    if filled.str.contains(DATE).sum() > len(filled) / 2:
        return "they are dates"
    words = filled.str.count_matches(_PIECE).sum() / len(filled)
    if words >= _WORDS_IN_A_SENTENCE and filled.n_unique() > min(_FEW_CATEGORIES, len(filled) / 2):
        return "text"
    if not is_mostly_distinct(filled):
        return "category"
    return "text" if words > 1.5 else "they name single nodes (--categorical or --text keeps one)"


def _fill(numbers: np.ndarray) -> float | None:
    """Fill the empty cells in place: with 0 where most cells are 0, and else with the mean."""
    is_empty = np.isnan(numbers)
    if not is_empty.any():
        return None
    known = numbers[~is_empty]
    if 2 * np.count_nonzero(known) <= len(known):
        numbers[is_empty] = 0
        return None
    if known.min() == known.max():
        numbers[is_empty] = known[0]
        return None
    fill = known.mean()
    while (known == fill).any():
        fill = np.nextafter(fill, np.inf)
    numbers[is_empty] = fill
    return float(fill)


def _one_hot(cells: pl.Series) -> tuple[np.ndarray, np.ndarray, list[str]]:
    codes, values = categories(cells)
    rows = np.flatnonzero(codes >= 0)
    return rows, codes[rows], values


def _count_words(cells: pl.Series) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Each use of the commonest words. One that a single row has would link it to no other."""
    lists = folded(cells).str.extract_all(_WORD).to_frame("word").with_row_index("row")
    uses = lists.explode("word").drop_nulls()
    counts = uses.group_by("word").agg(pl.col("row").n_unique()).filter(pl.col("row") > 1)
    words = counts.sort("row", "word", descending=[True, False])["word"].head(_MOST_WORDS)
    codes = positions(uses["word"], words)
    return uses["row"].to_numpy()[codes >= 0], codes[codes >= 0], words.to_list()

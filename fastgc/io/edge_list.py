"""Edge lists as text: two columns of node names, and perhaps weights and relations."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from fastgc.io.contents import Contents, Options, choose_relations, listing, note, plain
from fastgc.io.table import Table, is_numeric, loosely, positions, read_table, words_above_numbers
from fastgc.relation import edge_matrix

_SUFFIXES = ("", "id", "node", "nodeid", "name")
_SOURCES = {
    *(stem + suffix for stem in ("source", "src", "from") for suffix in _SUFFIXES),
    *("node1", "id1", "nodea", "citing", "follower", "sender", "origin"),
}
_TARGETS = {
    *(stem + suffix for stem in ("target", "dst", "dest", "to") for suffix in _SUFFIXES),
    *("node2", "id2", "nodeb", "cited", "followee", "receiver", "recipient", "destination", "tgt"),
}
_WEIGHTS = {"weight", "weights", "edgeweight", "w"}
_RELATIONS = {"relation", "relations", "rel", "relationtype", "edgetype", "type", "layer"}
_ROW_NUMBERS = {"", "index", "edgeid", "unnamed0"}
_DATE = r"^\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|^\d{4}-\d\d$|^\d\d?:\d\d"
# A year, a day such as 20240131, or a Unix time.
_DATE_AS_NUMBER = r"^((19|20)\d\d([01]\d([0-3]\d)?)?|\d{9,})(\.\d*)?$"
_MOST_GUESSED_RELATIONS = 16
_SAMPLE_ROWS = 200


def read_edge_list(path: Path, options: Options, node_table: Table | None) -> Contents:
    table = read_table(path)
    hash_starts_names = table[1].str.starts_with("#").any()
    table = _settle_header(table, options, node_table).without_comments(hash_starts_names).trimmed()
    source, target, weight, relation = _choose_columns(table, options)
    for column in (source, target) if relation is None else (source, target, relation):
        table.refuse(column, table[column].is_null(), "needs a name. Fill it in or drop the row")

    in_reading_order = np.arange(2 * len(table.cells)).reshape(2, -1).ravel("F")
    ends = pl.concat([table[source], table[target]]).gather(in_reading_order)
    names = ends.unique(maintain_order=True)
    pairs = positions(ends, names).reshape(-1, 2)
    _note_lookalikes(names)
    weights = None
    if weight is not None:
        remedy = "Correct it, or ignore the weights with --weight none"
        weights = table.numbers(weight, remedy)
        table.refuse(weight, pl.Series(weights < 0), f"is a negative weight. {remedy}")

    kinds, available = (None, ["edges"]) if relation is None else table.categories(relation)
    relations = {}
    for name in choose_relations(available, options.relations):
        rows = slice(None) if kinds is None else kinds == available.index(name)
        own_weights = None if weights is None else weights[rows]
        relations[name] = edge_matrix(pairs[rows, 0], pairs[rows, 1], own_weights, len(names))
    return Contents(relations, node_names=names.to_numpy())


def _note_lookalikes(names: pl.Series) -> None:
    """Ids are exact text, so a second spelling is a second node. It may be a slip."""
    loose = loosely(names)
    if loose.n_unique() < len(names):
        alike = names.filter(loose == loose.filter(loose.is_duplicated())[0])
        note(f"Some names look alike but are different nodes, such as {listing(alike)}.")


def _settle_header(table: Table, options: Options, node_table: Table | None) -> Table:
    if options.header is False:
        return table
    given = (options.source, options.target, options.weight, options.relation)
    named = {plain(name) for name in given if name and not re.fullmatch(r"\d+|none", str(name))}

    def is_header(row: tuple[str, ...]) -> bool:
        names = set(map(plain, row))
        return bool(names & _SOURCES and names & _TARGETS) or bool(named and named <= names)

    if found := table.find_header(is_header):
        return found
    if options.header or named or _starts_with_header(table, node_table):
        # A title can have several cells too. The header is then the last row of words.
        below = range(1, min(len(table.cells) - 1, 6))
        return table.under_header(next((n for n in below if _has_two_words(table, n)), 0))
    return table


def _has_two_words(table: Table, number: int) -> bool:
    """Whether a row starts with two words that stand above nothing but numbers."""
    rest = table.keep(slice(number, number + _SAMPLE_ROWS))
    numbers = pl.concat([rest[0][1:], rest[1][1:]]).cast(pl.Float64, strict=False)
    return not numbers.has_nulls() and words_above_numbers(rest)[:2] == [0, 1]


def _starts_with_header(table: Table, node_table: Table | None) -> bool:
    """Judge a first row whose names are not the usual ones. Node names come up again."""
    first = table.row(0)
    later = pl.concat([table[0][1:], table[1][1:]])
    if later.is_empty() or later.is_in(first[:2]).any():
        return False
    words = words_above_numbers(table)
    if words == [0, 1] or max(words, default=0) >= 2:
        return True
    if not first[0] or set(map(plain, first[2:])) & _RELATIONS:
        return True
    if any(is_numeric(pl.Series([cell])) for cell in first[:2]):
        return False
    for column in node_table.cells if node_table else ():
        if column.is_in(first[:2]).any():
            return False
        if later.is_in(column.implode()).all():
            return True
    # "n1" above "n2" and "n3" is one more name of the same make.
    makes = pl.concat([pl.Series(first[:2]), later.head(_SAMPLE_ROWS)]).str.replace_all(r"\d+", "0")
    if makes[:2].is_in(makes[2:].implode()).all() or (makes.str.len_chars() == 1).all():
        return False
    raise ValueError(
        f"{table.path}, line {table.rows['line'][0]}: {listing(first[:2])} could be a header or "
        "an edge. Say which with --header or --no-header."
    )


def _choose_columns(table: Table, options: Options) -> tuple[int, int, int | None, int | None]:
    """The columns of source, target, weight and relation: as given, as named, or by content."""
    usual = {"source": _SOURCES, "target": _TARGETS, "weight": _WEIGHTS, "relation": _RELATIONS}
    chosen: dict[str, int | None] = {}
    for role in usual:
        choice = getattr(options, role)
        if choice == "none" and role in ("weight", "relation"):
            chosen[role] = None
        elif choice is not None:
            column = table.choose(choice, f"--{role}")
            if column in chosen.values():
                raise ValueError(f"Column {choice!r} is chosen twice. Give --{role} another.")
            chosen[role] = column

    def unused() -> list[int]:
        return [column for column in table.columns if column not in chosen.values()]

    for role, names in usual.items():
        called = [column for column in table.called(names) if column in unused()]
        if called and role not in chosen:
            chosen[role] = table.only(called, role, f"--{role}")
    if missing := [role for role in ("source", "target") if role not in chosen]:
        chosen |= zip(missing, _guess_ends(table, unused(), len(missing)), strict=True)
    if table.header is None:
        chosen = _guess_extras(table, unused(), chosen) | chosen
    if rest := [column for column in unused() if column not in table.called({""})]:
        note(
            f"{table.path}: columns not used: {listing(map(table.name, rest))}. "
            "--weight and --relation choose one."
        )
    source, target = chosen["source"], chosen["target"]
    assert source is not None
    assert target is not None
    return source, target, chosen.get("weight"), chosen.get("relation")


def _guess_ends(table: Table, columns: list[int], count: int) -> list[int]:
    if len(table.columns) > 2:
        row_numbers = table.called(_ROW_NUMBERS)
        columns = [c for c in columns if c not in row_numbers and not _matches(table[c], _DATE)]
    # With more columns to choose from, the first two must have a node in common.
    doubtful = len(columns) > count == 2 and table.header is not None
    if len(columns) < count or (
        doubtful and not table[columns[0]].is_in(table[columns[1]].implode()).any()
    ):
        raise ValueError(
            f"{table.path}: it is not clear which of {listing(map(table.name, table.columns))} "
            "are the ends of the edges. Choose with --source and --target."
        )
    return columns[:count]


def _guess_extras(
    table: Table, columns: list[int], chosen: dict[str, int | None]
) -> dict[str, int | None]:
    """Without a header, numbers are weights and a few words are relations. Dates are neither."""
    candidates: dict[str, list[int]] = {"weight": [], "relation": []}
    for column in columns:
        cells = table[column]
        if _matches(cells, f"{_DATE}|{_DATE_AS_NUMBER}"):
            continue
        if is_numeric(cells):
            candidates["weight"].append(column)
        elif cells.n_unique() <= _MOST_GUESSED_RELATIONS and _matches(cells, r"^\p{L}"):
            candidates["relation"].append(column)
    guessed = {}
    for role, found in candidates.items():
        if found and role not in chosen:
            guessed[role] = table.only(found, role, f"--{role}")
            note(f"{table.path}: column {found[0] + 1} is the {role}. --{role} none ignores it.")
    return guessed


def _matches(cells: pl.Series, pattern: str) -> bool:
    return cells.drop_nulls().head(_SAMPLE_ROWS).str.contains(pattern).all()

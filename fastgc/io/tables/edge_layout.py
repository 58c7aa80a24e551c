"""Find an edge list's header, and what each of its columns holds."""

import re
from typing import NamedTuple

import polars as pl

from fastgc.io.contents import Options, listing, note, plain
from fastgc.io.tables.names import is_among
from fastgc.io.tables.table import (
    DATE,
    ROW_NUMBERS,
    SAMPLE_ROWS,
    Table,
    is_numeric,
    words_above_numbers,
)
from fastgc.io.tables.two_sides import names_two_kinds

_SUFFIXES = ("", "id", "node", "nodeid", "name")
_SOURCES = {
    *(stem + suffix for stem in ("source", "src", "from") for suffix in _SUFFIXES),
    *("node1", "id1", "nodea", "citing", "follower", "sender", "origin", "head"),
}
_TARGETS = {
    *(stem + suffix for stem in ("target", "dst", "dest", "to") for suffix in _SUFFIXES),
    *("node2", "id2", "nodeb", "cited", "followee", "receiver", "recipient", "destination"),
    *("tgt", "tail"),
}
_WEIGHTS = {"weight", "weights", "edgeweight", "w"}
_RELATIONS = {"relation", "relations", "rel", "relationtype", "edgetype", "type", "layer"}
# A year, a day such as 20240131 or as a spreadsheet counts it, or a Unix time.
_DATE_AS_NUMBER = r"^((19|20)\d\d([01]\d([0-3]\d)?)?|(3[3-9]|4\d)\d{3}|\d{9,})(\.\d*)?$"
_MOST_GUESSED_RELATIONS = 16


class Layout(NamedTuple):
    source: int
    target: int
    weight: int | None
    relation: int | None


def settle_header(table: Table, options: Options, node_table: Table | None) -> Table:
    if options.header is False or table.header:
        return table
    given = (options.source, options.target, options.weight, options.relation)
    named = {plain(name) for name in given if name and not re.fullmatch(r"\d+|none", str(name))}

    def is_header(row: tuple[str, ...]) -> bool:
        names = set(map(plain, row))
        return bool(names & _SOURCES and names & _TARGETS) or bool(named and named <= names)

    if found := table.find_header(is_header):
        return found
    table = table.without_comments(table[1].str.starts_with("#").any())
    # A title can have several cells too. The header is then the last row of words.
    below = range(1, min(len(table.cells) - 1, 6))
    number = next((n for n in below if _is_header_below_title(table, n)), 0)
    if number or options.header or named or _starts_with_header(table, node_table):
        return table.under_header(number)
    return table


def names_its_ends(table: Table) -> bool:
    """Whether the header has such names as source and target."""
    return bool(table.called(_SOURCES) and table.called(_TARGETS))


def choose_columns(table: Table, options: Options) -> Layout:
    """The columns as given, as named, or by their content."""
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
        chosen |= zip(missing, _guess_ends(table, unused(), missing, options), strict=True)
    if table.header in (None, tuple(map(str, table.columns))):  # pandas numbers its columns.
        chosen = _guess_extras(table, unused(), chosen) | chosen
    source, target = chosen["source"], chosen["target"]
    assert source is not None
    assert target is not None
    roles = (f"{role} {table.name(at)!r}" for role in usual if (at := chosen.get(role)) is not None)
    note(f"{table.path}: {'' if table.header else 'no header; '}{', '.join(roles)}.")
    if rest := [column for column in unused() if column not in table.called({""})]:
        note(
            f"{table.path}: columns not used: {listing(map(table.name, rest))}. "
            "--weight and --relation choose one."
        )
    return Layout(source, target, chosen.get("weight"), chosen.get("relation"))


def _is_header_below_title(table: Table, number: int) -> bool:
    """Whether a row names two kinds of node, or starts with two words above numbers alone."""
    rest = table.keep(slice(number, number + SAMPLE_ROWS))
    later = pl.concat([rest[0][1:], rest[1][1:]])
    if later.is_in(rest.row(0)[:2]).any():
        return False
    all_numbers = not later.cast(pl.Float64, strict=False).has_nulls()
    return names_two_kinds(*rest.row(0)[:2]) or (
        all_numbers and words_above_numbers(rest)[:2] == [0, 1]
    )


def _starts_with_header(table: Table, node_table: Table | None) -> bool:
    """Judge a first row whose names are not the usual ones. Node names come up again."""
    first = table.row(0)
    if not first[0]:
        return True
    later = pl.concat([table[0][1:], table[1][1:]])
    if later.is_empty() or later.is_in(first[:2]).any():
        return False
    words = words_above_numbers(table)
    if words == [0, 1] or max(words, default=0) >= 2 or set(map(plain, first[2:])) & _RELATIONS:
        return True
    if any(is_numeric(pl.Series([cell])) for cell in first[:2]):
        return False
    if words or names_two_kinds(*first[:2]):
        return True
    if node_table is not None:
        for column in node_table.columns:
            cells = node_table[column][1:]  # Its own header may repeat one of these names.
            if cells.is_in(first[:2]).any():
                return False
            if is_among(later.head(SAMPLE_ROWS), node_table[column]).all():
                return True
    # "n1" above "n2" and "n3" is one more name of the same make, and "user" is not.
    makes = pl.concat([pl.Series(first[:2]), later.head(SAMPLE_ROWS)]).str.replace_all(r"\d+", "0")
    if makes[:2].is_in(makes[2:].implode()).all() or (makes.str.len_chars() == 1).all():
        return False
    has_digit = makes.str.contains("0", literal=True)
    if has_digit[2:].all() and not has_digit[:2].any():
        return True
    if has_digit.all() and makes[2:].n_unique() > len(makes) / 4:  # Hashes, for example.
        lengths = pl.concat([pl.Series(first[:2]), later.head(SAMPLE_ROWS)]).str.len_chars()
        if lengths.n_unique() == 1:
            return False
    raise ValueError(
        f"{table.path}, line {table.line(0)}: {listing(first[:2])} could be a header or an edge. "
        "Say which with --header or --no-header."
        + ("" if _overlap(table, 0, 1) else " For two kinds of node, add --bipartite.")
    )


def _overlap(table: Table, first: int, second: int) -> bool:
    return is_among(table[first].head(SAMPLE_ROWS**2), table[second]).any()


def _guess_ends(table: Table, columns: list[int], roles: list[str], options: Options) -> list[int]:
    if len(table.columns) > 2:
        row_numbers = table.called(ROW_NUMBERS | {"edgeid", "id"})
        columns = [c for c in columns if c not in row_numbers and not table.matches(c, DATE)]
    if table.header and len(roles) == 2:
        few = columns[:SAMPLE_ROWS]
        pairs = [[a, b] for a in few for b in few if a < b]
        if len(kinds := [p for p in pairs if names_two_kinds(*map(table.name, p))]) == 1:
            return kinds[0]
    # With more columns to choose from, the first two must have a node in common.
    doubtful = len(columns) > len(roles) == 2 and table.header and not options.bipartite
    # One usual name, without the other, may stand above something else.
    guesses_partner = len(roles) == 1 and options.source is None and options.target is None
    if (
        len(columns) < len(roles)
        or (doubtful and not _overlap(table, *columns[:2]))
        or (guesses_partner and len(columns) > 1)
        or (table.header and any(_holds_measurements(table, c) for c in columns[: len(roles)]))
    ):
        raise ValueError(
            f"{table.path}: it is not clear which of {listing(map(table.name, table.columns))} "
            "are the ends of the edges. Choose with --source and --target, and add --bipartite "
            "if they are two kinds of node. A table of nodes goes to --features."
        )
    return columns[: len(roles)]


def _holds_measurements(table: Table, column: int) -> bool:
    """Numbers of which some are not whole."""
    has_fraction = table.sample[column].str.contains(r"^-?\d+[.,]\d*[1-9]").any()
    return has_fraction and table.matches(column, r"^-?\d+([.,]\d+)?([eE][-+]?\d+)?$")


def _guess_extras(
    table: Table, columns: list[int], chosen: dict[str, int | None]
) -> dict[str, int | None]:
    """Without a header, numbers are weights and a few words are relations. Dates are neither."""
    candidates: dict[str, list[int]] = {"weight": [], "relation": []}
    for column in columns:
        if table.matches(column, f"{DATE}|{_DATE_AS_NUMBER}"):
            continue
        if table.is_numeric(column):
            candidates["weight"].append(column)
        elif table[column].n_unique() <= _MOST_GUESSED_RELATIONS and table.matches(column, r"^\pL"):
            candidates["relation"].append(column)
    guessed = {}
    for role, found in candidates.items():
        if found and role not in chosen:
            guessed[role] = table.only(found, role, f"--{role}")
            note(f"{table.path}: column {found[0] + 1} is the {role}. --{role} none ignores it.")
    return guessed

"""Find the header of a table of nodes, and the column that holds their ids."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from fastgc.io.classes import CLASS_NAMES
from fastgc.io.contents import plain
from fastgc.io.tables.encoding import ID_NAME
from fastgc.io.tables.names import is_among, loosely, numbered
from fastgc.io.tables.table import ROW_NUMBERS, Table, is_numeric, words_above_numbers

IDS = {"id", "node", "nodeid", "nodename", "name", "vertex", "vertexid"}
# A column that names this share of what the best one names may be the id instead.
_NEARLY = 0.9


def settle(
    table: Table, nodes: pl.Series, choice: str | None, named: Iterable[str | None]
) -> tuple[Table, int]:
    """The table under its header, and its column of ids. `named` are columns that it must have."""
    names = {plain(name) for name in (choice, *named) if name and not str(name).isdecimal()}
    if choice == "none":
        return _by_position(table, names - {"none"})
    if table.header is None:
        table = _settle_header(table.without_title(), nodes, names)
    table = table.without_comments(nodes.str.starts_with("#").any()).trimmed()
    if table.separator == " ":
        last = table.columns[-1]
        problem = "shows that a cell is missing, but not which. Write NA in its place"
        table.refuse(last, table[last].is_null(), problem)
    column = _find_id(table, nodes) if choice is None else table.choose(choice, "--id")
    table.refuse(column, table[column].is_null(), "needs a node's id. Fill it in or drop the row")
    return table, column


def _by_position(table: Table, named: set[str]) -> tuple[Table, int]:
    """With a last column that numbers the rows from 0."""
    if table.header is None and (named or words_above_numbers(table)):
        table = table.under_header()
    table = table.trimmed()
    cells = table.cells.with_columns(position=numbered(len(table.cells)))
    return replace(table, cells=cells, header=table.header and (*table.header, "row")), len(
        table.columns
    )


def _settle_header(table: Table, nodes: pl.Series, named: set[str]) -> Table:
    matches = _count_matches(table, nodes)
    id_column = max(matches, key=matches.__getitem__)

    def is_header(row: tuple[str, ...]) -> bool:
        if row[id_column] in nodes:
            return False
        return plain(row[id_column]) in IDS or bool((named | CLASS_NAMES) & set(map(plain, row)))

    first = table.row(0)
    if first[id_column] in nodes and not named:
        return table.under_comment(is_header) or table
    # Whatever stands above the first node is a title, the header, or a node with no edges.
    start = next(iter(is_among(table.sample[id_column], nodes).arg_true()), 0)
    above = table.keep(slice(start or None))
    for number in range(len(above.sample.cells)):
        if is_header(above.row(number)):
            return table.under_header(number)
    if found := table.under_comment(is_header):
        return found
    for number in reversed(range(1, start)):
        if set(words_above_numbers(table.keep(slice(number, None)))) - {id_column}:
            return table.under_header(number)
    others = [column for column in table.columns if column != id_column and first[column]]
    counted = [first[column] for column in others]
    is_count = len(counted) > 2 and any(
        counted == [str(start + step) for step in range(len(counted))] for start in (0, 1)
    )
    if named or is_count or not first[id_column] or words_above_numbers(table):
        return table.under_header()
    # What is left is a node without edges, unless every cell is a word that never comes again.
    has_number = any(is_numeric(pl.Series([cell])) for cell in first)
    repeats = any(first[column] in table[column][1:] for column in others)
    return table if has_number or repeats else table.under_header()


def _count_matches(table: Table, nodes: pl.Series) -> dict[int, int]:
    """For each column that could hold ids, how many of the nodes it names, however loosely."""
    distinct = table.sample.cells.select(pl.all().n_unique()).row(0)
    varied = [column for column in table.columns if 2 * distinct[column] > max(distinct)]
    # Measurements can be as varied as ids, but they seldom name a node.
    keys = loosely(nodes)
    samples = pl.concat([table.sample[column] for column in varied])
    known = is_among(loosely(samples), keys).to_numpy().reshape(len(varied), -1).any(1)
    candidates = [varied[place] for place in np.flatnonzero(known)]
    return {c: int(is_among(keys, loosely(table[c])).sum()) for c in candidates or varied[:1]}


def _find_id(table: Table, nodes: pl.Series) -> int:
    """The column that names the most nodes. Between close rivals, their names decide."""
    matches = _count_matches(table, nodes)
    close = [
        column for column, count in matches.items() if count >= _NEARLY * max(matches.values())
    ]
    close = [column for column in close if not table[column].is_duplicated().any()] or close
    ids = [c for c in close if c in table.called(IDS) or ID_NAME.search(table.name(c))]
    others = [column for column in close if column not in table.called(ROW_NUMBERS)]
    best, *rest = ids or ([0] if 0 in others else others) or close
    # Two ids, such as `id` and `new_id`, can name the same nodes in different orders.
    rivals = [column for column in rest if not loosely(table[column]).equals(loosely(table[best]))]
    table.only([best, *rivals], "nodes' id", "--id")
    return best

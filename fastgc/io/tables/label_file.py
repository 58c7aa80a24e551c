"""True classes from a file of their own: a table with ids, or one class for each row number."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from fastgc.io.classes import CLASS_NAMES, classes_from_cells, spread
from fastgc.io.contents import Contents, Options, listing, note, plain
from fastgc.io.join import linked_names, row_ids
from fastgc.io.tables.names import composed, positions
from fastgc.io.tables.node_ids import IDS, settle
from fastgc.io.tables.table import ROW_NUMBERS, Table, words_above_numbers


class Labels(NamedTuple):
    origin: str
    classes: np.ndarray
    ids: pl.Series
    column: str = ""


def read_label_table(table: Table, graph: Contents, options: Options) -> Labels:
    if table.usual_width == 1:
        first = table[0][0]
        is_header = plain(first) in CLASS_NAMES and first not in table[0][1:]
        if table.header is None and (is_header or words_above_numbers(table)):
            table = table.under_header()
        return Labels(
            table.path,
            classes_from_cells(table.trimmed(1)[0]),
            row_ids(graph, len(table.cells), table.path),
        )
    # --id belongs to the table of features, but this one may have the same column.
    titles = table.header or table.row(0)
    choice = options.id if plain(options.id or "?") in filter(None, map(plain, titles)) else None
    table, id_column = settle(table, linked_names(graph), choice, [options.label_column])
    ids = table[id_column]
    table.refuse(id_column, ~composed(ids).is_first_distinct(), "has an earlier row. Keep one")
    if options.label_column is None:
        not_classes = (id_column, *table.called(IDS | ROW_NUMBERS))
        others = [column for column in table.columns if column not in not_classes]
        called = [column for column in table.called(CLASS_NAMES) if column in others]
        column = table.only(called or others, "true classes", "--label-column")
        if column is None:
            raise ValueError(f"{table.path} has ids but no classes. Choose with --label-column.")
    else:
        column = table.choose(options.label_column, "--label-column")
    note(f"{table.path}: column {table.name(column)!r} holds the true classes.")
    return Labels(table.path, classes_from_cells(table[column]), ids, table.name(column))


def attach_labels(graph: Contents, labels: Labels) -> Contents:
    """The classes change neither the nodes nor their order."""
    ids = labels.ids
    nodes = linked_names(graph, ids)
    places = positions(ids, nodes)
    known = places >= 0
    if 2 * known.sum() < min(len(ids), len(nodes)):
        raise ValueError(
            f"{labels.origin} names only {known.sum():,} of the graph's {len(nodes):,} nodes, but "
            f"others such as {listing(ids.filter(~known).head(3))}. Use the same ids in both files."
        )
    if not known.all():
        note(f"{labels.origin}: classes of nodes that are not in the graph: {(~known).sum():,}.")
    return replace(graph, labels=spread(labels.classes[known], places[known], len(nodes)))

"""A table of features and true classes, with a row for each node."""

from dataclasses import replace

import polars as pl

from fastgc.io.classes import CLASS_NAMES, classes_from_cells
from fastgc.io.contents import Contents, Options, listing, note, plain
from fastgc.io.join import check_ids, join, linked_names
from fastgc.io.tables.encoding import Kind, encode, is_mostly_distinct
from fastgc.io.tables.label_file import Labels
from fastgc.io.tables.names import composed, is_among
from fastgc.io.tables.node_ids import IDS, settle
from fastgc.io.tables.table import ROW_NUMBERS, Table


def join_node_table(
    graph: Contents, table: Table, options: Options, label_file: Labels | None
) -> Contents:
    """The column of classes in `label_file` may be in this table too, and is then no feature."""
    named = (options.labels, *options.drop, *options.categorical, *options.text)
    table, id_column = settle(table, linked_names(graph), options.id, named)
    ids = table[id_column]
    linked = linked_names(graph, ids)
    check_ids(ids, linked, f"{table.path}: column {table.name(id_column)!r}")
    table.refuse(id_column, ~composed(ids).is_first_distinct(), "has an earlier row. Keep one")
    is_total = ids.str.contains(r"(?i)^((grand |sub)?totals?|sum):?$") & ~is_among(ids, linked)
    table.refuse(id_column, is_total, "looks like a row of totals, and is in no edge. Drop the row")
    note(f"{table.path}: column {table.name(id_column)!r} holds the nodes' ids.")

    dropped = {table.choose(name, "--drop") for name in options.drop}
    kinds: dict[int, Kind] = {
        table.choose(n, "--categorical"): "category" for n in options.categorical
    }
    kinds |= {table.choose(name, "--text"): "text" for name in options.text}
    class_like = [c for c in table.called(CLASS_NAMES) if c not in (id_column, *dropped, *kinds)]
    label_column = None
    if options.labels is not None:
        label_column = table.choose(options.labels, "--labels")
    elif label_file is None:
        # Gephi's "Label" is a node's name.
        classes = [column for column in class_like if not is_mostly_distinct(table[column])]
        label_column = table.only(classes, "true classes", "--labels")
    labels = None
    if label_column is not None:
        note(f"{table.path}: column {table.name(label_column)!r} holds the true classes.")
        labels = classes_from_cells(table[label_column])

    taken = {id_column, label_column, *dropped}
    barred = {*class_like, *table.called(IDS | ROW_NUMBERS)} - set(kinds)
    if label_file and label_file.column and (table.header or label_file.origin == table.path):
        barred |= {c for c in table.columns if plain(table.name(c)) == plain(label_file.column)}
    if shown := [each for each in sorted(barred - taken) if table.header and table.header[each]]:
        note(f"{table.path}: not features: {listing(map(table.name, shown))}.")
    columns = [each for each in table.columns if each not in taken and each not in barred]
    names = pl.concat([ids, linked.filter(~is_among(linked, ids))])
    described = encode(table, columns, kinds, len(names))
    return join(graph, linked, replace(described, labels=labels), ids)

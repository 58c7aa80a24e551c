"""A table of features and true classes, joined to a graph's nodes by id."""

from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from fastgc.io.contents import Contents, Options, listing, note, plain
from fastgc.io.table import MISSING, Table, is_numeric, loosely, positions, words_above_numbers
from fastgc.matrices import as_matrix

_IDS = {"id", "node", "nodeid", "nodename", "name", "vertex", "vertexid"}
_ROW_NUMBERS = {"", "index", "unnamed0"}
_LABELS = {
    *("label", "labels", "class", "classes", "classlabel", "classid", "classname"),
    *("truelabel", "trueclass", "groundtruth", "target"),
}
_SAMPLE_ROWS = 200


def join_node_table(graph: Contents, table: Table, options: Options) -> Contents:
    """Put the nodes in the table's order, followed by those that have no row in it."""
    if graph.node_names is None:
        n_nodes = max((matrix.shape[0] for matrix in graph.relations.values()), default=0)
        linked = pl.int_range(n_nodes, eager=True).cast(pl.String)
    else:
        linked = pl.Series(graph.node_names, dtype=pl.String)
    table = _settle_header(table, linked, options)
    table = table.without_comments(linked.str.starts_with("#").any()).trimmed()
    id_column = _find_id(table, linked) if options.id is None else table.choose(options.id, "--id")
    ids = table[id_column]
    without_row = linked.filter(~linked.is_in(ids.implode()))
    _check_join(table, id_column, linked, without_row)
    names = pl.concat([ids, without_row])
    places = positions(linked, names)

    dropped = {table.choose(name, "--drop") for name in options.drop}
    class_columns = [each for each in table.called(_LABELS) if each not in (id_column, *dropped)]
    if options.labels is None:
        label_column = table.only(class_columns, "true classes", "--labels")
    else:
        label_column = table.choose(options.labels, "--labels")
    labels = None
    if label_column is not None:
        note(f"{table.path}: column {table.name(label_column)!r} holds the true classes.")
        labels = _classes(table, label_column, len(names))
    elif graph.labels is not None:
        labels = np.full(len(names), -1 if graph.labels.dtype.kind in "if" else None)
        labels[places] = graph.labels

    taken = {id_column, label_column, *dropped}
    not_features = {*class_columns, *table.called(_IDS | _ROW_NUMBERS)} - taken
    if not_features:
        note(f"{table.path}: not features: {listing(map(table.name, sorted(not_features)))}.")
    columns = [each for each in table.columns if each not in taken and each not in not_features]
    relations = {name: _moved(each, places, len(names)) for name, each in graph.relations.items()}
    features, feature_names = _features(table, columns, len(names))
    return Contents(relations, features, labels, names.to_numpy(), feature_names)


def _settle_header(table: Table, linked: pl.Series, options: Options) -> Table:
    given = (options.id, options.labels, *options.drop)
    named = {plain(name) for name in given if name and not str(name).isdecimal()}
    id_column = _find_id(table, linked)

    def is_header(row: tuple[str, ...]) -> bool:
        if row[id_column] in linked:
            return False
        return plain(row[id_column]) in _IDS or bool(named & set(map(plain, row)))

    first = table.row(0)
    if first[id_column] in linked and not named:
        return table.under_comment(is_header) or table
    if found := table.find_header(is_header):
        return found
    others = [column for column in table.columns if column != id_column and first[column]]
    counted = [first[column] for column in others]
    is_count = len(counted) > 2 and any(
        counted == [str(start + step) for step in range(len(counted))] for start in (0, 1)
    )
    if named or is_count or not first[id_column] or set(words_above_numbers(table)) & set(others):
        return table.under_header()
    # What is left is a node without edges, unless every cell is a word that never comes again.
    has_number = any(is_numeric(pl.Series([cell])) for cell in first)
    repeats = any(first[column] in table[column][1:] for column in others)
    return table if has_number or repeats else table.under_header()


def _find_id(table: Table, linked: pl.Series) -> int:
    """The column that names the most of the graph's nodes."""
    sample = table.cells.head(_SAMPLE_ROWS)
    distinct = sample.select(pl.all().n_unique()).row(0)
    # Measurements can be as varied as ids, but they seldom name a node.
    varied = [column for column in table.columns if 2 * distinct[column] > max(distinct)]
    known = sample[:, varied].select(pl.all().is_in(linked.implode()).any()).row(0)
    candidates = [c for c, is_known in zip(varied, known, strict=True) if is_known or c == 0]
    matches = {column: linked.is_in(table[column].implode()).sum() for column in candidates}
    most = max(matches.values(), default=0)
    best = [column for column in matches if matches[column] == most] or [0]
    best = [column for column in best if column in table.called(_IDS)] or best
    # Two ids, such as `id` and `new_id`, can name the same nodes in different orders.
    rivals = [
        column
        for column in matches
        if matches[column] == most > 0
        and table.name(column).lower().endswith("id")
        and not table[column].equals(table[best[0]])
    ]
    table.only([best[0], *rivals], "nodes' id", "--id")
    return best[0]


def _check_join(table: Table, id_column: int, linked: pl.Series, without_row: pl.Series) -> None:
    ids = table[id_column]
    if 2 * len(without_row) > len(linked):
        raise ValueError(
            f"{table.path}: column {table.name(id_column)!r} names only "
            f"{len(linked) - len(without_row):,} of the graph's {len(linked):,} nodes, and not "
            f"{listing(without_row.head(3))}. Use the same ids in both files, or choose with --id."
        )
    table.refuse(id_column, ids.is_null(), "needs a node's id. Fill it in or drop the row")
    table.refuse(id_column, ~ids.is_first_distinct(), "has an earlier row. Keep one of them")
    isolated = ~ids.is_in(linked.implode())
    if isolated.any():
        table.refuse(
            id_column,
            isolated & loosely(ids).is_in(loosely(without_row).implode()),
            "differs from a node of the graph only in case, zeros or typography. Spell both alike",
        )
        table.refuse(
            id_column,
            isolated & ids.str.contains(r"(?i)^((grand |sub)?totals?|sum):?$"),
            "looks like a row of totals, and is in no edge. Drop the row",
        )
        example = ids.filter(isolated)[0]
        note(f"Nodes with a row but no edges: {isolated.sum():,}, such as {example!r}.")
    if len(without_row):
        note(
            f"Nodes with edges but no row, whose features are 0: {len(without_row):,}, "
            f"such as {without_row[0]!r}."
        )


def _classes(table: Table, column: int, n_nodes: int) -> np.ndarray:
    """Whole numbers with -1 for the unlabelled, or else text with None."""
    cells = table[column]
    known = (~cells.str.contains(MISSING)).fill_null(False)
    numbers = cells.filter(known).str.replace(r"[.,]0+$", "").cast(pl.Int64, strict=False)
    if numbers.has_nulls():
        codes, names = table.categories(column)
        classes, values = np.full(n_nodes, None), np.array(names, object)[codes[known.to_numpy()]]
    else:
        classes, values = np.full(n_nodes, -1), numbers.to_numpy()
        if set(numbers.unique()) == {-1, 1}:  # Two classes, and not one with the unlabelled.
            values = values.clip(0)
    classes[known.arg_true().to_numpy()] = values
    return classes


def _features(table: Table, columns: list[int], n_nodes: int) -> tuple[Any, list[str]]:
    """Numeric columns as they are, then one for each category of the others, and their names."""
    numeric_names, category_names = [], []
    numeric, one_hot, categorical = [], [], []
    for column in columns:
        if is_numeric(table[column]):
            numeric.append(table.numbers(column, "Correct it, or leave the column out with --drop"))
            numeric_names.append(table.name(column))
        else:
            codes, names = table.categories(column)
            rows = np.flatnonzero(codes >= 0)
            entries = (np.ones(len(rows)), (rows, codes[rows]))
            one_hot.append(sp.csr_array(entries, shape=(n_nodes, len(names))))
            categorical.append(table.name(column))
            category_names += [f"{table.name(column)}={name}" for name in names]
    if categorical:
        note(f"{table.path}: read as categories: {listing(categorical)}.")
    dense = np.zeros((len(numeric), n_nodes))
    for row, values in zip(dense, numeric, strict=True):
        row[: len(values)] = values
    features = sp.hstack([sp.csr_array(dense.T), *one_hot], "csr") if one_hot else dense.T
    return features if features.shape[1] else None, numeric_names + category_names


def _moved(matrix: Any, places: np.ndarray, n_nodes: int) -> sp.coo_array:
    edges = matrix if isinstance(matrix, sp.coo_array) else sp.coo_array(as_matrix(matrix, "graph"))
    return sp.coo_array((edges.data, (places[edges.row], places[edges.col])), (n_nodes, n_nodes))

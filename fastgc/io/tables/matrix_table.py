"""A matrix saved as a table, with or without the names of its rows and columns."""

import numpy as np
import polars as pl

from fastgc.io.contents import Contents, Options, note
from fastgc.io.matrix import Incidence, as_relation, takes_second_side
from fastgc.io.tables.edge_layout import names_its_ends
from fastgc.io.tables.names import is_among, positions
from fastgc.io.tables.table import Table, is_numeric

# Fewer columns of numbers are the ends of edges, a weight and a time.
_LEAST_COLUMNS = 5


def is_matrix(table: Table, options: Options) -> bool:
    if options.source or options.target or options.weight or table.cells.width < 3:
        return False
    head = _under_names(table.sample, options)
    if names_its_ends(head) or not all(map(head.is_numeric, head.columns[1:])):
        return False
    if head.header is None:
        return head.cells.width >= _LEAST_COLUMNS and head.is_numeric(0)
    if head[0].is_duplicated().any():
        return False
    is_square = is_among(head[0], pl.Series(head.header[1:])).all()
    return is_square or head.cells.width > _LEAST_COLUMNS


def read_matrix_table(table: Table, options: Options) -> Contents:
    table = _under_names(table, options).trimmed()
    note(f"{table.path}: read as a matrix. For an edge list, give --source and --target.")
    columns = table.columns[1:] if table.header else table.columns
    cells = [table.numbers(column, "Correct it", may_be_empty=True) for column in columns]
    matrix = np.nan_to_num(np.column_stack(cells))
    if table.header is None:
        return Contents({"edges": as_relation(matrix, table.path, options)})
    rows, names = table[0], pl.Series(table.header[1:])
    table.refuse(0, rows.is_null() | ~rows.is_first_distinct(), "needs a name of its own")
    places = positions(rows, names)
    if not options.bipartite and len(rows) == len(names) and places.min() >= 0:
        return Contents({"edges": matrix[:, places]}, node_names=rows.to_numpy())
    if not options.bipartite:
        raise ValueError(
            f"{table.path} seems to be a matrix, with different names for rows and columns. Add "
            "--bipartite to cluster its rows, or --source and --target if it is an edge list."
        )
    if takes_second_side(options, ("rows",), ("columns",)):
        matrix, rows = matrix.T, names
    return Contents({"edges": Incidence(matrix)}, node_names=rows.to_numpy())


def _under_names(table: Table, options: Options) -> Table:
    if table.header or options.header is False or len(table.cells) < 2:
        return table
    first = table.row(0)
    is_numbers = all(cell and is_numeric(pl.Series([cell])) for cell in first[:3])
    return table if is_numbers and not options.header else table.under_header()

"""The LINQS data sets, such as Cora: `NAME.cites` links the nodes that `NAME.content` describes."""

from dataclasses import replace

from fastgc.io.tables.table import Table


def with_linqs_header(table: Table) -> Table:
    """Each row of a `.content` file is an id, then the words, then the class."""
    table = table.trimmed()
    words = (f"word {number}" for number in range(table.cells.width - 2))
    return replace(table, header=("id", *words, "class"))

"""The arguments and options that say how to read a graph's files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from fastgc.cli.options import Command, option_group


def _names(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def _column(flag: str, meaning: str) -> Callable[[Command], Command]:
    return click.option(flag, metavar="COLUMN", help=meaning)


def _columns(flag: str, meaning: str) -> Callable[[Command], Command]:
    return click.option(flag, metavar="A,B", default="", callback=_names, help=meaning)


def _key(flag: str, meaning: str) -> Callable[[Command], Command]:
    return click.option(flag, metavar="NAME", help=meaning)


# One for each parameter of `fastgc.read`.
reader_options = option_group(
    click.option(
        "--features",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="A table joined by id, MUSAE's JSON, or a matrix with a row for each node.",
    ),
    click.option(
        "--relations", metavar="A,B", callback=_names, help="Use exactly these relations."
    ),
    _key("--labels", "True classes, to score against: a column, a variable or a file."),
    _column("--label-column", "The column of classes in that file."),
    _column("--id", "The feature table's column of node ids, or 'none' to go by row."),
    _columns("--drop", "Columns of the feature table to leave out."),
    _columns("--categorical", "Columns to read as categories."),
    _columns("--text", "Columns to read as words."),
    click.option("--header/--no-header", default=None, help="Whether the edge list has a header."),
    _column("--source", "The edge list's column of first ends."),
    _column("--target", "The edge list's column of second ends."),
    _column("--weight", "The edge list's column of weights, or 'none'."),
    _column("--relation", "The edge list's column of relation names, or 'none'."),
    click.option(
        "--bipartite/--no-bipartite",
        default=None,
        help="Whether the edges link two kinds of node, such as customers and products.",
    ),
    _column("--side", "The kind to cluster: a column, 'rows' or 'columns'.  [default: the first]"),
    _key("--feature-variable", "The MATLAB variable or NumPy array of features, or 'none'."),
    _key("--use-rep", "h5ad: the features, in obsm or 'X'.  [default: X_pca]"),
    _key("--layer", "h5ad: the layer to take as features."),
    _key("--obsp", "h5ad: the graph, in obsp.  [default: connectivities]"),
    _key("--spatial-key", "h5ad: coordinates in obsm, to link near cells."),
    _key("--library-key", "h5ad: the column of obs that tells slides apart."),
)

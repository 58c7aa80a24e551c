"""The options that say how to read a graph's files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from fastgc.cli.options import Command, option_group


def _names(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def _column(flag: str, meaning: str) -> Callable[[Command], Command]:
    return click.option(flag, metavar="COLUMN", help=meaning)


# One for each parameter of `fastgc.read`.
reader_options = option_group(
    click.option(
        "--features",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="A table with a row for each node, joined by id.",
    ),
    click.option(
        "--relations", metavar="A,B", callback=_names, help="Use exactly these relations."
    ),
    _column("--labels", "True classes, to score against: a column or a MATLAB variable."),
    _column("--id", "The feature table's column of node ids."),
    click.option(
        "--drop",
        metavar="A,B",
        default="",
        callback=_names,
        help="Columns of the feature table to leave out.",
    ),
    click.option("--header/--no-header", default=None, help="Whether the edge list has a header."),
    _column("--source", "The edge list's column of first ends."),
    _column("--target", "The edge list's column of second ends."),
    _column("--weight", "The edge list's column of weights, or 'none'."),
    _column("--relation", "The edge list's column of relation names, or 'none'."),
    click.option(
        "--feature-variable", metavar="NAME", help="The MATLAB variable of features, or 'none'."
    ),
)

"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from fastgc.cli.job import ESTIMATORS

Command = Callable[..., None]


def _names(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def _group(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def add_options(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add_options


def _column(flag: str, meaning: str) -> Callable[[Command], Command]:
    return click.option(flag, metavar="COLUMN", help=meaning)


device_option = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"], case_sensitive=False),
    default="auto",
    show_default=True,
    help="Where to compute.",
)

# One for each field of `Job` but the number of clusters, whose default differs by command.
job_options = _group(
    click.option(
        "-o",
        "--output",
        type=click.Path(path_type=Path, readable=False),
        metavar="FILE",
        help="Write node,cluster as CSV to FILE, or to standard output with '-'.",
    ),
    click.option(
        "--method",
        type=click.Choice(list(ESTIMATORS), case_sensitive=False),
        help="[default: fastgc; with the next three options, btgf for several relations "
        "and scgc for one]",
    ),
    click.option(
        "--variant",
        type=click.Choice(["stable", "printed", "released"], case_sensitive=False),
        help="fastgc's own, the paper's equations, or the authors' program.  "
        "[default: stable; released with --preset]",
    ),
    click.option("--preset", metavar="NAME", help="The published settings for a data set."),
    click.option("--epochs", type=click.IntRange(min=0), metavar="N", help="Epochs of training."),
    click.option(
        "--seed",
        type=click.IntRange(min=0),
        metavar="N",
        default=0,
        show_default=True,
        help="The same seed gives the same clusters.",
    ),
    device_option,
    click.option("-q", "--quiet", is_flag=True, help="Show no progress."),
)

# One for each parameter of `fastgc.read`.
reader_options = _group(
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

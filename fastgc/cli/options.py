"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path

import click

from fastgc.cli.job import ESTIMATORS

Command = Callable[..., None]


def option_group(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def add_options(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add_options


def file_option(*flags: str, help: str) -> Callable[[Command], Command]:
    """A file to write."""
    path = click.Path(path_type=Path, readable=False)
    return click.option(*flags, type=path, metavar="FILE", help=help)


def _parse_count(text: str) -> int | None:
    if text.lower() == "auto":
        return None
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f"{text!r} is neither a whole number from 1 nor 'auto'.")
    return int(text)


count_option = click.option(
    "-k",
    "--clusters",
    "n_clusters",
    type=_parse_count,
    metavar="N",
    help="The number of clusters, or 'auto' to choose it.  [default: auto]",
)

device_option = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"], case_sensitive=False),
    default="auto",
    show_default=True,
    help="Where to compute.",
)

# One for each field of `Job` but the number of clusters, whose default differs by command.
job_options = option_group(
    click.option(
        "--method",
        type=click.Choice(list(ESTIMATORS), case_sensitive=False),
        help="[default: fastgc; with the next four options, btgf for several relations "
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
    file_option("--checkpoint", help="Save training here, and resume from it if it exists."),
    click.option(
        "--seed",
        type=click.IntRange(min=0),
        metavar="N",
        default=0,
        show_default=True,
        help="The same seed gives the same clusters.",
    ),
    device_option,
    click.option(
        "--memory-limit",
        metavar="SIZE",
        help="The most memory to use, such as 4GiB.  [default: what is free]",
    ),
    click.option("-q", "--quiet", is_flag=True, help="Show no progress."),
)

"""`fastgc convert`."""

from pathlib import Path
from typing import Any

import click

from fastgc.cli.display import collect_notes, print_rows, spinner
from fastgc.cli.reading import reader_options


@click.command()
@click.argument(
    "paths", metavar="INPUT...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.argument("output", type=click.Path(path_type=Path))
@reader_options
def convert(paths: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Save a graph as an npz that opens without parsing.

    A long edge list is converted in parts, so it need not fit in memory.
    """
    with collect_notes() as notes, spinner("Converting"):
        from fastgc.io import conversion

        saved = conversion.convert(paths, output, **options)
    remarks = [("Note", note) for note in dict.fromkeys(notes)]
    print_rows([*remarks, *saved.items(), ("Saved", str(output))])

"""`fastgc cluster`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from fastgc.cli.job import Job
from fastgc.cli.options import job_options
from fastgc.cli.reading import reader_options
from fastgc.io.reader import check_inputs, read


def _parse_count(text: str) -> int | None:
    return None if text.lower() == "auto" else click.IntRange(min=1)(text)


@click.command()
@click.argument("path", metavar="INPUT", type=click.Path(path_type=Path))
@click.option(
    "-k",
    "--clusters",
    "n_clusters",
    type=_parse_count,
    metavar="N",
    help="The number of clusters, or 'auto' to choose it.  [default: auto]",
)
@job_options
@reader_options
def cluster(path: Path, features: Path | None, **options: Any) -> None:
    """Cluster the graph in a file.

    INPUT is an edge list (CSV, TSV or whitespace), a MATLAB file or fastgc's npz.
    A COLUMN is a name, or a number from 1.

    \b
    Example:
      fastgc cluster edges.csv --features nodes.csv -k 7 -o labels.csv
    """
    job = Job(**{field.name: options.pop(field.name) for field in fields(Job)})
    check_inputs(path, features)
    inputs = [path] if features is None else [path, features]
    job.run(lambda: read(path, features, **options), inputs, options["relations"])

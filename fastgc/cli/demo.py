"""`fastgc demo`."""

from typing import Any

import click

import fastgc
from fastgc.cli.job import Job
from fastgc.cli.options import job_options
from fastgc.cli.outputs import Outputs, output_options
from fastgc.cli.source import Source


@click.command()
@output_options
@job_options
def demo(**options: Any) -> None:
    """Cluster handwritten digits, with no download.

    The graph links each of scikit-learn's 1,797 digits to the 10 that look most like it.
    """
    outputs, digits = Outputs.take(options), Source("the digits", lambda: fastgc.datasets.digits())
    outputs.produce(Job(n_clusters=10, **options), digits)

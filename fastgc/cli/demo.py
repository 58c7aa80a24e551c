"""`fastgc demo`."""

from typing import Any

import click

import fastgc
from fastgc.cli.job import Job
from fastgc.cli.options import job_options


@click.command()
@job_options
def demo(**options: Any) -> None:
    """Cluster handwritten digits, with no download.

    The graph links each of scikit-learn's 1,797 digits to the 10 that look most like it.
    """
    Job(n_clusters=10, **options).run(lambda: fastgc.datasets.digits())

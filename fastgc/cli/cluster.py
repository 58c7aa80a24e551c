"""`fastgc cluster`."""

from typing import Any

import click

from fastgc.cli.job import Job
from fastgc.cli.launch import launched_rank
from fastgc.cli.options import count_option, job_options
from fastgc.cli.outputs import Outputs, output_options
from fastgc.cli.reading import reader_options
from fastgc.cli.source import Source, input_argument


@click.command()
@input_argument
@count_option
@output_options
@job_options
@reader_options
def cluster(**options: Any) -> None:
    """Cluster the graph in a file.

    INPUT is an edge list (CSV, TSV, whitespace or Parquet), or a .mat, .mtx, .npy, .npz, .zip,
    .cites or .h5ad file. Several give one relation each. A COLUMN is a name, or a number from 1.
    Under `torchrun -m fastgc`, the ranks share out the rows of one saved graph.

    \b
    Example:
      fastgc cluster edges.csv --features nodes.csv -k 7 -o labels.csv
    """
    rank = launched_rank()
    options["quiet"] |= bool(rank)
    job, outputs = Job.take(options), Outputs.take(options)
    if rank is None:
        outputs.produce(job, Source.from_options(**options))
    else:
        outputs.produce_together(job, Source.split(**options), rank)

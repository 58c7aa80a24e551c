"""`fastgc profile`."""

from pathlib import Path
from typing import Any

import click

import fastgc
from fastgc.cli.display import compile_notice, print_rows
from fastgc.cli.job import Job
from fastgc.cli.options import count_option, file_option, job_options
from fastgc.cli.outputs import check_outputs
from fastgc.cli.reading import reader_options
from fastgc.cli.source import Source, input_argument
from fastgc.cli.summary import describe_graph, describe_method
from fastgc.extras import require


@click.command()
@input_argument
@count_option
@click.option("--warm-up", is_flag=True, help="Fit once before the fit that is profiled.")
@file_option("--trace", help="Write every call as a Chrome trace, in JSON.")
@file_option("--roofline", help="Draw the kernels under the ceilings, as PNG, SVG or PDF.")
@job_options
@reader_options
def profile(warm_up: bool, trace: Path | None, roofline: Path | None, **options: Any) -> None:
    """Show where the time of a fit goes, kernel by kernel.

    \b
    Example:
      fastgc profile edges.csv -k 7 --warm-up --roofline roofline.png
    """
    job = Job.take(options)
    source = Source.from_options(**options)
    check_outputs([trace, roofline], source.files)
    if roofline:
        from fastgc.plots.canvas import picture_format

        picture_format(roofline)
        require("matplotlib", "plots")

    graph, model, rows = job.prepare(source)
    with compile_notice(job.quiet):
        if warm_up:
            model.fit(graph)
        with fastgc.profile() as result:
            model.fit(graph)
        table = str(result)
    if trace:
        result.export_chrome_trace(trace)
        rows.append(("Trace", str(trace)))
    if roofline:
        result.export_roofline(roofline)
        rows.append(("Roofline", str(roofline)))
    print_rows([*describe_graph(graph, model.relations_), describe_method(model), *rows])
    click.echo(f"\n{table}")

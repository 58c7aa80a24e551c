"""`fastgc plot`."""

from pathlib import Path
from typing import Any

import click

import fastgc
from fastgc.cli.display import print_rows, spinner
from fastgc.cli.job import Job
from fastgc.cli.options import count_option, job_options
from fastgc.cli.outputs import check_outputs
from fastgc.cli.reading import reader_options
from fastgc.cli.source import Source, input_argument
from fastgc.cli.summary import describe_fit
from fastgc.extras import require

_PICTURES = ("embedding", "adjacency", "training", "score_by_k", "confusion")


@click.command()
@input_argument
@count_option
@click.option(
    "-o",
    "--output",
    "folder",
    type=click.Path(path_type=Path, file_okay=False),
    default="pictures",
    show_default=True,
    metavar="FOLDER",
    help="Where the pictures go. It is made if it does not exist.",
)
@click.option(
    "--format",
    "ending",
    type=click.Choice(["png", "svg", "pdf"], case_sensitive=False),
    default="png",
    show_default=True,
)
@job_options
@reader_options
def plot(folder: Path, ending: str, **options: Any) -> None:
    """Cluster the graph in a file, and save pictures of the result.

    With the same options, the clusters are those of `fastgc cluster`.

    \b
    Example:
      fastgc plot edges.csv --features nodes.csv -k 7 -o pictures
    """
    job = Job.take(options)
    source = Source.from_options(**options)
    if folder.suffix.lower() in (".png", ".svg", ".pdf") and not folder.exists():
        raise click.UsageError("-o names a folder, as there are several pictures.")
    paths = {name: folder / f"{name}.{ending}" for name in _PICTURES}
    check_outputs(paths.values() if folder.exists() else [folder], source.files)
    require("matplotlib", "plots")

    graph, model, rows = job.run(source)
    with spinner("Drawing", job.quiet):
        figures = fastgc.plots.pictures(graph, model)
        folder.mkdir(exist_ok=True)
        for name, figure in figures.items():
            fastgc.plots.save(figure, paths[name])
    rows.append(("Pictures", ", ".join(str(paths.pop(name)) for name in figures)))
    if stale := [str(path) for path in paths.values() if path.exists()]:
        rows.append(("Warning", f"Not from this run: {', '.join(stale)}"))
    print_rows([*describe_fit(graph, model), *rows])

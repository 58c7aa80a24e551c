"""`fastgc evaluate`."""

import json
from contextlib import suppress
from typing import Any

import click

import fastgc
from fastgc.cli.display import collect_notes, print_rows, spinner
from fastgc.cli.job import ESTIMATORS
from fastgc.cli.options import device_option
from fastgc.cli.reading import reader_options
from fastgc.cli.source import Source, input_argument
from fastgc.cli.summary import describe_graph


def _parse_methods(text: str) -> list[str]:
    choice = click.Choice(list(ESTIMATORS), case_sensitive=False)
    return [choice(name.strip()) for name in text.split(",")]


def _parse_setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"{text!r} is not NAME=VALUE.")
    with suppress(ValueError):  # What is no number, true or false is a word.
        return name, json.loads(value.lower())
    return name, value


@click.command()
@input_argument
@click.option(
    "--methods",
    type=_parse_methods,
    metavar="A,B",
    default=",".join(ESTIMATORS),
    show_default=True,
    help="The methods to compare.",
)
@click.option(
    "--variant",
    type=click.Choice(["stable", "printed", "released"], case_sensitive=False),
    help="Of SCGC and BTGF: fastgc's own, the paper's equations, or the authors' program.  "
    "[default: stable; released with --preset]",
)
@click.option("--preset", metavar="NAME", help="The published settings for a data set.")
@click.option("--epochs", type=click.IntRange(min=0), metavar="N", help="Epochs of training.")
@click.option(
    "--set",
    "settings",
    type=_parse_setting,
    multiple=True,
    metavar="NAME=VALUE",
    help="Any other parameter, for each method that has it. May be repeated.",
)
@click.option(
    "-k",
    "--clusters",
    "n_clusters",
    type=click.IntRange(min=1),
    metavar="N",
    help="The number of clusters.  [default: that of the classes, or the preset's]",
)
@click.option(
    "--seeds",
    type=click.IntRange(min=1),
    metavar="N",
    default=10,
    show_default=True,
    help="Fits of each method, with the seeds from 0.",
)
@device_option
@click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
@reader_options
def evaluate(
    methods: list[str],
    settings: tuple[tuple[str, Any], ...],
    quiet: bool,
    **options: Any,
) -> None:
    """Score methods against a graph's true classes.

    The classes only score what a fit returns: they choose no epoch and no restart.

    \b
    Example:
      fastgc evaluate my.mat --methods scgc,btgf --variant released --seeds 10
    """
    names = "variant", "preset", "epochs", "n_clusters", "seeds", "device"
    given = {name: options.pop(name) for name in names} | {"relations": options["relations"]}
    given = {name: value for name, value in given.items() if value is not None} | dict(settings)
    source = Source.from_options(**options)
    with spinner("Reading the graph", quiet), collect_notes() as notes:
        graph = source.load()
    results = fastgc.evaluate(graph, methods, verbose=not quiet, **given)

    used = [name for name in graph.relations if any(name in each.relations for each in results)]
    rows = [*describe_graph(graph, used), *(("Note", note) for note in notes)]
    labelled = fastgc.metrics.count_labelled(graph.labels)
    rows.append(("Scored on", f"{labelled:,} labelled nodes; seeds: {len(results[0].runs)}"))
    for result in results:
        rows += [
            ("", ""),
            ("Method", result.method),
            ("Scores (%)", result.describe_scores()),
            ("Time", f"{result.seconds:.2f} s a fit (median)"),
            ("Settings", ", ".join(f"{name}={value}" for name, value in result.settings.items())),
        ]
        if result.relations != used:
            rows.append(("Relations", ", ".join(result.relations) or "none used"))
    print_rows(rows)

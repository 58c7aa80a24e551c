"""`fastgc info`."""

import platform
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fastgc
from fastgc.cli.display import collect_notes, print_rows, spinner
from fastgc.cli.options import device_option
from fastgc.cli.reading import reader_options
from fastgc.io import read
from fastgc.io.contents import listing

if TYPE_CHECKING:
    from fastgc.graph import Graph

_EXAMPLES = 5
_LIBRARIES = (
    "torch",
    "numba",
    "numpy",
    "scipy",
    "scikit-learn",
    "polars",
    "triton",
    "cupy-cuda13x",
)


@click.command()
@click.argument("paths", metavar="[INPUT]...", nargs=-1, type=click.Path(path_type=Path))
@device_option
@reader_options
def info(paths: tuple[Path, ...], device: str, **options: Any) -> None:
    """Show how a file is understood or, with none, versions, threads and the backend."""
    if not paths:
        if any(value not in (None, []) for value in options.values()):
            raise click.UsageError("The reading options need an INPUT.")
        print_rows(_describe_installation(device))
        return
    with spinner("Reading the graph"), collect_notes() as notes:
        graph = read(paths, **options)
    print_rows([*_describe_contents(graph), *(("Note", note) for note in notes)])


def _describe_contents(graph: "Graph") -> Iterator[tuple[str, str]]:
    yield "Nodes", f"{graph.n_nodes:,}: {_examples(graph.node_names)}"
    for name, relation in graph.relations.items():
        facts = [f"{name}: {relation.edge_count} edges"]
        if not hasattr(relation, "weights"):
            facts.append("through shared items")
        elif (weights := relation.weights) is not None:
            facts.append(f"weights {weights.min():g} to {weights.max():g}")
        if isolated := int((relation.degrees == 0).sum()):
            facts.append(f"{isolated:,} nodes with none")
        yield "Relation", ", ".join(facts)
    yield "Features", f"{graph.n_features:,}" if graph.n_features else "none"
    for kind in ("number", "category", "text"):
        columns = [each for each in graph.columns or () if each.kind == kind]
        if kind == "number" and columns:
            yield "Numbers", listing(column.name for column in columns)
            continue
        for column in columns:
            count = f"{len(column.values):,} {'words' if kind == 'text' else 'values'}"
            yield kind.title(), f"{column.name!r}, {count}: {_examples(column.values)}"
    labelled = 0 if graph.labels is None else fastgc.metrics.count_labelled(graph.labels)
    yield "True classes", f"for {labelled:,} nodes" if labelled else "none"


def _examples(values: Any) -> str:
    shown = listing(map(str, values[:_EXAMPLES]))
    return f"{shown}, ..." if len(values) > _EXAMPLES else shown


def _describe_installation(device: str) -> list[tuple[str, str]]:
    with spinner("Looking for a backend"):
        from fastgc.backends import choose_device, thread_count

        choice = choose_device(device)
    return [
        ("fastgc", fastgc.__version__),
        ("Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}"),
        *((library, _version(library)) for library in _LIBRARIES),
        ("Threads", str(thread_count())),
        ("Device", str(choice.device)),
        ("Backend", choice.backend),
        ("Reason", choice.reason),
    ]


def _version(library: str) -> str:
    from importlib.metadata import distributions

    return next((each.version for each in distributions(name=library)), "not installed")

"""What the commands of `fastgc bench` share: the threads, the JSON file and the screen."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from fastgc.cli.display import spinner
from fastgc.cli.source import Source
from fastgc.io.atomic import check_output
from fastgc.text import printable


@contextmanager
def session(count: int | None, device: str, output: Path | None) -> Iterator[Any]:
    """Yield the results, the device, and a function that adds a record and saves at once."""
    if output:
        check_output(output)
    from fastgc.backends import choose_device, thread_count
    from fastgc.bench.results import new_results, save_results
    from fastgc.bench.timing import threads

    def keep(name: str, record: dict[str, Any]) -> None:
        results["cases"][name] = record
        if output:
            save_results(results, output)

    device = choose_device(device).device.type
    with threads(count or thread_count()):
        with spinner("Measuring the machine"):
            results = new_results(device, output)
        yield results, device, keep


def run_on_graph(group: str, size: str, build: Callable[..., Any], **options: Any) -> None:
    names = ("threads", "device", "output", "epochs", "compiled")
    run = {name: options.pop(name) for name in names if name in options}
    source = Source.from_options(**options)
    run_one(f"{group}/{source.name}/{size}", lambda setup: build(setup, source.load()), **run)


def run_one(
    title: str,
    build: Callable[[Any], Any],
    threads: int | None,
    device: str,
    output: Path | None,
    epochs: int | None = None,
    compiled: bool | None = None,
) -> None:
    from fastgc.bench.case import Setup
    from fastgc.bench.measure import measure

    with session(threads, device, output) as (results, device, keep):
        setup = Setup(device, epochs=epochs, compiled=bool(compiled))
        keep(title, record := measure(build(setup), setup))
    show_results(results | {"cases": {title: record}}, sides=True)


def show_results(results: dict[str, Any], sides: bool = False) -> None:
    """Exit with 1 if a case failed or gave a wrong answer. A missed target is only reported."""
    from fastgc.bench import tables

    cases, ceilings = results["cases"], results["ceilings"]
    _print_line(tables.heading(results))
    if sides:
        for name, record in cases.items():
            facts = ", ".join(f"{key}: {value}" for key, value in record.get("facts", {}).items())
            _print_line(f"{name} ({facts})")
            print_table(tables.side_rows(record, ceilings))
    else:
        print_table(tables.case_rows(cases, ceilings))
        print_table(tables.target_rows(results))
    for remark in tables.remarks(cases):
        _print_line(remark)
    if any(record["status"] in ("wrong", "failed") for record in cases.values()):
        raise click.exceptions.Exit(1)


def print_table(rows: list[list[str]]) -> None:
    """One line a row, however narrow the terminal. Headings alone print nothing."""
    if rows[1:]:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in (*rows, []):
            _print_line("  ".join(map(str.ljust, row, widths)).rstrip())


def _print_line(text: str) -> None:
    encoding = sys.stdout.encoding
    click.echo(printable(text).encode(encoding, "backslashreplace").decode(encoding))

"""Reproduce the experiments of SCGC's and BTGF's papers, and write tables and figures.

Each fit is saved when it ends, so the command can be stopped and run again. The report covers all
that the output folder holds. Run it in the checkout, as `python -m benchmarks.reproduce`.
"""

import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import click

import fastgc
from benchmarks.papers.cost import measure_cost
from benchmarks.papers.experiments import EXPERIMENTS, METHOD_OF, SETS
from benchmarks.papers.figures import draw_figures, draw_tsne
from benchmarks.papers.report import update_docs, write_report
from benchmarks.papers.runs import KINDS, Runs, write_json
from benchmarks.papers.tables import make_tables
from fastgc.extras import require

ROOT = Path(__file__).resolve().parents[1]
NAMES = [*EXPERIMENTS, "scgc-cost", "scgc-tsne"]
_PICTURED = ("cora", "amap")

Fit = tuple[str, dict[str, Any], int]
"""A set, an arm and a seed."""


def _parse_sets(text: str) -> list[str]:
    return [click.Choice(list(METHOD_OF), case_sensitive=False)(name) for name in text.split(",")]


@click.command(
    help=__doc__,
    epilog=f"EXPERIMENTS (default: all): {', '.join(NAMES)}.",
    context_settings={"show_default": True},
)
@click.argument("experiments", nargs=-1, type=click.Choice(NAMES), metavar="[EXPERIMENTS]...")
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default=ROOT.parent / "shared" / "data",
    show_default="../shared/data",
    help="The folder of cora.npz and the others.",
)
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default=Path("build/papers"),
    help="Where the fits and the report go. Empty it after a change to the methods.",
)
@click.option("--sets", type=_parse_sets, metavar="A,B", default=",".join(METHOD_OF))
@click.option("--seeds", type=click.IntRange(min=0), default=10, help="0 fits nothing new.")
@click.option("--epochs", type=click.IntRange(min=1), help="Fewer than 400, to try it out.")
@click.option("--docs", is_flag=True, help="Also put the tables and figures into docs/.")
def main(
    experiments: Sequence[str],
    data: Path,
    output: Path,
    sets: list[str],
    seeds: int,
    epochs: int | None,
    docs: bool,
) -> None:
    if docs and epochs:
        raise click.UsageError("The manual reports whole fits. Leave out --epochs or --docs.")
    require("matplotlib", "plots")  # Before hours of fits, and not after them.
    experiments, runs = experiments or NAMES, Runs(output / "runs", epochs=epochs)
    fits = _plan(experiments, sets, seeds)
    timed = [n for n in sets if n in SETS["SCGC"] and "scgc-cost" in experiments and seeds]
    pictured = [n for n in sets if n in _PICTURED and "scgc-tsne" in experiments and seeds]
    by_path = {runs.path(*fit): fit for fit in [*fits, *((name, {}, 0) for name in pictured)]}
    missing = [fit for path, fit in by_path.items() if not path.exists()]
    for name in {*timed, *pictured, *(fit[0] for fit in missing)}:
        if not (data / f"{name}.npz").is_file():
            raise click.UsageError(f"{data} has no {name}.npz. Set --data, or choose --sets.")

    read = cache(lambda name: fastgc.read(data / f"{name}.npz"))
    click.echo(f"{len(missing)} fits to run; {len(by_path) - len(missing)} are saved already.")
    _run_fits(runs, missing, read)
    for name in timed:
        if not runs.load_cost(name):
            click.echo(f"Timing {name}")
            write_json(runs.cost_path(name), measure_cost(read(name), name))

    output.mkdir(parents=True, exist_ok=True)
    draw_figures(runs, output)
    draw_tsne(runs, {name: read(name).labels for name in pictured}, output / "scgc-tsne.png")
    tables = make_tables(runs)
    if docs:
        update_docs(tables, output, ROOT / "docs")
    click.echo(f"Wrote {write_report(tables, output, epochs)}")


def _plan(experiments: Sequence[str], sets: Sequence[str], seeds: int) -> list[Fit]:
    """Seed by seed, so that an experiment which is cut short can still compare its arms."""
    return [
        (name, arm, seed)
        for experiment in (EXPERIMENTS[each] for each in experiments if each in EXPERIMENTS)
        for name in sets
        if name in SETS[experiment.method]
        for seed in range(seeds)
        for arm in experiment.arms.values()
    ]


def _run_fits(runs: Runs, fits: Sequence[Fit], read: Callable[[str], fastgc.Graph]) -> None:
    for number, (name, arm, seed) in enumerate(fits, 1):
        started = time.perf_counter()
        record = runs.perform(read(name), name, arm, seed)
        scores = ", ".join(f"{100 * record[kind]['acc']:.1f} label-{kind}" for kind in KINDS)
        click.echo(
            f"[{number}/{len(fits)}] {name}, {record['method']}, seed {seed}: "
            f"ACC {scores}; {time.perf_counter() - started:.0f} s"
        )


if __name__ == "__main__":
    main()

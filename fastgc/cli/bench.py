"""`fastgc bench`."""

from pathlib import Path
from typing import Any

import click

from fastgc.cli.bench_session import print_table, run_on_graph, run_one, session, show_results
from fastgc.cli.job import ESTIMATORS
from fastgc.cli.options import device_option, option_group
from fastgc.cli.reading import reader_options
from fastgc.cli.source import input_argument
from fastgc.io.atomic import check_output

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_COUNT = click.IntRange(min=1)
OPERATIONS = (
    *("propagate", "learned_filter", "learned_filter_tiles", "neighbor_loss-factored"),
    *("neighbor_loss-mse", "neighbor_loss-sigmoid", "neighbor_loss-infonce", "pair_logsumexp"),
    *("info_nce", "cross_correlation", "barlow_twins", "cosine_error", "soft_assign", "cluster_kl"),
)

_run_options = option_group(
    click.option("--threads", type=_COUNT, metavar="N", help="For every side.  [default: all]"),
    device_option,
    click.option(
        "--json",
        "output",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Save the results. Other cases that FILE holds already are kept.",
    ),
)
_width_option = click.option(
    "--width", type=_COUNT, default=64, metavar="N", show_default=True, help="Dense columns."
)
_clusters_option = click.option(
    "-k", "--clusters", "k", type=_COUNT, metavar="N", required=True, help="The number of clusters."
)
_epochs_option = click.option(
    "--epochs", type=_COUNT, metavar="N", help="Train both sides of a fit for this long."
)
_compile_option = click.option(
    "--compile/--no-compile",
    "compiled",
    default=None,
    help="Also run PyTorch's forms under torch.compile.  [default: only with --full]",
)


@click.group()
def bench() -> None:
    """Time fastgc beside its peers.

    Every side gets the same input and threads, and their answers are compared first.
    """


@bench.command()
@click.argument("path", metavar="MATRIX", type=_FILE)
@_width_option
@_run_options
def spmm(path: Path, width: int, **run: Any) -> None:
    """Multiply your sparse matrix by a dense one.

    MATRIX is a Matrix Market file or SciPy's npz, of any shape, and is taken as it is.
    """

    def build(setup: Any) -> Any:
        from fastgc.bench.spmm import read_matrix, spmm_contest

        return spmm_contest(setup, read_matrix(path), width)

    run_one(f"spmm/{path.name}/{width}", build, **run)


@bench.command()
@click.argument("name", metavar="NAME", type=click.Choice(OPERATIONS))
@input_argument
@_width_option
@click.option("--forward", is_flag=True, help="Leave out the backward pass.")
@_compile_option
@_run_options
@reader_options
def op(name: str, width: int, forward: bool, **options: Any) -> None:
    """Run an operation on your graph, with random dense inputs."""
    backward = not forward and name != "learned_filter_tiles"

    def build(setup: Any, graph: Any) -> Any:
        from fastgc.bench import operations

        if name in operations.ON_GRAPHS:
            return operations.ON_GRAPHS[name](setup, graph, width, backward)
        return operations.dense_operation(name, setup, graph.n_nodes, width, backward)

    run_on_graph(name, f"{width}/{'backward' if backward else 'forward'}", build, **options)


op.epilog = f"NAME is one of {', '.join(OPERATIONS)}."


@bench.command()
@input_argument
@_clusters_option
@_run_options
@reader_options
def kmeans(k: int, **options: Any) -> None:
    """Run k-means on your graph's features."""

    def build(setup: Any, graph: Any) -> Any:
        from fastgc.bench.kmeans import kmeans_contest

        if graph.features is None:
            raise ValueError("The graph has no features to cluster. Give them with --features.")
        return kmeans_contest(setup, graph.features, k)

    run_on_graph("kmeans", str(k), build, **options)


@bench.command()
@input_argument
@_clusters_option
@click.option("--method", type=click.Choice(list(ESTIMATORS)), default="fastgc", show_default=True)
@click.option(
    "--variant",
    type=click.Choice(["printed", "released", "stable"]),
    help="Of SCGC and BTGF.  [default: released]",
)
@_epochs_option
@_compile_option
@_run_options
@reader_options
def fit(k: int, method: str, variant: str | None, **options: Any) -> None:
    """Cluster your graph, from matrices to labels.

    A published variant runs beside its dense PyTorch form, and the rest beside PyAGC's MS2CAG.
    """
    if method == "fastgc" and (variant or options["epochs"]):
        raise click.UsageError("--variant and --epochs apply to --method scgc and btgf.")
    chosen = {} if method == "fastgc" else {"variant": variant or "released"}

    def build(setup: Any, graph: Any) -> Any:
        from fastgc import models
        from fastgc.bench import fits

        published = chosen.get("variant", "stable") != "stable"
        contest = fits.paper_contest if published else fits.ms2cag_contest
        return contest(setup, graph, getattr(models, ESTIMATORS[method])(k, **chosen))

    run_on_graph(f"fit/{'-'.join([method, *chosen.values()])}", str(k), build, **options)


@bench.command()
@click.argument("patterns", metavar="[CASE]...", nargs=-1)
@click.option("--full", is_flag=True, help="Every case, whole fits and compiled peers.")
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="The real graphs, as NAME.npz. Without it, only generated ones run.",
)
@_epochs_option
@_compile_option
@click.option("--alone", is_flag=True, help="Run no peer, and so check no answer.")
@click.option("--resume", is_flag=True, help="Skip the cases that the JSON file has already.")
@click.option("--list", "listing", is_flag=True, help="Name the cases, and run none.")
@_run_options
def suite(
    patterns: tuple[str, ...],
    full: bool,
    alone: bool,
    resume: bool,
    listing: bool,
    threads: int | None,
    device: str,
    output: Path | None,
    **options: Any,
) -> None:
    """Run the built-in cases: a quick choice, or all.

    A CASE is a name, its start or a pattern, such as spmm/cora or '*/backward'.
    """
    if resume and output is None:
        raise click.UsageError("--resume needs --json.")
    from fastgc.bench.measure import run_case
    from fastgc.bench.suite import select, setup_for

    cases = select(full, patterns)
    if listing:
        click.echo("\n".join(case.name for case in cases))
        return
    with session(threads, device, output) as (results, device, keep):
        setup = setup_for(full, device=device, with_peers=not alone, **options)
        for place, case in enumerate(cases, 1):
            record = results["cases"].get(case.name, {})
            if resume and record.get("status") == "ok" and record["settings"] == setup.settings():
                continue
            keep(case.name, record := run_case(case, setup))
            outcome = f"{record['ratio']:.2f}×" if "ratio" in record else record["status"]
            click.echo(f"[{place}/{len(cases)}] {case.name}: {outcome}", err=True)
    show_results(results | {"cases": {case.name: results["cases"][case.name] for case in cases}})


@bench.command()
@click.argument("path", metavar="RESULTS", type=_FILE)
@click.option("--sides", is_flag=True, help="Show every side of each case.")
@click.option("--plot", type=click.Path(path_type=Path), metavar="FILE", help="Draw the ratios.")
def show(path: Path, sides: bool, plot: Path | None) -> None:
    """Show saved results."""
    from fastgc.bench.plot import plot_ratios
    from fastgc.bench.results import load_results

    results = load_results(path)
    if plot:
        check_output(plot, [path])
        plot_ratios(results, plot)
    show_results(results, sides)


@bench.command()
@click.argument("old", type=_FILE)
@click.argument("new", type=_FILE)
@click.option(
    "--threshold",
    type=click.FloatRange(min=0),
    default=10,
    metavar="PERCENT",
    show_default=True,
    help="The growth in time or memory that counts, on top of the runs' own noise.",
)
def compare(old: Path, new: Path, threshold: float) -> None:
    """List what got worse between two results, and then exit with 1."""
    from fastgc.bench.compare import comparable, regression_rows
    from fastgc.bench.results import load_results

    pairs = comparable(load_results(old), load_results(new))
    rows = regression_rows(pairs, threshold / 100)
    print_table(rows)
    click.echo(f"Cases compared: {len(pairs)}. Regressions: {len(rows) - 1}.")
    if rows[1:]:
        raise click.exceptions.Exit(1)

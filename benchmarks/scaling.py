"""Time and peak memory against the size of the graph: `python benchmarks/scaling.py --help`."""

import json
import subprocess
import sys
import tempfile
import time
from itertools import groupby, product
from pathlib import Path

import click

FAMILIES = {
    "uniform": {},
    "power-law": {"exponent": 2.5},
    "uniform-3": {"inside": (0.6, 0.6, 0.3)},
    "power-law-3": {"inside": (0.6, 0.6, 0.3), "exponent": 2.5},
}
"""Several relations share the mean degree."""
METHODS = "FastGC", "SCGC", "BTGF"
CLUSTERS, FEATURES = 47, 100


@click.group()
def main():
    """Each run has a process of its own, and adds a line to the results file."""


@main.command()
@click.argument("results", type=click.Path(path_type=Path))
@click.option("--method", "methods", multiple=True, type=click.Choice(METHODS), default=["FastGC"])
@click.option("--family", "families", multiple=True, type=click.Choice([*FAMILIES]))
@click.option("--nodes", "sizes", multiple=True, type=int, default=[240_000, 800_000, 2_400_000])
@click.option("--degree", default=50, show_default=True)
@click.option("--file", "files", multiple=True, help="A real graph, such as com_dblp.npz.")
@click.option("--memory-limit", help="Save each planted graph, and fit it mapped, within this.")
def run(results, methods, families, sizes, degree, files, memory_limit):
    """Run what RESULTS does not hold yet. With no --family or --file, all families run."""
    planted = product(families or (() if files else FAMILIES), sizes)
    graphs = [{"graph": name, "nodes": size, "degree": degree} for name, size in planted]
    graphs += [{"graph": Path(each).stem} for each in files]
    paths, done = (
        {Path(each).stem: each for each in files},
        [each["case"] for each in _read(results)],
    )
    for method, graph in product(methods, graphs):
        if (case := {"method": method, **graph, "limit": memory_limit}) in done:
            continue
        with tempfile.TemporaryDirectory() as folder:
            path = paths.get(case["graph"], "")
            if memory_limit and not path:
                _in_a_process("save", case, path := str(Path(folder, "graph.npz")))
            line = _in_a_process("fit", case, path)
        with results.open("a") as file:
            file.write(line)
        print(line, end="", flush=True)


@main.command()
@click.argument("results", type=click.Path(exists=True, path_type=Path))
@click.argument("picture", type=click.Path(path_type=Path))
def plot(results, picture):
    """Draw RESULTS, with a line for each method and kind of graph."""
    from matplotlib.figure import Figure

    def name(record):
        case = record["case"]
        return f"{case['method']}, {case['graph']}" + (
            f", {case['limit']}" if case["limit"] else ""
        )

    figure = Figure((10, 4), layout="constrained")
    panels = dict(zip(("seconds", "peak_gib"), figure.subplots(1, 2), strict=True))
    records = sorted(_read(results), key=lambda each: (name(each), each["nodes"]))
    for label, group in groupby(records, name):
        line = list(group)
        millions = [each["nodes"] / 1e6 for each in line]
        for key, axes in panels.items():
            axes.loglog(millions, [each[key] for each in line], "o-", label=label)
    for axes, title in zip(panels.values(), ("Seconds", "Peak of the process, GiB"), strict=True):
        axes.set(xlabel="Millions of nodes", title=title)
        axes.grid(alpha=0.25)
        for axis in axes.xaxis, axes.yaxis:
            axis.get_major_locator().set_params(subs=(1, 2, 5))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
    figure.legend(*panels["seconds"].get_legend_handles_labels(), loc="outside right upper")
    figure.savefig(picture, dpi=90)


@main.command(hidden=True)
@click.argument("case", type=json.loads)
@click.argument("path")
def save(case, path):
    _planted(case, case["nodes"]).graph().save(path)


@main.command(hidden=True)
@click.argument("case", type=json.loads)
@click.argument("path")
def fit(case, path):
    """The time includes building the Graph from arrays, but not reading it or loading kernels."""
    import psutil

    import fastgc
    from fastgc.bench.memory import watch_peak
    from fastgc.memory import Memory
    from fastgc.operators import Hop

    model = getattr(fastgc, case["method"])(CLUSTERS, random_state=0, device="cpu")
    model.fit(_planted({"graph": "uniform", "degree": 20}, 1000).graph())
    model.set_params(memory_limit=case["limit"])
    if path:
        graph = fastgc.read(path)
        adjacency, features, labels = graph, None, graph.labels
        Memory(None, 0, [graph.features])  # Gives back the pages that opening has checked.
    else:
        adjacency, features, labels = _planted(case, case["nodes"])

    hops, apply = {"hopped_columns": 0, "hop_seconds": 0.0}, Hop.apply

    def counted(hop, x, *args):
        started = time.perf_counter()
        apply(hop, x, *args)
        hops["hopped_columns"] += x.shape[1]
        hops["hop_seconds"] += time.perf_counter() - started

    Hop.apply = counted
    peak, held, started = watch_peak("cpu"), psutil.Process().memory_info().rss, time.perf_counter()
    graph = adjacency if path else fastgc.Graph(adjacency, features)
    found = model.fit_predict(graph)
    seconds, most = time.perf_counter() - started, held + (peak() or 0)
    known = labels is not None and fastgc.metrics.count_labelled(labels)
    figures = hops | {
        "nodes": graph.n_nodes,
        "entries": sum(2 * each.n_edges for each in graph.relations.values()),
        "seconds": seconds,
        "peak_gib": most / 2**30,
        "modularity": fastgc.metrics.modularity(graph, found),
    }
    figures |= {"nmi": fastgc.metrics.nmi(labels, found)} if known else {}
    print(json.dumps({"case": case} | {name: round(each, 4) for name, each in figures.items()}))


def _planted(case, nodes):
    from fastgc.planted import planted_graph

    options = FAMILIES[case["graph"]]
    degree = case["degree"] / len(options.get("inside", [0.6]))
    return planted_graph(nodes, CLUSTERS, degree=degree, n_features=FEATURES, **options)


def _in_a_process(command, case, path):
    line = [sys.executable, __file__, command, json.dumps(case), path]
    return subprocess.run(line, stdout=subprocess.PIPE, text=True, check=True).stdout


def _read(results):
    return list(map(json.loads, results.read_text().splitlines())) if results.exists() else []


if __name__ == "__main__":
    main()

"""ACC, NMI and time of every method on the quality suite, each with one setting for all sets.

Run `python benchmarks/quality.py`. The peers need `pip install ".[bench]"`.
"""

import json
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click
import numpy as np

import fastgc
from fastgc.bench.clusterers import kmeans, leiden, ms2cag
from fastgc.bench.graphs import QUALITY_SUITE
from fastgc.models.default import candidates, ensemble, significance

Method = Callable[[fastgc.Graph, int, int], np.ndarray]


def ours(name: str, graph: fastgc.Graph, k: Any, seed: int, **options: Any) -> np.ndarray:
    return getattr(fastgc, name)(k, random_state=seed, **options).fit_predict(graph)


def without(module: Any, **replacements: Any) -> Method:
    """FastGC with one part taken out."""

    def run(graph: fastgc.Graph, k: int, seed: int) -> np.ndarray:
        with patch.multiple(module, **replacements):
            return ours("FastGC", graph, k, seed)

    return run


METHODS: dict[str, Method] = {
    "fastgc": partial(ours, "FastGC"),
    "fastgc-auto": lambda graph, k, seed: ours("FastGC", graph, "auto", seed),
    "scgc": partial(ours, "SCGC"),
    "btgf": partial(ours, "BTGF"),
    "kmeans": kmeans,
    "leiden": leiden,
    "ms2cag": ms2cag,
}
ABLATIONS: dict[str, Method] = {
    "scgc-untrained": partial(ours, "SCGC", epochs=0),
    "btgf-untrained": partial(ours, "BTGF", epochs=0),
    "one-depth": partial(ours, "FastGC", depth=4),
    "no-whitening": without(candidates, _WHITENING=0.0),
    "no-merging": without(candidates, _PIECES=(1, 1)),
    "no-vote": without(ensemble, _SHARPNESS=1e4),
    "no-final-steps": without(ensemble, _FINAL_STEPS=0),
    "equal-relations": without(significance, capacity=lambda relation: 1.0),
}
NEEDS = {"leiden": "igraph", "ms2cag": "pyagc"}


def measure(method: Method, graph: fastgc.Graph, seeds: range) -> dict[str, float]:
    """Percentages, and the median seconds, which leaves out compilation."""
    k, runs = len(set(graph.labels.tolist()) - {-1}), []
    unlabelled = fastgc.Graph(graph.relations, graph.features)
    for seed in seeds:
        started = time.perf_counter()
        labels = method(unlabelled, k, seed)
        seconds = time.perf_counter() - started
        scores = fastgc.metrics.scores(graph.labels, labels)
        runs.append((100 * scores["acc"], 100 * scores["nmi"], seconds))
    accuracies, nmis, times = np.array(runs).T
    means = {"acc": accuracies.mean(), "nmi": nmis.mean()}
    return means | {"acc_deviation": accuracies.std(), "seconds": np.median(times)}


def row(title: str, results: list[dict[str, float]]) -> str:
    cells = [f"{each['acc']:.1f} / {each['nmi']:.1f} / {each['seconds']:.2f}" for each in results]
    return f"| {' | '.join([title, *cells])} |"


@click.command(help=__doc__)
@click.option("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared" / "data")
@click.option(
    "--sets", default=",".join(QUALITY_SUITE), help="Names of npz files in the data folder."
)
@click.option("--methods", default=",".join(METHODS), help=f"Also: {', '.join(ABLATIONS)}.")
@click.option("--seeds", default=5)
@click.option("--first-seed", default=0)
@click.option("--json", "json_path", type=Path, help="Write every figure here too.")
def main(
    data: Path, sets: str, methods: str, seeds: int, first_seed: int, json_path: Path | None
) -> None:
    names = methods.split(",")
    for name in [name for name in names if name in NEEDS and not find_spec(NEEDS[name])]:
        print(f"Left out {name}: {NEEDS[name]} is not installed.")
        names.remove(name)
    print(f"| ACC / NMI / seconds | {' | '.join(names)} |\n{'| --- ' * (len(names) + 1)}|")
    table, seed_range = {}, range(first_seed, first_seed + seeds)
    for title in sets.split(","):
        graph = fastgc.read(data / f"{title}.npz")
        table[title] = [measure((METHODS | ABLATIONS)[name], graph, seed_range) for name in names]
        print(row(title, table[title]), flush=True)
    columns = zip(*table.values(), strict=True)
    means = [{key: np.mean([each[key] for each in sets]) for key in sets[0]} for sets in columns]
    print(row("**mean**", means))
    deviations = " | ".join(f"{each['acc_deviation']:.2f}" for each in means)
    print(f"| deviation of ACC over seeds | {deviations} |")
    if json_path:
        named = {title: dict(zip(names, each, strict=True)) for title, each in table.items()}
        json_path.write_text(json.dumps(named, indent=1))


if __name__ == "__main__":
    main()

"""Figures of the saved fits."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.manifold import TSNE

from benchmarks.papers.experiments import EXPERIMENTS, TITLES, Experiment
from benchmarks.papers.runs import BOUNDS_EVERY, KINDS, Runs, percentages
from fastgc.extras import require
from fastgc.io.atomic import replacing


def draw_figures(runs: Runs, folder: Path) -> None:
    for name, experiment in EXPERIMENTS.items():
        if experiment.is_sweep:
            _draw_sweep(runs, experiment, folder / f"{name}.png")
    _draw_bounds(runs, folder / "btgf-bounds.png")
    _draw_filters(runs, folder / "btgf-filters.png")


def draw_tsne(runs: Runs, classes: dict[str, np.ndarray], path: Path) -> None:
    """SCGC's Fig. 7: the last embedding of seed 0, coloured by the true classes."""
    for axes, name in _panels(classes, "SCGC", path):
        points = TSNE(random_state=0).fit_transform(np.load(runs.embedding_path(name)))
        axes.scatter(*points.T, c=classes[name], s=1.5, cmap="tab10", linewidths=0)
        axes.set(xticks=[], yticks=[])


def _draw_sweep(runs: Runs, experiment: Experiment, path: Path) -> None:
    results = runs.compared(experiment)
    parameters, values = zip(*(label.split("=") for label in experiment.arms), strict=True)
    for axes, name in _panels(results, experiment.method, path):
        for kind in KINDS:
            scores = np.array([percentages(arm, kind) for arm in results[name]])
            axes.errorbar(values, scores.mean(1), scores.std(1), marker=".", label=f"label-{kind}")
        axes.set(xlabel=parameters[0], ylabel="ACC")


def _draw_bounds(runs: Runs, path: Path) -> None:
    """BTGF's Fig. 3."""
    results = runs.compared(EXPERIMENTS["btgf"])
    for axes, name in _panels(results, "BTGF", path):
        axes.semilogy(*_mean_bounds(results[name][0]), label=["lower bound", "loss", "upper bound"])
        axes.set(xlabel="epoch", ylabel="Barlow Twins")


def _draw_filters(runs: Runs, path: Path) -> None:
    """BTGF's Fig. 4."""
    experiment = EXPERIMENTS["btgf-filters"]
    results = runs.compared(experiment)
    for axes, name in _panels(results, "BTGF", path):
        for label, records in zip(experiment.arms, results[name], strict=True):
            epochs, curves = _mean_bounds(records)
            axes.semilogy(epochs, curves[:, 1], label=label)
        axes.set(xlabel="epoch", ylabel="Barlow Twins")


def _mean_bounds(records: list[dict[str, Any]]) -> tuple[np.ndarray, np.ndarray]:
    curves = np.mean([record["bounds"] for record in records], 0)
    return BOUNDS_EVERY * np.arange(len(curves)), curves


def _panels(sets: Iterable[str], method: str, path: Path) -> Iterator[tuple[Any, str]]:
    """A panel for each set. The figure is saved once they have all been drawn on."""
    names = list(sets)
    if not names:
        return
    size = 3.0 * len(names) + 0.4, 2.6
    figure = require("matplotlib.figure", "plots").Figure(size, dpi=90, layout="constrained")
    panels = figure.subplots(1, len(names), squeeze=False)[0]
    for axes, name in zip(panels, names, strict=True):
        axes.set_title(f"{TITLES[name]}: {method}, released", fontsize="medium")
        yield axes, name
    if panels[0].get_legend_handles_labels()[0]:
        panels[0].legend(fontsize="small")
    with replacing(path) as draft:
        figure.savefig(draft)

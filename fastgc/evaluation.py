"""Compare methods on a graph whose true classes are known, over several seeds."""

import time
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastgc import metrics
from fastgc.checks import check_choice, check_count
from fastgc.graph import Graph
from fastgc.models import BTGF, SCGC, FastGC
from fastgc.models.estimator import GraphClusterer
from fastgc.models.trained import TrainedClusterer
from fastgc.progress import progress_bar

_METHODS: dict[str, Any] = {"fastgc": FastGC, "scgc": SCGC, "btgf": BTGF}


@dataclass(frozen=True)
class Run:
    seed: int
    scores: dict[str, float]
    """Fractions, under the keys of `fastgc.metrics.scores`."""
    seconds: float
    history: dict[str, np.ndarray] = field(repr=False)


@dataclass(frozen=True)
class Evaluation:
    """One method's fits. It prints as one line."""

    method: str
    """The estimator's name, and its variant if it has any."""
    settings: dict[str, Any]
    relations: list[str]
    """Those that some fit used."""
    runs: list[Run]

    @property
    def mean(self) -> dict[str, float]:
        return self._over_runs(np.mean)

    @property
    def deviation(self) -> dict[str, float]:
        """Dividing by the number of seeds, as the papers do."""
        return self._over_runs(np.std)

    @property
    def seconds(self) -> float:
        """The median fit's. The first also loads the kernels and prepares the graph."""
        return float(np.median([run.seconds for run in self.runs]))

    def describe_scores(self) -> str:
        return "  ".join(
            f"{name.upper()} {100 * mean:.2f} ± {100 * self.deviation[name]:.2f}"
            for name, mean in self.mean.items()
        )

    def __str__(self) -> str:
        return f"{self.method}: {self.describe_scores()}  {self.seconds:.2f} s"

    def _over_runs(self, reduce: Any) -> dict[str, float]:
        names = self.runs[0].scores
        return {name: float(reduce([run.scores[name] for run in self.runs])) for name in names}


def evaluate(
    graph: Graph,
    methods: Any = tuple(_METHODS),
    *,
    seeds: int | Iterable[int] = 10,
    preset: str | None = None,
    verbose: bool = False,
    **parameters: Any,
) -> list[Evaluation]:
    """Fit each method once for each seed, and score what `fit` returns against `graph.labels`.

    Args:
        methods: One or several of "fastgc", "scgc" and "btgf", or estimators, which are copied.
        seeds: How many, counting from 0, or the seeds themselves.
        preset: The published settings for a data set, for "scgc" and "btgf".
        parameters: Such as `variant="released"`. Each goes to every method that has it. For a
            method given by name, `n_clusters` is the number of classes or the preset's.
    """
    if not isinstance(graph, Graph):
        raise TypeError(
            f"graph must be a fastgc.Graph with labels, not {type(graph).__name__}. "
            "Build one with Graph(adjacency, features, labels=classes)."
        )
    graph.ranks.refuse("evaluate", "Fit, and score graph.gather(model.labels_).")
    if graph.labels is None or not metrics.count_labelled(graph.labels):
        raise ValueError(
            "The graph has no true classes to score against. "
            "Name them with labels= in Python, or --labels on the command line."
        )
    seeds = seeds if isinstance(seeds, Iterable) else range(check_count(seeds, "seeds"))
    chosen = [check_count(seed, "each of seeds", 0) for seed in seeds]
    methods = [methods] if isinstance(methods, str | GraphClusterer) else list(methods)
    if not chosen or not methods:
        raise ValueError("Give at least one method and one seed.")
    variant = parameters.get("variant", "released")  # A preset's values depend on it.
    models = [_estimator(method, preset, variant, graph.labels) for method in methods]
    _check_all_used(methods, models, preset, parameters)
    for model in models:
        model.set_params(**{k: v for k, v in parameters.items() if k in model.get_params()})
    described = [_describe(model) for model in models]  # A bad setting stops it before any fit.
    return [
        _fit_all(graph, model, *description, chosen, verbose)
        for model, description in zip(models, described, strict=True)
    ]


def _estimator(method: Any, preset: str | None, variant: str, labels: np.ndarray) -> Any:
    if isinstance(method, GraphClusterer):
        return copy(method)  # A clone would also copy the object that a callback belongs to.
    estimator = _METHODS[check_choice(method, "each of methods", _METHODS)]
    if preset is not None and issubclass(estimator, TrainedClusterer):
        return estimator.preset(preset, variant=variant)
    return estimator(len(np.unique(metrics._labelled(labels, labels)[0])))


def _check_all_used(
    methods: Sequence[Any], models: Sequence[Any], preset: str | None, parameters: dict[str, Any]
) -> None:
    if "random_state" in parameters:
        raise ValueError("random_state differs from fit to fit. Choose it with seeds.")
    if preset is not None and not any(method in ("scgc", "btgf") for method in methods):
        raise ValueError("A preset needs 'scgc' or 'btgf' among the methods.")
    for name in parameters:
        if not any(name in model.get_params() for model in models):
            listed = " or ".join(type(model).__name__ for model in models)
            raise ValueError(f"{name} is no parameter of {listed}. Check it, or the methods.")


def _describe(model: Any) -> tuple[str, dict[str, Any]]:
    name = type(model).__name__
    if isinstance(model, TrainedClusterer):
        settings = model.settings()
        width = {"embedding_size": settings.width(model.n_clusters)}
        used = {"n_clusters": model.n_clusters} | vars(settings) | width
        return f"{name}, variant {model.describe_variant()}", used
    plain = type(model)().get_params()
    changed = {k: value for k, value in model.get_params().items() if value != plain[k]}
    return name, {"n_clusters": model.n_clusters} | changed


def _fit_all(
    graph: Graph, model: Any, title: str, settings: dict[str, Any], seeds: list[int], verbose: bool
) -> Evaluation:
    runs, used = [], set()
    with progress_bar(title, len(seeds), verbose) as show:
        for seed in seeds:
            model.set_params(random_state=seed)
            started = time.perf_counter()
            model.fit(graph)
            seconds = time.perf_counter() - started
            scores = metrics.scores(graph.labels, model.labels_)
            runs.append(Run(seed, scores, seconds, getattr(model, "history_", {})))
            used.update(model.relations_)
            show(len(runs))
    return Evaluation(title, settings, [name for name in graph.relations if name in used], runs)

"""One clustering run: load a graph, and fit the method that the options ask for."""

import time
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import click

import fastgc
from fastgc.cli.display import collect_notes, compile_notice, spinner

if TYPE_CHECKING:
    from fastgc.cli.source import Source
    from fastgc.graph import Graph

# Each method's class in `fastgc`, by name so that nothing heavy is imported yet.
ESTIMATORS = {"fastgc": "FastGC", "scgc": "SCGC", "btgf": "BTGF"}


class Run(NamedTuple):
    graph: "Graph"
    model: Any
    rows: list[tuple[str, str]]
    """What the summary cannot learn from the other two: a preset, readers' notes and times."""


@dataclass(frozen=True)
class FromOptions:
    @classmethod
    def take(cls, options: dict[str, Any]) -> Self:
        """Build this dataclass from the options named as its fields, which leave `options`."""
        return cls(**{field.name: options.pop(field.name) for field in fields(cls)})


@dataclass(frozen=True)
class Job(FromOptions):
    n_clusters: int | None
    method: str | None
    variant: str | None
    preset: str | None
    epochs: int | None
    checkpoint: Path | None
    seed: int
    device: str
    memory_limit: str | None
    quiet: bool

    def __post_init__(self) -> None:
        if self.method == "fastgc" and self._has_paper_options:
            raise click.UsageError(
                "--variant, --preset, --epochs and --checkpoint need --method scgc or btgf."
            )
        if self.trains and self.n_clusters is None and self.preset is None:
            raise click.UsageError("SCGC and BTGF need the number of clusters, such as -k 7.")

    @property
    def trains(self) -> bool:
        """Whether the method is SCGC or BTGF."""
        return self.method not in (None, "fastgc") or self._has_paper_options

    def prepare(self, source: "Source") -> Run:
        """The graph, and a model that is yet to be fitted."""
        reading = spinner("Reading the graph", self.quiet)
        with reading, compile_notice(self.quiet), collect_notes() as notes:
            graph = source.load()
            model = self._estimator(self.method or self._default_method(graph), source.relations)
        preset = [("Preset", self.preset)] if self.preset else []
        return Run(graph, model, [*preset, *(("Note", note) for note in notes)])

    def run(self, source: "Source") -> Run:
        started = time.perf_counter()
        run = self.prepare(source)
        loaded = time.perf_counter()
        with compile_notice(self.quiet):
            run.model.fit(run.graph)
        fitting, loading = time.perf_counter() - loaded, loaded - started
        run.rows.append(("Time", f"{fitting:.2f} s to fit, {loading:.2f} s to start and read"))
        return run

    @property
    def _has_paper_options(self) -> bool:
        return (self.variant, self.preset, self.epochs, self.checkpoint) != (None,) * 4

    def _default_method(self, graph: "Graph") -> str:
        if not self._has_paper_options:
            return "fastgc"
        if self.preset is not None:  # No name is a preset of both.
            for method in ("scgc", "btgf"):
                if self.preset.lower() in getattr(fastgc, ESTIMATORS[method])._presets("released"):
                    return method
        return "btgf" if len(graph.relations) > 1 else "scgc"

    def _estimator(self, method: str, relations: list[str] | None) -> Any:
        settings = {
            "n_clusters": self.n_clusters,
            "variant": self.variant,
            "epochs": self.epochs,
            "checkpoint": self.checkpoint and str(self.checkpoint),
            "relations": relations,
            "random_state": self.seed,
            "device": self.device,
            "memory_limit": self.memory_limit,
            "verbose": not self.quiet,
        }
        given = {name: value for name, value in settings.items() if value is not None}
        estimator = getattr(fastgc, ESTIMATORS[method])
        return estimator(**given) if self.preset is None else estimator.preset(self.preset, **given)

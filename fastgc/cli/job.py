"""One clustering run: load a graph, fit, write the clusters and report."""

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fastgc
from fastgc.cli.display import collect_notes, print_rows, spinner
from fastgc.cli.summary import describe_clusters, describe_findings, describe_graph
from fastgc.io.atomic import check_output
from fastgc.io.labels import format_labels, write_labels

if TYPE_CHECKING:
    from fastgc.graph import Graph

# Each method's class in `fastgc`, by name so that nothing heavy is imported yet.
ESTIMATORS = {"fastgc": "FastGC", "scgc": "SCGC", "btgf": "BTGF"}
_STDOUT = Path("-")


@dataclass(frozen=True)
class Job:
    n_clusters: int | None
    output: Path | None
    method: str | None
    variant: str | None
    preset: str | None
    epochs: int | None
    seed: int
    device: str
    quiet: bool

    def __post_init__(self) -> None:
        if self.method == "fastgc" and self._has_paper_options:
            raise click.UsageError("--variant, --preset and --epochs need --method scgc or btgf.")
        paper = self.method not in (None, "fastgc") or self._has_paper_options
        if paper and self.n_clusters is None and self.preset is None:
            raise click.UsageError("SCGC and BTGF need the number of clusters, such as -k 7.")

    @property
    def _has_paper_options(self) -> bool:
        return (self.variant, self.preset, self.epochs) != (None, None, None)

    def _default_method(self, graph: "Graph") -> str:
        if not self._has_paper_options:
            return "fastgc"
        return "btgf" if len(graph.relations) > 1 else "scgc"

    def run(
        self,
        load: Callable[[], "Graph"],
        inputs: Sequence[Path] = (),
        relations: list[str] | None = None,
    ) -> None:
        if self.output is not None and self.output != _STDOUT:
            check_output(self.output, inputs)
        started = time.perf_counter()
        with spinner("Reading the graph", self.quiet), collect_notes() as notes:
            graph = load()
            method = self.method or self._default_method(graph)
            model = self._estimator(method, relations)
        loaded = time.perf_counter()
        model.fit(graph)
        fitted = time.perf_counter()

        preset = f", preset {self.preset}" if self.preset else ""
        how = "" if method == "fastgc" else f", variant {model.variant}{preset}"
        times = f"{fitted - loaded:.2f} s to fit, {loaded - started:.2f} s to start and read"
        rows = [
            *describe_graph(graph, model.relations_),
            *(("Note", note) for note in notes),
            ("Method", f"{method}{how}, seed {self.seed}"),
            *describe_clusters(graph, model.relations_, model.labels_),
            *(describe_findings(graph, model) if method == "fastgc" else ()),
            ("Time", times),
        ]
        # Written last, so that a failure above leaves nothing behind.
        rows.append(("Output", self._write(graph, model.labels_, inputs)))
        print_rows(rows, to_stderr=self.output == _STDOUT)

    def _estimator(self, method: str, relations: list[str] | None) -> Any:
        settings = {
            "n_clusters": self.n_clusters,
            "variant": self.variant,
            "epochs": self.epochs,
            "relations": relations,
            "random_state": self.seed,
            "device": self.device,
            "verbose": not self.quiet,
        }
        given = {name: value for name, value in settings.items() if value is not None}
        estimator = getattr(fastgc, ESTIMATORS[method])
        return estimator(**given) if self.preset is None else estimator.preset(self.preset, **given)

    def _write(self, graph: "Graph", clusters: Any, inputs: Sequence[Path]) -> str:
        """Write the clusters, and say where they went."""
        if self.output is None:
            return "none; add -o labels.csv to save each node's cluster"
        if self.output == _STDOUT:
            sys.stdout.buffer.write(format_labels(graph.node_names, clusters))
            sys.stdout.buffer.flush()
            return "standard output"
        write_labels(self.output, graph.node_names, clusters, inputs=inputs)
        return str(self.output)

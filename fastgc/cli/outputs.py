"""The files that a clustering run writes."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import click

import fastgc
from fastgc.cli.display import print_rows, spinner
from fastgc.cli.job import FromOptions, Job, Run
from fastgc.cli.options import file_option, option_group
from fastgc.cli.source import Source
from fastgc.cli.summary import describe_fit
from fastgc.extras import require
from fastgc.io.atomic import check_output
from fastgc.io.labels import format_labels, write_labels

_STDOUT = Path("-")

# One for each field of `Outputs`.
output_options = option_group(
    file_option(
        "-o", "--output", help="Write node,cluster as CSV to FILE, or to standard output with '-'."
    ),
    file_option(
        "--report", help="Write one HTML page: summary, pictures and each cluster's marks."
    ),
)


def check_outputs(paths: Iterable[Path | None], inputs: Sequence[Path]) -> None:
    """Refuse any path that cannot be written, or that another output has too."""
    taken = set()
    for path in filter(None, paths):
        if path == _STDOUT:
            raise click.UsageError("Only -o of 'fastgc cluster' takes '-'. Name a file.")
        check_output(path, inputs)
        if path.resolve() in taken:
            raise ValueError(f"{path} is named twice as an output. Give each its own file.")
        taken.add(path.resolve())


@dataclass(frozen=True)
class Outputs(FromOptions):
    output: Path | None
    report: Path | None

    def produce(self, job: Job, source: Source) -> None:
        """Check the paths, run the job, write the files and print the summary."""
        check_outputs([None if self.output == _STDOUT else self.output, self.report], source.files)
        if self.report:
            require("jinja2", "plots")
            require("matplotlib", "plots")
        run = job.run(source)
        rows = [*describe_fit(run.graph, run.model), *run.rows]
        if self.report:
            with spinner("Drawing the report", job.quiet):
                title = f"Clusters of {source.name}"
                fastgc.plots.write_report(
                    self.report, run.graph, run.model, title=title, more=run.rows
                )
            rows.append(("Report", str(self.report)))
        rows.append(("Output", self._write_clusters(run, source)))
        print_rows(rows, to_stderr=self.output == _STDOUT)

    def _write_clusters(self, run: Run, source: Source) -> str:
        """Write the clusters, and say where they went."""
        if self.output is None:
            return "none; add -o labels.csv to save each node's cluster"
        if self.output == _STDOUT:
            sys.stdout.buffer.write(format_labels(run.graph.node_names, run.model.labels_))
            sys.stdout.buffer.flush()
            return "standard output"
        write_labels(self.output, run.graph.node_names, run.model.labels_, inputs=source.files)
        return str(self.output)

"""The files that a clustering run writes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import click

import fastgc
from fastgc.cli.display import print_rows, spinner
from fastgc.cli.job import FromOptions, Job, Run
from fastgc.cli.options import file_option, option_group
from fastgc.cli.source import Source
from fastgc.cli.summary import describe_fit, describe_markers
from fastgc.extras import require
from fastgc.io.atomic import check_output
from fastgc.io.results import check_destination, write_embedding, write_results

_STDOUT = Path("-")

# One for each field of `Outputs`.
output_options = option_group(
    file_option(
        "-o",
        "--output",
        help="Write node,cluster as CSV, Parquet or npy by the ending, "
        "or to standard output with '-'.",
    ),
    click.option("--confidence", is_flag=True, help="Add the column confidence to that file."),
    file_option("--embedding", help="Write each node's embedding, in the same formats."),
    file_option(
        "--report", help="Write one HTML page: summary, pictures and each cluster's marks."
    ),
    file_option("--save-model", help="Write the fitted model, for fastgc.load."),
)


def check_outputs(paths: Iterable[Path | None], inputs: Sequence[Path]) -> None:
    """Refuse any path that cannot be written, or that another output has too."""
    taken = set()
    for path in filter(None, paths):
        if path == _STDOUT:
            raise click.UsageError("Only the clusters can go to standard output. Name a file.")
        check_output(path, inputs)
        if path.resolve() in taken:
            raise ValueError(f"{path} is named twice as an output. Give each its own file.")
        taken.add(path.resolve())


@dataclass(frozen=True)
class Outputs(FromOptions):
    output: Path | None
    confidence: bool
    embedding: Path | None
    report: Path | None
    save_model: Path | None

    def produce(self, job: Job, source: Source) -> None:
        """Check the paths, run the job, write the files and print the summary."""
        self._check(job, source)
        run = job.run(source)
        self._write(job, source, run, [*describe_fit(run.graph, run.model)])

    def produce_together(self, job: Job, source: Source, rank: int) -> None:
        """The same on several ranks, of which the first writes and prints."""
        if self.report or self.save_model:
            raise click.UsageError("--report and --save-model need one process, without torchrun.")
        if rank == 0:
            self._check(job, source)
        graph, model, facts = run = job.run(source)
        assert isinstance(graph, fastgc.distributed.SplitGraph)
        model.labels_ = graph.gather(model.labels_)
        if not job.trains:
            model.confidence_ = graph.gather(model.confidence_)
        if self.embedding:
            model.embedding_ = graph.gather(model.embedding_, to=0)
        summary = [*describe_fit(graph, model)]  # Each rank counts its own edges.
        if rank == 0:
            facts.append(("Ranks", str(graph.ranks.count)))
            self._write(job, source, run, summary)

    def _write(self, job: Job, source: Source, run: Run, summary: list[tuple[str, str]]) -> None:
        graph, model, facts = run
        rows = [*summary, *describe_markers(graph, model), *facts]
        if self.output is None:
            rows.append(("Output", "none; add -o labels.csv to save each node's cluster"))
        else:
            write_results(self.output, graph, model, source.files, self.confidence)
            rows.append(("Output", "standard output" if self._piped else str(self.output)))
        if self.embedding:
            write_embedding(self.embedding, graph, model, source.files)
            rows.append(("Embedding", str(self.embedding)))
        if self.report:
            for file in source.files:  # The page is passed on, and needs no folder's name.
                facts = [(heading, text.replace(str(file), file.name)) for heading, text in facts]
            with spinner("Drawing the report", job.quiet):
                title = f"Clusters of {source.name}"
                fastgc.plots.write_report(self.report, graph, model, title=title, more=facts)
            rows.append(("Report", str(self.report)))
        if self.save_model:
            model.save(self.save_model)
            rows.append(("Model", str(self.save_model)))
        print_rows(rows, to_stderr=self._piped)

    @property
    def _piped(self) -> bool:
        return self.output == _STDOUT

    def _check(self, job: Job, source: Source) -> None:
        if self.confidence and self.output is None:
            raise click.UsageError("--confidence adds a column to the output. Name one with -o.")
        if self.confidence and job.trains:
            raise click.UsageError("--confidence needs --method fastgc: SCGC and BTGF give none.")
        tables = [None if self._piped else self.output, self.embedding]
        check_outputs([*tables, self.report, self.save_model], source.files)
        for path in filter(None, tables):
            check_destination(path)
        if self.report:
            if self.report.suffix.lower() not in (".html", ".htm", ""):
                raise ValueError(f"{self.report}: the report is a web page. End its name in .html.")
            require("jinja2", "plots")
            require("matplotlib", "plots")

"""Write the figures of docs/benchmarks.md, and its plot, from the JSON of `fastgc bench suite`."""

import re
from itertools import groupby
from pathlib import Path

import click

from fastgc.bench import tables
from fastgc.bench.case import Record
from fastgc.bench.plot import plot_ratios
from fastgc.bench.results import load_results
from fastgc.bench.suite import group_of, has_rival, select
from fastgc.io.atomic import replacing

PAGE = Path(__file__).resolve().parents[1] / "docs" / "benchmarks.md"
PLOT = "benchmarks.png"
FIGURES = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)


def markdown(rows: tables.Rows) -> str:
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def figures(results: Record) -> str:
    """Of the built-in cases, in their own order. Each stands in one table."""
    names = [case.name for case in select(full=True) if case.name in results["cases"]]
    cases = {name: results["cases"][name] for name in names}
    timed = [name for name in names if cases[name]["status"] == "ok"]
    lost = [name for name in timed if has_rival(name) and cases[name].get("ratio", 1) < 1]

    def table(chosen: list[str]) -> str:
        return markdown(
            tables.case_rows({name: cases[name] for name in chosen}, results["ceilings"])
        )

    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    parts = [tables.heading(results), f"Versions: {versions}."]
    parts.append(f"![Each case's ratio to its fastest peer]({PLOT})")
    if (targets := tables.target_rows(results))[1:]:
        parts += ["### Targets", markdown(targets)]
    parts += ["### Where a peer wins", table(lost) if lost else "In none of these cases."]
    for group, members in groupby((name for name in timed if name not in lost), group_of):
        parts += [f"### {group}", table(list(members))]
    if remarks := tables.remarks(cases):
        parts += ["### Not measured", "\n".join(f"- {remark}" for remark in remarks)]
    return "\n" + "\n\n".join(parts) + "\n\n"


@click.command(help=__doc__)
@click.argument("path", metavar="RESULTS", type=click.Path(exists=True, path_type=Path))
@click.option("--page", type=click.Path(exists=True, path_type=Path), default=PAGE)
def main(path: Path, page: Path) -> None:
    results = load_results(path)
    text, found = FIGURES.subn(lambda _: figures(results), page.read_text("utf-8"))
    if not found:
        raise click.ClickException(f"{page} lacks the two comments that the figures go between.")
    plot_ratios(results, page.with_name(PLOT))
    with replacing(page) as draft:
        draft.write_text(text, "utf-8")


if __name__ == "__main__":
    main()

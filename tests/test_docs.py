"""The manual's examples run, its links lead somewhere, and it names all that is public."""

import re
import shlex
from pathlib import Path

import click
import numpy as np
import pytest
from click.testing import CliRunner

import fastgc
from fastgc.cli import main

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
DEPARTMENTS, STAFF = ("legal", "sales", "support"), 60


def blocks(page, language):
    """Each block's code, moved down to its own lines so that a traceback points into the page."""
    text = page.read_text("utf-8")
    found = (each for each in FENCE.finditer(text) if each[1] == language)
    return ["\n" * text.count("\n", 0, each.start(2)) + each[2] for each in found]


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Work among the two files that the examples read: three departments, and who talks to whom."""
    rng, kinds = np.random.default_rng(0), np.arange(STAFF) % len(DEPARTMENTS)
    linked = rng.random((STAFF, STAFF)) < np.where(kinds == kinds[:, None], 0.4, 0.02)
    edges = [f"p{one},p{other}" for one, other in np.argwhere(np.triu(linked, 1))]
    numbers = rng.normal(10 + 4 * np.eye(3)[kinds]).round(1)
    nodes = [
        f"p{node},{','.join(map(str, numbers[node]))},{DEPARTMENTS[kind]}"
        for node, kind in enumerate(kinds)
    ]
    monkeypatch.chdir(tmp_path)
    Path("edges.csv").write_text("\n".join(["source,target", *edges]))
    Path("nodes.csv").write_text("\n".join(["id,contracts,calls,tickets,department", *nodes]))


@each_page([page for page in PAGES if blocks(page, "python")])
@pytest.mark.usefixtures("folder")
def test_python_examples_run(page):
    names = {"__name__": "__main__"}
    for code in blocks(page, "python"):
        exec(compile(code, page, "exec"), names)


@pytest.mark.usefixtures("folder")
def test_the_commands_of_the_quick_start_run():
    lines = "".join(blocks(DOCS / "quick-start.md", "sh")).splitlines()
    for line in filter(lambda line: line.startswith("fastgc "), lines):
        result = CliRunner().invoke(main, shlex.split(line, True)[1:], catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.output}"
    assert len(Path("labels.csv").read_text().splitlines()) == 1 + STAFF


@each_page(PAGES)
def test_relative_links_resolve(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    assert [link for link in links if not resolves(link)] == []


def test_the_readme_links_to_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_api_page_has_every_public_name():
    words = set(re.findall(r"\w+", prose(DOCS / "api.md")))
    modules = fastgc, fastgc.io, fastgc.ops, fastgc.plots
    assert {name for module in modules for name in module.__all__} - words == set()


@pytest.mark.parametrize("name", ["cluster", "demo", "evaluate", "plot", "profile", "info"])
def test_every_option_is_described(name):
    text = "".join(prose(DOCS / f"{page}.md") for page in ("command-line", "files", "profiling"))
    described = set(re.findall(r"`(-[\w-]+)", text))
    options = main.get_command(click.Context(main), name).params
    flags = [set(option.opts) for option in options if isinstance(option, click.Option)]
    assert [each for each in flags if not each & described] == []

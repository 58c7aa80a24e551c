import base64
import os
from functools import partial
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from fastgc.cli import main
from fastgc.plots import cluster_marks, pictures, write_report


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.strip())


@pytest.mark.parametrize("name", ["FastGC", "SCGC", "BTGF"])
def test_the_page_is_self_contained_and_names_stay_text(graph, models, name, tmp_path):
    write_report(
        tmp_path / "out.html", graph, models[name], title="</title><b>", more=[("<i>", "&lt;")]
    )
    page = Page(tmp_path / "out.html")
    assert not page.tags & {"script", "b", "i", "link"}
    assert len(page.links) == 4
    for link in page.links:
        svg = ElementTree.fromstring(
            base64.b64decode(link.removeprefix("data:image/svg+xml;base64,"))
        )
        assert not svg.findall(".//{*}script")
    names = ["salary <script>alert(1)</script>", "{{ 7 * 191 }}", "=SUM(A1)", '"><img src=x>']
    assert {*names, "<b>", "東京", r"<i>0\x1b", "</title><b>", "&lt;"} <= set(page.texts)
    assert {"90,018", "30,006", "100%", "14 nodes (58%)"} <= {
        text.split(", ")[0] for text in page.texts
    }


def test_a_failure_leaves_the_earlier_page(graph, models, tmp_path, monkeypatch):
    monkeypatch.setattr("fastgc.plots.report.pictures", lambda *_: 1 / 0)
    (tmp_path / "out.html").write_text("earlier")
    with pytest.raises(ZeroDivisionError):
        write_report(tmp_path / "out.html", graph, models["SCGC"])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs = [(a, b) for a in range(12) for b in range(a) if a % 2 == b % 2]
    Path("edges.csv").write_text("source,target\n" + "".join(f"n{a},n{b}\n" for a, b in pairs))
    rows = (f"n{node},{'odd' if node % 2 else 'even'}\n" for node in range(12))
    Path("nodes.csv").write_text("id,parity\n" + "".join(rows))
    common = ["edges.csv", "--features", "nodes.csv", "-k", "2"]
    return lambda command, *more: CliRunner().invoke(main, [command, *common, *more])


def test_cluster_writes_a_report_in_the_tables_terms(run):
    table = Path("nodes.csv").resolve()
    assert str(table) in run("cluster", "--features", str(table), "--report", "out.html").stdout
    assert str(table) not in Path("out.html").read_text(encoding="utf-8")
    assert {"Clusters of edges.csv", "parity", "odd", "even", "Time"} <= set(Page("out.html").texts)


def test_plot_saves_the_pictures_and_points_out_those_of_an_earlier_run(run):
    run("plot", "--epochs", "2")
    assert sorted(os.listdir("pictures")) == ["adjacency.png", "embedding.png", "training.png"]
    assert Path("pictures/embedding.png").read_bytes().startswith(b"\x89PNG")
    assert f"Not from this run: {Path('pictures/training.png')}" in run("plot").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("plot -o absent/pictures", "does not exist"),
        ("plot -o edges.csv", "is a file"),
        ("plot -o picture.png", "names a folder"),
        ("cluster --report nodes.csv", "is an input"),
        ("cluster --report absent/out.html", "does not exist"),
        ("cluster --report out.csv -o out.csv", "twice"),
        ("cluster --report -", "Name a file"),
    ],
)
def test_paths_are_checked_before_the_work(run, monkeypatch, arguments, message):
    monkeypatch.setattr("fastgc.cli.job.Job.prepare", None)
    assert message in run(*arguments.split()).stderr
    assert sorted(os.listdir()) == ["edges.csv", "nodes.csv"]


@pytest.mark.parametrize("arguments", ["plot", "cluster --report out.html"])
def test_a_missing_extra_is_named_before_the_work(run, monkeypatch, arguments):
    monkeypatch.setattr("fastgc.cli.job.Job.prepare", None)
    monkeypatch.setattr("fastgc.extras.find_spec", lambda _: None)
    assert "[plots]" in run(*arguments.split()).stderr


def test_a_bare_adjacency_is_refused(graph, models, tmp_path):
    (relation,) = graph.relations.values()
    for describe in (pictures, cluster_marks, partial(write_report, tmp_path / "out.html")):
        with pytest.raises(TypeError, match=r"fastgc\.Graph"):
            describe(relation.to_scipy(), models["FastGC"])
    assert os.listdir(tmp_path) == []

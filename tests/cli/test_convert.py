import numpy as np
import pytest
from click.testing import CliRunner

import fastgc
from fastgc.cli import main
from fastgc.io import conversion, spill
from tests.io.test_saved_graph import as_lists


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Edges with repeats and loops. A relation first appears late, in two spellings."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    rows = [
        f"n{a},n{b},{rng.integers(4) / 2},{'cites' if row < 200 or a % 2 else kind}\n"
        for row, (a, b) in enumerate(rng.integers(np.arange(600)[:, None] // 20 + 9, size=(600, 2)))
        for kind in ["likes" if row < 400 else "LIKES"]
    ]
    (tmp_path / "edges.csv").write_text("source,target,weight,relation\n" + "".join(rows))
    nodes = (f"n{number},{number % 7},{'ab'[number % 2]}\n" for number in range(45, 2, -1))
    (tmp_path / "nodes.csv").write_text("id,age,team\n" + "".join(nodes))


@pytest.fixture
def in_parts(monkeypatch):
    monkeypatch.setattr(conversion, "_LEAST_BYTES_TO_STREAM", 0)
    monkeypatch.setattr(conversion, "_ROWS_A_PART", 60)
    monkeypatch.setattr("fastgc.io.tables.delimited._BLOCK_BYTES", 600)
    monkeypatch.setattr(spill, "_PIECE", 100)
    monkeypatch.setattr(spill, "_BAND_ENTRIES", 150)


def convert(*arguments):
    return CliRunner().invoke(main, ["convert", *arguments])


def assert_converts(options):
    result = convert("edges.csv", "a.npz", *(f"--{key}={value}" for key, value in options.items()))
    assert result.exit_code == 0, result.output
    expected = fastgc.read("edges.csv", **options)
    assert as_lists(fastgc.read("a.npz")) == as_lists(expected)
    for name, relation in expected.relations.items():
        assert f"{name} ({relation.n_edges} edges)" in result.output


def test_a_small_file_is_saved_as_it_is_read():
    assert_converts({"features": "nodes.csv"})


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weight": "none", "relation": "none"},
        {"features": "nodes.csv", "labels": "team", "relations": "likes"},
    ],
)
def test_a_stream_gives_the_same_graph(in_parts, monkeypatch, options):
    parts, read_part = [], conversion.read_edge_list
    monkeypatch.setattr(conversion, "read_edge_list", lambda *a: parts.append(1) or read_part(*a))
    assert_converts(options)
    assert len(parts) > 3


def test_a_late_fault_names_its_line_and_leaves_nothing(in_parts, tmp_path):
    with (tmp_path / "edges.csv").open("a") as file:
        file.write("n1,n2,-1,cites\n")
    assert "line 602" in convert("edges.csv", "a.npz").output
    assert sorted(each.name for each in tmp_path.iterdir()) == ["edges.csv", "nodes.csv"]


def test_the_output_is_checked_first():
    assert "must end in .npz" in convert("edges.csv", "nodes.csv").output
    assert convert("edges.csv", "a.npz").exit_code == 0
    assert "never overwritten" in convert("a.npz", "a.npz").output

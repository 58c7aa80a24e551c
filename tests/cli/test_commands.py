import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import fastgc
from fastgc.cli import main

TEAMS = [[f"{team}{number}" for number in range(8)] for team in "ab"]
PAIRS = [pair for team in TEAMS for pair in itertools.combinations(team, 2)] + [("a0", "b0")]
NODES = [name for pair in zip(*TEAMS, strict=True) for name in pair]
CLUSTER = ["cluster", "edges.csv", "--features", "nodes.csv", "-k", "2", "--epochs", "3"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("edges.csv").write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b in PAIRS))
    rows = (f"{name},{name[0]},{int(name[1]) / 10},{name[0]}\n" for name in NODES)
    Path("nodes.csv").write_text("id,team,rank,label\n" + "".join(rows))
    return lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)


def row(text, heading):
    return re.search(rf"^{re.escape(heading)} +(.*)$", text, re.MULTILINE)[1]


def without_notice(stderr):
    """It is there only while the cache of kernels is cold."""
    return re.sub(r"\ACompiling kernels .*\n", "", stderr)


def write_two_relations():
    rows = [f"{a},{b},[bold]x" for a, b in PAIRS[::2]] + [f"{a},{b},y" for a, b in PAIRS[1::2]]
    Path("edges.csv").write_text("\n".join(["source,target,relation", *rows]))


def test_cluster_writes_the_nodes_in_order_and_sums_up(run):
    result = run(*CLUSTER, "-o", "out.csv")
    header, *lines = Path("out.csv").read_text().splitlines()
    names, clusters = zip(*(line.split(",") for line in lines), strict=True)
    assert (header, list(names)) == ("node,cluster", NODES)
    assert "".join(clusters) in ("01" * 8, "10" * 8)
    assert row(result.stdout, "Graph") == "16 nodes, 3 features"
    assert row(result.stdout, "Relations") == "edges (57 edges)"
    assert row(result.stdout, "Method") == "scgc, variant stable (epochs=3), seed 0"
    assert row(result.stdout, "Cluster sizes") == "8  8"
    assert row(result.stdout, "Structure") == "modularity 0.482  conductance 0.018"
    assert row(result.stdout, "Scores (%)") == "ACC 100.0  NMI 100.0  ARI 100.0  F1 100.0"
    assert (result.exit_code, without_notice(result.stderr)) == (0, "")


def test_a_preset_brings_its_own_method(run):
    result = run("cluster", "edges.csv", "--preset", "ACM", "--epochs", "1")
    assert row(result.stdout, "Method").startswith("btgf, variant released")


def test_one_cluster_is_no_cause_for_a_warning(run):
    assert "Warning" not in run("cluster", "edges.csv", "-k", "1").stdout


def test_confidences_and_the_embedding_go_to_files_by_their_endings(run):
    run(*CLUSTER[:-2], "-o", "out.parquet", "--confidence", "--embedding", "rows.npy")
    graph = fastgc.read("edges.csv", "nodes.csv")
    model = fastgc.FastGC(2, random_state=0).fit(graph)
    written = {"node": NODES, "cluster": [*model.labels_], "confidence": [*model.confidence_]}
    assert pl.read_parquet("out.parquet").to_dict(as_series=False) == written
    np.testing.assert_array_equal(np.load("rows.npy"), model.embedding_)


def test_several_files_give_one_relation_each(run):
    Path("calls.csv").write_bytes(Path("edges.csv").read_bytes())
    summary = run(
        "cluster", "edges.csv", "calls.csv", "-k", "2", "--relations", "calls,edges"
    ).stdout
    assert row(summary, "Relations") == "calls (57 edges), edges (57 edges)"


def test_no_file_is_written_unless_asked_for(run):
    result = run("cluster", "edges.csv", "-k", "2", "--epochs", "3")
    assert "-o labels.csv" in row(result.stdout, "Output")
    assert "ACC" not in result.stdout
    assert sorted(os.listdir()) == ["edges.csv", "nodes.csv"]


def test_a_dash_sends_the_csv_to_stdout_and_the_summary_to_stderr(run):
    result = run(*CLUSTER, "-o", "-")
    assert [line.split(",")[0] for line in result.stdout.splitlines()] == ["node", *NODES]
    assert "ACC 100.0" in result.stderr


def test_several_relations_default_to_btgf_and_names_are_not_markup(run):
    write_two_relations()
    result = run(*CLUSTER, "--variant", "printed", "--seed", "4")
    assert row(result.stdout, "Method") == "btgf, variant printed (epochs=3), seed 4"
    assert row(result.stdout, "Relations") == "[bold]x (29 edges), y (28 edges)"


@pytest.mark.parametrize("k", [[], ["-k", "Auto"]])
def test_by_default_fastgc_chooses_k_and_explains_itself(run, k):
    summary = run("cluster", "edges.csv", "--features", "nodes.csv", *k).stdout
    assert row(summary, "Method") == "fastgc, seed 0"
    assert row(summary, "Cluster sizes") == "8  8"
    assert "took 2" in row(summary, "Score by k")
    assert "Warning" not in summary


def test_markers_carry_the_tables_own_names(run):
    nodes = range(200)
    Path("edges.csv").write_text("".join(f"{i},{(i * 7 + 2) % 200}\n" for i in nodes))
    rows = (f"{i},{i % 7},{'odd' if i % 2 else 'even'},c{i % 2}{i % 11}\n" for i in nodes)
    Path("nodes.csv").write_text("id,size,kind,code\n" + "".join(rows))
    summary = run("cluster", "edges.csv", "--features", "nodes.csv", "-k", "2").stdout
    firsts = {row(summary, f"Marks cluster {number}").split(",")[0] for number in range(2)}
    assert firsts == {"kind=odd (1.00)", "kind=even (1.00)"}


def test_a_graph_without_structure_is_called_so(run):
    pairs = itertools.combinations(range(30), 2)
    Path("edges.csv").write_text("".join(f"{a},{b}\n" for a, b in pairs))
    assert "no cluster structure" in row(run("cluster", "edges.csv", "-k", "3").stdout, "Warning")


def test_relations_are_chosen(run):
    write_two_relations()
    result = run(*CLUSTER, "--relations", "y")
    assert row(result.stdout, "Relations") == "y (28 edges)"
    assert "left out by choice: '[bold]x'" in result.stdout


def test_a_preset_gives_the_number_of_clusters(run):
    result = run("cluster", "edges.csv", "--features", "nodes.csv", "--preset=bat", "--epochs=2")
    assert row(result.stdout, "Method").startswith("scgc, variant released (epochs=2")
    assert row(result.stdout, "Preset") == "bat"
    assert len(row(result.stdout, "Cluster sizes").split()) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv -k 2", "absent.csv does not exist"),
        ("edges.csv -k 2 --features absent.csv", "absent.csv does not exist"),
        ("edges.csv --method scgc", "-k 7"),
        ("edges.csv -k 2 --method fastgc --epochs 3", "need --method scgc"),
        ("edges.csv -k many", "nor 'auto'"),
        ("edges.csv -k 0", "neither a whole number from 1 nor 'auto'"),
        ("edges.csv --report r.pdf", "End its name in .html"),
        ("edges.csv -k 2 --method other", "'other' is not one of"),
        ("edges.csv -k 2 -o absent/out.csv", "absent does not exist"),
        ("edges.csv -k 2 -o ./edges.csv", "is an input"),
        ("edges.csv -k 2 --labels nodes.csv --embedding nodes.csv", "is an input"),
        ("edges.csv -k 2 --embedding out.csv", "twice"),
        ("edges.csv -k 2 --embedding rows.xlsx", ".parquet or .npy"),
        ("edges.csv -k 2 --epochs 3 --confidence", "needs --method fastgc"),
        ("edges.csv -k 2 --relations x", "no relation 'x'"),
        ("edges.csv -k 2 --labels y", "--labels applies only to"),
        ("edges.csv -k 17", "17"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(run, arguments, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run("cluster", "-o", "out.csv", *arguments.split())
    assert result.exit_code != 0
    assert (result.stdout, without_notice(result.stderr).count("\n")) == ("", 1)
    assert message in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("arguments", ["--help", "cluster --help", "cluster absent.npz -k 2"])
def test_help_and_early_errors_import_no_numerical_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "fastgc", *arguments.split()]
    imports = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    loaded = set(re.findall(r"\| +(\w+)", imports))
    assert "click" in loaded
    assert not loaded & {"numba", "numpy", "polars", "scipy", "sklearn", "torch"}


def test_demo_finds_the_digits(run):
    summary = run("demo").stdout
    assert row(summary, "Graph") == "1,797 nodes, 64 features"
    assert float(re.search(r"ACC (\S+)", summary)[1]) > 75


def test_info_gives_the_backend_and_the_reason(run):
    from fastgc.backends import choose_device, thread_count

    summary, choice = run("info", "--device", "cpu").stdout, choose_device("cpu")
    assert row(summary, "Threads") == str(thread_count())
    assert (row(summary, "Backend"), row(summary, "Reason")) == (choice.backend, choice.reason)


def test_acm_leaves_out_its_union_and_its_complete_relation(run, shared_data):
    summary = run("cluster", str(shared_data / "files/ACM3025.mat"), "-k3", "--epochs=1").stdout
    assert re.findall(r"P.P", row(summary, "Relations")) == ["PAP", "PLP"]
    assert re.findall(r"P.P", row(summary, "Left out")) == ["PMP", "PTP"]

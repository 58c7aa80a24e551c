"""`fastgc bench` on a user's own files."""

import json
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import torch
from click.testing import CliRunner

from fastgc.bench import measure, results, spmm, suite
from fastgc.bench.case import Setup
from fastgc.bench.ceilings import Ceilings
from fastgc.bench.files import FORMATS
from fastgc.bench.graphs import make_graph
from fastgc.cli import main

MATRIX = sp.random_array((30, 17), density=0.2, rng=0, format="coo") * -1


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """With no pauses and one call a turn, which only steady figures need."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(results, "measure_ceilings", lambda device: Ceilings(1e10, 1e11))
    monkeypatch.setattr(measure, "settle", lambda: None)
    monkeypatch.setattr(measure, "_TURNS", 1)
    monkeypatch.setattr(measure, "_TURN_SECONDS", 0)
    scipy.io.mmwrite("m.mtx", MATRIX)
    sp.save_npz("m.npz", MATRIX)
    FORMATS["npz"](make_graph("any", None, rehearsal=True), tmp_path)
    with torch.random.fork_rng([]):
        yield lambda line: CliRunner().invoke(
            main, ["bench", *line.split()], catch_exceptions=False
        )


def saved():
    return json.loads(Path("out.json").read_text())


def test_spmm_takes_any_matrix_and_names_absent_peers(bench, monkeypatch):
    monkeypatch.setattr(spmm, "_mkl", lambda: __import__("no_mkl"))
    before = torch.get_num_threads()
    for name in "m.mtx", "m.npz":
        outcome = bench(f"spmm {name} --width 16 --threads 3 --device cpu --json out.json")
        assert outcome.exit_code == 0
        assert "Preparation" in outcome.output
        assert f"Left MKL out of spmm/{name}/16: no_mkl is not installed" in outcome.output
        assert (spmm.read_matrix(Path(name)) != MATRIX).nnz == 0
    assert list(saved()["cases"]) == ["spmm/m.mtx/16", "spmm/m.npz/16"]
    assert saved()["machine"]["threads"] == 3
    assert torch.get_num_threads() == before
    assert "spmm/m.npz/16" in bench("show out.json").output


@pytest.mark.parametrize(
    ("line", "peer"),
    [
        ("op propagate graph.npz --width 16", "torch @"),
        ("op cluster_kl graph.npz --width 16 --forward", "PyTorch"),
        ("kmeans graph.npz -k 3", "scikit-learn"),
        ("fit graph.npz -k 3 --method btgf --epochs 2", "dense PyTorch"),
    ],
)
def test_work_on_a_graph(bench, line, peer):
    assert bench(f"{line} --json out.json").exit_code == 0
    (record,) = saved()["cases"].values()
    assert {"fastgc", peer} <= set(record["sides"])


def test_the_suite_resumes_only_what_matches(bench, monkeypatch):
    monkeypatch.setattr(
        suite, "setup_for", lambda full, **options: Setup(**options, rehearsal=True)
    )

    def ran(line):
        progress = bench(f"suite {line} --json out.json").stderr
        return [each.split()[1].rstrip(":") for each in progress.splitlines()]

    assert ran("spmm/cora/16") == ["spmm/cora/16"]
    assert ran("spmm/cora/16* --resume") == ["spmm/cora/16-int64"]
    assert ran("spmm/cora/16 --resume --alone") == ["spmm/cora/16"]
    assert ["peer" in each for each in saved()["cases"].values()] == [False, True]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("spmm graph.npz", "lone matrix"),
        ("spmm notes.json", "lone matrix"),
        ("spmm nan.npz", "must be finite"),
        ("spmm m.mtx --json m.mtx", "not written by 'fastgc bench'"),
        ("spmm m.mtx --json notes.json", "not written by 'fastgc bench'"),
        ("spmm m.mtx --json absent/out.json", "does not exist"),
        ("fit graph.npz -k 3 --epochs 2", "apply to --method scgc"),
        ("suite nothing", "No case matches"),
        ("suite --resume", "needs --json"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_overwritten(bench, line, cause):
    Path("notes.json").write_text("[1]")
    sp.save_npz("nan.npz", sp.csr_array([[np.nan]]))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = bench(line)
    assert outcome.exit_code
    assert cause in outcome.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_results_of_other_threads_are_not_mixed(bench):
    bench("spmm m.mtx --width 16 --threads 1 --json out.json")
    assert "cannot be mixed" in bench("spmm m.mtx --threads 2 --json out.json").stderr

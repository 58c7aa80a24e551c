"""The GPU check, rehearsed on the CPU so that it works when a GPU is at hand."""

import json
import subprocess
import sys
from importlib import import_module

import pytest
import torch

import fastgc
from benchmarks import gpu_check
from benchmarks.gpu import fits, spmm, tiled_memory
from benchmarks.gpu.records import Setup

pytestmark = pytest.mark.emulated


@pytest.fixture
def rehearsal(tmp_path):
    with torch.random.fork_rng([]):
        yield Setup(tmp_path, rehearsal=True)


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support is in beta")
@pytest.mark.parametrize("stage", ["spmm", "fits", "tiled_loss", "tiled_memory"])
def test_benchmarks_agree_with_their_baselines(stage, rehearsal):
    records = list(import_module(f"benchmarks.gpu.{stage}").run(rehearsal))
    assert [each for each in records if each["status"] != "ok"] == []
    assert "target" in json.loads(json.dumps(records))[-1]


def test_the_command_runs_from_any_folder(tmp_path):
    command = [sys.executable, gpu_check.__file__, "--rehearse", "--only", "machine"]
    subprocess.run(command, cwd=tmp_path, check=True)
    report = json.loads((tmp_path / "gpu-check.json").read_text())
    assert report["passed"]
    assert report["stages"]["machine"]["records"][0]["versions"]["torch"] == torch.__version__


@pytest.mark.parametrize("factor", [1.1, torch.nan])
def test_a_wrong_answer_is_reported(rehearsal, monkeypatch, factor):
    right = fastgc.ops.neighbor_loss
    monkeypatch.setattr(fastgc.ops, "neighbor_loss", lambda *a, **k: factor * right(*a, **k))
    assert {each["status"] for each in tiled_memory.run(rehearsal)} == {"wrong"}


def test_a_failing_case_does_not_stop_the_rest(rehearsal, monkeypatch):
    monkeypatch.setattr(fits.dense, "fit_scgc", lambda *a, **k: 1 / 0)
    assert [each["status"] for each in fits.run(rehearsal)] == ["failed", "failed", "ok"]


def test_missing_graphs_are_skipped(tmp_path):
    setup = Setup(tmp_path, rehearsal=False)
    assert {each["status"] for each in fits.run(setup)} == {"skipped"}
    assert next(spmm.run(setup))["status"] == "skipped"


@pytest.mark.parametrize(
    ("ending", "seconds", "cause"),
    [("os._exit(3)", 60, "status 3"), ("time.sleep(60)", 2, "limit")],
    ids=["crash", "hang"],
)
def test_a_stage_that_dies_keeps_its_records(ending, seconds, cause):
    saving = """open(sys.argv[-1], "w").write('{"status": "ok"}\\n{"cut sh')"""
    stage = gpu_check.run_stage(
        [sys.executable, "-c", f"import os, sys, time; {saving}; {ending}"], seconds
    )
    assert [each["status"] for each in stage["records"]] == ["ok", "failed"]
    assert cause in stage["records"][1]["note"]

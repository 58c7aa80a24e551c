"""Targets, comparisons and the docs' page, from made-up results."""

import json
from copy import deepcopy

import pytest
from click.testing import CliRunner

from benchmarks import report
from fastgc.bench.compare import comparable, regression_rows
from fastgc.bench.targets import judge
from fastgc.cli import main


def record(seconds, peers, peak=1 << 20, epochs=None):
    def side(seconds, is_ours, peak):
        return {"seconds": seconds, "spread": 0.02, "is_ours": is_ours, "peak_bytes": peak}

    sides = {name: side(each, False, 30 << 20) for name, each in peers.items()}
    peer = min(peers, key=peers.get)
    return {
        **{"status": "ok", "ours": "fastgc", "peer": peer, "choices": {}, "left_out": {}},
        **{"seconds": seconds, "ratio": peers[peer] / seconds, "bytes": 1e9, "flops": None},
        "sides": sides | {"fastgc": side(seconds, True, peak)},
        "facts": {"epochs": epochs} if epochs else {},
        "settings": {"epochs": epochs},
    }


@pytest.fixture
def results():
    machine = {"processor": "P", "instructions": "I", "cores": 2, "threads": 2, "gpu": None}
    cases = {
        "spmm/cora/1": record(1.0, {"SciPy": 2.0, "MKL": 0.5}),
        "spmm/cora/3": record(1.0, {"SciPy": 9.0, "torch @": 8.0}),
        "spmm/amap/1": {"status": "skipped", "note": "no graph"},
        "neighbor_loss-mse/uniform-20000/64/backward": record(1.0, {"dense": 3.0}, 2 << 20),
        "fit/scgc/cora": record(1.0, {"dense": 9.0}, epochs=20),
        "command/cluster/cora": record(3.0, {"imports": 1.0}),
    }
    ceilings = {"bytes_per_second": 4e9, "flops_per_second": 1e11}
    about = {"format": "fastgc-bench-1", "versions": {"torch": "2"}}
    return about | {"machine": machine, "ceilings": ceilings, "cases": cases}


def test_targets_use_their_own_peers_and_figures(results):
    verdicts = [(round(each.measured, 6), each.met, each.shortened_to) for each in judge(results)]
    assert verdicts == [
        *[(4, True, []), (2, True, []), (0.5, False, [])],  # spmm: mean, worst, and with MKL.
        (9, True, [20]),
        *[(3, True, []), (15, False, []), (3, True, [])],  # The tiled loss: time, memory, time.
        (2, False, []),
    ]


def test_regressions_are_those_beyond_the_noise(results):
    new = deepcopy(results)
    new["cases"] |= {
        "spmm/cora/1": record(1.13, {"MKL": 0.5}),
        "spmm/cora/3": record(1.5, {"torch @": 8.8}, peak=50 << 20),
        "fit/scgc/cora": record(20.0, {"dense": 180.0}, epochs=400),
        "command/cluster/cora": {"status": "failed", "note": "broken"},
    }
    assert regression_rows(comparable(results, new), 0.1)[1:] == [
        ["spmm/cora/3", "time", "1.00 s", "1.50 s", "+50%", "+10%"],
        ["spmm/cora/3", "memory", "1 MiB", "50 MiB", "+49 MiB", ""],
        ["command/cluster/cora", "status", "ok", "failed", "broken", ""],
    ]


def test_compare_exits_by_what_it_finds(results, tmp_path):
    def compare(**changes):
        paths = tmp_path / "old.json", tmp_path / "new.json"
        for path, each in zip(paths, (results, results | changes), strict=True):
            path.write_text(json.dumps(each))
        outcome = CliRunner().invoke(main, ["bench", "compare", *map(str, paths)])
        return outcome.exit_code, outcome.output

    assert compare() == (0, "Cases compared: 5. Regressions: 0.\n")
    assert compare(cases={"spmm/cora/1": record(2.0, {"MKL": 0.5})})[0] == 1
    assert "no case in common" in compare(cases={})[1]
    assert "threads: 8" in compare(machine=results["machine"] | {"threads": 8})[1]


def test_the_page_is_rewritten_between_its_markers(results, tmp_path):
    (path := tmp_path / "results.json").write_text(json.dumps(results))
    (page := tmp_path / "page.md").write_text(original := report.PAGE.read_text("utf-8"), "utf-8")
    CliRunner().invoke(report.main, [str(path), "--page", str(page)], catch_exceptions=False)
    text = page.read_text("utf-8")
    assert report.FIGURES.sub("", text) == report.FIGURES.sub("", original)
    lost = text.split("### Where a peer wins")[1].split("###")[0]
    assert "| spmm/cora/1 | 1.00 s | MKL | 500 ms | 0.500× | 1.0 | 30.0 | 1.00 (25%) |" in lost
    assert "command/" not in lost
    assert "Skipped spmm/amap/1: no graph" in text
    assert (tmp_path / report.PLOT).stat().st_size

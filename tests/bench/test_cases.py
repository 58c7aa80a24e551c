"""The built-in cases, rehearsed on tiny inputs: every side runs, and all agree."""

from fnmatch import fnmatchcase

import pytest
import torch

from fastgc import ops
from fastgc.bench import suite
from fastgc.bench.case import Setup
from fastgc.bench.files import FORMATS
from fastgc.bench.measure import run_case
from fastgc.bench.targets import TARGETS
from fastgc.cli.bench import OPERATIONS

REHEARSAL = Setup(epochs=3, rehearsal=True)
NAMES = [case.name for case in suite.select(full=True)]
# One case for each way to build a contest, but for those that start fastgc anew.
REHEARSED = [
    *("spmm/cora/1", "spmm/cora/16-int64", "propagate/uniform-50000/64/forward"),
    *(name for name in (case.name for case in suite.select(full=False)) if name.endswith("ward")),
    *("kmeans/3000/16/7", "fit/scgc/cora", "fit/btgf-released/acm", "variants/btgf/acm"),
    *("stable/scgc/cora", "command/import", "threads/spmm", "busy/btgf"),
    *(f"read/{form}" for form in FORMATS),
]


def rehearse(name, setup=REHEARSAL):
    with torch.random.fork_rng([]):
        return run_case(*suite.select(True, [name]), setup)


@pytest.mark.parametrize("name", REHEARSED)
def test_all_sides_agree(name):
    record = rehearse(name)
    assert record["status"] == "ok", record["note"]
    assert all(reason.endswith("is not installed") for reason in record["left_out"].values())
    assert record["left_out"] or record["ratio"] > 0


def test_compiled_peers_take_part():
    setup = Setup(epochs=3, compiled=True, rehearsal=True)
    assert "PyTorch, compiled" in rehearse("soft_assign/100000/30/backward", setup)["sides"]
    assert rehearse("fit/scgc/cora", setup)["choices"]["dense PyTorch"] in ("eager", "compiled")


def test_a_wrong_gradient_is_caught(monkeypatch):
    right = ops.soft_assign
    monkeypatch.setattr(ops, "soft_assign", lambda z, centers: right(z, 2 * centers - centers.data))
    assert rehearse("soft_assign/100000/30/forward")["status"] == "ok"
    assert rehearse("soft_assign/100000/30/backward")["status"] == "wrong"


def test_real_graphs_are_skipped_without_their_folder():
    assert rehearse("spmm/cora/1", Setup())["status"] == "skipped"


def test_every_operation_has_cases_and_a_command():
    groups = {suite.group_of(case.name) for case in suite.select(full=False)}
    assert {name for name in ops.__all__ if name.islower()} <= {g.split("-")[0] for g in groups}
    assert set(OPERATIONS) == {suite.group_of(name) for name in NAMES if name.endswith("ward")}


def test_every_target_names_cases_that_exist():
    assert len(set(NAMES)) == len(NAMES)
    for pattern in {pattern for target in TARGETS for pattern in target.cases}:
        assert any(fnmatchcase(name, pattern) for name in NAMES), pattern

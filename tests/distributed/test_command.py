"""`torchrun -m fastgc cluster`."""

import os
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import fastgc
from fastgc.cli import main
from tests.distributed.jobs import CLASSES, EDGES, NUMBERS


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [f"n{node}" for node in range(len(CLASSES))]
    fastgc.Graph(EDGES, NUMBERS, node_names=names, labels=CLASSES).save("graph.npz")


@pytest.fixture
def as_rank(monkeypatch):
    """The variables that torchrun sets. Its own children also lead their sessions."""
    for name, value in {"TORCHELASTIC_RUN_ID": "none", "WORLD_SIZE": "2", "RANK": "0"}.items():
        monkeypatch.setenv(name, value)
    return lambda leads: monkeypatch.setattr(os, "getsid", lambda _: os.getpid() + (not leads))


def test_two_ranks_write_and_print_what_one_process_does(on_loopback, tmp_path):
    def arguments(name):
        return f"cluster graph.npz -k 3 -o {name}.csv --embedding {name}.npy".split()

    def facts(output):
        return [line for line in output.splitlines() if not line.startswith(varying)]

    varying = "Time", "Output", "Embedding", "Ranks"
    alone = CliRunner().invoke(main, arguments("one"), catch_exceptions=False)
    launch = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
    command = [sys.executable, *launch.split(), "-m", "fastgc", *arguments("two")]
    together = subprocess.run(command, **on_loopback)
    assert together.returncode == 0, together.stderr
    assert facts(together.stdout) == facts(alone.stdout)
    assert together.stdout.count("Ranks") == 1
    assert (tmp_path / "two.csv").read_text() == (tmp_path / "one.csv").read_text()
    np.testing.assert_allclose(np.load("two.npy"), np.load("one.npy"), atol=1e-4)


def test_a_command_that_a_rank_starts_works_alone(as_rank):
    as_rank(leads=False)
    result = CliRunner().invoke(main, "cluster graph.npz -k 3", catch_exceptions=False)
    assert (result.exit_code, "Ranks" in result.output) == (0, False)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("cluster graph.npz --report page.html", "need one process"),
        ("cluster graph.npz --features graph.npz", "Give --features to `fastgc convert`"),
        ("cluster graph.npz graph.npz", "more than one INPUT"),
        ("cluster graph.npz -o graph.npz", "graph.npz"),
        ("demo", "runs in one process"),
    ],
)
def test_what_ranks_cannot_do_is_refused_before_they_meet(as_rank, line, words):
    as_rank(leads=True)
    result = CliRunner().invoke(main, line, catch_exceptions=False)
    assert result.exit_code
    assert words in result.stderr

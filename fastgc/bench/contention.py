"""fastgc against itself: on two threads and on one, and with and without a busy core."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from fastgc.backends import thread_count
from fastgc.bench.case import Contest, Setup, UnavailableError
from fastgc.bench.timing import threads

# It ends by itself if this process is killed.
_SPIN = (
    "import os, sys\nprint(flush=True)\nwhile os.getppid() == int(sys.argv[1]): sum(range(9999))"
)


def two_threads(setup: Setup, contest: Contest) -> Contest:
    if thread_count() < 2 and not setup.rehearsal:
        raise UnavailableError("needs two threads")
    twins = _against_itself(setup, contest, "two threads", "one thread")
    twins.conditions = {"two threads": partial(threads, 2), "one thread": partial(threads, 1)}
    return twins


def busy_core(setup: Setup, contest: Contest) -> Contest:
    twins = _against_itself(setup, contest, "one core busy", "idle machine")
    twins.conditions = {"one core busy": _another_program}
    return twins


def _against_itself(setup: Setup, contest: Contest, ours: str, peer: str) -> Contest:
    if setup.device != "cpu":
        raise UnavailableError("applies to the CPU")
    prepare = next(iter(contest.ours.values()))
    return Contest({ours: prepare}, {peer: prepare}, facts=contest.facts)


@contextmanager
def _another_program() -> Iterator[None]:
    command = [sys.executable, "-c", _SPIN, str(os.getpid())]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as program:
        try:
            assert program.stdout
            program.stdout.readline()
            yield
        finally:
            program.kill()

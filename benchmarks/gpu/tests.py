"""The tests that are marked `gpu`."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.gpu.records import Record, Setup, attempt

_MOST_WORKERS = 16
_REHEARSED = ["-m", "emulated", "tests/kernels/cuda/test_spmm.py::test_own_needs_its_scale"]


def run(setup: Setup) -> Iterator[Record]:
    yield attempt("pytest -m gpu", _run_pytest, setup)


def _run_pytest(setup: Setup) -> Record:
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        "--continue-on-collection-errors",
    ]
    command += _REHEARSED if setup.rehearsal else ["-m", "gpu"]
    if find_spec("xdist"):  # Most of the time goes to compiling kernels, on the host.
        command += ["-n", str(1 if setup.rehearsal else min(_MOST_WORKERS, os.cpu_count() or 1))]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "results.xml")
        with subprocess.Popen([*command, f"--junitxml={path}"]) as process:
            status = _wait_through_interrupt(process)
        cases = list(ElementTree.parse(path).iter("testcase"))
    failures = {
        f"{case.get('classname')}::{case.get('name')}": outcome.get("message", "")[:500]
        for case in cases
        for outcome in case
        if outcome.tag in ("failure", "error")
    }
    skipped = sum(case.find("skipped") is not None for case in cases)
    passed = len(cases) - len(failures) - skipped
    return {
        "status": "failed" if status else "ok",
        "note": f"{passed} passed, {len(failures)} failed, {skipped} skipped",
        "failures": failures,
    }


def _wait_through_interrupt(process: subprocess.Popen[bytes]) -> int:
    try:
        return process.wait()
    except KeyboardInterrupt:  # Time is up. pytest was told too, and reports how far it got.
        return process.wait()

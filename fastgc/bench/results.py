"""The JSON file of a run: the machine, and a record for each case."""

import json
import os
import platform
import re
from importlib.metadata import distributions
from pathlib import Path

import torch

from fastgc import __version__
from fastgc.backends import thread_count
from fastgc.bench.case import Record
from fastgc.bench.ceilings import measure_ceilings
from fastgc.io.atomic import replacing
from fastgc_kernels.cpu.simd import INSTRUCTIONS

_FORMAT = "fastgc-bench-1"
_LIBRARIES = (
    *("numba", "numpy", "scipy", "scikit-learn", "polars", "pandas"),
    *("faiss-cpu", "mkl", "pyagc", "triton", "cupy-cuda13x"),
)


def new_results(device: str, earlier: Path | None = None) -> Record:
    """Results for this machine, which hold the cases of the file `earlier` if it exists."""
    machine, cases = describe_machine(device), {}
    if earlier and earlier.is_file():
        previous = load_results(earlier)
        if previous["machine"] != machine:
            raise ValueError(
                f"{earlier} holds results from {machine_text(previous['machine'])}, which cannot "
                f"be mixed with those from {machine_text(machine)}. Choose another name."
            )
        cases = previous["cases"]
    return {
        "format": _FORMAT,
        "machine": machine,
        "ceilings": measure_ceilings(device)._asdict(),
        "versions": versions(),
        "cases": cases,
    }


def load_results(path: Path) -> Record:
    try:
        results = json.loads(path.read_bytes())
    except ValueError:
        results = None
    if not isinstance(results, dict) or results.get("format") != _FORMAT:
        raise ValueError(f"{path} was not written by 'fastgc bench'. Name another file.")
    return results


def save_results(results: Record, path: Path) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(results, indent=1), encoding="utf-8")


def describe_machine(device: str) -> Record:
    details = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", details.read_text()) if details.exists() else []
    return {
        "processor": names[0] if names else platform.processor() or platform.machine(),
        "instructions": INSTRUCTIONS,
        "cores": os.cpu_count(),
        "threads": thread_count(),
        "gpu": torch.cuda.get_device_name() if device == "cuda" else None,
    }


def machine_text(machine: Record) -> str:
    cpu = "{processor} with {instructions}, threads: {threads} on {cores} cores".format(**machine)
    return f"{machine['gpu']} beside {cpu}" if machine["gpu"] else cpu


def versions() -> dict[str, str]:
    found = {name: each.version for name in _LIBRARIES for each in distributions(name=name)}
    own = {"fastgc": __version__, "python": platform.python_version(), "torch": torch.__version__}
    return own | found

"""What the figures were measured on, and the two ceilings to read them against."""

import platform
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import torch

from benchmarks.gpu.records import Record, Setup, attempt
from benchmarks.gpu.timing import time_calls
from fastgc.backends import choose_device

_LIBRARIES = ("fastgc", "torch", "triton", "cupy", "numpy", "scipy", "numba")


def run(setup: Setup) -> Iterator[Record]:
    yield attempt("device", _describe, setup)
    yield attempt("ceilings", _ceilings, setup)


def _describe(setup: Setup) -> Record:
    versions = {name: import_module(name).__version__ for name in _LIBRARIES if find_spec(name)}
    versions |= {"python": platform.python_version(), "cuda": torch.version.cuda}
    card = None if setup.rehearsal else str(torch.cuda.get_device_properties(0))
    return {"note": choose_device(setup.device).reason, "card": card, "versions": versions}


def _ceilings(setup: Setup) -> Record:
    size = 64 if setup.rehearsal else 8192
    source = torch.randn(4 * size, size, device=setup.device)
    copy = time_calls(setup, [partial(torch.empty_like(source).copy_, source)])
    square = source[:size].bfloat16()
    product = time_calls(setup, [partial(torch.mm, square, square)])
    bandwidth, rate = 2 * source.nbytes / copy["seconds"], 2 * size**3 / product["seconds"]
    return {
        "bytes_per_second": bandwidth,
        "bfloat16_flops": rate,
        "note": f"copy: {bandwidth / 1e9:.0f} GB/s; bfloat16: {rate / 1e12:.0f} TFLOP/s",
    }

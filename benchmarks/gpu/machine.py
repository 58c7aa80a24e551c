"""What the figures were measured on, and the ceilings to read them against."""

from collections.abc import Iterator
from functools import partial

import torch

from benchmarks.gpu.records import Record, Setup, attempt
from benchmarks.gpu.timing import time_calls
from fastgc.backends import choose_device
from fastgc.bench.ceilings import measure_ceilings
from fastgc.bench.results import versions


def run(setup: Setup) -> Iterator[Record]:
    yield attempt("device", _describe, setup)
    yield attempt("ceilings", _ceilings, setup)


def _describe(setup: Setup) -> Record:
    card = None if setup.rehearsal else str(torch.cuda.get_device_properties(0))
    return {
        "note": choose_device(setup.device).reason,
        "card": card,
        "versions": versions() | {"cuda": torch.version.cuda},
    }


def _ceilings(setup: Setup) -> Record:
    size = 64 if setup.rehearsal else 8192
    square = torch.randn(size, size, device=setup.device).bfloat16()
    rate = 2 * size**3 / time_calls(setup, [partial(torch.mm, square, square)])["seconds"]
    ceilings = measure_ceilings(setup.device)
    note = (
        f"memory: {ceilings.bytes_per_second / 1e9:.0f} GB/s; bfloat16: {rate / 1e12:.0f} TFLOP/s"
    )
    return ceilings._asdict() | {"bfloat16_flops": rate, "note": note}

"""Clocks that are read with the device idle, and the number of threads."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from fastgc.bench.case import Call

_TICK_SECONDS = 0.011  # Linux counts other threads' time as seldom as every 10 ms.
_MOST_TICKS = 50


def clock(device: str, call: Call, repeats: int = 1) -> tuple[float, Any]:
    """The mean seconds of a call, and its last result."""
    wait = getattr(torch, device).synchronize
    wait()
    start = time.perf_counter()
    for _ in range(repeats):
        result = call()
    wait()
    return (time.perf_counter() - start) / repeats, result


def settle() -> None:
    """Wait until this process is idle. OpenMP and BLAS threads spin on after their work."""
    for _ in range(_MOST_TICKS):
        before = time.process_time()
        time.sleep(_TICK_SECONDS)
        if time.process_time() - before < _TICK_SECONDS / 10:
            return


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Give this many threads to fastgc, to torch and to every library that is loaded by now."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        torch.set_num_threads(before)

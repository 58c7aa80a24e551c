"""The most that this machine can do, measured: the two roofs of a roofline."""

import time
from collections.abc import Callable
from typing import NamedTuple

import torch

from fastgc.backends import thread_count
from fastgc_kernels.cpu.jit import Array, Kernel
from fastgc_kernels.cpu.simd import load, register_lanes, store, zeros

_STREAMED_BYTES = {"cpu": 256 << 20, "cuda": 512 << 20}  # Well beyond the last cache.
# Twelve independent sums hide the latency, and fit a file of 16 registers. They are three vectors
# because LLVM carries a vector through a loop as scalars unless its length is a power of two.
_VECTORS, _REGISTERS = 3, 4
_STEPS = 400_000
_TASKS_PER_THREAD = 8
_GPU_SIDE = 4096
_REPEATS = 5


class Ceilings(NamedTuple):
    bytes_per_second: float
    """Read plus written, in main memory. Data that fits a cache can move faster."""
    flops_per_second: float
    """In float32, with a multiply-add counted as two. On a GPU, without tensor cores."""


def measure_ceilings(device: str = "cpu") -> Ceilings:
    """The ceilings of `device` at the current number of threads, each the best of a few tries."""
    place = torch.device(device)
    # Arithmetic comes first, as torch's threads spin for a while after streaming.
    flops = _gpu_flops(place) if place.type == "cuda" else _cpu_flops()
    return Ceilings(_bandwidth(place), flops)


def _bandwidth(device: torch.device) -> float:
    data = torch.ones(_STREAMED_BYTES[device.type] // 4, dtype=torch.float32, device=device)
    return data.nbytes * max(1 / _shortest(data.sum, device), 2 / _shortest(data.neg_, device))


def _cpu_flops() -> float:
    """Multiply-adds in registers alone, which no library's product can beat."""
    n_tasks = _TASKS_PER_THREAD * thread_count()
    lanes = register_lanes(torch.empty(0, dtype=torch.float32, device="cpu"), _REGISTERS)
    values = torch.ones(_VECTORS * n_tasks, lanes, dtype=torch.float32, device="cpu")
    seconds = _shortest(lambda: _multiply_add(n_tasks, values, 0.1, _STEPS, lanes), values.device)
    return 2 * values.numel() * _STEPS / seconds


@Kernel
def _multiply_add(
    task: int, n_tasks: int, values: Array, factor: float, steps: int, lanes: int
) -> None:
    zero, row = zeros(values, lanes), _VECTORS * task
    a = load(zero, values, row, 0, lanes)
    b = load(zero, values, row + 1, 0, lanes)
    c = load(zero, values, row + 2, 0, lanes)
    for _ in range(steps):
        a, b, c = a * factor + factor, b * factor + factor, c * factor + factor
    store(a + b + c, values, row, 0, lanes)


def _gpu_flops(device: torch.device) -> float:
    square = torch.ones(_GPU_SIDE, _GPU_SIDE, dtype=torch.float32, device=device)
    out, settings = torch.empty_like(square), torch.backends.cuda.matmul
    precision, settings.fp32_precision = settings.fp32_precision, "ieee"
    try:
        return 2 * _GPU_SIDE**3 / _shortest(lambda: torch.mm(square, square, out=out), device)
    finally:
        settings.fp32_precision = precision


def _shortest(call: Callable[[], object], device: torch.device) -> float:
    timer = _gpu_seconds if device.type == "cuda" else _cpu_seconds
    return min(timer(call, device) for _ in range(_REPEATS))


def _cpu_seconds(call: Callable[[], object], _device: torch.device) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _gpu_seconds(call: Callable[[], object], device: torch.device) -> float:
    stream = torch.cuda.current_stream(device)
    start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    call()  # It keeps the card busy, so that the launch of the timed call is hidden.
    start.record(stream)
    call()
    stop.record(stream)
    stop.synchronize()
    return start.elapsed_time(stop) / 1e3

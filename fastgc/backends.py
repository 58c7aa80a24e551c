"""Where the work runs: the choice of device and kernels, and the buffers that go with them."""

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from functools import cache, partial, wraps
from importlib import import_module
from importlib.util import find_spec
from os import environ
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastgc.checks import check_choice
from fastgc.extras import install_command
from fastgc.memory import HUGE_BYTES, LINE_BYTES, current_memory, empty_array
from fastgc.profiling.hook import Origin, current_operation, watched
from fastgc.ranks import ALONE, Ranks
from fastgc.streaming import BLOCKS_BYTES, Stage, streamed_spmm
from fastgc_kernels import cpu
from fastgc_kernels.arguments import Csr
from fastgc_kernels.cpu.simd import INSTRUCTIONS
from fastgc_kernels.cpu.threads import thread_count, torch_threads

__all__ = ["Backend", "Choice", "choose_backend", "choose_device", "stream_through", "thread_count"]

_SIZE_TO_THREAD = 100_000
_BACKENDS = ("auto", "cpu", "triton")
_TAKE_PRECISION = ("cross_moments", "cross_moments_backward", "gram", "matmul", "pair_sweep")
_INSTALL = install_command("gpu")


class Choice(NamedTuple):
    device: torch.device
    backend: str
    reason: str


def choose_device(device: str = "auto", backend: str = "auto") -> Choice:
    """The device and backend that an estimator would use, and why."""
    check_choice(device, "device", ("auto", "cpu", "cuda"))
    check_choice(backend, "backend", _BACKENDS)
    obstacle = "the CPU was asked for" if "cpu" in (device, backend) else _gpu_obstacle()
    if obstacle is None:
        gpu = torch.device("cuda", torch.cuda.current_device())
        sparse = (
            "CuPy" if _cupy_works() else f"torch, as CuPy is absent or fails to load ({_INSTALL})"
        )
        name = torch.cuda.get_device_name(gpu)
        return Choice(gpu, "triton", f"found {name}; sparse products run on {sparse}")
    if device == "cuda":
        raise ValueError(f"device='cuda' cannot run: {obstacle}. Use device='cpu' or 'auto'.")
    name = "cpu" if backend == "auto" else backend
    return Choice(torch.device("cpu"), name, f"Numba with {INSTRUCTIONS}, because {obstacle}")


def choose_backend(
    name: str, device: torch.device, dtype: torch.dtype, precision: str = "full"
) -> "Backend":
    """The backend for tensors on `device`. One that is asked for by name runs or raises."""
    check_choice(precision, "precision", ("full", "tf32", "bfloat16"))
    if check_choice(name, "backend", _BACKENDS) == "auto":
        name = "triton" if device.type == "cuda" else "cpu"
    interpreted = name == "triton" and environ.get("TRITON_INTERPRET") == "1"
    needed = "cpu" if name == "cpu" or (interpreted and device.type == "cpu") else "cuda"
    if device.type != needed:
        raise ValueError(
            f"backend={name!r} runs on {needed}, but the data is on the {device} device. "
            "Move it there, or choose another backend."
        )
    if name == "cpu":  # A lower precision is a licence to round, which the CPU has no use for.
        return Backend(cpu if current_memory.get() is None else _WITHIN_LIMIT, device, dtype)
    if not find_spec("triton"):
        raise ValueError(f"The GPU kernels need Triton: {_INSTALL}, or use the CPU.")
    return Backend(_gpu_kernels(device, precision), device, dtype)


def stream_through(gpu: "Backend") -> "Backend":
    """A backend on the CPU, whose sparse products pass through the GPU in pieces."""
    kernels = _streaming_kernels(gpu._bare.spmm, gpu.device)
    return Backend(kernels, torch.device("cpu"), gpu.dtype).among(gpu.ranks)


@cache
def _streaming_kernels(spmm: Callable[..., None], gpu: torch.device) -> "_CpuKernels":
    def room() -> int:  # torch's sparse product makes up to two copies of a slab.
        return (_free_on(gpu) - BLOCKS_BYTES) // 3

    empty = partial(_matrix, partial(torch.empty, device=gpu))
    stage = Stage(spmm, empty, lambda each: each.to(gpu), room)
    return _CpuKernels(partial(streamed_spmm, stage))


def _free_on(gpu: torch.device) -> int:
    cached = torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)
    return torch.cuda.mem_get_info(gpu)[0] + cached


@wraps(cpu.spmm)
def _spmm_within_limit(matrix: Csr, x: Tensor, *args: Any, **options: Any) -> None:
    # The product reads `x` at random, which a buffer in a file cannot serve.
    if (memory := current_memory.get()) is None or not memory.is_spilled(x.data_ptr()):
        cpu.spmm(matrix, x, *args, **options)
    else:
        stage = Stage(cpu.spmm, partial(_matrix, _on_host), lambda each: each, memory.room)
        streamed_spmm(stage, matrix, x, *args, **options)


class _CpuKernels:
    """With another sparse product."""

    def __init__(self, spmm: Callable[..., None]) -> None:
        self.spmm = spmm

    def __getattr__(self, name: str) -> Any:
        return getattr(cpu, name)


_WITHIN_LIMIT = _CpuKernels(_spmm_within_limit)


def _on_host(shape: tuple[int, ...], dtype: torch.dtype, may_spill: bool = False) -> Tensor:
    """NumPy asks for huge pages, which are quicker to touch first and to read at random."""
    return torch.from_numpy(empty_array(shape, f"f{dtype.itemsize}", may_spill))


def _matrix(empty: Callable[..., Tensor], rows: int, columns: int, dtype: torch.dtype) -> Tensor:
    return empty((rows, _padded(columns, dtype)), dtype=dtype)[:, :columns]


def _padded(columns: int, dtype: torch.dtype) -> int:
    unit = min(LINE_BYTES // dtype.itemsize, 1 << max(columns - 1, 0).bit_length())
    return -(-columns // unit) * unit


def _gpu_obstacle() -> str | None:
    if not torch.backends.cuda.is_built():
        return "this build of torch has no CUDA"
    if not torch.cuda.is_available():
        return "torch finds no GPU"
    if torch.cuda.get_device_capability() < (8, 0):
        return "the GPU is older than compute capability 8.0"
    return None if find_spec("triton") else f"Triton is not installed ({_INSTALL})"


def _cupy_works() -> bool:
    try:
        return bool(find_spec("cupy") and import_module("cupy"))
    except ImportError:  # It was built for another CUDA.
        return False


@cache
def _gpu_kernels(device: torch.device, precision: str) -> SimpleNamespace:
    """Triton's kernels, with the sparse product from CuPy or else from torch."""
    triton = import_module("fastgc_kernels.triton")
    sparse = "spmm" if device.type == "cuda" and _cupy_works() else "torch_spmm"
    kernels = {name: getattr(triton, name) for name in cpu.__all__ if name != "spmm"}
    kernels |= {name: partial(kernels[name], precision=precision) for name in _TAKE_PRECISION}
    kernels["spmm"] = import_module(f"fastgc_kernels.cuda.{sparse}").spmm
    if device.type == "cuda" and torch.cuda.device_count() > 1:
        kernels = {name: partial(_run_on, device, each) for name, each in kernels.items()}
    return SimpleNamespace(**kernels)


def _run_on(device: torch.device, kernel: Callable[..., Any], *args: Any, **options: Any) -> Any:
    with torch.cuda.device(device):  # Triton launches on the current device, not the tensors'.
        return kernel(*args, **options)


class Backend:
    """Kernels, a device and a precision, with a pool of buffers. It serves one call or one fit."""

    ranks: Ranks = ALONE
    """The processes among which the rows of its matrices over nodes are split."""

    def __init__(
        self, kernels: Any, device: torch.device, dtype: torch.dtype, origin: Origin | None = None
    ) -> None:
        self._bare, self._origin = kernels, origin or (current_operation.get(), None)
        self.kernels = watched(kernels, device, self._origin)
        self.device, self.dtype = device, dtype
        self._spare: dict[tuple[int, int], list[Tensor]] = defaultdict(list)
        self._memory = current_memory.get()

    @property
    def memory_limit(self) -> int:
        """The most bytes that the process may hold on this device. Only a fit limits the CPU's."""
        if self.device.type == "cuda":
            return _free_on(self.device) + torch.cuda.memory_allocated(self.device)
        return sys.maxsize if self._memory is None else self._memory.limit

    @property
    def linalg(self) -> Any:
        """`torch.linalg`, whose functions a profile then shows as kernels."""
        return watched(torch.linalg, self.device, self._origin)

    def on_route(self, route: str) -> "Backend":
        """The same backend and buffers, whose kernels a profile shows under this route."""
        routed = Backend(self._bare, self.device, self.dtype, (self._origin[0], route))
        routed._spare = self._spare
        return routed.among(self.ranks)

    def among(self, ranks: Ranks) -> "Backend":
        """The same backend and buffers, for rows that these ranks share."""
        if ranks is self.ranks:
            return self
        shared = copy(self)
        shared.ranks = ranks
        return shared

    def alone(self) -> "Backend":
        """For a matrix that every rank has whole, such as a sample of the rows."""
        return self.among(ALONE)

    def threads_for(self, size: int) -> AbstractContextManager[None]:
        """Within this, torch's own operations are threaded only if work of this size repays it."""
        return torch_threads(size >= _SIZE_TO_THREAD)

    def in_float64(self) -> "Backend":
        return Backend(self._bare, self.device, torch.float64, self._origin).among(self.ranks)

    def empty(self, *shape: int) -> Tensor:
        """A contiguous tensor, fit to hand to the caller. Beyond the limit, it lies in a file."""
        size = math.prod(shape) * self.dtype.itemsize
        if size < HUGE_BYTES or self.device.type != "cpu":
            return torch.empty(shape, dtype=self.dtype, device=self.device)
        return _on_host(shape, self.dtype, may_spill=True)

    def aligned(self, rows: int, columns: int) -> Tensor:
        """A matrix whose rows straddle as few cache lines as they can."""
        return self.empty(rows, _padded(columns, self.dtype))[:, :columns]

    @contextmanager
    def borrow(self, rows: int, columns: int) -> Iterator[Tensor]:
        """An aligned matrix that later borrowers reuse, so that a loop allocates only once."""
        spare = self._spare[rows, columns]
        buffer = spare.pop() if spare else self.aligned(rows, columns)
        yield buffer
        spare.append(buffer)

    def free_buffers(self) -> None:
        self._spare.clear()

    def tensor(self, array: np.ndarray) -> Tensor:
        """`array` on the device, with floats in this precision. It is copied only if it must be."""
        # Unlike from_numpy, DLPack takes read-only arrays without a warning.
        tensor = torch.from_dlpack(np.ascontiguousarray(array))
        if tensor.is_floating_point() and tensor.dtype != self.dtype:
            return self.empty(*tensor.shape).copy_(tensor)
        return tensor.to(self.device)

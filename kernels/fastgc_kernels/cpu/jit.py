"""Compile, cache and launch Numba kernels."""

import contextlib
import hashlib
import threading
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from torch import Tensor

from fastgc_kernels.cpu.threads import share_out

Array = Any
"""A NumPy array inside a kernel."""

_LINE_BYTES = 64
# Kernels allocate nothing, so they need no reference counts.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_dispatchers: list[Any] = []
"""They own the compiled code."""


class Constant(int):
    """An argument whose value is fixed at compile time."""


class Scratch(NamedTuple):
    """An argument that stands for an aligned matrix private to each thread, of unset content."""

    rows: int
    columns: int
    dtype: np.dtype


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper of kernels."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


class Kernel:
    """A serial function of `(task, n_tasks, *arguments)`, run once for each task.

    Tensors are passed as NumPy views. Matrices are typed with free strides, so that views of any
    layout share one compiled form. Vectors must be contiguous.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        self._compiled: dict[tuple[Any, ...], Callable[..., None]] = {}

    def __call__(self, n_tasks: int, *arguments: Any) -> None:
        values = [each.numpy() if isinstance(each, Tensor) else each for each in arguments]
        key = tuple(map(_describe, values))
        entry = self._compiled.get(key)
        if entry is None:
            entry = self._compiled[key] = _compile(self._function, key)

        def work(tasks: Iterator[int]) -> None:
            own = [
                _scratch.take(slot, each) if type(each) is Scratch else each
                for slot, each in enumerate(values)
            ]
            for task in tasks:
                entry(task, n_tasks, *own)

        share_out(n_tasks, work)


@inline
def span(task: int, n_tasks: int, size: int, multiple: int) -> tuple[int, int]:
    """A task's share of `range(size)`, cut at multiples of `multiple`."""
    blocks = (size + multiple - 1) // multiple
    start = blocks * task // n_tasks * multiple
    return start, min(blocks * (task + 1) // n_tasks * multiple, size)


def numpy_type(tensor: Tensor) -> np.dtype:
    return np.dtype(np.float32 if tensor.element_size() == 4 else np.float64)


def optional(tensor: Tensor | None, like: Tensor, ndim: int = 1) -> Tensor | np.ndarray:
    """An empty array for a missing argument: testing for it costs less than compiling twice."""
    return _empty(numpy_type(like), ndim) if tensor is None else tensor


@cache
def _empty(dtype: np.dtype, ndim: int) -> np.ndarray:
    return np.empty((0,) * ndim, dtype)


class _ThreadScratch(threading.local):
    def __init__(self) -> None:
        self._buffers: dict[int, np.ndarray] = {}

    def take(self, slot: int, wanted: Scratch) -> np.ndarray:
        size = wanted.rows * wanted.columns * wanted.dtype.itemsize
        buffer = self._buffers.get(slot)
        if buffer is None or len(buffer) < size:
            raw = np.empty(size + _LINE_BYTES, np.uint8)
            buffer = self._buffers[slot] = raw[-raw.ctypes.data % _LINE_BYTES :]
        return np.ndarray((wanted.rows, wanted.columns), wanted.dtype, buffer)


_scratch = _ThreadScratch()


def _describe(value: Any) -> Any:
    kind = type(value)
    if kind is np.ndarray:
        if value.ndim == 1 and not value.flags.c_contiguous:
            raise ValueError("A kernel was given a vector that is not contiguous.")
        return value.dtype, value.ndim
    if kind is Scratch:
        return value.dtype, 2
    return int(value) if kind is Constant else kind


def _numba_type(description: Any) -> Any:
    if isinstance(description, tuple):
        dtype, ndim = description
        return types.Array(numba.from_dtype(dtype), ndim, "C" if ndim == 1 else "A")
    if isinstance(description, int):
        return types.IntegerLiteral(description)
    return numba.typeof(description(0))


def _compile(function: Any, key: tuple[Any, ...]) -> Callable[..., None]:
    signature = (types.int64, types.int64, *map(_numba_type, key))
    # Numba names its cache files after the function. With a name for each signature, processes
    # that compile at once cannot mix up their files. The name also follows edits to shared
    # helpers, which Numba would miss.
    digest = hashlib.sha256(f"{_shared_code_digest()}{signature}".encode()).hexdigest()[:12]
    named = FunctionType(function.__code__, function.__globals__)
    named.__qualname__ = f"{function.__name__}_{digest}"
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(named)
    with contextlib.suppress(RuntimeError):  # No writable folder: compile in each process.
        dispatcher.enable_caching()
    _dispatchers.append(dispatcher)
    return dispatcher.compile(signature)


@cache
def _shared_code_digest() -> str:
    here = Path(__file__).parent
    shared = ["jit.py", "simd.py", "simd_math.py", "tiles.py", "../arguments.py"]
    digest = hashlib.sha256(f"{numba.config.BOUNDSCHECK}{numba.config.CPU_FEATURES}".encode())
    for name in shared:
        digest.update((here / name).read_bytes())
    return digest.hexdigest()

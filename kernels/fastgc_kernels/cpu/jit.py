"""Launch Numba kernels."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastgc_kernels.cpu.compiling import inline
from fastgc_kernels.cpu.entry import Entry, make_entry
from fastgc_kernels.cpu.threads import run_tasks, thread_count

Array = Any
"""A NumPy array inside a kernel."""

_LINE_BYTES = 64


class Constant(int):
    """An argument whose value is fixed at compile time."""


class Scratch(NamedTuple):
    """An argument that stands for an aligned matrix private to each thread, of unset content."""

    rows: int
    columns: int
    dtype: np.dtype


class _Missing(NamedTuple):
    description: tuple[torch.dtype, int]
    words: tuple[int, ...]


class Launch(NamedTuple):
    """A call of a kernel, by addresses. One with no scratch can run again on the same layout."""

    entry: int
    words: bytes
    n_tasks: int
    name: str

    def run(self, n_threads: int) -> None:
        if run_tasks(self.entry, self.words, self.n_tasks, n_threads):
            raise IndexError(f"The kernel {self.name} went outside an array.")


class Kernel:
    """A serial function of `(task, n_tasks, *arguments)`, run once for each task.

    It sees tensors as NumPy arrays. Matrices are typed with free strides, so that views of any
    layout share one compiled form. Vectors must be contiguous.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        self._entries: dict[tuple[Any, ...], Entry] = {}

    def __call__(self, n_tasks: int, *arguments: Any) -> Launch:
        n_threads = min(thread_count(), n_tasks) if n_tasks > 1 else 1
        words, descriptions, slot = [n_tasks], [], 0
        each: Any
        description: Any
        for each in arguments:
            kind = description = type(each)
            if kind is _Missing:
                description = each.description
                words += each.words
            elif kind is Constant:
                description = each
            elif kind is float or kind is int:
                words.append(each)
            elif kind is Scratch:
                description, slot = (each.dtype, None), slot + 1
                words += _scratch.take(slot, each, n_threads)
            elif isinstance(each, (Tensor, np.ndarray)):
                shape = each.shape
                description = each.dtype, len(shape)
                if isinstance(each, np.ndarray):
                    address, strides, unit = each.ctypes.data, each.strides, each.itemsize
                else:
                    address, strides, unit = each.data_ptr(), each.stride(), 1
                if len(strides) == 1 and strides[0] != unit and shape[0] > 1:
                    raise ValueError("A kernel was given a vector that is not contiguous.")
                words += address, *shape, *strides
            else:
                words.append(each)
            descriptions.append(description)
        key = tuple(descriptions)
        entry = self._entries.get(key) or self._add_entry(key)
        launch = Launch(entry.address, entry.words.pack(*words), n_tasks, self._function.__name__)
        launch.run(n_threads)
        return launch

    def _add_entry(self, key: tuple[Any, ...]) -> Entry:
        plain = tuple(int(each) if type(each) is Constant else each for each in key)
        return self._entries.setdefault(key, make_entry(self._function, plain))


@inline
def span(task: int, n_tasks: int, size: int, multiple: int) -> tuple[int, int]:
    """A task's share of `range(size)`, cut at multiples of `multiple`."""
    blocks = (size + multiple - 1) // multiple
    start = blocks * task // n_tasks * multiple
    return start, min(blocks * (task + 1) // n_tasks * multiple, size)


def numpy_type(tensor: Tensor) -> np.dtype:
    return _FLOATS[tensor.dtype.itemsize]


_FLOATS: dict[int, np.dtype] = {4: np.dtype(np.float32), 8: np.dtype(np.float64)}


def optional(tensor: Tensor | None, like: Tensor, ndim: int = 1) -> Any:
    """An empty array for a missing argument: testing for it costs less than compiling twice."""
    return _missing(like.dtype, ndim) if tensor is None else tensor


@cache
def _missing(dtype: torch.dtype, ndim: int) -> _Missing:
    return _Missing((dtype, ndim), (0,) * (1 + ndim) + (1,) * ndim)


class _CallersScratch(threading.local):
    def __init__(self) -> None:
        self._buffers: dict[int, tuple[int, Any]] = {}

    def take(self, slot: int, wanted: Scratch, n_threads: int) -> tuple[int, int, int, int]:
        rows, columns, dtype = wanted
        # A spare line keeps one thread's prefetches off the next one's matrix.
        pitch = (rows * columns * dtype.itemsize // _LINE_BYTES + 2) * _LINE_BYTES
        address, buffer = self._buffers.get(slot, (0, ()))
        if len(buffer) < pitch * n_threads + _LINE_BYTES:
            buffer = np.empty(pitch * n_threads + _LINE_BYTES, np.uint8)
            address = buffer.ctypes.data + -buffer.ctypes.data % _LINE_BYTES
            self._buffers[slot] = address, buffer
        return address, pitch, rows, columns


_scratch = _CallersScratch()

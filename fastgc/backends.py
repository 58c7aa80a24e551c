"""Where the work runs: the choice of device and kernels, and the buffers that go with them."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastgc_kernels import cpu
from fastgc_kernels.cpu.simd import INSTRUCTIONS
from fastgc_kernels.cpu.threads import thread_count

__all__ = ["Backend", "Choice", "choose_backend", "choose_device", "thread_count"]

_LINE_BYTES = 64
_NO_GPU_KERNELS = "this version has kernels for the CPU only"


class Choice(NamedTuple):
    device: torch.device
    backend: str
    reason: str


def choose_device(device: str = "auto") -> Choice:
    """The device and backend that an estimator would use, and why."""
    if device == "cuda":
        raise ValueError(f"device='cuda' cannot run: {_NO_GPU_KERNELS}. Use device='cpu'.")
    if device not in ("auto", "cpu"):
        raise ValueError(f"device must be 'auto', 'cpu' or 'cuda', not {device!r}.")
    why = "it was asked for" if device == "cpu" else _NO_GPU_KERNELS
    return Choice(torch.device("cpu"), "cpu", f"Numba with {INSTRUCTIONS}, because {why}")


def choose_backend(name: str, device: torch.device, dtype: torch.dtype) -> "Backend":
    """The backend for tensors on `device`. One that is asked for by name runs or raises."""
    if name not in ("auto", "cpu"):
        raise ValueError(f"backend must be 'auto' or 'cpu', not {name!r}.")
    if device.type != "cpu":
        raise ValueError(f"The tensors are on {device}, but {_NO_GPU_KERNELS}. Move them to it.")
    return Backend(cpu, device, dtype)


class Backend:
    """Kernels, a device and a precision, with a pool of buffers. It serves one call or one fit."""

    def __init__(self, kernels: ModuleType, device: torch.device, dtype: torch.dtype) -> None:
        self.kernels, self.device, self.dtype = kernels, device, dtype
        self._spare: dict[tuple[int, int], list[Tensor]] = defaultdict(list)

    def in_float64(self) -> "Backend":
        return Backend(self.kernels, self.device, torch.float64)

    def empty(self, *shape: int) -> Tensor:
        """A contiguous tensor, fit to hand to the caller."""
        return torch.empty(shape, dtype=self.dtype, device=self.device)

    def aligned(self, rows: int, columns: int) -> Tensor:
        """A matrix whose rows straddle as few cache lines as they can."""
        per_line = _LINE_BYTES // self.dtype.itemsize
        unit = min(per_line, 1 << max(columns - 1, 0).bit_length())
        return self.empty(rows, -(-columns // unit) * unit)[:, :columns]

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
        return tensor.to(self.device, self.dtype if tensor.is_floating_point() else None)

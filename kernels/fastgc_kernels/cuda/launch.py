"""Compile the `.cu` files of this folder with CuPy, and launch them on torch's current stream."""

from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import cupy
import numpy as np
import torch

OPTIONS = ("--std=c++17",)


class Kernel(NamedTuple):
    file: str
    name: str
    """A C++ expression, with the template's arguments."""

    def source(self) -> str:
        return files("fastgc_kernels.cuda").joinpath(self.file).read_text(encoding="utf-8")


class Card(NamedTuple):
    multiprocessors: int
    cache_bytes: int


@cache
def describe(device: torch.device) -> Card:
    properties = torch.cuda.get_device_properties(device)
    return Card(properties.multi_processor_count, properties.L2_cache_size)


def launch(
    kernel: Kernel, device: torch.device, blocks: int, threads: int, argument: np.ndarray
) -> None:
    """Queue a kernel whose one argument is a struct, given as a record array of size 1."""
    with cupy.cuda.Device(device.index), _stream(torch.cuda.current_stream(device).cuda_stream):
        _compile(kernel, device.index)((blocks,), (threads,), (argument,))


@cache
def _compile(kernel: Kernel, device_index: int) -> Any:
    """The kernel on the current device, whose index only keeps the devices apart in the cache."""
    module = cupy.RawModule(code=kernel.source(), options=OPTIONS, name_expressions=[kernel.name])
    return module.get_function(kernel.name)


class _StreamHandle(NamedTuple):
    """A bare handle in CUDA's stream protocol, which not every version of torch speaks."""

    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


@cache
def _stream(handle: int) -> Any:
    return cupy.cuda.Stream.from_external(_StreamHandle(handle))

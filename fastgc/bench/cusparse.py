"""cuSPARSE's product called directly, since torch has no choice of algorithm or preprocessing."""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_float, c_int64, c_size_t, c_void_p
from functools import cache
from typing import Any

import torch
from torch import Tensor

# The values of cusparse.h.
ALGORITHMS = {"CSR_ALG1": 4, "CSR_ALG2": 6, "CSR_ALG3": 12}
_FLOAT32, _INT32, _FROM_ZERO, _ROW_MAJOR, _AS_IT_IS = 0, 2, 0, 2, 0


def prepare(algorithm: str, matrix: Tensor, x: Tensor, out: Tensor) -> Callable[[], None]:
    """out = matrix @ x in float32 with int32 indices, with all that can be done ahead done."""
    arrays = matrix.crow_indices(), matrix.col_indices(), matrix.values()
    sizes = map(c_int64, (*matrix.shape, len(arrays[2])))
    sparse = _create("Csr", *sizes, *map(_pointer, arrays), _INT32, _INT32, _FROM_ZERO, _FLOAT32)
    product = (
        *(_handle(), _AS_IT_IS, _AS_IT_IS, byref(c_float(1)), sparse, _dense(x)),
        *(byref(c_float(0)), _dense(out), _FLOAT32, ALGORITHMS[algorithm]),
    )
    size = c_size_t()
    _use_current_stream()
    _call("SpMM_bufferSize", *product, byref(size))
    workspace = x.new_empty(max(size.value, 1), dtype=torch.uint8)
    _call("SpMM_preprocess", *product, _pointer(workspace))

    def multiply() -> None:
        _use_current_stream()
        _call("SpMM", *product, _pointer(workspace))

    return multiply


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("libcusparse.so.12")  # torch has loaded it, under CUDA 12 and 13 alike.


@cache
def _handle() -> c_void_p:
    return _create("")


def _use_current_stream() -> None:
    _call("SetStream", _handle(), c_void_p(torch.cuda.current_stream().cuda_stream))


def _dense(tensor: Tensor) -> c_void_p:
    sizes = map(c_int64, (*tensor.shape, tensor.stride(0)))
    return _create("DnMat", *sizes, _pointer(tensor), _FLOAT32, _ROW_MAJOR)


def _create(kind: str, *arguments: Any) -> c_void_p:
    created = c_void_p()
    _call(f"Create{kind}", byref(created), *arguments)
    return created


def _call(name: str, *arguments: Any) -> None:
    if status := getattr(_library(), f"cusparse{name}")(*arguments):
        raise RuntimeError(f"cusparse{name} returned status {status}")


def _pointer(tensor: Tensor) -> c_void_p:
    return c_void_p(tensor.data_ptr())

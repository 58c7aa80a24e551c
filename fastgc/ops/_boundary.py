"""What happens around every public operation."""

import sys
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

from fastgc.gpu_memory import out_of_memory

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def operation(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Take CuPy arrays and give them back, with no copies, and explain a full GPU."""

    @wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        try:
            # A caller who has not imported CuPy holds none of its arrays.
            if "cupy" in sys.modules and _holds_cupy([*arguments, *options.values()]):
                return _call_with_cupy(function, arguments, options)
            return function(*arguments, **options)
        except torch.OutOfMemoryError as error:
            raise out_of_memory(
                error, "Move the tensors to the CPU, or use fewer columns."
            ) from None

    return wrapper


def _holds_cupy(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_cupy, value))
    return type(value).__module__.partition(".")[0] in ("cupy", "cupyx")


def _call_with_cupy(function: Callable[..., Any], arguments: Any, options: dict[str, Any]) -> Any:
    # DLPack makes each library's stream wait for the other's work.
    converted = {name: _to_torch(value) for name, value in options.items()}
    return _to_cupy(function(*map(_to_torch, arguments), **converted))


def _to_torch(value: Any) -> Any:
    if not _holds_cupy(value):
        return value
    if isinstance(value, list | tuple):
        return [_to_torch(each) for each in value]
    if not hasattr(value, "tocsr"):
        return torch.from_dlpack(value)
    csr = value.tocsr()
    indptr, indices, values = map(torch.from_dlpack, (csr.indptr, csr.indices, csr.data))
    return torch.sparse_csr_tensor(indptr, indices, values, csr.shape, check_invariants=False)


def _to_cupy(result: Any) -> Any:
    if isinstance(result, Tensor):
        return sys.modules["cupy"].from_dlpack(result.detach())
    if isinstance(result, Iterator):
        return map(_to_cupy, result)
    return type(result)(*map(_to_cupy, result))

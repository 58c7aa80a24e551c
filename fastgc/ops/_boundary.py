"""What happens around every public operation."""

import sys
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

from fastgc.gpu_memory import out_of_memory
from fastgc.profiling.hook import current_operation

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def operation(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make an operation at home with CuPy, autocast and torch.compile, and explain a full GPU."""

    @wraps(function)
    def run(*arguments: Any, **options: Any) -> Any:
        outer = current_operation.set(current_operation.get() or function.__name__)
        try:
            # A caller who has not imported CuPy holds none of its arrays.
            if "cupy" in sys.modules and _holds_cupy((*arguments, *options.values())):
                # DLPack copies nothing, and makes each library's stream wait for the other's.
                return _to_cupy(_call_converted(function, _to_torch, arguments, options))
            if torch.is_autocast_enabled("cpu") or torch.is_autocast_enabled("cuda"):
                with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
                    return _call_converted(function, _to_float, arguments, options)
            return function(*arguments, **options)
        except torch.OutOfMemoryError as error:
            remedy = "Move the tensors to the CPU, or use fewer columns."
            raise out_of_memory(error, remedy) from None
        finally:
            current_operation.reset(outer)

    untraced: list[Callable[..., Any]] = []

    @wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        # The compiler cannot trace kernels. It takes seconds to import, so it is never loaded here.
        if "torch._dynamo" not in sys.modules:
            return run(*arguments, **options)
        if not untraced:
            untraced.append(torch.compiler.disable(run))
        return untraced[0](*arguments, **options)

    return wrapper


def _call_converted(
    function: Callable[..., Any], convert: Callable[[Any], Any], arguments: Any, options: Any
) -> Any:
    def each(value: Any) -> Any:
        return list(map(each, value)) if isinstance(value, list | tuple) else convert(value)

    return function(*map(each, arguments), **{name: each(value) for name, value in options.items()})


def _to_float(value: Any) -> Any:
    half = isinstance(value, Tensor) and value.dtype in (torch.float16, torch.bfloat16)
    return value.float() if half else value


def _holds_cupy(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(_holds_cupy, value))
    return type(value).__module__.startswith("cupy")


def _to_torch(value: Any) -> Any:
    if not _holds_cupy(value):
        return value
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

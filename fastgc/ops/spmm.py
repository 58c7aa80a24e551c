"""The product of any sparse matrix with a dense one."""

import copy
from contextlib import suppress
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from fastgc.backends import thread_count
from fastgc.operators import Sparse
from fastgc.operators.sparse import checked_csr
from fastgc.ops._arguments import backend_for, check_constant, check_same
from fastgc.ops._autograd import adjacent, apply_operator, needs_gradient
from fastgc.ops._boundary import operation
from fastgc.profiling.hook import is_recording
from fastgc_kernels.arguments import Csr
from fastgc_kernels.cpu.jit import Launch

_SCIPY_CSR = sp.csr_array, sp.csr_matrix
_INDEX_TYPES = {np.dtype(np.int32), np.dtype(np.int64), torch.int32, torch.int64}
_FLOATS = {each: {each, np.dtype(f"f{each.itemsize}")} for each in (torch.float32, torch.float64)}
_mark_as_changed = torch.autograd.graph.increment_version  # Autograd may have saved old values.
_launches: dict[Any, Launch] = {}
_MOST_LAUNCHES = 64


@operation
def spmm(matrix: Any, x: Tensor, out: Tensor | None = None, *, backend: str = "auto") -> Tensor:
    """`matrix @ x`, for a SciPy or torch sparse matrix taken as it is.

    `x` is a matrix or a vector. Reusing `out` saves the page faults of a new result, but records
    no gradient.
    """
    # On a small matrix the checks below cost more than the product. They depend only on the
    # arrays' addresses and layouts, as the kernel checks the indices anew on every call.
    layout = _layout(matrix, x, out) if backend == "auto" and not is_recording() else None
    if out is not None and (launch := _launches.get(layout)) is not None:
        with suppress(IndexError):
            _mark_as_changed(out)
            launch.run(min(thread_count(), launch.n_tasks))
            return out
    if isinstance(x, Tensor) and x.ndim == 1:
        product = spmm(matrix, x[:, None], None if out is None else out[..., None], backend=backend)
        return product[:, 0] if out is None else out
    chosen = backend_for(backend, "full", True, x=x, **({} if out is None else {"out": out}))
    check_constant(matrix, "matrix")
    raw = _as_it_is(matrix, x) if backend != "triton" else None
    if raw is not None and (out is None or _has_plain_rows(out)):
        if out is not None:
            _check_out(out, x, raw.n_rows, raw.values)
        result = chosen.empty(raw.n_rows, x.shape[1]) if out is None else out
        try:
            _mark_as_changed(result)
            launch = chosen.kernels.spmm(raw, rows := adjacent(x), result, unchecked=True)
            if launch is not None and layout is not None and rows is x:
                if len(_launches) > _MOST_LAUNCHES:
                    _launches.clear()
                _launches[layout] = launch
            return result
        except IndexError:
            pass  # The check below says what is broken.

    csr = checked_csr(chosen, matrix, "matrix")
    check_same("columns of matrix and the rows of x", matrix=csr.n_columns, x=len(x))
    if needs_gradient(x):
        # The backward pass reads the matrix again, and by then the caller may have changed it.
        csr = copy.deepcopy(csr)
    operator = Sparse(chosen, csr)
    if out is None:
        return apply_operator(operator, x)

    _check_out(out, x, csr.n_rows, csr.values)
    if _has_plain_rows(out):
        operator.apply(adjacent(x), out.detach())
        _mark_as_changed(out)
    else:
        out.copy_(operator @ adjacent(x))
    return out


def _layout(matrix: Any, x: Any, out: Any) -> tuple[Any, ...] | None:
    """All that decides how a product with `out` is checked and launched on a CPU."""
    if type(x) is not Tensor or type(out) is not Tensor or not (x.is_cpu and out.is_cpu):
        return None
    if type(matrix) in _SCIPY_CSR:
        arrays = matrix.indptr, matrix.indices, matrix.data
        layouts = [(each.ctypes.data, each.shape, each.strides, each.dtype) for each in arrays]
        tensors: tuple[Tensor, ...] = x, out
    elif type(matrix) is Tensor and matrix.layout == torch.sparse_csr and matrix.is_cpu:
        layouts, tensors = (
            [],
            (x, out, matrix.crow_indices(), matrix.col_indices(), matrix.values()),
        )
    else:
        return None
    for each in tensors:
        if each.requires_grad or each.layout != torch.strided:
            return None
        layouts.append((each.data_ptr(), each.shape, each.stride(), each.dtype))
    return matrix.shape, x.is_neg(), *layouts


def _as_it_is(matrix: Any, x: Tensor) -> Csr | None:
    """A CSR matrix's own arrays, if the CPU kernel can take them and check them in its own pass."""
    if not x.is_cpu or needs_gradient(x):
        return None
    if isinstance(matrix, _SCIPY_CSR):
        indptr, indices, values = matrix.indptr, matrix.indices, matrix.data
        plain = indptr.flags.carray and indices.flags.carray and values.flags.carray
    elif isinstance(matrix, Tensor) and matrix.layout == torch.sparse_csr and matrix.is_cpu:
        indptr, indices, values = matrix.crow_indices(), matrix.col_indices(), matrix.values()
        plain = indptr.is_contiguous() and indices.is_contiguous() and values.is_contiguous()
    else:
        return None
    shape, (rows, columns) = matrix.shape, x.shape
    fits = len(shape) == 2 and shape[0] > 0 < columns and shape[1] == rows
    if plain and fits and indptr.shape == (shape[0] + 1,) and indices.shape == values.shape:
        typed = indptr.dtype in _INDEX_TYPES and indices.dtype in _INDEX_TYPES
        if typed and values.ndim == 1 and values.dtype in _FLOATS[x.dtype]:
            return Csr(indptr, indices, values, rows)
    return None


def _has_plain_rows(out: Tensor) -> bool:
    return out.is_contiguous() or (out.stride(1) == 1 and out.stride(0) >= out.shape[1])


def _check_out(out: Tensor, x: Tensor, n_rows: int, values: Any) -> None:
    if out.shape != (n_rows, x.shape[1]):
        check_same("shapes", out=tuple(out.shape), result=(n_rows, x.shape[1]))
    if needs_gradient(x) or needs_gradient(out):
        raise ValueError("out= records no gradient, but one is required. Leave out= out.")
    if any(size > 1 and not step for size, step in zip(out.shape, out.stride(), strict=True)):
        raise ValueError("out is expanded, so its entries overlap. Give it a buffer of its own.")
    start, stop = _memory_range(out)
    for name, other in ("x", x), ("matrix", values):
        other_start, other_stop = _memory_range(other)
        if max(start, other_start) < min(stop, other_stop):
            raise ValueError(f"out overlaps {name} in memory. Give it a buffer of its own.")


def _memory_range(array: Any) -> tuple[int, int]:
    """Of a tensor, or of a contiguous NumPy array."""
    is_tensor, size = isinstance(array, Tensor), array.nbytes
    start = array.data_ptr() if is_tensor else array.ctypes.data
    if is_tensor and size and not array.is_contiguous():
        steps = zip(array.shape, array.stride(), strict=True)
        size = (1 + sum((count - 1) * step for count, step in steps)) * array.itemsize
    return start, start + size

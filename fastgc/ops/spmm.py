"""The product of any sparse matrix with a dense one."""

import copy
from typing import Any

import torch
from torch import Tensor

from fastgc.operators import Sparse
from fastgc.operators.sparse import checked_csr
from fastgc.ops._arguments import backend_for, check_constant, check_same
from fastgc.ops._autograd import adjacent, apply_operator, needs_gradient
from fastgc.ops._boundary import operation


@operation
def spmm(matrix: Any, x: Tensor, out: Tensor | None = None, *, backend: str = "auto") -> Tensor:
    """`matrix @ x`, for a SciPy or torch sparse matrix taken as it is.

    `x` is a matrix or a vector. Reusing `out` saves the page faults of a new result, but records
    no gradient.
    """
    if isinstance(x, Tensor) and x.ndim == 1:
        product = spmm(matrix, x[:, None], None if out is None else out[..., None], backend=backend)
        return product[:, 0] if out is None else out
    chosen = backend_for(backend, "full", True, x=x, **({} if out is None else {"out": out}))
    check_constant(matrix, "matrix")
    csr = checked_csr(chosen, matrix, "matrix")
    check_same("columns of matrix and the rows of x", matrix=csr.n_columns, x=len(x))
    if needs_gradient(x):
        # The backward pass reads the matrix again, and by then the caller may have changed it.
        csr = copy.deepcopy(csr)
    operator = Sparse(chosen, csr)
    if out is None:
        return apply_operator(operator, x)

    _check_out(out, x, operator)
    if out.is_contiguous() or (out.stride(1) == 1 and out.stride(0) >= out.shape[1]):
        operator.apply(adjacent(x), out.detach())
        torch.autograd.graph.increment_version(out)  # Autograd may have saved its old values.
    else:
        out.copy_(operator @ adjacent(x))
    return out


def _check_out(out: Tensor, x: Tensor, operator: Sparse) -> None:
    check_same("shapes", out=tuple(out.shape), result=(operator.shape[0], x.shape[1]))
    if needs_gradient(x) or needs_gradient(out):
        raise ValueError("out= records no gradient, but one is required. Leave out= out.")
    if any(size > 1 and not step for size, step in zip(out.shape, out.stride(), strict=True)):
        raise ValueError("out is expanded, so its entries overlap. Give it a buffer of its own.")
    start, stop = _memory_range(out)
    for name, other in ("x", x), ("matrix", operator.csr.values):
        other_start, other_stop = _memory_range(other)
        if max(start, other_start) < min(stop, other_stop):
            raise ValueError(f"out overlaps {name} in memory. Give it a buffer of its own.")


def _memory_range(tensor: Any) -> tuple[int, int]:
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    size = (last + 1) * tensor.element_size() if tensor.numel() else 0
    return tensor.data_ptr(), tensor.data_ptr() + size

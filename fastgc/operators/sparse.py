"""A sparse matrix as an operator."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from fastgc.backends import Backend
from fastgc.matrices import Matrix, as_matrix, check_structure
from fastgc.operators.base import ROW_COST, SPARSE_COST, Dense, Operator
from fastgc_kernels.arguments import Csr


def as_operator(backend: Backend, matrix: "Matrix | Tensor") -> Operator:
    """A checked matrix, on the backend's device and in its precision."""
    if isinstance(matrix, Tensor):
        return Dense(backend, matrix.to(backend.dtype))
    if isinstance(matrix, np.ndarray):
        return Dense(backend, backend.tensor(matrix))
    return Sparse(backend, to_csr(backend, matrix))


def to_csr(backend: Backend, matrix: sp.csr_array) -> Csr:
    values = backend.tensor(matrix.data).to(backend.dtype)
    # One type of offset keeps the compiled forms few, and converting costs one value a row.
    indptr = backend.tensor(matrix.indptr.astype(np.int64, copy=False))
    return Csr(indptr, backend.tensor(matrix.indices), values, matrix.shape[1])


def checked_csr(backend: Backend, matrix: Any, name: str) -> Csr:
    """A caller's sparse matrix, checked. One that is on the device already stays there."""
    if isinstance(matrix, Tensor) and matrix.layout != torch.strided and not matrix.is_cpu:
        if matrix.device != backend.device:
            raise ValueError(
                f"{name} is on {matrix.device}, but the other tensors are on {backend.device}. "
                "Move them to one device."
            )
        return device_csr(backend, matrix, name)
    checked = as_matrix(matrix, name, any_extent=True)
    if not sp.issparse(checked):
        raise TypeError(f"{name} must be a SciPy or torch sparse matrix. For a dense one, use @.")
    return to_csr(backend, checked)


def device_csr(backend: Backend, matrix: Tensor, name: str) -> Csr:
    csr = matrix.detach().to_sparse_csr()
    indptr, indices = csr.crow_indices().contiguous(), csr.col_indices().contiguous()
    check_structure(indptr, indices, csr.shape, name)
    return Csr(indptr.long(), indices, csr.values().to(backend.dtype).contiguous(), csr.shape[1])


def transpose_on_device(csr: Csr) -> Csr:
    columns, order = csr.indices.sort(stable=True)
    rows = (torch.searchsorted(csr.indptr, order, right=True) - 1).to(columns.dtype)
    bounds = torch.arange(csr.n_columns + 1, device=columns.device, dtype=columns.dtype)
    values = None if csr.values is None else csr.values[order]
    return Csr(torch.searchsorted(columns, bounds), rows, values, csr.n_rows)


def csr_cost(csr: Csr) -> float:
    return SPARSE_COST * len(csr.indices) + ROW_COST * csr.n_rows


class Sparse(Operator):
    """It always has values."""

    def __init__(self, backend: Backend, csr: Csr) -> None:
        super().__init__(backend, (csr.n_rows, csr.n_columns), csr_cost(csr))
        self.csr = csr
        self._transposed: Sparse | None = None

    def apply(
        self,
        x: Tensor,
        out: Tensor,
        alpha: float = 1.0,
        addend: Tensor | None = None,
        beta: float = 1.0,
    ) -> None:
        self.backend.kernels.spmm(self.csr, x, out, alpha, addend, beta)

    def transposed(self) -> Operator:
        if self._transposed is None:
            self._transposed = Sparse(self.backend, self._transpose())
        return self._transposed

    def _transpose(self) -> Csr:
        if not self.csr.indices.is_cpu:
            return transpose_on_device(self.csr)
        # SciPy counts where torch would sort, and is several times faster.
        indptr, indices, values = map(np.asarray, self.csr[:3])
        indptr = indptr.astype(indices.dtype) if len(indices) < 2**31 else indptr
        return to_csr(self.backend, sp.csr_array((values, indices, indptr), self.shape).T.tocsr())

    def _squared_row_norms(self) -> Tensor:
        """Right only if no entry is repeated."""
        wide, values = (
            self.backend.in_float64(),
            torch.as_tensor(self.csr.values, device=self.backend.device),
        )
        squares = Sparse(wide, self.csr._replace(values=values.double().square()))
        return (squares @ wide.empty(self.shape[1], 1).fill_(1))[:, 0]

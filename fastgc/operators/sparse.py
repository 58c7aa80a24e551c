"""A sparse matrix as an operator."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from fastgc.backends import Backend
from fastgc.matrices import Matrix
from fastgc.operators.base import ROW_COST, SPARSE_COST, Dense, Operator
from fastgc_kernels.arguments import Csr


def as_operator(backend: Backend, matrix: Matrix) -> Operator:
    """A checked NumPy or SciPy matrix on the backend's device."""
    if isinstance(matrix, np.ndarray):
        return Dense(backend, backend.tensor(matrix))
    return Sparse(backend, matrix)


def to_csr(backend: Backend, matrix: sp.csr_array) -> Csr:
    values = backend.tensor(matrix.data).to(backend.dtype)
    # One type of offset keeps the compiled forms few, and converting costs one value a row.
    indptr = backend.tensor(matrix.indptr.astype(np.int64, copy=False))
    return Csr(indptr, backend.tensor(matrix.indices), values, matrix.shape[1])


def csr_cost(csr: Csr) -> float:
    return SPARSE_COST * len(csr.indices) + ROW_COST * csr.n_rows


class Sparse(Operator):
    def __init__(self, backend: Backend, matrix: sp.csr_array) -> None:
        self._matrix, self.csr = matrix, to_csr(backend, matrix)
        self._transposed: Sparse | None = None
        super().__init__(backend, matrix.shape, csr_cost(self.csr))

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
            self._transposed = Sparse(self.backend, self._matrix.T.tocsr())
        return self._transposed

    def _squared_row_norms(self) -> Tensor:
        # `power` would sort the caller's arrays in place, so it gets a copy.
        squares = self._matrix.astype(np.float64).power(2).sum(axis=1)
        return torch.from_numpy(squares).to(self.backend.device)

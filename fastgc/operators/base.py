"""The interface of an operator, and the dense matrix that any of them can be turned into."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import torch
from torch import Tensor

from fastgc.backends import Backend

SPARSE_COST = 6.0
"""The time of a multiply-add in a sparse product, over that of one in a dense product."""
ROW_COST = 30.0
"""The same for writing one value of a result."""

_BLOCK_VALUES = 4 << 20
_COPY_BYTES = 256 << 20


class Operator(ABC):
    """A linear map, with products from both sides.

    Among ranks, it has this rank's rows, and a product with its transpose is this rank's share.
    """

    def __init__(self, backend: Backend, shape: tuple[int, int], cost: float) -> None:
        self.backend, self.shape = backend, shape
        self.cost = cost
        """The time to apply it to one column, counted in dense multiply-adds."""
        self._row_norms: Tensor | None = None

    @abstractmethod
    def apply(
        self,
        x: Tensor,
        out: Tensor,
        alpha: float = 1.0,
        addend: Tensor | None = None,
        beta: float = 1.0,
    ) -> None:
        """out = alpha·self @ x + beta·addend. `addend` may be `out`; `x` may not."""

    @abstractmethod
    def transposed(self) -> "Operator": ...

    def __matmul__(self, x: Tensor) -> Tensor:
        out = self.backend.empty(self.shape[0], x.shape[1])
        self.apply(x, out)
        return out

    def columns(self, start: int, out: Tensor) -> None:
        """Write the columns from `start` on, as many as `out` has."""
        with self.backend.borrow(self.shape[1], out.shape[1]) as picks:
            picks.zero_()[start:].diagonal().fill_(1)
            self.apply(picks, out)

    def column_blocks(self) -> Iterator[tuple[slice, Tensor]]:
        """The whole matrix, a block of columns at a time. The next block overwrites the last."""
        rows, columns = self.shape
        usual_rows = self.backend.ranks.total(rows) // self.backend.ranks.count
        step = max(16, _BLOCK_VALUES // max(usual_rows, columns) // 128 * 128 or 64)
        for start in range(0, columns, step):
            with self.backend.borrow(rows, min(step, columns - start)) as block:
                self.columns(start, block)
                yield slice(start, start + step), block
        self.backend.free_buffers()

    def row_norms(self) -> Tensor:
        if self._row_norms is None:
            self._row_norms = self._squared_row_norms().sqrt().to(self.backend.dtype)
        return self._row_norms

    def _squared_row_norms(self) -> Tensor:
        part = self.backend.in_float64().empty(self.shape[0])
        squares = torch.zeros_like(part)
        for _, block in self.column_blocks():
            self.backend.kernels.row_dots(block, block, part)
            squares += part
        return squares

    def gram(self) -> Tensor:
        """selfᵀ @ self, over the rows of all ranks."""
        out, transposed = self.backend.empty(self.shape[1], self.shape[1]), self.transposed()
        for columns, block in self.column_blocks():
            transposed.apply(block, out[:, columns])
        return self.backend.ranks.sum(out)

    def to_dense(self) -> "Dense":
        matrix = self.backend.aligned(*self.shape)
        for columns, block in self.column_blocks():
            self.backend.kernels.combine(block, matrix[:, columns])
        return Dense(self.backend, matrix)

    def for_narrow_products(self) -> "Operator":
        """Itself, or a copy whose layout is quicker to apply to a few columns many times."""
        return self

    def cheapest(self) -> "Operator":
        """Itself or its dense form, whichever is quicker to apply many times."""
        saving = self.backend.ranks.sum(self.cost - Dense.cost_of(self.shape))
        return self.to_dense() if saving > 0 else self


class Dense(Operator):
    def __init__(self, backend: Backend, matrix: Tensor) -> None:
        shape = matrix.shape[0], matrix.shape[1]
        super().__init__(backend, shape, self.cost_of(shape))
        self.matrix = matrix

    @staticmethod
    def cost_of(shape: tuple[int, int]) -> float:
        return shape[0] * (shape[1] + ROW_COST)

    def apply(
        self,
        x: Tensor,
        out: Tensor,
        alpha: float = 1.0,
        addend: Tensor | None = None,
        beta: float = 1.0,
    ) -> None:
        self.backend.kernels.matmul(self.matrix, x, out, alpha, addend, beta)

    def transposed(self) -> "Dense":
        return Dense(self.backend, self.matrix.T)

    def columns(self, start: int, out: Tensor) -> None:
        out.copy_(self.matrix[:, start : start + out.shape[1]])

    def _squared_row_norms(self) -> Tensor:
        if self.matrix.stride(1) != 1:
            return super()._squared_row_norms()
        squares = self.backend.in_float64().empty(self.shape[0])
        self.backend.kernels.row_dots(self.matrix, self.matrix, squares)
        return squares

    def gram(self) -> Tensor:
        out = self.backend.empty(self.shape[1], self.shape[1])
        self.backend.kernels.gram(self.matrix, out)
        return self.backend.ranks.sum(out)

    def to_dense(self) -> "Dense":
        return self

    def for_narrow_products(self) -> Operator:
        if self.matrix.stride(1) == 1 or not self.matrix.is_cpu or self.matrix.nbytes > _COPY_BYTES:
            return self
        return Dense(self.backend, self.backend.aligned(*self.shape).copy_(self.matrix))

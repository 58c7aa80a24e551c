"""Products, sums and polynomials of operators."""

from collections.abc import Sequence

from torch import Tensor

from fastgc.backends import Backend
from fastgc.operators.base import ROW_COST, Operator


class Identity(Operator):
    def __init__(self, backend: Backend, size: int) -> None:
        super().__init__(backend, (size, size), ROW_COST * size)

    def apply(
        self,
        x: Tensor,
        out: Tensor,
        alpha: float = 1.0,
        addend: Tensor | None = None,
        beta: float = 1.0,
    ) -> None:
        self.backend.kernels.combine(x, out, alpha, addend, beta)

    def transposed(self) -> Operator:
        return self


class Product(Operator):
    """left @ right."""

    def __init__(self, left: Operator, right: Operator) -> None:
        super().__init__(left.backend, (left.shape[0], right.shape[1]), left.cost + right.cost)
        self._left, self._right = left, right

    def apply(
        self,
        x: Tensor,
        out: Tensor,
        alpha: float = 1.0,
        addend: Tensor | None = None,
        beta: float = 1.0,
    ) -> None:
        with self.backend.borrow(self._right.shape[0], x.shape[1]) as between:
            self._right.apply(x, between)
            self._left.apply(between, out, alpha, addend, beta)

    def transposed(self) -> Operator:
        return Product(self._right.transposed(), self._left.transposed())

    def columns(self, start: int, out: Tensor) -> None:
        with self.backend.borrow(self._right.shape[0], out.shape[1]) as between:
            self._right.columns(start, between)
            self._left.apply(between, out)


class Sum(Operator):
    """first + second."""

    def __init__(self, first: Operator, second: Operator) -> None:
        super().__init__(first.backend, first.shape, first.cost + second.cost)
        self._first, self._second = first, second

    def apply(
        self,
        x: Tensor,
        out: Tensor,
        alpha: float = 1.0,
        addend: Tensor | None = None,
        beta: float = 1.0,
    ) -> None:
        self._first.apply(x, out, alpha, addend, beta)
        self._second.apply(x, out, alpha, out)

    def transposed(self) -> Operator:
        return Sum(self._first.transposed(), self._second.transposed())

    def columns(self, start: int, out: Tensor) -> None:
        self._first.columns(start, out)
        with self.backend.borrow(*out.shape) as second:
            self._second.columns(start, second)
            self.backend.kernels.combine(second, out, 1.0, out)


class Polynomial(Operator):
    """Σ_t coefficients[t]·baseᵗ, by Horner's rule: each hop is one pass, between two buffers."""

    def __init__(self, base: Operator, coefficients: Sequence[float]) -> None:
        hops = len(coefficients) - 1
        super().__init__(base.backend, base.shape, hops * base.cost or ROW_COST * base.shape[0])
        self._base, self._coefficients = base, coefficients

    def apply(
        self,
        x: Tensor,
        out: Tensor,
        alpha: float = 1.0,
        addend: Tensor | None = None,
        beta: float = 1.0,
    ) -> None:
        constant, combine = self._coefficients[0], self.backend.kernels.combine
        if len(self._coefficients) == 1:
            combine(x, out, alpha * constant, addend, beta)
            return
        with self.backend.borrow(*x.shape) as target, self.backend.borrow(*x.shape) as spare:
            source, scale = x, self._coefficients[-1]
            for coefficient in self._coefficients[-2:0:-1]:
                self._base.apply(source, target, scale, x if coefficient else None, coefficient)
                source, target, spare, scale = target, spare, target, 1.0
            if constant and addend is None:
                self._base.apply(source, out, alpha * scale, x, alpha * constant)
                return
            self._base.apply(source, out, alpha * scale, addend, beta)
        if constant:
            combine(x, out, alpha * constant, out)

    def transposed(self) -> Operator:
        return Polynomial(self._base.transposed(), self._coefficients)

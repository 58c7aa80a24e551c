"""Products, sums and polynomials of operators."""

from collections.abc import Sequence

from torch import Tensor

from fastgc.operators.base import ROW_COST, Operator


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
    """Σ_i weights[i]·terms[i]. The weights are 1 unless given."""

    def __init__(self, *terms: Operator, weights: Sequence[float] | None = None) -> None:
        super().__init__(terms[0].backend, terms[0].shape, sum(term.cost for term in terms))
        self._terms, self._weights = terms, weights or [1.0] * len(terms)

    def apply(
        self,
        x: Tensor,
        out: Tensor,
        alpha: float = 1.0,
        addend: Tensor | None = None,
        beta: float = 1.0,
    ) -> None:
        for term, weight in zip(self._terms, self._weights, strict=True):
            term.apply(x, out, alpha * weight, addend, beta)
            addend, beta = out, 1.0

    def transposed(self) -> Operator:
        return Sum(*(term.transposed() for term in self._terms), weights=self._weights)

    def columns(self, start: int, out: Tensor) -> None:
        self._terms[0].columns(start, out)
        scale = self._weights[0]
        with self.backend.borrow(*out.shape) as part:
            for term, weight in zip(self._terms[1:], self._weights[1:], strict=True):
                term.columns(start, part)
                self.backend.kernels.combine(part, out, weight, out, scale)
                scale = 1.0
        if scale != 1:
            self.backend.kernels.combine(out, out, scale)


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

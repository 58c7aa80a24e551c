"""BTGF's learned filter K = φ + Π(I − φ), where φ = Gᵏ and Π is the ridge projection on GˢX."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fastgc.backends import Backend
from fastgc.checks import check_count, check_positive
from fastgc.matrices import Matrix
from fastgc.operators import (
    Dense,
    Operator,
    Polynomial,
    Product,
    Ridge,
    Sum,
    as_operator,
    graph_filter,
    power,
)
from fastgc.ops._arguments import as_relation, backend_for
from fastgc.ops._autograd import Backward, adjacent, differentiable
from fastgc.ops._boundary import operation
from fastgc.relation import Relation

_TILE_VALUES = 4 << 20
_LEAST_SERIES_GAMMA = 0.01
_WORST_CONDITION = 100.0


@operation
def learned_filter(
    adjacency: Any,
    x: Tensor,
    order: int,
    gamma: float,
    *,
    smooth_steps: int = 0,
    edge_weight: Any = None,
    backend: str = "auto",
) -> Tensor:
    """KX, for K = (BBᵀ + γI)⁻¹(γφ + BBᵀ), φ = G^order and B = G^smooth_steps X.

    `smooth_steps=0` is the paper's Eq. 9, and more gives the filter of the authors' program.
    """
    chosen = backend_for(backend, x=x)
    spec = LearnedFilter(as_relation(adjacency, edge_weight, len(x)), order, gamma, smooth_steps)

    def forward(x: Tensor) -> tuple[Tensor, Backward]:
        ridge = spec.ridge(chosen, x)
        features, high_pass = x.to(ridge.backend.dtype), spec.high_pass(ridge.backend)
        # KX = X − (I − Π)(I − φ)X.
        fitted = ridge.fit(high_pass @ features)
        filtered = ridge.backend.empty(*x.shape)
        ridge.backend.kernels.combine(features, filtered, 1.0, fitted.residual, -1.0)
        ridge.backend.free_buffers()

        def backward(upstream: Tensor) -> list[Tensor]:
            gradient, upstream = ridge.backend.empty(*x.shape), upstream.to(features.dtype)
            pushed = ridge.fit(upstream)
            through_basis = ridge.basis_gradient(fitted, pushed)
            spec.smooth(ridge.backend).apply(through_basis, gradient, 1.0, upstream)
            high_pass.apply(pushed.residual, gradient, -1.0, gradient)
            return [gradient.to(x.dtype)]

        return filtered.to(x.dtype), backward

    return differentiable(forward, x)


@operation
def learned_filter_tiles(
    adjacency: Any,
    x: Tensor | None,
    order: int,
    gamma: float,
    *,
    smooth_steps: int = 0,
    rows: int | None = None,
    dtype: torch.dtype = torch.float32,
    device: torch.device | str = "cpu",
    edge_weight: Any = None,
    backend: str = "auto",
) -> Iterator[Tensor]:
    """The K of `learned_filter`, as blocks of `rows` rows, in order and with no gradient.

    `x=None` stands for X = I, and only then do `dtype` and `device` apply. Each block is
    stored by columns.
    """
    chosen = backend_for(
        backend, x=torch.empty(1, 1, dtype=dtype, device=device) if x is None else x
    )
    relation = as_relation(adjacency, edge_weight, None if x is None else len(x))
    spec, size = LearnedFilter(relation, order, gamma, smooth_steps), relation.n_nodes
    step = max(16, _TILE_VALUES // size) if rows is None else check_count(rows, "rows")
    if x is None:
        transposed = spec.without_features(chosen)
    else:
        # Kᵀ = φ + (I − φ)B(BᵀB + γI)⁻¹ · Bᵀ, so a tile costs one dense product.
        ridge = spec.ridge(chosen, adjacent(x))
        left = (spec.high_pass(ridge.backend) @ ridge.weights()).to(x.dtype)
        basis = Dense(chosen, (spec.smooth(chosen) @ adjacent(x)).T)
        transposed = Sum(spec.low_pass(chosen), Product(Dense(chosen, left), basis))

    def tiles() -> Iterator[Tensor]:
        for start in range(0, size, step):
            block = chosen.empty(size, min(step, size - start))
            transposed.columns(start, block)
            yield block.T

    return tiles()


@dataclass(frozen=True)
class LearnedFilter:
    """The filter's settings on one relation, and the operators that follow from them."""

    relation: Relation
    order: int
    gamma: float
    smooth_steps: int
    loops: str = "one"

    def __post_init__(self) -> None:
        check_count(self.order, "order", 0)
        check_positive(self.gamma, "gamma")
        check_count(self.smooth_steps, "smooth_steps", 0)

    def low_pass(self, backend: Backend) -> Operator:
        """φ."""
        return power(self._hop(backend), self.order)

    def high_pass(self, backend: Backend) -> Operator:
        """I − φ."""
        return self._blend(backend, 1.0, -1.0, self.order)

    def smooth(self, backend: Backend) -> Operator:
        """Gˢ."""
        return power(self._hop(backend), self.smooth_steps)

    def ridge(self, backend: Backend, x: Tensor) -> Ridge:
        """Π, in the backend's precision where that loses few digits, and else in float64."""
        if backend.dtype != torch.float64:
            with suppress(ValueError):
                ridge = self._ridge(backend, x)
                if ridge.condition() < _WORST_CONDITION:
                    return ridge
        return self._ridge(backend.in_float64(), x.double())

    def without_features(self, backend: Backend) -> Operator:
        """K for X = I, which is a function of G alone."""
        gamma = float(self.gamma)
        if not self.smooth_steps:
            return self._blend(backend, 1 / (1 + gamma), gamma / (1 + gamma), self.order)
        if gamma < _LEAST_SERIES_GAMMA:
            raise ValueError(
                f"With no features, smooth_steps takes 8/gamma terms, and gamma is {gamma:g}. "
                f"Raise it to {_LEAST_SERIES_GAMMA:g}, or set smooth_steps=0."
            )
        # Π = I − γ(G²ˢ + γI)⁻¹ is a geometric series in 2G²ˢ − I, whose norm is at most 1.
        ratio = 1 / (2 * gamma + 1)
        terms = math.ceil(math.log(torch.finfo(backend.dtype).eps) / math.log(ratio))
        series = [-2 * gamma * ratio * (-ratio) ** term for term in range(terms)]
        series[0] += 1
        ridge = Polynomial(self._blend(backend, -1.0, 2.0, 2 * self.smooth_steps), series)
        return Sum(self.low_pass(backend), Product(ridge, self.high_pass(backend)))

    def applied_to(self, backend: Backend, features: "Matrix | Tensor | None") -> Operator:
        """KX, in the form that is quickest to apply. It is dense only if that costs less."""
        if features is None:
            return self.without_features(backend)
        wide = backend.in_float64()
        exact = as_operator(wide, features)
        ridge = Ridge(Product(self.smooth(wide), exact).cheapest(), self.gamma)
        # The second term of KX = φX + Π(I − φ)X, as GˢX times an f × f factor or, if f ≥ n, whole.
        factor = backend.aligned(exact.shape[ridge.on_features], exact.shape[1])
        for columns, block in Product(self.high_pass(wide), exact).column_blocks():
            factor[:, columns] = ridge.coefficients(block) if ridge.on_features else ridge @ block
        x = as_operator(backend, features)
        correction: Operator = Dense(backend, factor)
        if ridge.on_features:
            correction = Product(self.smooth(backend), Product(x, correction))
        return Sum(Product(self.low_pass(backend), x), correction).cheapest()

    def _ridge(self, backend: Backend, x: Tensor) -> Ridge:
        basis = self.smooth(backend) @ x if self.smooth_steps else x
        return Ridge(Dense(backend, basis), self.gamma)

    def _hop(self, backend: Backend) -> Operator:
        return graph_filter(backend, self.relation, "low_pass", self.loops)

    def _blend(self, backend: Backend, identity: float, scale: float, steps: int) -> Operator:
        """identity·I + scale·Gˢᵗᵉᵖˢ."""
        coefficients = [0.0] * steps + [scale]
        coefficients[0] += identity
        return Polynomial(self._hop(backend), coefficients)

"""The ridge projection B(BᵀB + γI)⁻¹Bᵀ, which is the heart of the learned filter."""

from typing import NamedTuple

from torch import Tensor

from fastgc.operators.base import Dense, Operator


class Fit(NamedTuple):
    """A ridge regression of some columns on B."""

    residual: Tensor
    solution: Tensor
    """The coefficients or, where B is wide, the residual over γ."""


class Ridge(Operator):
    """By Woodbury's identity it is also I − γ(BBᵀ + γI)⁻¹, and the smaller side is factorised.

    A Gram matrix squares the condition number of B, so it may well need float64.
    """

    def __init__(self, basis: Operator, gamma: float) -> None:
        rows, columns = basis.shape
        self.on_features = columns < basis.backend.ranks.total(rows)
        self._basis, self._transposed, self._gamma = basis, basis.transposed(), float(gamma)
        backend = basis.backend.on_route("feature side" if self.on_features else "node side")
        super().__init__(backend, (rows, rows), 2 * basis.cost + min(basis.shape) ** 2)
        gram = (basis if self.on_features else self._transposed).gram()
        gram.diagonal().add_(gamma)
        self._largest = gram.abs().sum(0).max()
        with self.backend.threads_for(gram.numel()):
            self._factor, failed = backend.linalg.cholesky_ex(gram)
        if failed or not self._factor.diagonal().isfinite().all():
            raise ValueError(
                f"The learned filter cannot be solved: the features are not finite, or gamma="
                f"{gamma:g} is lost beside their squares. Raise gamma, or scale the features down."
            )

    def condition(self) -> float:
        """An estimate of the system's condition number, by a few steps of inverse iteration."""
        probe = self._factor.new_ones(len(self._factor)).cumsum(0).sub(1).square().cos()[:, None]
        for _ in range(3):
            probe = self._solve(probe / probe.norm())
        return float(self._largest * probe.norm())

    def weights(self) -> Tensor:
        """B(BᵀB + γI)⁻¹, whose product with Bᵀ is the projection."""
        basis = self._basis.to_dense().matrix
        return self._solve(basis.T).T.contiguous() if self.on_features else self._solve(basis)

    def coefficients(self, x: Tensor) -> Tensor:
        """(BᵀB + γI)⁻¹Bᵀx, where B has more rows than columns."""
        return self._solve(self.backend.ranks.sum(self._transposed @ x))

    def fit(self, x: Tensor) -> Fit:
        residual = self.backend.empty(*x.shape)
        if self.on_features:
            solution = self.coefficients(x)
            self._basis.apply(solution, residual, -1.0, x)
        else:
            solution = self._solve(x)
            self.backend.kernels.combine(solution, residual, self._gamma)
        return Fit(residual, solution)

    def basis_gradient(self, first: Fit, second: Fit) -> Tensor:
        """The gradient of ⟨x₁, Πx₂⟩ for B, from the fits of both: (R₁R₂ᵀ + R₂R₁ᵀ)B/γ."""
        matmul = self.backend.kernels.matmul
        out = self.backend.empty(len(first.residual), first.solution.shape[0])
        matmul(first.residual, second.solution.T, out)
        matmul(second.residual, first.solution.T, out, 1.0, out)
        return out if self.on_features else Dense(self.backend, out) @ self._basis.to_dense().matrix

    def apply(
        self,
        x: Tensor,
        out: Tensor,
        alpha: float = 1.0,
        addend: Tensor | None = None,
        beta: float = 1.0,
    ) -> None:
        if self.on_features:
            self._basis.apply(self.coefficients(x), out, alpha, addend, beta)
        else:
            self.backend.kernels.combine(x, out, alpha, addend, beta)
            self.backend.kernels.combine(self._solve(x), out, -alpha * self._gamma, out)

    def transposed(self) -> Operator:
        return self

    def _solve(self, x: Tensor) -> Tensor:
        with self.backend.threads_for(self._factor.numel()):
            solve = self.backend.linalg.solve_triangular
            half = solve(self._factor, x, upper=False)
            return solve(self._factor.mT, half, upper=True).contiguous()

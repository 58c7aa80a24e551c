"""The cosines, or the correlations, between the columns of two views."""

import torch
from torch import Tensor

from fastgc.backends import Backend
from fastgc.ops._arguments import backend_for, check_same
from fastgc.ops._autograd import Backward, differentiable
from fastgc.ops._boundary import operation
from fastgc.ranks import Ranks
from fastgc_kernels.arguments import NORM_FLOOR

_SHIFT_SAMPLE = 9


@operation
def cross_correlation(
    z1: Tensor, z2: Tensor, center: bool = False, *, precision: str = "full", backend: str = "auto"
) -> Tensor:
    """The cosine of each column of z1 with each of z2 or, with `center`, their correlation."""
    chosen = backend_for(backend, precision, z1=z1, z2=z2)
    check_same("rows", z1=len(z1), z2=len(z2))

    def forward(z1: Tensor, z2: Tensor) -> tuple[Tensor, Backward]:
        correlation = Correlation(chosen, Moments(chosen, z1, z2, center))

        def backward(upstream: Tensor) -> list[Tensor]:
            gradients = [z.new_zeros(z.shape) for z in (z1, z2)]
            correlation.add_gradients(upstream, z1, z2, *gradients)
            return gradients

        return correlation.matrix.to(z1.dtype, copy=True), backward

    return differentiable(forward, z1, z2)


class Moments:
    """The sums of one pass over two views, which starts with these rows of them."""

    def __init__(self, backend: Backend, z1: Tensor, z2: Tensor, center: bool) -> None:
        self._kernels, self.center, self.size = backend.kernels, center, len(z1)
        if center:
            # Sums about a typical value do not cancel, however far the columns are from 0.
            step = -(-self.size // _SHIFT_SAMPLE)
            sample = torch.cat([z1[::step], z2[::step]], 1)
            self.shifts = backend.ranks.agreed(sample.sort(0).values[self.size // step // 2])
        else:
            self.shifts = z1.new_zeros(z1.shape[1] + z2.shape[1])
        self.product, self.powers = self._kernels.cross_moments(z1, z2, self.shifts)

    def add_rows(self, z1: Tensor, z2: Tensor) -> None:
        product, powers = self._kernels.cross_moments(z1, z2, self.shifts)
        self.product += product
        self.powers += powers
        self.size += len(z1)

    def add_ranks(self, ranks: Ranks, size: int) -> None:
        """Add the other ranks' rows, which make `size` with these."""
        ranks.sum_each(self.product, self.powers)
        self.size = size


class Correlation:
    """What the sums over all rows come to, from which any block of rows gets its gradients.

    `variance_offset` is added to each column's variance, as batch normalisation does.
    """

    def __init__(self, backend: Backend, moments: Moments, variance_offset: float = 0.0) -> None:
        self._backend, self._means = backend, moments.shifts
        product, (sums, squares), size = moments.product, moments.powers, moments.size
        left = len(product)
        if moments.center:
            product = product.addr(sums[:left], sums[left:], alpha=-1 / size)
            squares = squares.addcmul(sums, sums, value=-1 / size) + size * variance_offset
            self._means = self._means.add(sums, alpha=1 / size).to(backend.dtype)
        inverses = squares.clamp(min=NORM_FLOOR**2).rsqrt()
        self._scales = inverses[:left].outer(inverses[left:])
        # A clamped norm is a constant, and passes no gradient.
        self._inverse_squares = inverses.square() * (squares >= NORM_FLOOR**2)
        self.matrix: Tensor = product * self._scales
        """In float64."""

    def add_gradients(
        self, upstream: Tensor, z1: Tensor, z2: Tensor, out1: Tensor, out2: Tensor
    ) -> None:
        """Add these rows' gradients to `out1` and `out2`, given the gradient of `matrix`."""
        dtype, left = self._backend.dtype, z1.shape[1]
        mix, weighted = (upstream * self._scales).to(dtype), upstream * self.matrix
        shrink = (torch.cat([weighted.sum(1), weighted.sum(0)]) * self._inverse_squares).to(dtype)
        mean1, mean2 = self._means[:left], self._means[left:]
        backward = self._backend.kernels.cross_moments_backward
        backward(z1, z2, mean1, mean2, mix.T, shrink[:left], out1)
        backward(z2, z1, mean2, mean1, mix, shrink[left:], out2)

"""The Barlow Twins loss over any number of views."""

from collections.abc import Sequence
from itertools import combinations
from math import comb

from torch import Tensor

from fastgc.backends import Backend
from fastgc.checks import check_positive
from fastgc.ops._arguments import backend_for, check_same, mean_factor
from fastgc.ops._autograd import differentiable_loss
from fastgc.ops._boundary import operation
from fastgc.ops.cross_correlation import Correlation, Moments

OFF_DIAGONAL = 0.0051


@operation
def barlow_twins(
    views: Sequence[Tensor],
    off_diagonal: float = OFF_DIAGONAL,
    center: bool = False,
    *,
    reduction: str = "mean",
    precision: str = "full",
    backend: str = "auto",
) -> Tensor:
    """Σ(M_ii − 1)² + off_diagonal·Σ_{i≠j} M_ij², averaged over the unordered pairs of views.

    M is the pair's `cross_correlation`.
    """
    named = {f"views[{number}]": view for number, view in enumerate(views)}
    count = len(named)
    if count < 2:
        raise ValueError(f"views must hold at least two matrices, but holds {count}.")
    chosen = backend_for(backend, precision, **named)
    check_same("shapes", **{name: tuple(view.shape) for name, view in named.items()})
    check_positive(off_diagonal, "off_diagonal", or_zero=True)
    weight = mean_factor(reduction, comb(count, 2))

    def evaluate(*tensors: Tensor) -> Tensor:
        loss = BarlowTwins(chosen, weight, off_diagonal, center)
        loss.add_rows(tensors[:count])
        value = loss.finish(len(tensors[0]))
        if tensors[count] is not None:
            loss.add_gradients(tensors[:count], [each.zero_() for each in tensors[count:]])
        return value

    return differentiable_loss(evaluate, *named.values())


class BarlowTwins:
    """One evaluation, over any number of blocks of rows. `weight` is that of each pair of views.

    A lone view is paired with itself, which leaves only the off-diagonal term.
    """

    def __init__(
        self,
        backend: Backend,
        weight: float,
        off_diagonal: float,
        center: bool,
        variance_offset: float = 0.0,
    ) -> None:
        self._backend, self._weight, self._off_diagonal = backend, weight, off_diagonal
        self._center, self._variance_offset = center, variance_offset
        self.moments: dict[tuple[int, int], Moments] = {}
        self._slopes: dict[tuple[int, int], tuple[Correlation, Tensor]] = {}

    def add_rows(self, views: Sequence[Tensor]) -> None:
        """The first pass."""
        for pair in list(combinations(range(len(views)), 2)) or [(0, 0)]:
            z1, z2 = views[pair[0]], views[pair[1]]
            if pair in self.moments:
                self.moments[pair].add_rows(z1, z2)
            else:
                self.moments[pair] = Moments(self._backend, z1, z2, self._center)

    def finish(self, size: int) -> Tensor:
        """End the first pass, over `size` rows on all ranks, and return the loss in float64."""
        losses = []
        for pair, moments in self.moments.items():
            moments.add_ranks(self._backend.ranks, size)
            correlation = Correlation(self._backend, moments, self._variance_offset)
            error = correlation.matrix.clone()
            error.diagonal().sub_(1)
            slope = error * (2 * self._weight * self._off_diagonal)
            slope.diagonal().copy_(error.diagonal()).mul_(2 * self._weight)
            losses.append(self._backend.kernels.inner(slope, error))
            self._slopes[pair] = correlation, slope
        return sum(losses[1:], losses[0]) / 2

    def add_gradients(self, views: Sequence[Tensor], gradients: Sequence[Tensor]) -> None:
        """The second pass."""
        for (first, second), (correlation, slope) in self._slopes.items():
            pair = views[first], views[second]
            correlation.add_gradients(slope, *pair, gradients[first], gradients[second])

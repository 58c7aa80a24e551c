"""The Barlow Twins loss over any number of views."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb

from torch import Tensor

from fastgc.backends import Backend
from fastgc.checks import check_positive
from fastgc.ops._arguments import backend_for, check_same, mean_factor
from fastgc.ops._autograd import differentiable_loss
from fastgc.ops._boundary import operation
from fastgc.ops.cross_correlation import Correlation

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
    loss = BarlowTwins(chosen, mean_factor(reduction, comb(count, 2)), off_diagonal, center)

    def evaluate(*tensors: Tensor) -> Tensor:
        wanted = tensors[count] is not None
        gradients = [each.zero_() for each in tensors[count:]] if wanted else None
        return loss.add_to(tensors[:count], gradients)

    return differentiable_loss(evaluate, *named.values())


@dataclass(frozen=True)
class BarlowTwins:
    backend: Backend
    weight: float
    """Of each pair."""
    off_diagonal: float
    center: bool
    variance_offset: float = 0.0

    def add_to(self, views: Sequence[Tensor], gradients: Sequence[Tensor] | None) -> Tensor:
        """Return the loss in float64, and add its gradients to `gradients` if they are given.

        A lone view is paired with itself, which leaves only the off-diagonal term.
        """
        losses = []
        for first, second in list(combinations(range(len(views)), 2)) or [(0, 0)]:
            pair = views[first], views[second]
            correlation = Correlation(self.backend, *pair, self.center, self.variance_offset)
            error = correlation.matrix.clone()
            error.diagonal().sub_(1)
            slope = error * (2 * self.weight * self.off_diagonal)
            slope.diagonal().copy_(error.diagonal()).mul_(2 * self.weight)
            losses.append(self.backend.kernels.inner(slope, error))
            if gradients is not None:
                correlation.add_gradients(slope, *pair, gradients[first], gradients[second])
        return sum(losses[1:], losses[0]) / 2

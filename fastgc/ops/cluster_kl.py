"""Losses that pull soft assignments Q towards their sharpened form P."""

from torch import Tensor

from fastgc.backends import Backend
from fastgc.ops._arguments import backend_for, check_same, mean_factor
from fastgc.ops._autograd import differentiable_loss
from fastgc.ops._boundary import operation


@operation
def cluster_kl(
    z: Tensor, centers: Tensor, *, reduction: str = "mean", backend: str = "auto"
) -> Tensor:
    """The mean over nodes of KL(P‖Q), for Q of `soft_assign` and p_ij ∝ q_ij² / Σ_i q_ij.

    P is held fixed, and neither matrix is stored.
    """
    chosen = backend_for(backend, z=z, centers=centers)
    check_same("columns", z=z.shape[1], centers=centers.shape[1])
    weight = mean_factor(reduction, len(z))

    def evaluate(z: Tensor, centers: Tensor, out: Tensor | None, for_centers: Tensor) -> Tensor:
        frequencies = chosen.kernels.soft_assign(z, centers, None)
        gradients = weight, out, None, for_centers
        return weight * chosen.kernels.cluster_kl(z, centers, frequencies, *gradients)

    return differentiable_loss(evaluate, z, centers)


def add_squared_gap(backend: Backend, z: Tensor, centers: Tensor, gradient: Tensor) -> Tensor:
    """The mean of (Q − P)², with its gradient for `z`, through both, added to `gradient`.

    The released BTGF trains on this in place of the KL divergence. Each rank returns its share.
    """
    q, ranks = backend.empty(len(z), len(centers)), backend.ranks
    size = ranks.total(len(z)) * len(centers)
    frequencies = ranks.sum(backend.kernels.soft_assign(z, centers, q)).to(q.dtype)
    q = q.T.contiguous()  # Torch sums over a few long rows far faster than over many short ones.
    ratio = q / frequencies[:, None]
    p = q * ratio
    totals = p.sum(0)
    gap = q - p.div_(totals)
    # The gradient of q²/frequency, before P's rows are scaled to sum to 1, times q/frequency.
    through_p = ((gap * p).sum(0) - gap).div_(totals).mul_(ratio)
    slope = gap.add(through_p, alpha=2).sub_(ranks.sum((through_p * ratio).sum(1, keepdim=True)))
    backend.kernels.soft_assign_backward(z, centers, slope.mul_(2 / size).T, gradient, gradient)
    return backend.kernels.inner(gap, gap) / size

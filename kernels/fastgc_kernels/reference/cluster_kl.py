"""KL(P‖Q) with the target P held fixed (BTGF, Eq. 14 and 15)."""

from torch import Tensor

from fastgc_kernels.reference.common import reduce
from fastgc_kernels.reference.soft_assign import soft_assign


def target_distribution(q: Tensor) -> Tensor:
    sharpened = q.square() / q.sum(dim=0)
    return sharpened / sharpened.sum(dim=1, keepdim=True)


def cluster_kl(z: Tensor, centers: Tensor, *, reduction: str = "mean") -> Tensor:
    q = soft_assign(z, centers)
    p = target_distribution(q).detach()
    return reduce((p * (p / q).log()).sum(dim=1), reduction)

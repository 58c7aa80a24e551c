"""The Student-t assignments Q (BTGF, Eq. 13)."""

from torch import Tensor

from fastgc_kernels.reference.common import squared_distances


def soft_assign(z: Tensor, centers: Tensor) -> Tensor:
    affinity = 1 / (1 + squared_distances(z, centers))
    return affinity / affinity.sum(dim=1, keepdim=True)

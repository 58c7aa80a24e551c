"""Barlow Twins (BTGF, Eq. 3) over unordered pairs of views. The printed Eq. 12 is twice this."""

from collections.abc import Sequence
from itertools import combinations

import torch
from torch import Tensor

from fastgc_kernels.reference.common import identity, reduce
from fastgc_kernels.reference.cross_correlation import cross_correlation


def barlow_twins(
    views: Sequence[Tensor],
    off_diagonal: float = 0.0051,
    center: bool = False,
    *,
    reduction: str = "mean",
) -> Tensor:
    losses = []
    for z1, z2 in combinations(views, 2):
        m = cross_correlation(z1, z2, center)
        invariance = (m.diagonal() - 1).square().sum()
        redundancy = m[identity(len(m), m) == 0].square().sum()
        losses.append(invariance + off_diagonal * redundancy)
    return reduce(torch.stack(losses), reduction)

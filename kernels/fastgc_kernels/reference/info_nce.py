"""GRACE's loss: cosines, both directions, and negatives from both views."""

import torch
from torch import Tensor

from fastgc_kernels.reference.common import identity, reduce, unit_rows


def info_nce(
    z1: Tensor, z2: Tensor, temperature: float = 0.5, *, reduction: str = "mean"
) -> Tensor:
    u, v = unit_rows(z1), unit_rows(z2)
    return reduce((_one_way(u, v, temperature) + _one_way(v, u, temperature)) / 2, reduction)


def _one_way(anchors: Tensor, others: Tensor, temperature: float) -> Tensor:
    between = anchors @ others.T / temperature
    within = anchors @ anchors.T / temperature
    within = within.masked_fill(identity(len(anchors), anchors) != 0, -torch.inf)
    return torch.cat([between, within], dim=1).logsumexp(dim=1) - between.diagonal()

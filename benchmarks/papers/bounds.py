"""The Barlow Twins loss, and the bounds that BTGF's Propositions 1 and 2 put on it."""

from itertools import combinations

import torch
from torch import Tensor

from fastgc import ops
from fastgc.ops.barlow_twins import OFF_DIAGONAL


def lower_bound(z1: Tensor, z2: Tensor) -> float:
    """Proposition 1. It holds if the inner product of the inputs is negative semi-definite."""
    first, second = z1.norm(dim=0), z2.norm(dim=0)
    return float((first * second / (first.max() * second.max())).square().sum())


def upper_bound(z1: Tensor, z2: Tensor) -> float:
    """Proposition 2. It holds if that product is positive semi-definite."""
    cosines = ops.cross_correlation(z1, z2)
    return len(cosines) + OFF_DIAGONAL * float(cosines.fill_diagonal_(0).square().sum())


def loss_and_bounds(embedding: Tensor, width: int, center: bool) -> list[float]:
    """The lower bound, the loss and the upper bound, as means over the pairs of views."""
    views = (embedding - embedding.mean(0) if center else embedding).split(width, 1)
    pairs = combinations(views, 2)
    rows = [[lower_bound(*z), float(ops.barlow_twins(z)), upper_bound(*z)] for z in pairs]
    return torch.tensor(rows).mean(0).tolist()

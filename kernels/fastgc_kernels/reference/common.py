"""Pieces that several formulas share."""

import torch
from torch import Tensor

SMALLEST_NORM = 1e-12


def identity(size: int, like: Tensor) -> Tensor:
    return torch.eye(size, dtype=like.dtype, device=like.device)


def unit_rows(z: Tensor) -> Tensor:
    return z / torch.linalg.vector_norm(z, dim=1, keepdim=True).clamp_min(SMALLEST_NORM)


def squared_distances(z: Tensor, centers: Tensor) -> Tensor:
    return (z[:, None, :] - centers[None, :, :]).square().sum(dim=2)


def reduce(terms: Tensor, reduction: str) -> Tensor:
    """The "mean" or the "sum" of the terms. The mean of none is 0."""
    return terms.sum() / {"mean": max(terms.numel(), 1), "sum": 1}[reduction]

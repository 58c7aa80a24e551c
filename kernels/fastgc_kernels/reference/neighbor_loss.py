"""Losses between the n × n similarities of two views and the edges (SCGC, Eq. 5 to 8)."""

import torch
from torch import Tensor

from fastgc_kernels.reference.common import identity, reduce, unit_rows


def neighbor_loss(
    z1: Tensor,
    z2: Tensor,
    adjacency: Tensor,
    normalize: bool = False,
    *,
    kind: str = "mse",
    temperature: float | None = None,
    threshold: float = 0.6,
    neighbor_weight: float = 1.0,
    negative_weight: float = 1.0,
    noise: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`noise` is the matrix N of Eq. 6, already drawn."""
    if normalize or kind != "mse":
        z1, z2 = unit_rows(z1), unit_rows(z2)
    if noise is not None:
        z2 = z2 + noise
    similarity = z1 @ z2.T
    eye = identity(len(adjacency), adjacency)
    if kind == "mse":
        return reduce((similarity - (adjacency + eye)).square(), reduction)

    diagonal, edges = eye != 0, adjacency != 0
    if temperature is None:
        temperature = {"sigmoid": 0.1, "infonce": 0.5}[kind]
    if kind == "sigmoid":
        negatives = torch.sigmoid((similarity[~diagonal & ~edges] - threshold) / temperature)
        return (
            -reduce(similarity[diagonal], reduction)
            - neighbor_weight * reduce(similarity[edges], reduction)
            + negative_weight * reduce(negatives, reduction)
        )
    logits, positives = similarity / temperature, diagonal | edges
    positive_means = (logits * positives).sum(dim=1) / positives.sum(dim=1)
    return reduce(logits.logsumexp(dim=1) - positive_means, reduction)

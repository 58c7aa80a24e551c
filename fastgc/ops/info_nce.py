"""GRACE's contrastive loss."""

import torch
from torch import Tensor

from fastgc.ops._arguments import backend_for, check_same, mean_factor
from fastgc.ops._boundary import operation
from fastgc.ops._rows import inner, unit_rows
from fastgc.ops.pair_logsumexp import pair_logsumexp


@operation
def info_nce(
    z1: Tensor,
    z2: Tensor,
    temperature: float = 0.5,
    *,
    reduction: str = "mean",
    precision: str = "full",
    backend: str = "auto",
) -> Tensor:
    """InfoNCE on cosines, averaged over both directions, with negatives from both views."""
    chosen = backend_for(backend, precision, z1=z1, z2=z2)
    check_same("shapes", z1=tuple(z1.shape), z2=tuple(z2.shape))
    factor = mean_factor(reduction, len(z1))
    both = unit_rows(chosen, torch.cat([z1, z2]))
    spread = (
        pair_logsumexp(both, both, temperature, True, precision=precision, backend=backend)
        .double()
        .sum()
        / 2
    )
    agreement = inner(chosen, *both.chunk(2)) / temperature
    return (factor * (spread - agreement)).to(z1.dtype)

"""logsumexp_j(⟨a_i, b_j⟩/τ) for each row i."""

import torch
from torch import Tensor

from fastgc_kernels.reference.common import identity


def pair_logsumexp(
    a: Tensor, b: Tensor, temperature: float, exclude_diagonal: bool = False
) -> Tensor:
    logits = a @ b.T / temperature
    if exclude_diagonal:
        logits = logits.masked_fill(identity(len(a), a) != 0, -torch.inf)
    return logits.logsumexp(dim=1)

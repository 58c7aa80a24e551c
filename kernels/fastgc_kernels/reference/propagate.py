"""Powers and polynomials of a graph filter (SCGC, Eq. 3 and 4; BTGF, Eq. 8)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fastgc_kernels.reference.common import identity


def one_hop(adjacency: Tensor, filter: str) -> Tensor:
    """H, I − L/2, L/2 or D⁻¹Â, where Â = A + I, D holds its row sums, and L = I − H."""
    eye = identity(len(adjacency), adjacency)
    looped = adjacency + eye
    degrees = looped.sum(dim=1)
    if filter == "random_walk":
        return looped / degrees[:, None]
    normalized = looped / (degrees[:, None] * degrees[None, :]).sqrt()
    if filter == "normalized":
        return normalized
    half_laplacian = (eye - normalized) / 2
    return {"low_pass": eye - half_laplacian, "high_pass": half_laplacian}[filter]


def propagate(
    adjacency: Tensor,
    x: Tensor,
    steps: int | None = None,
    *,
    filter: str = "normalized",
    coefficients: Sequence[float] | None = None,
) -> Tensor:
    """Mᵗx for t = `steps`, or Σ c_t Mᵗx. The mix-pass filter is (I − L/2)ᵗ + (L/2)ᵗ."""
    if filter == "mix_pass":
        low = propagate(adjacency, x, steps, filter="low_pass")
        return low + propagate(adjacency, x, steps, filter="high_pass")
    if coefficients is None:
        assert steps is not None
        coefficients = [0.0] * steps + [1.0]
    matrix = one_hop(adjacency, filter)
    powers = [x]
    for _ in coefficients[1:]:
        powers.append(matrix @ powers[-1])
    return torch.stack([c * power for c, power in zip(coefficients, powers, strict=True)]).sum(0)

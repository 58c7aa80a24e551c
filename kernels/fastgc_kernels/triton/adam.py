"""One step of Adam in a single pass."""

import triton
import triton.language as tl
from torch import Tensor

from fastgc_kernels.arguments import AdamSettings
from fastgc_kernels.triton.launch import blocks, launch
from fastgc_kernels.triton.tiles import exactly, span

_BLOCK = 1024


def adam(
    weights: Tensor,
    gradient: Tensor,
    mean: Tensor,
    square: Tensor,
    running_sum: Tensor | None,
    epoch: Tensor,
    settings: AdamSettings,
) -> None:
    """Update vectors in place, as `torch.optim.Adam` does. `epoch` counts the earlier steps."""
    size, state = len(weights), (weights, gradient, mean, square, running_sum, epoch)
    launch(_adam, (blocks(size, _BLOCK),), *state, size, *map(float, settings), _BLOCK)


@triton.jit
def _adam(
    weights: tl.tensor,
    gradient: tl.tensor,
    mean: tl.tensor,
    square: tl.tensor,
    running_sum: tl.tensor,
    epoch: tl.tensor,
    size: tl.int64,
    rate: tl.float64,
    decay: tl.float64,
    beta1: tl.float64,
    beta2: tl.float64,
    epsilon: tl.float64,
    block: tl.constexpr,
) -> None:
    dtype: tl.constexpr = weights.dtype.element_ty
    step = (tl.load(epoch) + 1).to(tl.float64)
    keep1, keep2 = exactly(beta1, tl.float64), exactly(beta2, tl.float64)
    correction = tl.sqrt(1 - tl.exp(step * tl.log(keep2)))
    pace = exactly(rate, tl.float64) * correction / (1 - tl.exp(step * tl.log(keep1)))
    offset = exactly(epsilon, tl.float64) * correction

    places = span(tl.program_id(0), block)
    inside = places < size
    weight, slope = tl.load(weights + places, inside, 0.0), tl.load(gradient + places, inside, 0.0)
    if running_sum is not None:
        slope += tl.load(running_sum + places, inside, 0.0)
        tl.store(running_sum + places, slope, inside)
    slope += exactly(decay, dtype) * weight
    first = keep1.to(dtype) * tl.load(mean + places, inside, 0.0) + (1 - keep1).to(dtype) * slope
    second = keep2.to(dtype) * tl.load(square + places, inside, 0.0)
    second += (1 - keep2).to(dtype) * slope * slope
    tl.store(mean + places, first, inside)
    tl.store(square + places, second, inside)
    weight -= pace.to(dtype) * first / (tl.sqrt(second) + offset.to(dtype))
    tl.store(weights + places, weight, inside)

"""One step of Adam in a single pass."""

import math

from torch import Tensor

from fastgc_kernels.arguments import AdamSettings
from fastgc_kernels.cpu.jit import Array, Kernel, optional, span
from fastgc_kernels.cpu.simd import if_less, load, register_lanes, store, width, zeros
from fastgc_kernels.cpu.simd_math import sqrt
from fastgc_kernels.cpu.threads import count_tasks

# A mean that only decays would turn subnormal, which is many times slower.
_NEGLIGIBLE = 1e-36


def adam(
    weights: Tensor,
    gradient: Tensor,
    mean: Tensor,
    square: Tensor,
    running_sum: Tensor | None,
    epoch: Tensor,
    settings: AdamSettings,
) -> None:
    """Update vectors in place, as `torch.optim.Adam` does. `epoch` counts the earlier steps.

    With `running_sum`, the gradient is added to it, and Adam sees the sum.
    """
    rate, decay, beta1, beta2, epsilon = map(float, settings)
    step = int(epoch) + 1
    correction = math.sqrt(1 - beta2**step)
    _adam(
        count_tasks(weights.numel() / 2, weights.numel()),
        weights[None],
        gradient[None],
        mean[None],
        square[None],
        optional(None if running_sum is None else running_sum[None], weights, 2),
        rate * correction / (1 - beta1**step),
        decay,
        beta1,
        beta2,
        epsilon * correction,
        register_lanes(weights),
    )


@Kernel
def _adam(
    task: int,
    n_tasks: int,
    weights: Array,
    gradient: Array,
    mean: Array,
    square: Array,
    running_sum: Array,
    rate: float,
    decay: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    lanes: int,
) -> None:
    zero = zeros(weights, lanes)
    start, stop = span(task, n_tasks, weights.shape[1], width(zero))
    for place in range(start, stop, width(zero)):
        count = stop - place
        weight, slope = load(zero, weights, 0, place, count), load(zero, gradient, 0, place, count)
        if running_sum.shape[0]:
            slope += load(zero, running_sum, 0, place, count)
            store(slope, running_sum, 0, place, count)
        slope += decay * weight
        first = beta1 * load(zero, mean, 0, place, count) + (1 - beta1) * slope
        second = beta2 * load(zero, square, 0, place, count) + (1 - beta2) * slope * slope
        first = if_less(if_less(first, 0.0, zero - first, first), _NEGLIGIBLE, 0.0, first)
        store(first, mean, 0, place, count)
        store(second, square, 0, place, count)
        store(weight - rate * first / (sqrt(second) + epsilon), weights, 0, place, count)

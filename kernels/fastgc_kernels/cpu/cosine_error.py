"""The row pass of the cosine error, which never sees the reconstruction itself."""

import numpy as np
import torch
from torch import Tensor

from fastgc_kernels.arguments import NORM_FLOOR
from fastgc_kernels.cpu.jit import Array, Kernel, optional, span
from fastgc_kernels.cpu.rows import row_tasks
from fastgc_kernels.cpu.simd import load, register_lanes, store, total, widen, width, zeros


def cosine_error(
    z: Tensor,
    projected: Tensor,
    spread: Tensor,
    x_norms: Tensor,
    scale: float,
    z_gradient: Tensor,
    x_scale: Tensor | None = None,
) -> Tensor:
    """Σ_i (1 − cos(x_i, z_i D))² in float64, and the gradients of `scale` times that sum.

    It takes `projected` = X Dᵀ and `spread` = Z D Dᵀ, and leaves in them the factors of D's
    gradient, which is projectedᵀX + spreadᵀZ D. X's gradient is projected @ D + x_scale ∘ X.
    """
    parts = np.empty(row_tasks(z, 6))
    gradients = float(scale), z_gradient, optional(x_scale, z)
    _cosine_error(len(parts), z, projected, spread, x_norms, *gradients, parts, register_lanes(z))
    return torch.from_numpy(np.asarray(parts.sum()))


@Kernel
def _cosine_error(
    task: int,
    n_tasks: int,
    z: Array,
    projected: Array,
    spread: Array,
    x_norms: Array,
    scale: float,
    z_gradient: Array,
    x_scale: Array,
    parts: Array,
    lanes: int,
) -> None:
    zero, part = zeros(z, lanes), 0.0
    for row in range(*span(task, n_tasks, z.shape[0], 1)):
        dots = squares = wide = widen(zero)
        for column in range(0, z.shape[1], width(zero)):
            count = z.shape[1] - column
            code = load(wide, z, row, column, count)
            dots += code * load(wide, projected, row, column, count)
            squares += code * load(wide, spread, row, column, count)
        square, x_norm = total(squares), np.float64(x_norms[row])
        inverse = 1 / (max(x_norm, NORM_FLOOR) * np.sqrt(max(square, NORM_FLOOR**2)))
        cosine = total(dots) * inverse
        if abs(cosine) > 1:  # The norm comes from a Gram matrix, whose rounding can shrink it.
            cosine = np.sign(cosine)
        part += (1 - cosine) ** 2

        slope = 2 * scale * (cosine - 1)
        along_x = slope * inverse
        along_own = -slope * cosine / square if square >= NORM_FLOOR**2 else 0.0
        if len(x_scale):
            x_scale[row] = -slope * cosine / x_norm**2 if x_norm >= NORM_FLOOR else 0.0
        for column in range(0, z.shape[1], width(zero)):
            count = z.shape[1] - column
            code = load(zero, z, row, column, count)
            value = along_x * load(zero, projected, row, column, count)
            value += along_own * load(zero, spread, row, column, count)
            store(value, z_gradient, row, column, count)
            store(along_x * code, projected, row, column, count)
            store(along_own * code, spread, row, column, count)
    parts[task] = part

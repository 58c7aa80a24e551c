"""The row pass of the cosine error, which never sees the reconstruction itself."""

import triton
import triton.language as tl
from torch import Tensor

from fastgc_kernels.triton.launch import Matrix, add_up, doubles, matrix
from fastgc_kernels.triton.rows import FLOOR, dots, launch_by_rows, row_programs
from fastgc_kernels.triton.tiles import at_least, exactly, load_tile, span, store_tile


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
    gradient.
    """
    parts = doubles(z, row_programs(z))
    gradients = float(scale), matrix(z_gradient), x_scale
    launch_by_rows(_cosine_error, z, matrix(projected), matrix(spread), x_norms, *gradients, parts)
    return add_up(parts)


@triton.jit
def _cosine_error(
    z: Matrix,
    projected: Matrix,
    spread: Matrix,
    x_norms: tl.tensor,
    scale: tl.float64,
    z_gradient: Matrix,
    x_scale: tl.tensor,
    parts: tl.tensor,
    height: tl.constexpr,
    width: tl.constexpr,
) -> None:
    dtype: tl.constexpr = z.data.dtype.element_ty
    rows = span(tl.program_id(0), height)
    inside = rows < z.rows
    square = dots(z, spread, rows, width)
    x_norm = tl.load(x_norms + rows, inside, 1.0).to(tl.float64)
    clamped_square, clamped_norm = at_least(square, FLOOR * FLOOR), at_least(x_norm, FLOOR)
    inverse = 1 / (clamped_norm * tl.sqrt(clamped_square))
    cosine = dots(z, projected, rows, width) * inverse
    # The norm comes from a Gram matrix, whose rounding can shrink it.
    cosine = -at_least(-at_least(cosine, -1.0), -1.0)
    tl.store(parts + tl.program_id(0), tl.sum(tl.where(inside, (1 - cosine) * (1 - cosine), 0.0)))

    slope = 2 * exactly(scale, tl.float64) * (cosine - 1)
    along_x = (slope * inverse).to(dtype)[:, None]
    along_own = tl.where(clamped_square == square, -slope * cosine / clamped_square, 0.0)
    along_own = along_own.to(dtype)[:, None]
    if x_scale is not None:
        shrink = -slope * cosine / (clamped_norm * clamped_norm)
        tl.store(x_scale + rows, tl.where(clamped_norm == x_norm, shrink, 0.0), inside)
    for start in range(0, z.columns, width):
        columns = start + tl.arange(0, width)
        code = load_tile(z, rows, columns)
        gradient = along_x * load_tile(projected, rows, columns)
        gradient += along_own * load_tile(spread, rows, columns)
        # What replaces these tiles does not depend on them, so nothing else orders the threads.
        tl.debug_barrier()
        store_tile(z_gradient, rows, columns, gradient)
        store_tile(projected, rows, columns, along_x * code)
        store_tile(spread, rows, columns, along_own * code)

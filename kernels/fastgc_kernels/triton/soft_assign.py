"""Student-t assignments to centres, their KL loss, and the gradients of both.

Each kernel passes over the centres twice, for a row's totals and then for its terms, and computes
the distances both times. So it takes any number of centres and stores nothing of size n × k.
"""

import triton
import triton.language as tl
from torch import Tensor

from fastgc_kernels.triton.launch import Matrix, add_up, doubles, launch, matrix, share_out
from fastgc_kernels.triton.matmul import add_parts
from fastgc_kernels.triton.tiles import (
    add_to_tile,
    at_least,
    exactly,
    load_tile,
    own_part,
    store_tile,
)

_TINY = tl.constexpr(1e-37)
_ROWS, _CENTERS, _COLUMNS = tl.constexpr(32), tl.constexpr(8), tl.constexpr(16)


def soft_assign(z: Tensor, centers: Tensor, out: Tensor | None) -> Tensor:
    """Return the column sums of Q in float64, and write Q to `out` if it is given."""
    n_parts, length = _share_rows(z, centers)
    parts = doubles(z, n_parts, 1, len(centers))
    launch(_soft_assign, (1, n_parts), *map(matrix, (z, centers, out, parts)), length)
    return add_up(parts)[0]


def soft_assign_backward(
    z: Tensor,
    centers: Tensor,
    q_gradient: Tensor,
    out: Tensor,
    addend: Tensor | None = None,
    center_gradient: Tensor | None = None,
) -> None:
    """out = z's gradient + addend, from the gradient of Q."""
    _backward(z, centers, q_gradient, None, 1.0, out, addend, center_gradient)


def cluster_kl(
    z: Tensor,
    centers: Tensor,
    frequencies: Tensor,
    scale: float,
    out: Tensor | None,
    addend: Tensor | None = None,
    center_gradient: Tensor | None = None,
) -> Tensor:
    """Σ_i KL(p_i‖q_i) in float64, given the column sums of Q.

    out = the gradient of `scale` times that sum + addend.
    """
    return add_up(_backward(z, centers, None, frequencies, scale, out, addend, center_gradient))


def _share_rows(z: Tensor, centers: Tensor) -> tuple[int, int]:
    # Each part has its own copy of the centres' sums, which must stay small beside z.
    return share_out(len(z), _ROWS.value, least=len(centers) // _ROWS.value + 1)


def _backward(
    z: Tensor,
    centers: Tensor,
    q_gradient: Tensor | None,
    frequencies: Tensor | None,
    scale: float,
    out: Tensor | None,
    addend: Tensor | None,
    center_gradient: Tensor | None,
) -> Tensor:
    """Returns the parts of the loss, which are 0 without `frequencies`."""
    n_parts, length = _share_rows(z, centers)
    losses = doubles(z, n_parts)
    parts = None if center_gradient is None else doubles(z, n_parts, *centers.shape)
    matrices = map(matrix, (z, centers, q_gradient, out, addend, parts))
    arguments = *matrices, frequencies, losses, float(scale), length
    launch(_gradients, (1, n_parts), *arguments, num_warps=8)
    if parts is not None and center_gradient is not None:
        add_parts(parts, center_gradient, -2 * scale)
    return losses


@triton.jit
def _gaps(
    z: Matrix, centers: Matrix, rows: tl.tensor, clusters: tl.tensor, columns: tl.tensor
) -> tl.tensor:
    """Rows × clusters × columns. Expanded squares would cancel far from the origin."""
    return load_tile(z, rows, columns)[:, None, :] - load_tile(centers, clusters, columns)[None]


@triton.jit
def _student(z: Matrix, centers: Matrix, rows: tl.tensor, clusters: tl.tensor) -> tl.tensor:
    """1 / (1 + distance²), and 0 beyond the last centre."""
    squares = tl.full((_ROWS, _CENTERS, _COLUMNS), 0, z.data.dtype.element_ty)
    for start in range(0, z.columns, _COLUMNS):
        gaps = _gaps(z, centers, rows, clusters, start + tl.arange(0, _COLUMNS))
        squares += gaps * gaps
    return tl.where(clusters[None, :] < centers.rows, 1 / (1 + tl.sum(squares, 2)), 0.0)


@triton.jit
def _soft_assign(z: Matrix, centers: Matrix, out: Matrix, parts: Matrix, length: tl.int64) -> None:
    part, start, stop = own_part(length, z.rows)
    for top in range(start, stop, _ROWS):
        rows = top + tl.arange(0, _ROWS)
        total = tl.full((_ROWS,), 0, z.data.dtype.element_ty)
        for first in range(0, centers.rows, _CENTERS):
            total += tl.sum(_student(z, centers, rows, first + tl.arange(0, _CENTERS)), 1)
        for first in range(0, centers.rows, _CENTERS):
            clusters = first + tl.arange(0, _CENTERS)
            q = _student(z, centers, rows, clusters) / total[:, None]
            if out is not None:
                store_tile(out, rows, clusters, q)
            sums = tl.sum(tl.where(rows[:, None] < z.rows, q, 0.0).to(tl.float64), 0)
            add_to_tile(parts, tl.arange(0, 1), clusters, sums[None, :], part, top > start)
        tl.debug_barrier()


@triton.jit
def _weigh(
    q: tl.tensor,
    q_gradient: Matrix,
    frequencies: tl.tensor,
    rows: tl.tensor,
    clusters: tl.tensor,
    k: tl.tensor,
) -> tl.tensor:
    """The gradient of Q or, for the KL loss, P / Q before P's rows are scaled to sum to 1."""
    if frequencies is None:
        weights = load_tile(q_gradient, rows, clusters)
    else:
        sizes = at_least(tl.load(frequencies + clusters, clusters < k, 1.0), _TINY)
        weights = q * (1 / sizes).to(q.dtype)[None, :]
    return weights


@triton.jit
def _gradients(
    z: Matrix,
    centers: Matrix,
    q_gradient: Matrix,
    out: Matrix,
    addend: Matrix,
    center_parts: Matrix,
    frequencies: tl.tensor,
    losses: tl.tensor,
    scale: tl.float64,
    length: tl.int64,
) -> None:
    dtype: tl.constexpr = z.data.dtype.element_ty
    part, start, stop = own_part(length, z.rows)
    loss = tl.full((_ROWS, _CENTERS), 0, tl.float64)
    for top in range(start, stop, _ROWS):
        rows = top + tl.arange(0, _ROWS)
        # The mean of the weights under Q. It is kept normalised, since raw squares can underflow.
        total, mean = tl.full((_ROWS,), 0, dtype), tl.full((_ROWS,), 0, dtype)
        for first in range(0, centers.rows, _CENTERS):
            clusters = first + tl.arange(0, _CENTERS)
            kernels = _student(z, centers, rows, clusters)
            grown = at_least(total + tl.sum(kernels, 1), _TINY)
            fade, q = total / grown, kernels / grown[:, None]
            if frequencies is not None:
                fade *= fade
            weights = _weigh(q, q_gradient, frequencies, rows, clusters, centers.rows)
            total, mean = grown, fade * mean + tl.sum(q * weights, 1)

        for first in range(0, centers.rows, _CENTERS):
            clusters = first + tl.arange(0, _CENTERS)
            kernels = _student(z, centers, rows, clusters)
            q = kernels / total[:, None]
            weights = _weigh(q, q_gradient, frequencies, rows, clusters, centers.rows)
            if frequencies is None:
                slopes = mean[:, None] - weights
            else:
                p_over_q = weights / mean[:, None]
                terms = q * p_over_q * tl.log(at_least(p_over_q, _TINY))
                loss += tl.where(rows[:, None] < z.rows, terms, 0.0).to(tl.float64)
                slopes = p_over_q - 1
            slopes = tl.where(rows[:, None] < z.rows, slopes * q * kernels, 0.0)
            if out is not None:
                for left in range(0, z.columns, _COLUMNS):
                    columns = left + tl.arange(0, _COLUMNS)
                    pushes = slopes[:, :, None] * _gaps(z, centers, rows, clusters, columns)
                    gradient = 2 * exactly(scale, dtype) * tl.sum(pushes, 1)
                    if addend is not None:
                        gradient += tl.where(first == 0, load_tile(addend, rows, columns), 0.0)
                    add_to_tile(out, rows, columns, gradient, 0, first > 0)
                    if center_parts is not None:
                        pushed = tl.sum(pushes, 0)
                        add_to_tile(center_parts, clusters, columns, pushed, part, top > start)
                tl.debug_barrier()
    tl.store(losses + part, tl.sum(loss))

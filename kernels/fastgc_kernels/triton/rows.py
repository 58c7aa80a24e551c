"""Single passes over the rows of a matrix: scaled sums, norms and reductions."""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from fastgc_kernels.arguments import NORM_FLOOR, Noise
from fastgc_kernels.triton.launch import (
    Matrix,
    add_up,
    blocks,
    doubles,
    launch,
    matrix,
    share_out,
)
from fastgc_kernels.triton.noise import gaussian
from fastgc_kernels.triton.tiles import at_least, exactly, load_tile, own_part, span, store_tile

FLOOR = tl.constexpr(NORM_FLOOR)
WIDTHS = 16, 64, 256
_TILE_VALUES = 1024


def row_tile(x: Tensor) -> tuple[int, int]:
    """The height and width of a tile. Rows that are wider still take several."""
    width = next((each for each in WIDTHS if x.shape[1] <= each), WIDTHS[-1])
    return _TILE_VALUES // width, width


def row_programs(x: Tensor) -> int:
    return blocks(len(x), row_tile(x)[0])


def launch_by_rows(kernel: Any, x: Tensor, *arguments: Any) -> None:
    """Give each program a few whole rows of `x`. The kernel takes the tile's shape last."""
    launch(kernel, (row_programs(x),), matrix(x), *arguments, *row_tile(x))


def combine(
    x: Tensor,
    out: Tensor,
    alpha: float = 1.0,
    addend: Tensor | None = None,
    beta: float = 1.0,
    *,
    row_scale: Tensor | None = None,
) -> None:
    """out = alpha·row_scale ∘ x + beta·addend. `out` may be either input."""
    height, width = row_tile(x)
    grid = (row_programs(x) * blocks(x.shape[1], width),)
    terms = float(alpha), row_scale, matrix(addend), float(beta)
    launch(_combine, grid, matrix(x), matrix(out), *terms, height, width)


def row_dots(a: Tensor, b: Tensor, out: Tensor) -> None:
    """out_i = ⟨a_i, b_i⟩."""
    launch_by_rows(_row_dots, a, matrix(b), out)


def inner(a: Tensor, b: Tensor) -> Tensor:
    """⟨a, b⟩ over all entries, in float64."""
    parts = doubles(a, row_programs(a))
    launch_by_rows(_inner, a, matrix(b), parts)
    return add_up(parts)


def column_sums(x: Tensor) -> Tensor:
    """In float64."""
    height, width = row_tile(x)
    across = blocks(x.shape[1], width)
    n_parts, length = share_out(len(x), height, across, least=4)
    parts = doubles(x, n_parts, x.shape[1])
    launch(_column_sums, (across, n_parts), matrix(x), parts, length, height, width)
    return add_up(parts)


def normalize_rows(x: Tensor, out: Tensor, norms: Tensor, noise: Noise | None = None) -> None:
    """Scale rows to length 1, then add the noise. `norms` gets their lengths, unclamped."""
    deviation, seed, epoch, first_node = noise if noise and noise.deviation else (0, 0, None, 0)
    settings = float(deviation), seed, epoch, first_node
    launch_by_rows(_normalize_rows, x, matrix(out), norms, *settings)


def normalize_rows_backward(x: Tensor, norms: Tensor, gradient: Tensor, out: Tensor) -> None:
    """The gradient for `x`, from that of its unit rows. `out` may be `x` or `gradient`."""
    launch_by_rows(_normalize_rows_backward, x, norms, matrix(gradient), matrix(out))


@triton.jit
def dots(a: Matrix, b: Matrix, rows: tl.tensor, width: tl.constexpr) -> tl.tensor:
    """In float64, where squares of float32 values neither overflow nor vanish."""
    sums = tl.full((rows.shape[0], width), 0, tl.float64)
    for start in range(0, a.columns, width):
        columns = start + tl.arange(0, width)
        left, right = load_tile(a, rows, columns), load_tile(b, rows, columns)
        sums += left.to(tl.float64) * right.to(tl.float64)
    tl.debug_barrier()  # The caller may go on to overwrite these rows.
    return tl.sum(sums, 1)


@triton.jit
def _combine(
    x: Matrix,
    out: Matrix,
    alpha: tl.float64,
    row_scale: tl.tensor,
    addend: Matrix,
    beta: tl.float64,
    height: tl.constexpr,
    width: tl.constexpr,
) -> None:
    across = tl.cdiv(x.columns, width)
    rows, columns = span(tl.program_id(0) // across, height), span(tl.program_id(0) % across, width)
    tile = load_tile(x, rows, columns)
    scale = exactly(alpha, tile.dtype)
    if row_scale is not None:
        scale *= tl.load(row_scale + rows, rows < x.rows, 0.0)[:, None]
    tile *= scale
    if addend is not None:
        tile += exactly(beta, tile.dtype) * load_tile(addend, rows, columns)
    store_tile(out, rows, columns, tile)


@triton.jit
def _row_dots(
    a: Matrix, b: Matrix, out: tl.tensor, height: tl.constexpr, width: tl.constexpr
) -> None:
    rows = span(tl.program_id(0), height)
    tl.store(out + rows, dots(a, b, rows, width), rows < a.rows)


@triton.jit
def _inner(
    a: Matrix, b: Matrix, parts: tl.tensor, height: tl.constexpr, width: tl.constexpr
) -> None:
    tl.store(parts + tl.program_id(0), tl.sum(dots(a, b, span(tl.program_id(0), height), width)))


@triton.jit
def _column_sums(
    x: Matrix, parts: tl.tensor, length: tl.int64, height: tl.constexpr, width: tl.constexpr
) -> None:
    columns = span(tl.program_id(0), width)
    part, start, stop = own_part(length, x.rows)
    sums = tl.full((height, width), 0, tl.float64)
    for first in range(start, stop, height):
        sums += load_tile(x, first + tl.arange(0, height), columns).to(tl.float64)
    tl.store(parts + part * x.columns + columns, tl.sum(sums, 0), columns < x.columns)


@triton.jit(do_not_specialize=["seed", "first_node"])
def _normalize_rows(
    x: Matrix,
    out: Matrix,
    norms: tl.tensor,
    deviation: tl.float64,
    seed: tl.int64,
    epoch: tl.tensor,
    first_node: tl.int64,
    height: tl.constexpr,
    width: tl.constexpr,
) -> None:
    dtype: tl.constexpr = x.data.dtype.element_ty
    rows = span(tl.program_id(0), height)
    lengths = tl.sqrt(dots(x, x, rows, width))
    tl.store(norms + rows, lengths, rows < x.rows)
    scale = (1 / at_least(lengths, FLOOR)).to(dtype)[:, None]
    for start in range(0, x.columns, width):
        columns = start + tl.arange(0, width)
        tile = scale * load_tile(x, rows, columns)
        if epoch is not None:
            normal = gaussian(seed, tl.load(epoch), first_node + rows, columns, dtype)
            tile += exactly(deviation, dtype) * normal
        store_tile(out, rows, columns, tile)


@triton.jit
def _normalize_rows_backward(
    x: Matrix,
    norms: tl.tensor,
    gradient: Matrix,
    out: Matrix,
    height: tl.constexpr,
    width: tl.constexpr,
) -> None:
    dtype: tl.constexpr = x.data.dtype.element_ty
    rows = span(tl.program_id(0), height)
    lengths = tl.load(norms + rows, rows < x.rows, 1.0).to(tl.float64)
    clamped = at_least(lengths, FLOOR)
    # A clamped norm is a constant, so nothing is taken off along the row.
    along = tl.where(clamped == lengths, dots(x, gradient, rows, width) / clamped, 0.0)
    scale = (1 / clamped).to(dtype)[:, None]
    for start in range(0, x.columns, width):
        columns = start + tl.arange(0, width)
        unit = scale * load_tile(x, rows, columns)
        tile = load_tile(gradient, rows, columns) - along.to(dtype)[:, None] * unit
        store_tile(out, rows, columns, scale * tile)

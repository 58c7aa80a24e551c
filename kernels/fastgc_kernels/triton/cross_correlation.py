"""The two passes over rows that the cross-correlation and the Barlow Twins loss are made of."""

import triton
import triton.language as tl
from torch import Tensor

from fastgc_kernels.triton.launch import (
    Matrix,
    add_up,
    arithmetic,
    blocks,
    doubles,
    launch,
    matrix,
    share_out,
)
from fastgc_kernels.triton.matmul import LEAST_STEPS, choose_tiling, own_corner
from fastgc_kernels.triton.tiles import add_product, load_tile, locate, own_part, span, store_tile


def cross_moments(
    z1: Tensor, z2: Tensor, shifts: Tensor, *, precision: str = "full"
) -> tuple[Tensor, Tensor]:
    """For Z = [z1 | z2] − shifts: z1ᵀz2, and Z's column sums above its sums of squares.

    Both are in float64.
    """
    (size, left), right = z1.shape, z2.shape[1]
    tiling = choose_tiling(z1, right, precision)
    down, across = blocks(left, tiling.height), blocks(right, tiling.width)
    n_parts, length = share_out(size, tiling.depth, down * across, LEAST_STEPS)
    # Both results lie in one buffer, so that one launch adds up the parts of both.
    parts = doubles(z1, n_parts, left * right + 2 * (left + right))

    def carve(flat: Tensor) -> tuple[Tensor, Tensor]:
        product, moments = flat.tensor_split([left * right], -1)
        return product.unflatten(-1, (left, right)), moments.unflatten(-1, (2, left + right))

    grid = down * across + blocks(left, tiling.width) + across, n_parts
    arguments = matrix(z1), matrix(z2), shifts, *map(matrix, carve(parts)), length
    launch(_cross_moments, grid, *arguments, arithmetic(z1, precision), **tiling._asdict())
    return carve(add_up(parts))


def cross_moments_backward(
    own: Tensor,
    other: Tensor,
    own_mean: Tensor,
    other_mean: Tensor,
    mix: Tensor,
    shrink: Tensor,
    out: Tensor,
    *,
    precision: str = "full",
) -> None:
    """out += (other − other_mean) @ mix − (own − own_mean)·shrink, in one pass."""
    tiling = choose_tiling(own, own.shape[1], precision)
    grid = (blocks(own.shape[0], tiling.height) * blocks(own.shape[1], tiling.width),)
    arguments = matrix(own), matrix(other), own_mean, other_mean, matrix(mix), shrink, matrix(out)
    launch(_backward, grid, *arguments, arithmetic(own, precision), **tiling._asdict())


@triton.jit
def _load_shifted(z: Matrix, shifts: tl.tensor, rows: tl.tensor, columns: tl.tensor) -> tl.tensor:
    addresses, inside = locate(z, rows, columns)
    shift = tl.load(shifts + columns, columns < z.columns, 0.0)
    return tl.where(inside, tl.load(addresses, inside, 0.0) - shift[None, :], 0.0)


@triton.jit
def _column_moments(
    z: Matrix,
    shifts: tl.tensor,
    columns: tl.tensor,
    moments: Matrix,
    offset: tl.tensor,
    length: tl.tensor,
    depth: tl.constexpr,
) -> None:
    part, start, stop = own_part(length, z.rows)
    sums = tl.full((depth, columns.shape[0]), 0, tl.float64)
    squares = sums
    for first in range(start, stop, depth):
        tile = _load_shifted(z, shifts + offset, first + tl.arange(0, depth), columns)
        wide = tile.to(tl.float64)
        sums += wide
        squares += wide * wide
    addresses = moments.data + part * moments.layer_stride + offset + columns
    tl.store(addresses, tl.sum(sums, 0), columns < z.columns)
    tl.store(addresses + moments.row_stride, tl.sum(squares, 0), columns < z.columns)


@triton.jit
def _cross_moments(
    z1: Matrix,
    z2: Matrix,
    shifts: tl.tensor,
    product: Matrix,
    moments: Matrix,
    length: tl.int64,
    precision: tl.constexpr,
    height: tl.constexpr,
    width: tl.constexpr,
    depth: tl.constexpr,
) -> None:
    # The moments have programs of their own, since their float64 sums would crowd out the tiles.
    block1 = tl.program_id(0) - tl.cdiv(z1.columns, height) * tl.cdiv(z2.columns, width)
    block2 = block1 - tl.cdiv(z1.columns, width)
    if block2 >= 0:
        _column_moments(z2, shifts, span(block2, width), moments, z1.columns, length, depth)
    elif block1 >= 0:
        _column_moments(z1, shifts, span(block1, width), moments, 0, length, depth)
    else:
        top, left = own_corner(product, height, width)
        columns1, columns2 = top + tl.arange(0, height), left + tl.arange(0, width)
        part, start, stop = own_part(length, z1.rows)
        sums = tl.full((height, width), 0, z1.data.dtype.element_ty)
        for first in range(start, stop, depth):
            rows = first + tl.arange(0, depth)
            tile1 = _load_shifted(z1, shifts, rows, columns1)
            tile2 = _load_shifted(z2, shifts + z1.columns, rows, columns2)
            sums = add_product(tl.trans(tile1), tile2, sums, precision)
        store_tile(product, columns1, columns2, sums, part)


@triton.jit
def _backward(
    own: Matrix,
    other: Matrix,
    own_mean: tl.tensor,
    other_mean: tl.tensor,
    mix: Matrix,
    shrink: tl.tensor,
    out: Matrix,
    precision: tl.constexpr,
    height: tl.constexpr,
    width: tl.constexpr,
    depth: tl.constexpr,
) -> None:
    top, left = own_corner(out, height, width)
    rows, columns = top + tl.arange(0, height), left + tl.arange(0, width)
    sums = tl.full((height, width), 0, out.data.dtype.element_ty)
    for first in range(0, other.columns, depth):
        inner = first + tl.arange(0, depth)
        centered = _load_shifted(other, other_mean, rows, inner)
        sums = add_product(centered, load_tile(mix, inner, columns), sums, precision)
    factors = tl.load(shrink + columns, columns < own.columns, 0.0)
    sums -= _load_shifted(own, own_mean, rows, columns) * factors[None, :]
    store_tile(out, rows, columns, load_tile(out, rows, columns) + sums)

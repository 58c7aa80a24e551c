"""The two passes over rows that the cross-correlation and the Barlow Twins loss are made of."""

import numpy as np
import torch
from torch import Tensor

from fastgc_kernels.cpu.jit import Array, Kernel, Scratch, inline, numpy_type, span
from fastgc_kernels.cpu.simd import Lanes, load, store, widen, width, zeros
from fastgc_kernels.cpu.threads import count_tasks
from fastgc_kernels.cpu.tiles import (
    FLOPS_PER_NS,
    STRIP,
    multiply_block,
    panel_lanes,
    panel_scratch,
)

_BLOCK_ROWS = 40 * STRIP
_PARTS_BYTES = 32 << 20


def cross_moments(z1: Tensor, z2: Tensor, shifts: Tensor) -> tuple[Tensor, Tensor]:
    """In one pass over Z = [z1 | z2] − shifts: z1ᵀz2, and Z's column sums above their squares'.

    Both are in float64.
    """
    (rows, left), right = z1.shape, z2.shape[1]
    most = min(-(-rows // _BLOCK_ROWS), _PARTS_BYTES // (left * right * z1.element_size()))
    n_tasks = count_tasks(_duration(z1, z2), most)
    products = np.zeros((n_tasks, left, right), numpy_type(z1))
    moments = np.zeros((n_tasks, 2, left + right))
    arguments = z1, z2, shifts[None], products.reshape(-1, right), moments.reshape(-1, left + right)
    _cross_moments(n_tasks, *arguments, _block(z1), _block(z2), *_tiles(z2))
    return torch.from_numpy(products.sum(0, dtype=np.float64)), torch.from_numpy(moments.sum(0))


def cross_moments_backward(
    own: Tensor,
    other: Tensor,
    own_mean: Tensor,
    other_mean: Tensor,
    mix: Tensor,
    shrink: Tensor,
    out: Tensor,
) -> None:
    """out += (other − other_mean) @ mix − (own − own_mean)·shrink, in one pass."""
    n_tasks = count_tasks(_duration(own, other), -(-own.shape[0] // _BLOCK_ROWS))
    columns = own_mean[None], other_mean[None], mix, shrink[None]
    _backward(n_tasks, own, other, *columns, out, _block(other), *_tiles(own))


def _duration(z1: Tensor, z2: Tensor) -> float:
    return z1.shape[0] * (10 + z1.shape[1] * z2.shape[1] * z1.element_size() / (2 * FLOPS_PER_NS))


def _block(z: Tensor) -> Scratch:
    # An odd number of cache lines a row spreads the rows over all of the cache's sets.
    return Scratch(_BLOCK_ROWS, (-(-z.shape[1] // 16) | 1) * 16, numpy_type(z))


def _tiles(z: Tensor) -> tuple[int, Scratch, Scratch]:
    lanes = panel_lanes(z, z.shape[1])
    return lanes, panel_scratch(z, lanes), panel_scratch(z, lanes, STRIP)


@inline
def _shift_block(zero: Lanes, z: Array, shifts: Array, block: Array, moments: Array) -> None:
    """block = z − shifts, adding its sums and squares to `moments`, if that has rows."""
    for column in range(0, z.shape[1], width(zero)):
        count = z.shape[1] - column
        shift = load(zero, shifts, 0, column, count)
        sums = squares = wide = widen(zero)
        for row in range(z.shape[0]):
            value = load(zero, z, row, column, count) - shift
            store(value, block, row, column, block.shape[1] - column)
            sums += widen(value)
            squares += widen(value) * widen(value)
        if moments.shape[0]:
            store(sums + load(wide, moments, 0, column, count), moments, 0, column, count)
            store(squares + load(wide, moments, 1, column, count), moments, 1, column, count)


@Kernel
def _cross_moments(
    task: int,
    n_tasks: int,
    z1: Array,
    z2: Array,
    shifts: Array,
    products: Array,
    moments: Array,
    block1: Array,
    block2: Array,
    lanes: int,
    panel: Array,
    tile: Array,
) -> None:
    zero, left, right = zeros(z1, lanes), z1.shape[1], z2.shape[1]
    product, sums = products[task * left : (task + 1) * left], moments[2 * task : 2 * task + 2]
    start, stop = span(task, n_tasks, z1.shape[0], 1)
    for row in range(start, stop, _BLOCK_ROWS):
        rows = min(_BLOCK_ROWS, stop - row)
        _shift_block(zero, z1[row : row + rows], shifts, block1, sums)
        _shift_block(zero, z2[row : row + rows], shifts[:, left:], block2, sums[:, left:])
        a, b = block1[:rows, :left].T, block2[:rows, :right]
        multiply_block(zero, a, b, product, 1.0, product, 1.0, left, panel, tile, tile[:0])


@Kernel
def _backward(
    task: int,
    n_tasks: int,
    own: Array,
    other: Array,
    own_mean: Array,
    other_mean: Array,
    mix: Array,
    shrink: Array,
    out: Array,
    block: Array,
    lanes: int,
    panel: Array,
    tile: Array,
) -> None:
    zero = zeros(own, lanes)
    begin, end = span(task, n_tasks, own.shape[0], 1)
    for start in range(begin, end, _BLOCK_ROWS):
        stop = min(start + _BLOCK_ROWS, end)
        for row in range(start, stop):
            for column in range(0, own.shape[1], lanes):
                count = own.shape[1] - column
                gap = load(zero, own_mean, 0, column, count) - load(zero, own, row, column, count)
                value = gap * load(zero, shrink, 0, column, count)
                store(value + load(zero, out, row, column, count), out, row, column, count)
        _shift_block(zero, other[start:stop], other_mean, block, block[:0])
        centred, rows = block[: stop - start, : other.shape[1]], out[start:stop]
        multiply_block(
            zero, centred, mix, rows, 1.0, rows, 1.0, stop - start, panel, tile, tile[:0]
        )

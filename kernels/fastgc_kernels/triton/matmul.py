"""Dense products with a fused addend.

They do not go through cuBLAS, whose precision torch sets for the whole process and not for a call.
"""

from typing import NamedTuple

import triton
import triton.language as tl
from torch import Tensor

from fastgc_kernels.triton.launch import Matrix, arithmetic, blocks, launch, matrix, share_out
from fastgc_kernels.triton.tiles import (
    add_product,
    exactly,
    load_tile,
    locate,
    own_part,
    store_tile,
)


class Tiling(NamedTuple):
    height: int
    width: int
    depth: int
    num_warps: int
    num_stages: int


NARROW = 32
TILINGS = {
    # Arithmetic: (for results of up to NARROW columns, for wider ones).
    "full": (Tiling(64, NARROW, 32, 4, 3), Tiling(64, 64, 32, 4, 3)),
    "tf32": (Tiling(64, NARROW, 32, 4, 3), Tiling(128, 128, 32, 8, 3)),
    "bfloat16": (Tiling(64, NARROW, 32, 4, 3), Tiling(128, 128, 32, 8, 3)),
    "float64": (Tiling(64, NARROW, 16, 4, 3), Tiling(64, 64, 16, 4, 3)),
}
LEAST_STEPS = 4
"""A shorter share of the inner dimension would not repay adding the parts up."""

_SUM_HEIGHT, _SUM_WIDTH = 16, 32


def choose_tiling(x: Tensor, columns: int, precision: str) -> Tiling:
    return TILINGS[arithmetic(x, precision)][columns > NARROW]


def matmul(
    a: Tensor,
    b: Tensor,
    out: Tensor,
    alpha: float = 1.0,
    addend: Tensor | None = None,
    beta: float = 1.0,
    *,
    precision: str = "full",
) -> None:
    """out = alpha·a @ b + beta·addend. `a` and `b` may be transposed, and `addend` may be `out`."""
    _product(a, b, out, alpha, addend, beta, False, precision)


def gram(x: Tensor, out: Tensor, *, precision: str = "full") -> None:
    """out = xᵀx, from the tiles that reach the upper triangle."""
    _product(x.T, x, out, 1.0, None, 0.0, True, precision)


def add_parts(
    parts: Tensor,
    out: Tensor,
    alpha: float = 1.0,
    addend: Tensor | None = None,
    beta: float = 1.0,
    symmetric: bool = False,
) -> None:
    """out = alpha·Σ parts + beta·addend, in order and in float64. A lone part may be `out`."""
    grid = (blocks(out.shape[0], _SUM_HEIGHT) * blocks(out.shape[1], _SUM_WIDTH),)
    result = matrix(out), float(alpha), matrix(addend), float(beta), symmetric
    launch(_add_parts, grid, matrix(parts), len(parts), *result, _SUM_HEIGHT, _SUM_WIDTH)


def _product(
    a: Tensor,
    b: Tensor,
    out: Tensor,
    alpha: float,
    addend: Tensor | None,
    beta: float,
    symmetric: bool,
    precision: str,
) -> None:
    rows, columns = out.shape
    tiling = choose_tiling(out, columns, precision)
    tiles = blocks(rows, tiling.height) * blocks(columns, tiling.width)
    busy = blocks(2 * tiles, 3) if symmetric else tiles
    n_parts, length = share_out(a.shape[1], tiling.depth, busy, LEAST_STEPS)

    def multiply(target: Tensor, alpha: float, addend: Tensor | None) -> None:
        result = matrix(target), float(alpha), matrix(addend), float(beta), symmetric
        settings = {"precision": arithmetic(out, precision), **tiling._asdict()}
        launch(_multiply, (tiles, n_parts), matrix(a), matrix(b), length, *result, **settings)

    if n_parts == 1 and not symmetric:
        multiply(out, alpha, addend)
    else:
        parts = out[None] if n_parts == 1 else out.new_empty(n_parts, rows, columns)
        multiply(parts, 1.0, None)
        add_parts(parts, out, alpha, addend, beta, symmetric)


@triton.jit
def own_corner(out: Matrix, height: tl.constexpr, width: tl.constexpr) -> tuple:
    """The first row and column of this program's tile."""
    across, tile = tl.cdiv(out.columns, width), tl.program_id(0).to(tl.int64)
    return tile // across * height, tile % across * width


@triton.jit
def _scale_and_add(
    sums: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    alpha: tl.tensor,
    addend: Matrix,
    beta: tl.tensor,
) -> tl.tensor:
    sums *= exactly(alpha, sums.dtype)
    if addend is not None:
        sums += exactly(beta, sums.dtype) * load_tile(addend, rows, columns)
    return sums


@triton.jit
def _multiply(
    a: Matrix,
    b: Matrix,
    length: tl.int64,
    out: Matrix,
    alpha: tl.float64,
    addend: Matrix,
    beta: tl.float64,
    symmetric: tl.constexpr,
    precision: tl.constexpr,
    height: tl.constexpr,
    width: tl.constexpr,
    depth: tl.constexpr,
) -> None:
    """Each layer of `out` gets the product over its own part of the inner dimension."""
    top, left = own_corner(out, height, width)
    if symmetric and top >= left + width:
        return
    rows, columns = top + tl.arange(0, height), left + tl.arange(0, width)
    part, start, stop = own_part(length, a.columns)
    sums = tl.full((height, width), 0, a.data.dtype.element_ty)
    for first in range(start, stop, depth):
        inner = first + tl.arange(0, depth)
        sums = add_product(load_tile(a, rows, inner), load_tile(b, inner, columns), sums, precision)
    store_tile(out, rows, columns, _scale_and_add(sums, rows, columns, alpha, addend, beta), part)


@triton.jit(do_not_specialize=["n_parts"])
def _add_parts(
    parts: Matrix,
    n_parts: tl.int32,
    out: Matrix,
    alpha: tl.float64,
    addend: Matrix,
    beta: tl.float64,
    symmetric: tl.constexpr,
    height: tl.constexpr,
    width: tl.constexpr,
) -> None:
    top, left = own_corner(out, height, width)
    if symmetric and top >= left + width:
        return
    rows, columns = top + tl.arange(0, height), left + tl.arange(0, width)
    sums = tl.full((height, width), 0, tl.float64)
    for part in tl.range(n_parts, loop_unroll_factor=4):
        sums += load_tile(parts, rows, columns, part).to(tl.float64)
    sums = _scale_and_add(sums, rows, columns, alpha, addend, beta).to(out.data.dtype.element_ty)
    addresses, inside = locate(out, rows, columns)
    if symmetric:  # Only the upper triangle of the parts is certain to have been written.
        inside &= rows[:, None] <= columns[None, :]
        tl.store(tl.trans(locate(out, columns, rows)[0]), sums, inside)
    tl.store(addresses, sums, inside)

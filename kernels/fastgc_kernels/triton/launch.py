"""The host's side of a launch: how matrices are passed, and how work is shared out."""

from typing import Any, NamedTuple

import torch
import triton.language as tl
from torch import Tensor

PROGRAMS = 2 * 132
"""Two for each multiprocessor of an H100. It is fixed, so that sums are cut alike on any card."""

_VECTOR_BYTES = 16


class Matrix(NamedTuple):
    """A kernel's view of a matrix, or of a stack of matrices called layers."""

    data: Any
    rows: Any
    columns: Any
    layer_stride: Any
    row_stride: Any
    column_stride: Any
    row_run: Any
    column_run: Any
    """How many neighbouring columns can be moved as one vector."""


def matrix(x: Tensor | None) -> Matrix | None:
    if x is None:
        return None
    # Triton itself notices only multiples of 16, and would move 500 columns one at a time.
    runs = tl.constexpr(vector_length(x, -2)), tl.constexpr(vector_length(x, -1))
    strides = x.stride(0) if x.ndim == 3 else 0, x.stride(-2), x.stride(-1)
    return Matrix(x, x.shape[-2], x.shape[-1], *strides, *runs)


def vector_length(x: Tensor, axis: int) -> int:
    """The values in a 16-byte vector if `axis` is made of whole, aligned ones, and else 1."""
    length, others = _VECTOR_BYTES // x.element_size(), list(x.stride())
    adjacent = others.pop(axis) == 1
    multiples = x.shape[axis], x.storage_offset(), *others
    return length if adjacent and not any(each % length for each in multiples) else 1


def launch(kernel: Any, grid: tuple[int, ...], *arguments: Any, **settings: Any) -> None:
    """Only the grid's first axis may grow with the data: the second ends at 65,535."""
    if all(grid):
        kernel[grid](*arguments, **settings)


def blocks(size: int, block: int) -> int:
    return -(-size // block)


def share_out(size: int, block: int, programs: int = 1, least: int = 1) -> tuple[int, int]:
    """Cut an axis into parts so that, with `programs` programs for each, they fill the card.

    Returns their number and their length, which is at least `least` whole blocks.
    """
    length = block * max(least, blocks(blocks(size, block), max(1, PROGRAMS // max(1, programs))))
    return max(1, blocks(size, length)), length


def arithmetic(x: Tensor, precision: str) -> str:
    """What products of matrices like `x` are computed in."""
    return "float64" if x.dtype == torch.float64 else precision


def doubles(like: Tensor, *shape: int) -> Tensor:
    return like.new_empty(shape, dtype=torch.float64)


def add_up(parts: Tensor) -> Tensor:
    """The sum over the first axis, without a launch where there is only one part."""
    return parts[0] if len(parts) == 1 else parts.sum(0)

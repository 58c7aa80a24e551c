"""A sparse product in pieces, for an input that is too large for where the product runs.

The dense side is read at random, so it goes there whole, a slab of columns at a time. The sparse
matrix and the result pass by in blocks of rows.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fastgc.memory import SLAB_BYTES
from fastgc_kernels.arguments import Csr

_BLOCK_BYTES = 32 << 20
BLOCKS_BYTES = 16 * _BLOCK_BYTES
"""Ample for all that is on the stage beside the slab."""


class Stage(NamedTuple):
    """A place with a sparse product and little memory: a GPU, or the room under a limit."""

    spmm: Callable[..., object]
    empty: Callable[[int, int, torch.dtype], Tensor]
    move: Callable[[Tensor], Tensor]
    room: Callable[[], int]
    """The bytes that a slab may take."""


def streamed_spmm(
    stage: Stage,
    matrix: Csr,
    x: Tensor,
    out: Tensor,
    alpha: float = 1.0,
    addend: Tensor | None = None,
    beta: float = 1.0,
    *,
    row_scale: Tensor | None = None,
    column_scale: Tensor | None = None,
    own: Tensor | None = None,
    own_scale: Tensor | None = None,
) -> None:
    """As the kernel `spmm`."""

    def moved(tensor: Tensor | None, *index: slice) -> Any:
        return None if tensor is None else stage.move(tensor[index])

    lines = max(1, stage.room() // max(len(x) * SLAB_BYTES, 1))
    step = max(1, min(lines * SLAB_BYTES // x.dtype.itemsize, x.shape[1]))
    buffer, column_scale = stage.empty(len(x), step, x.dtype), moved(column_scale, slice(None))
    for first in range(0, x.shape[1], step):
        columns = slice(first, first + step)
        slab = buffer[:, : x.shape[1] - first]
        # A strided copy to a GPU is packed on the host first, so it goes in blocks too.
        at_once = max(1, _BLOCK_BYTES // (x.shape[1] * x.dtype.itemsize))
        for target, source in zip(slab.split(at_once), x[:, columns].split(at_once), strict=True):
            target.copy_(source)
        for rows in _even_blocks(matrix.indptr, 3 * step * x.dtype.itemsize):
            indptr = matrix.indptr[rows.start : rows.stop + 1]
            entries = slice(int(indptr[0]), int(indptr[-1]))
            parts = moved(matrix.indices, entries), moved(matrix.values, entries)
            block = Csr(stage.move(indptr - indptr[0]), *parts, matrix.n_columns)
            result = stage.empty(block.n_rows, slab.shape[1], x.dtype)
            stage.spmm(
                block,
                slab,
                result,
                alpha,
                moved(addend, rows, columns),
                beta,
                row_scale=moved(row_scale, rows),
                column_scale=column_scale,
                own=slab[rows] if own is x else moved(own, rows, columns),
                own_scale=moved(own_scale, rows),
            )
            out[rows, columns] = result


def _even_blocks(indptr: Tensor, row_bytes: int) -> Iterator[slice]:
    """Blocks of rows, of a bounded size in their entries and in their dense rows."""
    n_rows = len(indptr) - 1
    goals = torch.arange(0, int(indptr[-1]) + 1, _BLOCK_BYTES // 8, device=indptr.device)
    by_entries = torch.searchsorted(indptr, goals)
    cuts = {n_rows, *by_entries.tolist(), *range(0, n_rows, max(1, _BLOCK_BYTES // row_bytes))}
    return (slice(*ends) for ends in pairwise(sorted(cuts)))

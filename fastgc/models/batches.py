"""How training cuts the rows: into batches, which each take a step, and those into blocks."""

from itertools import pairwise

from torch import Tensor

from fastgc.backends import Backend
from fastgc.operators import Dense, Operator

Batches = list[list[slice]]

# A batch is spread over the whole graph, whose nodes may well be sorted by cluster.
_STRIPES_A_BATCH = 16
_WHOLE_BYTES = 256 << 20
_CPU_BLOCK_BYTES = 16 << 20
_MEMORY_SHARE = 16
_LEAST_BLOCK_ROWS = 64


def whole(size: int) -> Batches:
    return [[slice(0, size)]]


def cut_rows(backend: Backend, size: int, row_values: int, batch_size: int) -> Batches:
    """Even batches, for buffers of `row_values` numbers a row. Memory only affects the blocks.

    They are cut from all nodes, of which this rank has `size` and takes its own.
    """
    ranks, most = backend.ranks, block_rows(backend, size, row_values)
    total, fewest = ranks.total(size), ranks.min(size)
    if (count := -(-total // batch_size)) > fewest:
        raise ValueError(f"A rank has {fewest} nodes for {count} batches. Raise batch_size.")
    stripes_a_batch = max(_STRIPES_A_BATCH, -(-total // fewest))  # Each rank is in every batch.
    stripes = _cut(slice(0, total), 1 if count == 1 else min(total, count * stripes_a_batch))

    def own_blocks(stripe: slice) -> list[slice]:
        rows = slice(max(stripe.start - ranks.first, 0), min(stripe.stop - ranks.first, size))
        return _cut(rows, -(-length(rows) // most)) if length(rows) > 0 else []

    return [
        [block for each in stripes[first::count] for block in own_blocks(each)]
        for first in range(count)
    ]


def block_rows(backend: Backend, size: int, row_values: int) -> int:
    """The most rows in a block: all of them, while that takes little memory."""
    row_bytes = row_values * backend.dtype.itemsize
    room = min(_WHOLE_BYTES, backend.memory_limit // _MEMORY_SHARE)
    if size * row_bytes > room and backend.device.type == "cpu":
        room = min(room, _CPU_BLOCK_BYTES)
    return max(_LEAST_BLOCK_ROWS, room // row_bytes)


def rows_of(x: Operator, rows: slice | Tensor) -> Operator:
    """Some of this rank's rows, or those of any nodes. Only a dense matrix can give a part."""
    if isinstance(rows, slice) and length(rows) == x.shape[0]:
        return x
    assert isinstance(x, Dense)
    return Dense(
        x.backend,
        x.matrix[rows] if isinstance(rows, slice) else x.backend.ranks.take(x.matrix, rows),
    )


def length(rows: slice) -> int:
    return int(rows.stop - rows.start)


def _cut(rows: slice, count: int) -> list[slice]:
    bounds = [rows.start + length(rows) * part // count for part in range(count + 1)]
    return [slice(*pair) for pair in pairwise(bounds)]

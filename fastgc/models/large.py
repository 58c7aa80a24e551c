"""How a large graph is cut up. A small one is a single block, and a single slab.

The cuts depend on the graph's size alone, so that a result does not depend on the memory at hand.
"""

from collections.abc import Callable, Iterator

from torch import Tensor

from fastgc.backends import Backend

MOST_WHOLE = 1 << 17
"""The most nodes that are handled at once."""
_BLOCK_ROWS = 1 << 14
_SLAB_COLUMNS = 16


def is_large(n_nodes: int) -> bool:
    return n_nodes > MOST_WHOLE


def blocks(n_nodes: int) -> list[slice]:
    count = max(1, n_nodes // _BLOCK_ROWS) if is_large(n_nodes) else 1
    return [slice(n_nodes * each // count, n_nodes * (each + 1) // count) for each in range(count)]


def by_blocks(rows_of: Callable[[slice], Tensor], out: Tensor) -> Tensor:
    """All the rows, in `out` unless one block has them. A block may read its own rows of `out`."""
    if not is_large(len(out)):
        return rows_of(slice(0, len(out)))
    for rows in blocks(len(out)):
        out[rows] = rows_of(rows)
    return out


def slabs(backend: Backend, x: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """A few columns of `x` at a time, packed for a hop. The next slab overwrites the last."""
    if not is_large(backend.ranks.total(len(x))):
        yield slice(0, x.shape[1]), x
        return
    with backend.borrow(len(x), _SLAB_COLUMNS) as slab:
        for first in range(0, x.shape[1], _SLAB_COLUMNS):
            part = x[:, first : first + _SLAB_COLUMNS]
            # All have one width, so that those who hop them reuse their buffers.
            slab[:, part.shape[1] :] = 0
            backend.kernels.combine(part, slab[:, : part.shape[1]])
            yield slice(first, first + part.shape[1]), slab


def put_slab(x: Tensor, columns: slice, slab: Tensor) -> None:
    x[:, columns] = slab[:, : columns.stop - columns.start]


def take_rows(backend: Backend, x: Tensor, nodes: Tensor) -> Tensor:
    out = backend.aligned(len(nodes), x.shape[1])
    if backend.ranks.count > 1:
        return out.copy_(backend.ranks.take(x, nodes))
    return by_blocks(lambda rows: x.index_select(0, nodes[rows]), out)


def thinned(n_nodes: int) -> slice:
    """Evenly spaced nodes, as many as are handled at once."""
    return slice(0, n_nodes, -(-n_nodes // MOST_WHOLE))

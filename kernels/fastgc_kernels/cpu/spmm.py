"""The sparse-dense product, with everything that a step of a graph filter needs folded in."""

from functools import lru_cache

from torch import Tensor

from fastgc_kernels.arguments import Csr
from fastgc_kernels.cpu.jit import Array, Constant, Kernel, Launch, inline, optional
from fastgc_kernels.cpu.simd import (
    REGISTER_BYTES,
    Lanes,
    item,
    load,
    prefetch,
    store,
    vector_bytes,
    width,
    zeros,
)
from fastgc_kernels.cpu.threads import count_tasks

# Each width is compiled apart, so there are few.
_HALF_PANEL_BYTES = (4, 8, 16, 32, *(REGISTER_BYTES * count for count in (1, 2, 4)))
_ROW_COST = 4
"""What starting and storing a row costs, in entries."""
_NARROW_BYTES = 32
_WIDE_BYTES = 2 * REGISTER_BYTES
"""Only halves wider than this ever take several panels."""
_LOOK_AHEAD_BYTES = 3072
"""Of half panels. A narrow one is added so quickly that it must be asked for far ahead."""
_CACHED_BYTES = 2 << 20
_TRUSTED, _UNCHECKED = Constant(0), Constant(1)


def spmm(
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
    unchecked: bool = False,
) -> "Launch | None":
    """out = alpha·(row_scale ∘ matrix @ (column_scale ∘ x) + own_scale ∘ own) + beta·addend.

    The scales multiply rows. `addend` may be `out`; `x` may not. With `unchecked`, it is the plain
    product, and the indices are checked on the way: broken ones raise an IndexError.
    """
    (rows, columns), indptr, indices, values = out.shape, *matrix[:3]
    if not (rows and columns):
        return None
    weighted, scaled = values is not None, column_scale is not None
    size, itemsize = x.shape[0], x.dtype.itemsize
    return _spmm(
        _count_tasks(rows, indices.shape[0], columns * itemsize),
        indptr,
        indices,
        optional(values, x),
        x,
        out,
        float(alpha),
        optional(addend, x, 2),
        float(beta),
        optional(row_scale, x),
        optional(column_scale, x),
        optional(own, x, 2),
        optional(own_scale, x),
        _UNCHECKED if unchecked else _TRUSTED,
        *_layout(size, columns, itemsize, weighted, scaled),
    )


@lru_cache(maxsize=256)
def _layout(
    rows: int, columns: int, itemsize: int, weighted: bool, scaled: bool
) -> tuple[int, ...]:
    """The narrowest compiled half that covers x in as few panels as the widest, and switches."""
    row_bytes = columns * itemsize
    n_panels = -(-row_bytes // (2 * _HALF_PANEL_BYTES[-1]))
    half = next(each for each in _HALF_PANEL_BYTES if 2 * each * n_panels >= row_bytes)
    # A test for each entry is lost among wide loads, but would double the time of narrow ones.
    switch = Constant if half <= _NARROW_BYTES else int
    far = rows * row_bytes > _CACHED_BYTES and n_panels <= 2
    lanes = max(half // itemsize, min(columns, 2))  # A lone column has no second vector.
    return Constant(lanes), switch(weighted), switch(scaled), switch(far)


def _count_tasks(n_rows: int, n_entries: int, row_bytes: int) -> int:
    return count_tasks((n_entries + _ROW_COST * n_rows) * (0.7 + row_bytes / 50), n_rows)


@inline
def _first_row(indptr: Array, part: int, n_parts: int) -> int:
    """Where a part starts, if all parts are to cost the same."""
    low, high = 0, len(indptr) - 1
    if part == 0 or part == n_parts:  # Even a broken indptr is covered whole, and so found out.
        return high if part else low
    goal = (indptr[high] + _ROW_COST * high) * part // n_parts
    while low < high:
        middle = (low + high) // 2
        if indptr[middle] + _ROW_COST * middle < goal:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def _are_sound(indptr: Array, indices: Array, first: int, last: int, n_columns: int) -> bool:
    """Whether these rows stay within the arrays. The loops have no exits, so they vectorise."""
    falls = False
    for row in range(first, last):
        falls |= item(indptr, row + 1) < item(indptr, row)
    if falls or indptr[0] != 0 or indptr[first] < 0 or indptr[last] > len(indices):
        return False
    lowest = highest = indices.dtype.type(0)
    for place in range(indptr[first], indptr[last]):
        lowest, highest = min(lowest, item(indices, place)), max(highest, item(indices, place))
    return lowest >= 0 and highest < n_columns


@Kernel
def _spmm(
    task: int,
    n_tasks: int,
    indptr: Array,
    indices: Array,
    values: Array,
    x: Array,
    out: Array,
    alpha: float,
    addend: Array,
    beta: float,
    row_scale: Array,
    column_scale: Array,
    own: Array,
    own_scale: Array,
    unchecked: int,
    lanes: int,
    weighted: int,
    scaled: int,
    look_ahead: int,
) -> None:
    # A row's sum stays in registers, one panel of columns at a time. A panel is two vectors, which
    # overlap as far as they must. So any width needs no masks, which are slow before AVX-512.
    zero, columns = zeros(x, lanes), x.shape[1]
    first, last = _first_row(indptr, task, n_tasks), _first_row(indptr, task + 1, n_tasks)
    if unchecked and not _are_sound(indptr, indices, first, last, x.shape[0]):
        raise IndexError
    half, final = width(zero), indptr[last] - 1
    distance = _LOOK_AHEAD_BYTES // max(vector_bytes(zero), _NARROW_BYTES)
    n_panels = (columns + 2 * half - 1) // (2 * half) if vector_bytes(zero) > _WIDE_BYTES else 1

    def add(place: int, left: int, right: int, head: Lanes, tail: Lanes) -> tuple[Lanes, Lanes]:
        if look_ahead:
            coming = item(indices, min(place + distance, final))
            prefetch(zero, x, coming, left)
            if half > 1:
                prefetch(zero, x, coming, right)
        source = item(indices, place)
        weight = item(values, place) if weighted else x.dtype.type(1)
        if scaled:
            weight *= item(column_scale, source)
        head += weight * load(zero, x, source, left, half)
        return head, (tail + weight * load(zero, x, source, right, half) if half > 1 else head)

    def finish(value: Lanes, row: int, column: int) -> Lanes:
        if unchecked:
            return value
        value *= alpha * item(row_scale, row) if len(row_scale) else alpha
        if len(own_scale):
            value += alpha * item(own_scale, row) * load(zero, own, row, column, half)
        if addend.shape[0]:
            value += beta * load(zero, addend, row, column, half)
        return value

    for row in range(first, last):
        for panel in range(n_panels):
            left = min(2 * half * panel, columns - half)
            right = columns - half
            if panel + 1 < n_panels:
                right = min(left + half, columns - 2 * half)
            place, stop = item(indptr, row), item(indptr, row + 1)
            head = tail = zero
            if vector_bytes(zero) <= _NARROW_BYTES:  # Two sums hide the adder's latency.
                odd_head = odd_tail = zero
                while place + 1 < stop:
                    head, tail = add(place, left, right, head, tail)
                    odd_head, odd_tail = add(place + 1, left, right, odd_head, odd_tail)
                    place += 2
                head, tail = head + odd_head, tail + odd_tail
            while place < stop:
                head, tail = add(place, left, right, head, tail)
                place += 1
            head, tail = finish(head, row, left), finish(tail, row, right)
            store(head, out, row, left, half)
            store(tail, out, row, right, half)

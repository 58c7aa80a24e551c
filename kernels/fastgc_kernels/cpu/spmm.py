"""The sparse-dense product, with everything that a step of a graph filter needs folded in."""

from torch import Tensor

from fastgc_kernels.arguments import Csr
from fastgc_kernels.cpu.jit import Array, Constant, Kernel, inline, optional
from fastgc_kernels.cpu.simd import (
    REGISTER_BYTES,
    Lanes,
    item,
    load,
    prefetch,
    register_lanes,
    store,
    vector_bytes,
    width,
    zeros,
)
from fastgc_kernels.cpu.threads import count_tasks

# Each width is compiled apart, so there are few.
_REGISTER_COUNTS = (1, 2, 3, 4, 6, 8)
_ROW_COST = 4
"""What starting and storing a row costs, in entries."""
_NARROW_BYTES = 2 * REGISTER_BYTES
_LOOK_AHEAD = 12
_CACHED_BYTES = 2 << 20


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
) -> None:
    """out = alpha·(row_scale ∘ matrix @ (column_scale ∘ x) + own_scale ∘ own) + beta·addend.

    The scales multiply rows. `addend` may be `out`; `x` may not.
    """
    columns = x.shape[1]
    if not out.numel():
        return
    lanes = _choose_lanes(x)
    n_panels = -(-columns // lanes)
    row_bytes = lanes * x.element_size()
    entries = matrix.indices.shape[0] + _ROW_COST * matrix.n_rows
    duration = entries * n_panels * (0.5 + row_bytes / 100)
    n_parts = max(1, count_tasks(duration, matrix.n_rows) // n_panels)
    # A test for each entry is lost among wide loads, but would double the time of narrow ones.
    switch = Constant if row_bytes <= _NARROW_BYTES else int
    _spmm(
        n_parts * n_panels,
        matrix.indptr,
        matrix.indices,
        optional(matrix.values, x),
        x,
        out,
        float(alpha),
        optional(addend, x, 2),
        float(beta),
        optional(row_scale, x),
        optional(column_scale, x),
        optional(own, x, 2),
        optional(own_scale, x),
        n_parts,
        lanes,
        switch(matrix.values is not None),
        switch(column_scale is not None),
        switch(x.shape[0] * row_bytes > _CACHED_BYTES),
        switch(columns % lanes > 0),
    )


def _choose_lanes(x: Tensor) -> Constant:
    """The narrowest compiled width that covers the columns in as few panels as the widest."""
    columns, per_register = x.shape[1], register_lanes(x)
    if columns * x.element_size() <= REGISTER_BYTES // 2:
        return Constant(1 << (columns - 1).bit_length())
    n_panels = -(-columns // (per_register * _REGISTER_COUNTS[-1]))
    fitting = (each for each in _REGISTER_COUNTS if each * per_register * n_panels >= columns)
    return register_lanes(x, next(fitting))


@inline
def _first_row(indptr: Array, part: int, n_parts: int) -> int:
    """Where a part starts, if all parts are to cost the same."""
    low, high = 0, len(indptr) - 1
    goal = (indptr[high] + _ROW_COST * high) * part // n_parts
    while low < high:
        middle = (low + high) // 2
        if indptr[middle] + _ROW_COST * middle < goal:
            low = middle + 1
        else:
            high = middle
    return low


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
    n_parts: int,
    lanes: int,
    weighted: int,
    scaled: int,
    look_ahead: int,
    ragged: int,
) -> None:
    # One panel of columns at a time: a row's sum stays in registers, and x in the cache.
    zero, part = zeros(x, lanes), task % n_parts
    column = task // n_parts * width(zero)
    count = min(x.shape[1] - column, width(zero)) if ragged else width(zero)
    last = indptr[-1] - 1

    def term(place: int) -> Lanes:
        if look_ahead:
            prefetch(zero, x, item(indices, min(place + _LOOK_AHEAD, last)), column)
        source = item(indices, place)
        weight = item(values, place) if weighted else x.dtype.type(1)
        if scaled:
            weight *= item(column_scale, source)
        return weight * load(zero, x, source, column, count)

    for row in range(_first_row(indptr, part, n_parts), _first_row(indptr, part + 1, n_parts)):
        place, stop = item(indptr, row), item(indptr, row + 1)
        even = odd = zero
        if vector_bytes(zero) <= _NARROW_BYTES:  # Two sums hide the adder's latency.
            while place + 1 < stop:
                even += term(place)
                odd += term(place + 1)
                place += 2
            even += odd
        while place < stop:
            even += term(place)
            place += 1
        value = even * (alpha * item(row_scale, row) if len(row_scale) else alpha)
        if len(own_scale):
            value += alpha * item(own_scale, row) * load(zero, own, row, column, count)
        if addend.shape[0]:
            value += beta * load(zero, addend, row, column, count)
        store(value, out, row, column, count)

"""The register tile under every dense kernel: six rows of one matrix times a panel of another.

A panel is a matrix exactly one vector wide, with adjacent rows, so it streams from the cache.
"""

from torch import Tensor

from fastgc_kernels.cpu.jit import Array, Constant, Scratch, inline, numpy_type
from fastgc_kernels.cpu.simd import (
    REGISTER_BYTES,
    Lanes,
    entry,
    halve,
    load,
    prefetch,
    register_lanes,
    store,
    vector_bytes,
    width,
    zeros,
)

STRIP = 6
SLOT = 8
"""The room that one column of a strip takes once it is packed."""
_SHORT_STRIP = 4
# Six rows of sums, one of the panel and a factor fill 29 of 32 registers, or 15 of 16.
_PANEL_REGISTERS = 4 if REGISTER_BYTES == 64 else 2
_PANEL_BYTES = 32 * 1024
FLOPS_PER_NS = 2 * REGISTER_BYTES
"""Roughly what one core does in float32. It only sizes tasks."""


def panel_lanes(like: Tensor, columns: int | None = None) -> Constant:
    """The widest panel, or a narrower one that still covers `columns`."""
    registers = _PANEL_REGISTERS
    while columns is not None and registers > 1 and register_lanes(like, registers // 2) >= columns:
        registers //= 2
    return register_lanes(like, registers)


def panel_scratch(like: Tensor, lanes: int, rows: int | None = None) -> Scratch:
    """A panel of `rows` rows, by default as many as stay in the first-level cache."""
    rows = _PANEL_BYTES // (lanes * like.element_size()) if rows is None else rows
    return Scratch(rows, lanes, numpy_type(like))


@inline
def multiply_strip(
    zero: Lanes, a: Array, row: int, first: int, depth: int, panel: Array, tile: Array, to: int
) -> None:
    """tile[to:to + 6] = a[row:row + 6, first:first + depth] @ panel[:depth].

    Rows past the end of `a` repeat its last row.
    """
    lanes, last = width(zero), a.shape[0] - 1
    row1, row2, row3 = min(row + 1, last), min(row + 2, last), min(row + 3, last)
    row4, row5 = min(row + 4, last), min(row + 5, last)
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = zero
    for step in range(depth):
        values, column = load(zero, panel, step, 0, lanes), first + step
        sum0 += entry(a, row, column) * values
        sum1 += entry(a, row1, column) * values
        sum2 += entry(a, row2, column) * values
        sum3 += entry(a, row3, column) * values
        sum4 += entry(a, row4, column) * values
        sum5 += entry(a, row5, column) * values
    store(sum0, tile, to, 0, lanes)
    store(sum1, tile, to + 1, 0, lanes)
    store(sum2, tile, to + 2, 0, lanes)
    store(sum3, tile, to + 3, 0, lanes)
    store(sum4, tile, to + 4, 0, lanes)
    store(sum5, tile, to + 5, 0, lanes)


@inline
def _multiply_short_strip(zero: Lanes, a: Array, depth: int, panel: Array, tile: Array) -> None:
    """Four rows times three quarters of a double panel, which fills the registers as well."""
    head, tail, last = halve(zero), halve(halve(zero)), a.shape[0] - 1
    row1, row2, row3 = min(1, last), min(2, last), min(3, last)
    head0 = head1 = head2 = head3 = head
    tail0 = tail1 = tail2 = tail3 = tail
    for step in range(depth):
        left = load(head, panel, step, 0, width(head))
        right = load(tail, panel, step, width(head), width(tail))
        head0, tail0 = head0 + entry(a, 0, step) * left, tail0 + entry(a, 0, step) * right
        head1, tail1 = head1 + entry(a, row1, step) * left, tail1 + entry(a, row1, step) * right
        head2, tail2 = head2 + entry(a, row2, step) * left, tail2 + entry(a, row2, step) * right
        head3, tail3 = head3 + entry(a, row3, step) * left, tail3 + entry(a, row3, step) * right
    for row, sums in enumerate(((head0, tail0), (head1, tail1), (head2, tail2), (head3, tail3))):
        store(sums[0], tile, row, 0, width(head))
        store(sums[1], tile, row, width(head), width(tail))


@inline
def _pack_strips(columns: Array, strip: int, slots: Array) -> None:
    """Lay out each strip of a transposed block so that the tile reads it in order."""
    slot, (depth, rows) = zeros(slots, SLOT), columns.shape
    for first in range(0, depth, 8):  # A few streams on each side suit the prefetcher.
        for row in range(0, rows, strip):
            start = row // strip * depth
            for step in range(first, min(first + 8, depth)):
                store(load(slot, columns, step, row, rows - row), slots, start + step, 0, SLOT)


@inline
def rows_to_lanes(zero: Lanes, x: Array, start: int, count: int, panel: Array) -> None:
    """Transpose `count` rows of `x` into a panel, so that each has a lane. Spare lanes get 0."""
    if count < width(zero):
        for column in range(x.shape[1]):
            store(zero, panel, column, 0, width(zero))
    for lane in range(count):
        for column in range(x.shape[1]):
            panel[column, lane] = entry(x, start + lane, column)


@inline
def lanes_to_rows(panel: Array, start: int, count: int, out: Array, addend: Array) -> None:
    """The reverse of `rows_to_lanes`, plus the same rows of `addend` if it has any."""
    for lane in range(count):
        for column in range(out.shape[1]):
            value = entry(panel, column, lane)
            if addend.shape[0]:
                value += entry(addend, start + lane, column)
            out[start + lane, column] = value


@inline
def multiply_block(
    zero: Lanes,
    a: Array,
    b: Array,
    out: Array,
    alpha: float,
    addend: Array,
    beta: float,
    diagonal: int,
    panel: Array,
    tile: Array,
    slots: Array,
) -> None:
    """out = alpha·a @ b + beta·addend, for `a` and `b` of any strides. An empty addend is 0.

    Entries more than `diagonal` places below the main diagonal may be left unwritten. If `slots`
    has rows, `a` is transposed, and is packed there. A double panel takes ¾ of its width at most.
    """
    lanes, inner = width(zero), b.shape[0]
    adjacent = b.strides[1] == b.itemsize
    strip = _SHORT_STRIP if vector_bytes(zero) > _PANEL_REGISTERS * REGISTER_BYTES else STRIP
    for first in range(0, max(inner, 1), panel.shape[0]):
        depth = min(panel.shape[0], inner - first)
        if slots.shape[0]:
            _pack_strips(a.T[first : first + depth], strip, slots)
        for column in range(0, b.shape[1], lanes):
            count = min(lanes, b.shape[1] - column)
            rows = min(a.shape[0], column + count + diagonal)
            if rows <= 0:
                continue
            if adjacent:
                for step in range(depth):
                    prefetch(zero, b, first + step + 16, column)
                    store(load(zero, b, first + step, column, count), panel, step, 0, lanes)
            else:
                rows_to_lanes(zero, b[first : first + depth].T, column, count, panel)
            for row in range(0, rows, strip):
                for offset in range(strip):
                    prefetch(zero, out, row + offset, column)
                source = slots[row // strip * depth :].T if slots.shape[0] else a[row:, first:]
                if strip == STRIP:
                    multiply_strip(zero, source, 0, 0, depth, panel, tile, 0)
                else:
                    _multiply_short_strip(zero, source, depth, panel, tile)
                for offset in range(min(strip, rows - row)):
                    value = alpha * load(zero, tile, offset, 0, lanes)
                    if first:
                        value += load(zero, out, row + offset, column, count)
                    elif addend.size:
                        value += beta * load(zero, addend, row + offset, column, count)
                    store(value, out, row + offset, column, count)

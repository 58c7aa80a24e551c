"""Dense products.

They run on our own tiles rather than a BLAS, so that they share the one pool of threads and
give the same bits at any thread count.
"""

from torch import Tensor

from fastgc_kernels.cpu.jit import Array, Kernel, optional, span
from fastgc_kernels.cpu.simd import load, register_lanes, store, widen, width, zeros
from fastgc_kernels.cpu.threads import count_tasks
from fastgc_kernels.cpu.tiles import (
    FLOPS_PER_NS,
    SLOT,
    STRIP,
    multiply_block,
    panel_lanes,
    panel_scratch,
)

# Long runs of the tile matter more than a panel that stays in the first-level cache.
_DEPTH, _PANEL_BYTES = 2048, 256 << 10
_BLOCK_ROWS = 64 * STRIP
_TASK_ROWS = 20 * STRIP
"""Each task packs the whole of `b`, which fewer rows would not repay."""


def matmul(
    a: Tensor,
    b: Tensor,
    out: Tensor,
    alpha: float = 1.0,
    addend: Tensor | None = None,
    beta: float = 1.0,
) -> None:
    """out = alpha·a @ b + beta·addend. `a` and `b` may be transposed, and `addend` may be `out`."""
    _product(a, b, out, alpha, addend, beta, False)


def gram(x: Tensor, out: Tensor) -> None:
    """out = xᵀx, in half the work of a general product."""
    _product(x.T, x, out, 1.0, None, 0.0, True)
    _mirror(1, out)


def _product(
    a: Tensor, b: Tensor, out: Tensor, alpha: float, addend: Tensor | None, beta: float, upper: bool
) -> None:
    (rows, inner), columns = a.shape, b.shape[1]
    lanes, itemsize = panel_lanes(out, columns), out.dtype.itemsize
    if lanes < columns <= register_lanes(out, 3):
        lanes = register_lanes(out, 4)
    packed = a.stride(1) != 1 and a.stride(0) == 1
    depth = max(1, min(inner, _DEPTH // (1 + packed), _PANEL_BYTES // (lanes * itemsize)))
    slots = panel_scratch(out, SLOT, packed * depth * -(-min(rows, _BLOCK_ROWS) // 4))
    scratch = lanes, panel_scratch(out, lanes, depth), panel_scratch(out, lanes, STRIP), slots
    terms = float(alpha), optional(addend, out, 2), float(beta)

    duration = rows * inner * max(columns, lanes) * itemsize / (2 * FLOPS_PER_NS)
    n_blocks = count_tasks(duration, 1 << (rows // _TASK_ROWS).bit_length() >> 1)
    # With too few rows to share out, the inner dimension is cut too.
    n_parts = count_tasks(duration, inner // max(512, 8 * rows))
    n_parts = 1 << max(n_parts // n_blocks, min(n_parts, 2)).bit_length() >> 1
    if n_parts == 1:
        _by_rows(n_blocks, a, b, out, *terms, upper, 1, *scratch)
    else:
        parts, plain = out.new_zeros(n_parts * rows, columns), (1.0, optional(None, out, 2), 0.0)
        _by_rows(n_blocks * n_parts, a, b, parts, *plain, upper, n_parts, *scratch)
        _add_parts(1, parts, out, *terms, register_lanes(out))


@Kernel
def _by_rows(
    task: int,
    n_tasks: int,
    a: Array,
    b: Array,
    out: Array,
    alpha: float,
    addend: Array,
    beta: float,
    upper: bool,
    n_parts: int,
    lanes: int,
    panel: Array,
    tile: Array,
    slots: Array,
) -> None:
    """`out` stacks `n_parts` results, each over its own share of the inner dimension."""
    zero, part = zeros(out, lanes), task % n_parts
    first, last = span(part, n_parts, a.shape[1], 1)
    start, stop = span(task // n_parts, n_tasks // n_parts, a.shape[0], 2 * STRIP)
    for row in range(start, stop, _BLOCK_ROWS):
        end, stacked = min(row + _BLOCK_ROWS, stop), part * a.shape[0]
        multiply_block(
            zero,
            a[row:end, first:last],
            b[first:last],
            out[stacked + row : stacked + end],
            alpha,
            addend[row:end],
            beta,
            -row if upper else a.shape[0],
            panel,
            tile,
            slots,
        )


@Kernel
def _add_parts(
    task: int,
    n_tasks: int,
    parts: Array,
    out: Array,
    alpha: float,
    addend: Array,
    beta: float,
    lanes: int,
) -> None:
    zero = widen(zeros(out, lanes))
    for row in range(out.shape[0]):
        for column in range(0, out.shape[1], width(zero)):
            count, value = out.shape[1] - column, zero
            for stacked in range(row, parts.shape[0], out.shape[0]):
                value += alpha * load(zero, parts, stacked, column, count)
            if addend.size:
                value += beta * load(zero, addend, row, column, count)
            store(value, out, row, column, count)


@Kernel
def _mirror(task: int, n_tasks: int, out: Array) -> None:
    for start in range(0, out.shape[0], 16):  # Sixteen columns at a time share cache lines.
        for row in range(start, out.shape[0]):
            for column in range(start, min(start + 16, row)):
                out[row, column] = out[column, row]

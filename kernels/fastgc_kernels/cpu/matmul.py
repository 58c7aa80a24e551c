"""Dense products.

They run on our own tiles rather than a BLAS, so that they share the one pool of threads and
give the same bits at any thread count.
"""

from torch import Tensor

from fastgc_kernels.cpu.jit import Array, Kernel, optional, span
from fastgc_kernels.cpu.simd import load, store, widen, width, zeros
from fastgc_kernels.cpu.threads import count_tasks
from fastgc_kernels.cpu.tiles import (
    FLOPS_PER_NS,
    STRIP,
    multiply_block,
    panel_lanes,
    panel_scratch,
)

# A block of this many rows stays in the second-level cache while the panels pass over it.
_BLOCK_ROWS = 64 * STRIP
# With a result this small there are too few rows to share out, so the inner dimension is cut.
_SMALL_RESULT = 128 * 128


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
    lanes = panel_lanes(out, columns)
    duration = rows * inner * max(columns, lanes) * out.element_size() / (2 * FLOPS_PER_NS)
    scratch = lanes, panel_scratch(out, lanes), panel_scratch(out, lanes, STRIP)
    terms = float(alpha), optional(addend, out, 2), float(beta)
    if rows * columns > _SMALL_RESULT or inner <= 4 * max(rows, _BLOCK_ROWS):
        n_tasks = count_tasks(duration, -(-rows // (10 * STRIP)))
        _by_rows(n_tasks, a, b, out, *terms, upper, 1, *scratch)
    else:
        n_parts = count_tasks(duration, inner // _BLOCK_ROWS)
        parts = out.new_zeros(n_parts * rows, columns)
        _by_rows(n_parts, a, b, parts, 1.0, optional(None, out, 2), 0.0, upper, n_parts, *scratch)
        _add_parts(1, parts, out, *terms, lanes)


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
) -> None:
    """`out` stacks `n_parts` results, each over its own share of the inner dimension."""
    zero, part = zeros(out, lanes), task % n_parts
    first, last = span(part, n_parts, a.shape[1], 1)
    start, stop = span(task // n_parts, n_tasks // n_parts, a.shape[0], STRIP)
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

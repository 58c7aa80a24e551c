"""Single passes over the rows of a matrix: scaled sums, norms and reductions."""

import numpy as np
import torch
from torch import Tensor

from fastgc_kernels.arguments import NORM_FLOOR, Noise
from fastgc_kernels.cpu.jit import Array, Kernel, inline, optional, span
from fastgc_kernels.cpu.simd import Lanes, load, register_lanes, store, total, widen, width, zeros
from fastgc_kernels.cpu.simd_math import absorb, gaussian
from fastgc_kernels.cpu.threads import count_tasks


def row_tasks(x: Tensor, passes: float = 1.0) -> int:
    """Tasks for work that costs as much as reading `x` this many times."""
    return count_tasks(passes * x.shape[0] * (2 + x.shape[1] / 6), x.shape[0])


def combine(
    x: Tensor,
    out: Tensor,
    alpha: float = 1.0,
    addend: Tensor | None = None,
    beta: float = 1.0,
    *,
    row_scale: Tensor | None = None,
) -> None:
    """out = alpha·row_scale ∘ x + beta·addend. `out` may be either input."""
    terms = float(alpha), optional(row_scale, x), optional(addend, x, 2), float(beta)
    _combine(row_tasks(x, 2), x, out, *terms, register_lanes(x))


def row_dots(a: Tensor, b: Tensor, out: Tensor) -> None:
    """out_i = ⟨a_i, b_i⟩."""
    _row_dots(row_tasks(a, 2), a, b, out, register_lanes(a))


def inner(a: Tensor, b: Tensor) -> Tensor:
    """⟨a, b⟩ over all entries, in float64."""
    parts = np.empty(row_tasks(a, 2))
    _inner(len(parts), a, b, parts, register_lanes(a))
    return torch.from_numpy(np.asarray(parts.sum()))


def column_sums(x: Tensor) -> Tensor:
    """In float64."""
    parts = np.zeros((row_tasks(x), x.shape[1]))
    _column_sums(len(parts), x, parts, register_lanes(x))
    return torch.from_numpy(parts.sum(axis=0))


def normalize_rows(x: Tensor, out: Tensor, norms: Tensor, noise: Noise | None = None) -> None:
    """Scale rows to length 1, then add the noise. `norms` gets their lengths, unclamped."""
    deviation, seed, epoch, first_node = noise or (0.0, 0, 0, 0)
    settings = float(deviation), seed, int(epoch), first_node
    _normalize_rows(
        row_tasks(x, 6 if deviation else 2), x, out, norms, *settings, register_lanes(x)
    )


def normalize_rows_backward(x: Tensor, norms: Tensor, gradient: Tensor, out: Tensor) -> None:
    """The gradient for `x`, from that of its unit rows. `out` may be `x` or `gradient`."""
    _normalize_rows_backward(row_tasks(x, 3), x, norms, gradient, out, register_lanes(x))


@inline
def _dot(zero: Lanes, a: Array, b: Array, row: int) -> float:
    """In float64, where squares of float32 values neither overflow nor vanish."""
    wide = sums = more = widen(zero)
    pairs = a.shape[1] - a.shape[1] % (2 * width(zero))
    for column in range(0, pairs, 2 * width(zero)):  # Two sums hide the adder's latency.
        after, count = column + width(zero), width(zero)
        sums += load(wide, a, row, column, count) * load(wide, b, row, column, count)
        more += load(wide, a, row, after, count) * load(wide, b, row, after, count)
    for column in range(pairs, a.shape[1], width(zero)):
        count = a.shape[1] - column
        sums += load(wide, a, row, column, count) * load(wide, b, row, column, count)
    return total(sums + more)


@Kernel
def _combine(
    task: int,
    n_tasks: int,
    x: Array,
    out: Array,
    alpha: float,
    row_scale: Array,
    addend: Array,
    beta: float,
    lanes: int,
) -> None:
    zero = zeros(x, lanes)
    for row in range(*span(task, n_tasks, x.shape[0], 1)):
        scale = alpha * row_scale[row] if len(row_scale) else alpha
        for column in range(0, x.shape[1], width(zero)):
            count = x.shape[1] - column
            value = scale * load(zero, x, row, column, count)
            if addend.shape[0]:
                value += beta * load(zero, addend, row, column, count)
            store(value, out, row, column, count)


@Kernel
def _row_dots(task: int, n_tasks: int, a: Array, b: Array, out: Array, lanes: int) -> None:
    for row in range(*span(task, n_tasks, a.shape[0], 1)):
        out[row] = _dot(zeros(a, lanes), a, b, row)


@Kernel
def _inner(task: int, n_tasks: int, a: Array, b: Array, parts: Array, lanes: int) -> None:
    part = 0.0
    for row in range(*span(task, n_tasks, a.shape[0], 1)):
        part += _dot(zeros(a, lanes), a, b, row)
    parts[task] = part


@Kernel
def _column_sums(task: int, n_tasks: int, x: Array, parts: Array, lanes: int) -> None:
    zero = widen(zeros(x, lanes))
    start, stop = span(task, n_tasks, x.shape[0], 1)
    for first in range(start, stop, 16):  # Sixteen rows are summed in registers at a time.
        for column in range(0, x.shape[1], width(zero)):
            count = x.shape[1] - column
            sums = load(zero, parts, task, column, count)
            for row in range(first, min(first + 16, stop)):
                sums += load(zero, x, row, column, count)
            store(sums, parts, task, column, count)


@Kernel
def _normalize_rows(
    task: int,
    n_tasks: int,
    x: Array,
    out: Array,
    norms: Array,
    deviation: float,
    seed: int,
    epoch: int,
    first_node: int,
    lanes: int,
) -> None:
    zero, stream = zeros(x, lanes), absorb(absorb(np.uint64(0), seed), epoch)
    for row in range(*span(task, n_tasks, x.shape[0], 1)):
        norms[row] = np.sqrt(_dot(zero, x, x, row))
        scale, key = 1 / max(norms[row], NORM_FLOOR), absorb(stream, first_node + row)
        for column in range(0, x.shape[1], width(zero)):
            count = x.shape[1] - column
            value = scale * load(zero, x, row, column, count)
            if deviation:
                value += deviation * gaussian(zero, key, column)
            store(value, out, row, column, count)


@Kernel
def _normalize_rows_backward(
    task: int, n_tasks: int, x: Array, norms: Array, gradient: Array, out: Array, lanes: int
) -> None:
    zero = zeros(x, lanes)
    for row in range(*span(task, n_tasks, x.shape[0], 1)):
        scale = 1 / max(norms[row], NORM_FLOOR)
        # A clamped norm is a constant, so nothing is taken off along the row.
        along = scale * _dot(zero, x, gradient, row) if norms[row] >= NORM_FLOOR else 0.0
        for column in range(0, x.shape[1], width(zero)):
            count = x.shape[1] - column
            unit = scale * load(zero, x, row, column, count)
            value = scale * (load(zero, gradient, row, column, count) - along * unit)
            store(value, out, row, column, count)

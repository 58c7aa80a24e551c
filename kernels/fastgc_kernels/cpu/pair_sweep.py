"""A function of every pair of rows, summed tile by tile: the core of the N × N losses."""

import math

import numpy as np
from torch import Tensor

from fastgc_kernels.arguments import Csr, PairFunction
from fastgc_kernels.cpu.jit import Array, Kernel, Scratch, inline, optional, span
from fastgc_kernels.cpu.simd import Lanes, entry, if_less, load, store, widen, width, zeros
from fastgc_kernels.cpu.simd_math import exp, log
from fastgc_kernels.cpu.threads import count_tasks
from fastgc_kernels.cpu.tiles import (
    FLOPS_PER_NS,
    STRIP,
    multiply_strip,
    panel_lanes,
    panel_scratch,
    rows_to_lanes,
)

_TILE_ROWS = 12 * STRIP
_SQUARE, _SIGMOID = int(PairFunction.SQUARE), int(PairFunction.SIGMOID)
_LOGSUMEXP = int(PairFunction.LOGSUMEXP)
_LOWEST = -3e38
"""Finite, so that a row of skipped pairs gives exp(−∞) and not exp(NaN)."""
_NO_EDGES = np.empty(0, np.int64), np.empty(0, np.int32)


def pair_sweep(
    function: PairFunction,
    own: Tensor,
    other: Tensor,
    sums: Tensor | None,
    pull: Tensor | None,
    scale: float = 1.0,
    shift: float = 0.0,
    *,
    diagonal: bool = False,
    edges: Csr | None = None,
    logsumexps: Tensor | None = None,
    weights: Tensor | None = None,
) -> None:
    """For each row i of `own`, sum `function` over the rows j of `other`.

    `sums` gets the sums, and `pull` their derivatives Σ_j f′(t_ij)·other_j. The `diagonal` and the
    entries of `edges`, whose rows are sorted, are left out. SQUARE keeps them instead, and
    subtracts their weights (1 on the diagonal) from the logits.
    """
    (rows, columns), lanes = own.shape, panel_lanes(own)
    products = 1 if pull is None else 2
    per_pair = (products * columns + 16) * own.element_size() / (2 * FLOPS_PER_NS)
    _pair_sweep(
        count_tasks(rows * other.shape[0] * per_pair, -(-rows // lanes)),
        int(function),
        own,
        other,
        optional(None if sums is None else sums[None], own, 2),
        optional(pull, own, 2),
        float(scale),
        float(shift),
        diagonal,
        *(_NO_EDGES if edges is None else edges[:2]),
        optional(edges and edges.values, own),
        optional(logsumexps, own),
        optional(weights, own),
        lanes,
        panel_scratch(own, lanes, columns),
        panel_scratch(own, lanes, _TILE_ROWS),
        panel_scratch(own, lanes, STRIP),
        panel_scratch(own, lanes, columns),
        Scratch(1, lanes, np.dtype(np.int64)),
    )


@inline
def _apply(
    function: int,
    zero: Lanes,
    tile: Array,
    rows: int,
    shift: float,
    highest: Lanes,
    logsumexps: Array,
    weights: Array,
) -> Lanes:
    """Replace logits by the function's derivative, and return the sum of its values."""
    lanes, values = width(zero), zero
    for row in range(rows):
        logit = load(zero, tile, row, 0, lanes) - shift
        if function == _SQUARE:
            values += logit * logit
            slope = logit + logit
        elif function == _SIGMOID:
            small = exp(if_less(logit, 0.0, logit, zero - logit))
            share = 1.0 / (1.0 + small)
            values += if_less(logit, 0.0, small * share, share)
            slope = small * share * share
        elif function == _LOGSUMEXP:
            slope = exp(logit - highest)
            values += slope
        else:
            # Rounding can leave a logit just above the logsumexp that includes it.
            excess = logit - logsumexps[row]
            slope = weights[row] * exp(if_less(excess, 0.0, excess, 0.0))
        store(slope, tile, row, 0, lanes)
    return values


@Kernel
def _pair_sweep(
    task: int,
    n_tasks: int,
    function: int,
    own: Array,
    other: Array,
    sums: Array,
    pull: Array,
    scale: float,
    shift: float,
    diagonal: bool,
    indptr: Array,
    indices: Array,
    targets: Array,
    logsumexps: Array,
    weights: Array,
    lanes: int,
    panel: Array,
    tile: Array,
    strip: Array,
    pulled: Array,
    cursors: Array,
) -> None:
    # Each own row has a lane, so no sum crosses lanes, and a tile is the next product's panel.
    zero, columns = zeros(own, lanes), own.shape[1]
    begin, end = span(task, n_tasks, own.shape[0], lanes)
    for start in range(begin, end, lanes):
        count = min(lanes, end - start)
        rows_to_lanes(zero, own, start, count, panel)
        for column in range(columns):
            store(zero, pulled, column, 0, lanes)
        for lane in range(count if len(indptr) else 0):
            cursors[0, lane] = indptr[start + lane]
        running, highest = widen(zero), zero + _LOWEST

        for first in range(0, other.shape[0], _TILE_ROWS):
            rows = min(_TILE_ROWS, other.shape[0] - first)
            for row in range(0, rows, STRIP):
                multiply_strip(zero, other, first + row, 0, columns, panel, tile, row)
            for row in range(rows):
                store(scale * load(zero, tile, row, 0, lanes), tile, row, 0, lanes)
            if diagonal:
                for node in range(max(first, start), min(first + rows, start + count)):
                    tile[node - first, node - start] -= 1 if function == _SQUARE else math.inf
            for lane in range(count if len(indptr) else 0):
                place = cursors[0, lane]
                while place < indptr[start + lane + 1] and indices[place] < first + rows:
                    target = targets[place] if len(targets) else 1
                    tile[indices[place] - first, lane] -= (
                        target if function == _SQUARE else math.inf
                    )
                    place += 1
                cursors[0, lane] = place

            fade = zero + 1.0
            if function == _LOGSUMEXP:
                earlier = highest
                for row in range(rows):
                    logit = load(zero, tile, row, 0, lanes) - shift
                    highest = if_less(highest, logit, logit, highest)
                fade = exp(earlier - highest)
            values = _apply(
                function, zero, tile, rows, shift, highest, logsumexps[first:], weights[first:]
            )
            running = running * widen(fade) + widen(values)

            for column in range(0, columns if pull.shape[0] else 0, STRIP):
                multiply_strip(zero, other.T, column, first, rows, tile, strip, 0)
                for offset in range(min(STRIP, columns - column)):
                    so_far = fade * load(zero, pulled, column + offset, 0, lanes)
                    value = so_far + load(zero, strip, offset, 0, lanes)
                    store(value, pulled, column + offset, 0, lanes)

        store(1.0 / running if function == _LOGSUMEXP else widen(zero + 1.0), strip, 0, 0, lanes)
        for lane in range(count if pull.shape[0] else 0):
            for column in range(columns):
                pull[start + lane, column] = entry(pulled, column, lane) * entry(strip, 0, lane)
        if sums.shape[0]:
            if function == _LOGSUMEXP:
                running = widen(highest) + log(running) + running * 0.0  # Keeps a NaN a NaN.
            store(running, sums, 0, start, count)

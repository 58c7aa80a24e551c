"""A function of every pair of rows, summed tile by tile: the core of the N × N losses.

As in flash attention, a program keeps some rows of `own` and their pull in registers while tiles
of `other` stream past. Rows too wide for that are taken in slices, and their pull is summed in
memory. Marked pairs are changed inside the tiles: correcting the sums afterwards would cancel.
"""

import math
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from fastgc_kernels.arguments import Csr, PairFunction
from fastgc_kernels.triton.edge_words import bit, count_bits, edge_words, first_at_least
from fastgc_kernels.triton.launch import (
    Matrix,
    arithmetic,
    blocks,
    doubles,
    launch,
    matrix,
    share_out,
    vector_length,
)
from fastgc_kernels.triton.tiles import (
    add_product,
    add_to_tile,
    exactly,
    load_tile,
    own_part,
    span,
    store_tile,
)


class Tiling(NamedTuple):
    height: int
    """Rows of `own`."""
    breadth: int
    """Rows of `other`: at most 64, the bits of a word."""
    width: int
    sliced: bool
    """Whether it takes rows that are wider than `width`."""
    num_warps: int
    num_stages: int


# The first that can hold the rows is used. All fit in 99 KiB of shared memory.
_TILINGS = {
    "full": [
        Tiling(64, 32, 32, False, 4, 2),
        Tiling(64, 32, 64, False, 4, 2),
        Tiling(128, 32, 32, True, 8, 2),
    ],
    "tf32": [
        Tiling(64, 64, 32, False, 4, 2),
        Tiling(64, 32, 128, False, 4, 2),
        Tiling(128, 64, 32, True, 8, 3),
    ],
    "bfloat16": [
        Tiling(64, 64, 32, False, 4, 3),
        Tiling(128, 64, 128, False, 8, 3),
        Tiling(128, 64, 64, True, 8, 3),
    ],
    "float64": [Tiling(64, 32, 16, True, 4, 2)],
}
_HOPPER_TILINGS = _TILINGS | {
    "full": [
        *_TILINGS["full"][:2],
        Tiling(128, 32, 128, False, 8, 2),
        Tiling(128, 64, 32, True, 8, 2),
    ],
    "tf32": [_TILINGS["tf32"][0], Tiling(128, 64, 128, False, 8, 2), _TILINGS["tf32"][2]],
}
_WEIGHTED_BREADTH = 16
"""Gathering the edges' weights takes an address for each pair, and registers are short."""

_SQUARE = tl.constexpr(int(PairFunction.SQUARE))
_SIGMOID = tl.constexpr(int(PairFunction.SIGMOID))
_LOGSUMEXP = tl.constexpr(int(PairFunction.LOGSUMEXP))
_LOWEST = tl.constexpr(-3e38)
"""Finite, so that a row of skipped pairs gives exp(−∞) and not exp(NaN)."""
_LOG2_E = tl.constexpr(math.log2(math.e))
_MERGE_HEIGHT, _MERGE_WIDTH = 32, 64
_ROW_MULTIPLE = 16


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
    precision: str = "full",
) -> None:
    """For each row i of `own`, sum `function` over the rows j of `other`.

    `sums` gets the sums, and `pull` their derivatives Σ_j f′(t_ij)·other_j. The `diagonal` and the
    entries of `edges`, whose rows are sorted, are left out. SQUARE keeps them instead, and
    subtracts their weights (1 on the diagonal) from the logits. No pair may be marked twice.
    """
    precision, (size, columns) = arithmetic(own, precision), own.shape
    tiling = next(each for each in tilings(own)[precision] if each.sliced or columns <= each.width)
    targets = edges.values if edges is not None and function == PairFunction.SQUARE else None
    if targets is not None:
        tiling = tiling._replace(breadth=_WEIGHTED_BREADTH)
    down = blocks(size, tiling.height)
    n_parts, length = share_out(len(other), tiling.breadth, down, least=2)
    totals, peaks = doubles(own, 2, n_parts, size)
    pulls = pull if pull is None or n_parts == 1 else pull.new_empty(n_parts, size, columns)

    marks: tuple[Tensor | None, ...] = (None,) * 4
    if edges is not None and len(edges.indices):
        marks = edges.indptr, edges.indices, edge_words(edges, tiling.breadth), targets
    flipped = None
    own, other = (_packed(x, precision) for x in (own, other))
    if precision == "tf32" and pull is not None:
        # TF32 tensor cores read both operands along the dimension that is summed over.
        flipped = _packed(other.T, precision)

    launch(
        _sweep,
        (down, n_parts),
        *map(matrix, (own, other, flipped, pulls)),
        totals,
        peaks,
        *marks,
        logsumexps,
        weights,
        float(scale),
        float(shift),
        length,
        int(function),
        bool(diagonal),
        precision,
        **tiling._asdict(),
    )
    softmax = function == PairFunction.LOGSUMEXP
    if n_parts == 1 and not softmax:
        pulls = pull = None  # It is complete already.
    if sums is not None or pull is not None:
        grid = (
            blocks(size, _MERGE_HEIGHT) * (1 if pull is None else blocks(columns, _MERGE_WIDTH)),
        )
        results = matrix(pulls), sums, matrix(pull), size, n_parts, softmax
        launch(_merge, grid, totals, peaks, *results, _MERGE_HEIGHT, _MERGE_WIDTH)


def tilings(x: Tensor) -> dict[str, list[Tiling]]:
    return _HOPPER_TILINGS if is_hopper(x) else _TILINGS


def is_hopper(x: Tensor) -> bool:
    return x.is_cuda and torch.cuda.get_device_capability(x.device)[0] == 9


def _packed(x: Tensor, precision: str) -> Tensor:
    """`x`, or a copy padded with zeros, whose rows can go straight to shared memory as vectors."""
    dtype = torch.bfloat16 if precision == "bfloat16" else x.dtype
    if dtype == x.dtype and vector_length(x, -1) > 1:
        return x
    packed = x.new_zeros(len(x), blocks(x.shape[1], _ROW_MULTIPLE) * _ROW_MULTIPLE, dtype=dtype)
    packed[:, : x.shape[1]] = x
    return packed


@triton.jit
def _next_entries(
    indices: tl.tensor, words: tl.tensor, cursors: tl.tensor, ends: tl.tensor
) -> tuple:
    """The column and the word at each row's cursor. A finished row has an empty word."""
    more = cursors < ends
    return tl.load(indices + cursors, more, 0), tl.load(words + cursors, more, 0)


@triton.jit
def _mark(
    logits: tl.tensor,
    word: tl.tensor,
    diagonal_word: tl.tensor,
    targets: tl.tensor,
    cursors: tl.tensor,
    function: tl.constexpr,
) -> tl.tensor:
    """Leave out the pairs whose bits are set or, for SQUARE, subtract their weights."""
    places, both = tl.arange(0, logits.shape[1])[None, :], (word | diagonal_word)[:, None]
    # The compiler knows which half each register needs, so this halves the integer work.
    halves = tl.where(places < 32, both.to(tl.int32), (both >> 32).to(tl.int32))
    marked = (halves & (1 << (places & 31))) != 0
    if function != _SQUARE:
        logits = tl.where(marked, float("-inf"), logits)
    elif targets is None:
        logits = tl.where(marked, logits - 1, logits)
    else:
        bits = bit(places)
        entries = cursors[:, None] + count_bits(word[:, None] & (bits - 1))
        target = tl.load(targets + entries, (word[:, None] & bits) != 0, 1.0)
        logits = tl.where(marked, logits - target, logits)
    return logits


@triton.jit
def _apply(logits: tl.tensor, peak: tl.tensor, function: tl.constexpr) -> tuple:
    """The function's values and derivatives, but for the weights of SOFTMAX_TRANSPOSED.

    Exponents come in base 2, in which a power is one instruction.
    """
    if function == _SQUARE:
        values, slopes = logits * logits, logits + logits
    elif function == _SIGMOID:
        small = tl.exp2(-tl.abs(logits))
        root = tl.rsqrt(1 + small)  # A division would spend instructions on checking its range.
        share = root * root
        values, slopes = tl.where(logits < 0, small * share, share), small * share * share
    elif function == _LOGSUMEXP:
        slopes = tl.exp2(logits - peak[:, None])
        values = slopes
    else:
        # Rounding can leave a logit just above the logsumexp that includes it.
        slopes = tl.exp2(tl.where(logits > 0, 0.0, logits))
        values = tl.full(logits.shape, 0, logits.dtype)
    return values, slopes


@triton.jit
def _load_others(
    other: Matrix, flipped: Matrix, others: tl.tensor, columns: tl.tensor
) -> tl.tensor:
    if flipped is None:
        tile = load_tile(other, others, columns)
    else:
        tile = tl.trans(load_tile(flipped, columns, others))
    return tile


@triton.jit
def _sweep(
    own: Matrix,
    other: Matrix,
    flipped: Matrix,
    pulls: Matrix,
    totals: tl.tensor,
    peaks: tl.tensor,
    indptr: tl.tensor,
    indices: tl.tensor,
    words: tl.tensor,
    targets: tl.tensor,
    logsumexps: tl.tensor,
    weights: tl.tensor,
    scale: tl.float64,
    shift: tl.float64,
    length: tl.int64,
    function: tl.constexpr,
    diagonal: tl.constexpr,
    precision: tl.constexpr,
    height: tl.constexpr,
    breadth: tl.constexpr,
    width: tl.constexpr,
    sliced: tl.constexpr,
) -> None:
    """One part's sums and pull. For LOGSUMEXP both are relative to 2^peak."""
    dtype: tl.constexpr = tl.float64 if precision == "float64" else tl.float32
    unit = exactly(1.0 if function == _SQUARE else _LOG2_E, tl.float64)
    factor = (unit * exactly(scale, tl.float64)).to(dtype)
    offset = (unit * exactly(shift, tl.float64)).to(dtype)
    rows, columns = span(tl.program_id(0), height), tl.arange(0, width)
    inside = rows < own.rows
    part, start, stop = own_part(length, other.rows)
    total, peak = tl.full((height,), 0, tl.float64), tl.full((height,), _LOWEST, dtype)
    nothing = tl.full((height,), 0, tl.int64)
    cursors = nothing
    if indptr is not None:
        ends = tl.load(indptr + rows + 1, inside, 0).to(tl.int64)
        cursors = first_at_least(indices, tl.load(indptr + rows, inside, 0) + nothing, ends, start)
        next_column, next_word = _next_entries(indices, words, cursors, ends)
    if not sliced:
        own_tile, pull = load_tile(own, rows, columns), tl.full((height, width), 0, dtype)

    # Given a way around the loop, ptxas would wait for each tensor-core instruction in turn.
    tl.assume(start < stop)
    for first in range(start, stop, breadth):
        others = first + tl.arange(0, breadth)
        present = tl.arange(0, breadth) < tl.minimum(stop - first, breadth).to(tl.int32)
        products = tl.full((height, breadth), 0, dtype)
        if sliced:
            for left in range(0, own.columns, width):
                own_slice = load_tile(own, rows, left + columns)
                other_slice = load_tile(other, others, left + columns)
                products = add_product(own_slice, tl.trans(other_slice), products, precision)
        else:
            other_tile = load_tile(other, others, columns)
            products = add_product(own_tile, tl.trans(other_tile), products, precision)

        # Beyond the last row of `other` the products are 0, and the offset makes them count for 0.
        offsets = tl.where(present, offset, 0.0 if function == _SQUARE else float("inf"))
        if logsumexps is not None:
            offsets += unit.to(dtype) * tl.load(logsumexps + others, present, 0.0)
        logits = products * factor - offsets[None, :]

        word, diagonal_word = nothing, nothing
        if indptr is not None:
            word = tl.where(next_column < first + breadth, next_word, 0)
        if diagonal:
            crossed = (rows >= first) & (rows < tl.minimum(first + breadth, stop))
            diagonal_word = tl.where(crossed, bit(rows & (breadth - 1)), 0)
        if diagonal or indptr is not None:
            logits = _mark(logits, word, diagonal_word, targets, cursors, function)
        if indptr is not None:
            cursors += count_bits(word)
            next_column, next_word = _next_entries(indices, words, cursors, ends)

        fade = tl.full((height,), 1, dtype)
        if function == _LOGSUMEXP:
            earlier = peak
            peak = tl.maximum(peak, tl.max(logits, 1))
            fade = tl.exp2(earlier - peak)
        values, slopes = _apply(logits, peak, function)
        total = total * fade + tl.sum(values, 1)
        if weights is not None:
            slopes *= tl.load(weights + others, present, 0.0)[None, :]

        if pulls is not None:
            if sliced:
                for left in range(0, pulls.columns, width):
                    tile = _load_others(other, flipped, others, left + columns)
                    more = add_product(slopes, tile, tl.full((height, width), 0, dtype), precision)
                    started = first > start
                    add_to_tile(pulls, rows, left + columns, more, part, started, fade[:, None])
                tl.debug_barrier()
            else:
                if flipped is not None:
                    other_tile = _load_others(other, flipped, others, columns)
                pull = add_product(slopes, other_tile, pull * fade[:, None], precision)

    tl.store(totals + part * own.rows + rows, total, inside)
    tl.store(peaks + part * own.rows + rows, peak, inside)
    if pulls is not None and not sliced:
        store_tile(pulls, rows, columns, pull, part)


@triton.jit(do_not_specialize=["size", "n_parts"])
def _merge(
    totals: tl.tensor,
    peaks: tl.tensor,
    pulls: Matrix,
    sums: tl.tensor,
    pull: Matrix,
    size: tl.int64,
    n_parts: tl.int64,
    softmax: tl.constexpr,
    height: tl.constexpr,
    width: tl.constexpr,
) -> None:
    """Add up the parts in order. A lone part of `pulls` may be `pull` itself."""
    down = tl.cdiv(size, height)
    rows, columns = span(tl.program_id(0) % down, height), span(tl.program_id(0) // down, width)
    inside = rows < size
    total, peak = tl.full((height,), 0, tl.float64), tl.full((height,), _LOWEST, tl.float64)
    tile = tl.full((height, width), 0, tl.float64)
    for part in range(n_parts):
        share = tl.full((height,), 1, tl.float64)
        if softmax:
            earlier, part_peak = peak, tl.load(peaks + part * size + rows, inside, 0.0)
            peak = tl.maximum(peak, part_peak)
            fade, share = tl.exp2(earlier - peak), tl.exp2(part_peak - peak)
            total, tile = total * fade, tile * fade[:, None]
        total += share * tl.load(totals + part * size + rows, inside, 1.0)
        if pull is not None:
            tile += share[:, None] * load_tile(pulls, rows, columns, part)
    if softmax:
        tile *= (1 / total)[:, None]
        total = peak / exactly(_LOG2_E, tl.float64) + tl.log(total)
    if pull is not None:
        store_tile(pull, rows, columns, tile)
    if sums is not None and tl.program_id(0) < down:
        tl.store(sums + rows, total, inside)

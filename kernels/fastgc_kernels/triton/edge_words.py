"""The entries of a CSR matrix as bit masks, which a sweep over tiles reads with no inner loop.

An entry's word has a bit for it and for each later entry of its row in the same tile of columns.
So a row's cursor needs one word for each tile, and then skips as many entries as that has bits.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fastgc_kernels.arguments import Csr
from fastgc_kernels.triton.launch import blocks, launch
from fastgc_kernels.triton.tiles import span

_ENTRIES = 128


def edge_words(edges: Csr, tile_columns: int) -> Tensor:
    """One int64 for each entry, for tiles of up to 64 columns."""
    size = len(edges.indices)
    words = edges.indices.new_empty(size, dtype=torch.int64)
    sizes = edges.n_rows, size, tile_columns, _ENTRIES
    launch(_edge_words, (blocks(size, _ENTRIES),), edges.indptr, edges.indices, words, *sizes)
    return words


@triton.jit
def first_at_least(
    ascending: tl.tensor, low: tl.tensor, high: tl.tensor, bound: tl.tensor
) -> tl.tensor:
    """For each range of places, the first whose value reaches `bound`, or else `high`."""
    longest = tl.max(high - low)
    while longest > 0:
        middle, searching = (low + high) >> 1, low < high
        short = searching & (tl.load(ascending + middle, searching, 0) < bound)
        low, high = tl.where(short, middle + 1, low), tl.where(short, high, middle)
        longest >>= 1
    return low


@triton.jit
def bit(places: tl.tensor) -> tl.tensor:
    """Words with one bit set, for places from 0 to 63."""
    return tl.full((), 1, tl.int64) << places.to(tl.int64)


@triton.jit
def count_bits(words: tl.tensor) -> tl.tensor:
    """Sums of ever longer fields, which the compiler recognises as one instruction."""
    sums = words.to(tl.uint64)
    sums -= (sums >> 1) & 0x5555555555555555
    sums = (sums & 0x3333333333333333) + ((sums >> 2) & 0x3333333333333333)
    sums = (sums + (sums >> 4)) & 0x0F0F0F0F0F0F0F0F
    return ((sums * 0x0101010101010101) >> 56).to(tl.int64)


@triton.jit(do_not_specialize=["n_rows", "size"])
def _edge_words(
    indptr: tl.tensor,
    indices: tl.tensor,
    words: tl.tensor,
    n_rows: tl.int64,
    size: tl.int64,
    tile_columns: tl.int32,
    block: tl.constexpr,
) -> None:
    entries = span(tl.program_id(0), block)
    inside, word = entries < size, tl.full((block,), 0, tl.int64)
    next_rows = first_at_least(indptr, word, word + n_rows, entries + 1)
    ends = tl.load(indptr + next_rows, inside, 0)
    left = tl.load(indices + entries, inside, 0) // tile_columns * tile_columns
    later, going = entries, inside
    while tl.max(going.to(tl.int32)) > 0:
        going &= later < ends
        places = tl.load(indices + later, going, 0) - left
        going &= places < tile_columns
        word |= tl.where(going, bit(places & 63), 0)
        later += 1
    tl.store(words + entries, word, inside)

"""How a sparse product is cut into blocks for `spmm.cu`. Only sizes decide: no data is read."""

from functools import lru_cache
from typing import NamedTuple

from fastgc_kernels.cuda.launch import Card

# These equal the constants of spmm.cu. The blocks on a multiprocessor go by a value's bytes.
THREADS, BATCH, TILE_TERMS = 256, 6, 1020
RESIDENT_BLOCKS = {4: 4, 8: 3}

_MOST_BLOCKS = 2**31 - 1
_MOST_WAVES_A_PANEL = 8
"""Beyond this, shares grow in place of their number, which bounds the memory for carries."""
_LONGEST_WHOLE_ROW = 4096
"""Up to here, leaving a row to one block should cost less than the launch that joins its pieces."""
_LINE_LANES = 8
"""The vectors of 16 bytes in a cache line."""


class Plan(NamedTuple):
    lanes: int
    n_panels: int
    n_shares: int
    share_terms: int
    cuts_rows: bool


@lru_cache(maxsize=1024)
def plan(
    card: Card, n_terms: int, x_shape: tuple[int, int], value_bytes: int, vector_size: int
) -> Plan:
    x_rows, width = x_shape
    n_vectors = ceil_div(width, vector_size)
    lanes = _choose_lanes(card, n_vectors, x_rows * vector_size * value_bytes)
    n_panels = ceil_div(n_vectors, lanes)

    # Whole waves of equal blocks, so that no last wave runs half empty.
    wave = card.multiprocessors * RESIDENT_BLOCKS[value_bytes]
    n_waves = min(ceil_div(n_terms * n_panels, wave * TILE_TERMS), _MOST_WAVES_A_PANEL * n_panels)
    most_shares = max(1, min(n_waves * wave, _MOST_BLOCKS) // n_panels)
    one_batch_each = min(THREADS // lanes * BATCH, TILE_TERMS)
    share_terms = max(ceil_div(n_terms, most_shares), one_batch_each)
    n_shares = ceil_div(n_terms, share_terms)

    # Repeats can make a row longer than x is tall, which costs time but is still right.
    cuts_rows = n_waves > 1 or min(n_terms, x_rows) > _LONGEST_WHOLE_ROW
    return Plan(lanes, n_panels, n_shares, share_terms, cuts_rows)


def _choose_lanes(card: Card, n_vectors: int, lane_bytes: int) -> int:
    """The vectors in a panel: up to a warp's worth, but fewer if that keeps it in the L2 cache."""
    # Half, because the two sides of the cache may each hold a copy.
    fitting = (each for each in (32, 16, 8) if each * lane_bytes <= card.cache_bytes // 2)
    n_panels = ceil_div(n_vectors, next(fitting, 16))
    if n_panels == 1:
        return n_vectors
    return ceil_div(n_vectors, n_panels * _LINE_LANES) * _LINE_LANES


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)

"""Put features of any kind on a footing where a Euclidean distance means something."""

import math
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from fastgc.blocks import Result, map_blocks
from fastgc.matrices import Matrix
from fastgc.memory import empty_array
from fastgc.ranks import ALONE, Ranks

# Within this factor of the typical column, a scale may be meant, as in principal components.
_SCALE_BAND = 3.0
# A column this far above the typical one is in other units, and then no scale is meant.
_OTHER_UNITS = 20.0
_COUNTS_SHARE = 0.6
_LEAST_WORDS = 32
_WIDEST_BLOCK = 1024
_MOST_EXPONENT = 90


def scale_features(features: Matrix, ranks: Ranks = ALONE) -> Matrix:
    """A float32 copy with rows of length 1, in which no column's unit swamps the others.

    Counts and other mostly-zero features are weighted as words are. The rest are centred.
    """
    if like_words(features, ranks):
        return weigh_words(features, ranks)
    lifted = empty_array((features.shape[0], features.shape[1] + 1), np.float32)
    # With a constant column, a unit row still tells how far out its node lies.
    typical = np.sqrt(_standardize(features, lifted[:, :-1], ranks) / ranks.total(len(lifted)))

    def to_unit_rows(rows: slice) -> None:
        block = lifted[rows]
        block[:, -1] = typical or 1
        block /= np.sqrt(np.einsum("ij,ij->i", block, block))[:, None]

    _over_blocks(to_unit_rows, features)
    return lifted


def within_range(features: Matrix, ranks: Ranks = ALONE) -> Matrix:
    """The features or, if their sums or squares could overflow or vanish, a multiple of them."""
    values = features if isinstance(features, np.ndarray) else features.data
    tops = map_blocks(lambda rows: np.abs(values[rows]).max(initial=0), len(values), values.size)
    exponent = math.frexp(ranks.max(float(max(tops))))[1]
    excess = exponent - min(max(exponent, -_MOST_EXPONENT), _MOST_EXPONENT)
    return features * 2.0**-excess if excess else features


def like_words(features: Matrix, ranks: Ranks = ALONE) -> bool:
    """Whether there are many columns, mostly zero. In a narrow table, a row's size matters."""
    if features.shape[1] < _LEAST_WORDS:
        return False
    if not isinstance(features, np.ndarray):
        return True
    most = _COUNTS_SHARE * (ranks.total(len(features)) * features.shape[1])
    return bool(ranks.min(features.min()) >= 0 and ranks.sum(np.count_nonzero(features)) <= most)


def standardize(features: Matrix, ranks: Ranks = ALONE) -> np.ndarray:
    """Dense, centred float32 columns whose deviations lie within a band around 1."""
    scaled = empty_array(features.shape, np.float32)
    _standardize(features, scaled, ranks)
    return scaled


def weigh_words(features: Matrix, ranks: Ranks = ALONE) -> Matrix:
    """Square roots, as a word's tenth mention says less than its first, times its rarity."""
    rows = ranks.total(features.shape[0])
    if isinstance(features, np.ndarray):
        sizes = np.abs(features, out=empty_array(features.shape, features.dtype))
        counts = np.sum(_over_blocks(lambda block: (sizes[block] > 0).sum(0), sizes), 0)
    else:
        sizes = abs(features)
        counts = (sizes > 0).sum(0)
    counts = ranks.sum(counts)
    typical = np.sqrt(ranks.sum(sizes.sum(0, dtype=np.float64)) / np.maximum(counts, 1))
    rarity = 1 + np.log((1 + rows) / (1 + counts))
    by_column = (rarity * _within_band(typical) / np.where(counts, typical, 1)).astype(sizes.dtype)
    lengths = np.sqrt(sizes @ by_column**2)
    lengths[lengths == 0] = 1
    if isinstance(features, np.ndarray):
        np.sqrt(sizes, out=sizes)
        sizes *= by_column
        return np.divide(sizes, lengths[:, None], out=sizes).astype(np.float32, copy=False)
    roots = np.copysign(np.sqrt(sizes.data), features.data) * by_column[features.indices]
    roots = (roots / np.repeat(lengths, np.diff(features.indptr))).astype(np.float32)
    return sp.csr_array((roots, features.indices, features.indptr), features.shape)


def _standardize(features: Matrix, out: np.ndarray, ranks: Ranks) -> float:
    """Write `standardize(features)`, with no copy of the whole, and return its sum of squares."""

    def dense(rows: slice) -> np.ndarray:
        return features[rows] if isinstance(features, np.ndarray) else features[rows].toarray()

    def survey(rows: slice) -> tuple[np.ndarray, ...]:
        block = dense(rows)
        return block.max(0), block.min(0), block.sum(0, dtype=np.float64)

    highs, lows, sums = zip(*_over_blocks(survey, features), strict=True)
    ranges = ranks.max(np.max(highs, 0)) - ranks.min(np.min(lows, 0))
    size = ranks.total(len(out))
    means = (ranks.sum(np.sum(sums, 0)) / size).astype(features.dtype)

    def centered(rows: slice) -> np.ndarray:
        block = dense(rows) - means
        # Dividing by the range first keeps the squares from overflowing.
        block /= np.where(ranges > 0, ranges, np.inf)
        return block

    def column_squares(rows: slice) -> np.ndarray:
        return np.einsum("ij,ij->j", block := centered(rows), block, dtype=np.float64)

    deviations = np.sqrt(ranks.sum(np.sum(_over_blocks(column_squares, features), 0)) / size)
    factors = _within_band(deviations * ranges) / np.maximum(deviations, 1e-30)

    def write(rows: slice) -> float:
        block = np.multiply(centered(rows), factors, out=out[rows])
        return float(np.einsum("ij,ij", block, block, dtype=np.float64))

    return ranks.sum(sum(_over_blocks(write, features)))


def _over_blocks(function: Callable[[slice], Result], features: Matrix) -> list[Result]:
    rows, columns = features.shape
    # A block may give a value for each column, so wide ones keep many rows too.
    return map_blocks(function, rows, rows * min(columns, _WIDEST_BLOCK))


def _within_band(scales: np.ndarray) -> np.ndarray:
    """Each scale over the median one, clipped. Constant columns stay 0."""
    used = scales > 0
    median = np.median(scales[used]) if used.any() else 1.0
    band = 1.0 if scales.max() > _OTHER_UNITS * median else _SCALE_BAND
    return np.clip(scales / median, 1 / band, band) * used

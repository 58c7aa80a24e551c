"""Put features of any kind on a footing where a Euclidean distance means something."""

import numpy as np

from fastgc.matrices import Matrix

# Within this factor of the typical column, a scale may be meant, as in principal components.
_SCALE_BAND = 3.0
# A column this far above the typical one is in other units, and then no scale is meant.
_OTHER_UNITS = 20.0
_COUNTS_SHARE = 0.6
_LEAST_WORDS = 32


def scale_features(features: Matrix) -> Matrix:
    """A float32 copy with rows of length 1, in which no column's unit swamps the others.

    Counts and other mostly-zero features are weighted as words are. The rest are centred.
    """
    if like_words(features):
        return weigh_words(features)
    scaled = standardize(features)
    # With a constant column, a unit row still tells how far out its node lies.
    typical = np.sqrt(np.einsum("ij,ij", scaled, scaled, dtype=np.float64) / len(scaled))
    lifted = np.pad(scaled, ((0, 0), (0, 1)), constant_values=typical or 1)
    lifted /= np.sqrt(np.einsum("ij,ij->i", lifted, lifted))[:, None]
    return lifted


def like_words(features: Matrix) -> bool:
    """Whether there are many columns, mostly zero. In a narrow table, a row's size matters."""
    if features.shape[1] < _LEAST_WORDS:
        return False
    if not isinstance(features, np.ndarray):
        return True
    return bool(features.min() >= 0 and np.count_nonzero(features) <= _COUNTS_SHARE * features.size)


def standardize(features: Matrix) -> np.ndarray:
    """Dense, centred float32 columns whose deviations lie within a band around 1."""
    dense = features if isinstance(features, np.ndarray) else features.toarray()
    highest, lowest = dense.max(0), dense.min(0)
    scaled = dense - dense.mean(0, dtype=np.float64).astype(dense.dtype)
    # Dividing by the range first keeps the squares from overflowing.
    scaled /= np.where(highest > lowest, highest - lowest, np.inf)
    deviations = np.sqrt(np.einsum("ij,ij->j", scaled, scaled, dtype=np.float64) / len(scaled))
    scaled *= _within_band(deviations * (highest - lowest)) / np.maximum(deviations, 1e-30)
    return scaled.astype(np.float32, copy=False)


def weigh_words(features: Matrix) -> Matrix:
    """Square roots, as a word's tenth mention says less than its first, times its rarity."""
    rows, sizes = features.shape[0], abs(features)
    counts = (sizes > 0).sum(0)
    typical = np.sqrt(sizes.sum(0, dtype=np.float64) / np.maximum(counts, 1))
    rarity = 1 + np.log((1 + rows) / (1 + counts))
    by_column = (rarity * _within_band(typical) / np.where(counts, typical, 1)).astype(sizes.dtype)
    lengths = np.sqrt(sizes @ by_column**2)
    lengths[lengths == 0] = 1
    if isinstance(features, np.ndarray):
        np.sqrt(sizes, out=sizes)
        sizes *= by_column
        return np.divide(sizes, lengths[:, None], out=sizes).astype(np.float32, copy=False)
    roots = np.copysign(np.sqrt(sizes.data), features.data) * by_column[features.indices]
    sizes.data = (roots / np.repeat(lengths, np.diff(features.indptr))).astype(np.float32)
    return sizes


def _within_band(scales: np.ndarray) -> np.ndarray:
    """Each scale over the median one, clipped. Constant columns stay 0."""
    used = scales > 0
    median = np.median(scales[used]) if used.any() else 1.0
    band = 1.0 if scales.max() > _OTHER_UNITS * median else _SCALE_BAND
    return np.clip(scales / median, 1 / band, band) * used

"""Put features of any kind on a footing where a Euclidean distance means something."""

import numpy as np
import scipy.sparse as sp

from fastgc.matrices import Matrix

# Within this factor of the typical column, a scale may be meant, as in principal components.
_SCALE_BAND = 3.0
# A column this far above the typical one is in other units, and then no scale is meant.
_OTHER_UNITS = 20.0
_COUNTS_SHARE = 0.6


def scale_features(features: Matrix) -> Matrix:
    """A float32 copy with rows of length 1, in which no column's unit swamps the others.

    Counts and other mostly-zero features are weighted as words are. The rest are centred.
    """
    if isinstance(features, np.ndarray):
        if features.min() < 0 or np.count_nonzero(features) > _COUNTS_SHARE * features.size:
            return _scale_dense(features)
        features = sp.csr_array(features)
    return _scale_sparse(features)


def _scale_dense(features: np.ndarray) -> np.ndarray:
    lifted = np.empty((len(features), features.shape[1] + 1), np.float32)
    scaled, highest, lowest = lifted[:, :-1], features.max(0), features.min(0)
    mean = features.mean(0, dtype=np.float64).astype(features.dtype)
    # Dividing by the range first keeps the squares from overflowing.
    ranges = np.where(highest > lowest, highest - lowest, np.inf)
    np.divide(features - mean, ranges, out=scaled, casting="same_kind")
    deviations = np.sqrt(np.einsum("ij,ij->j", scaled, scaled, dtype=np.float64) / len(scaled))
    scales = _within_band(deviations * (highest - lowest))
    scaled *= scales / np.maximum(deviations, 1e-30)
    # With a constant column, a unit row still tells how far out its node lies.
    lifted[:, -1] = np.linalg.norm(scales) or 1
    lifted /= np.sqrt(np.einsum("ij,ij->i", lifted, lifted))[:, None]
    return lifted


def _scale_sparse(features: sp.csr_array) -> sp.csr_array:
    (rows, columns), values = features.shape, features.data.astype(np.float64)
    values = np.copysign(
        np.sqrt(np.abs(values)), values
    )  # The tenth mention says less than the first.
    counts = np.bincount(features.indices, minlength=columns)
    typical = np.sqrt(np.bincount(features.indices, values**2, columns) / np.maximum(counts, 1))
    rarity = 1 + np.log((1 + rows) / (1 + counts))
    values *= (rarity * _within_band(typical) / np.where(counts, typical, 1))[features.indices]
    scaled = sp.csr_array((values**2, features.indices, features.indptr), features.shape)
    values /= np.repeat(np.sqrt(scaled @ np.ones(columns)), np.diff(features.indptr))
    scaled.data = values.astype(np.float32)
    return scaled


def _within_band(scales: np.ndarray) -> np.ndarray:
    """Each scale over the median one, clipped. Constant columns stay 0."""
    used = scales > 0
    median = np.median(scales[used]) if used.any() else 1.0
    band = 1.0 if scales.max() > _OTHER_UNITS * median else _SCALE_BAND
    return np.clip(scales / median, 1 / band, band) * used

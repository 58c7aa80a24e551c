"""Put features of any kind on a footing where a Euclidean distance means something."""

import numpy as np
import scipy.sparse as sp

from fastgc.matrices import Matrix

# Within this factor of the typical column, a scale may be meant, as in principal components.
_SCALE_BAND = 3.0


def scale_features(features: Matrix) -> Matrix:
    """A float32 copy with rows of length 1, in which no column's unit swamps the others.

    Sparse features get inverse document frequencies, and dense ones are centred.
    """
    return _scale_dense(features) if isinstance(features, np.ndarray) else _scale_sparse(features)


def _scale_dense(features: np.ndarray) -> np.ndarray:
    scaled = np.empty(features.shape, np.float32)
    highest, lowest = features.max(0), features.min(0)
    ranges = np.where(highest > lowest, highest - lowest, np.inf)
    mean = features.mean(0, dtype=np.float64).astype(features.dtype)
    # Dividing by the range first keeps the squares from overflowing.
    np.divide(features - mean, ranges, out=scaled, casting="same_kind")
    deviations = np.sqrt(np.einsum("ij,ij->j", scaled, scaled, dtype=np.float64) / len(scaled))
    scaled *= _within_band(deviations * (highest - lowest)) / np.maximum(deviations, 1e-30)
    scaled /= np.maximum(np.sqrt(np.einsum("ij,ij->i", scaled, scaled)), 1e-30)[:, None]
    return scaled


def _scale_sparse(features: sp.csr_array) -> sp.csr_array:
    (rows, columns), values = features.shape, features.data.astype(np.float64)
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
    return np.clip(scales / median, 1 / _SCALE_BAND, _SCALE_BAND) * used

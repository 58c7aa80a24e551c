"""The features that set each cluster apart."""

import numpy as np
import scipy.sparse as sp

from fastgc.matrices import Matrix

_MOST_MARKERS = 10
_BLOCK_ROWS = 1 << 14


def find_markers(features: "Matrix | None", labels: np.ndarray) -> list[list[tuple[int, float]]]:
    """For each cluster, the columns most correlated with being in it, and those correlations."""
    size, k = len(labels), labels.max() + 1
    if features is None:
        return [[] for _ in range(k)]
    members = sp.csr_array((np.ones(size), labels, np.arange(size + 1)), (size, k))
    sums, squares = np.zeros((k, features.shape[1])), np.zeros(features.shape[1])
    for first in range(0, size, _BLOCK_ROWS):  # Blocks keep the float64 copy small.
        rows = slice(first, first + _BLOCK_ROWS)
        block = features[rows].astype(np.float64)
        if isinstance(block, np.ndarray):
            block -= features[0]  # Far from 0, the sum of squares would cancel.
        sums += (block.T @ members[rows].toarray()).T
        squares += (block**2).sum(0)
    shares, means = np.bincount(labels)[:, None] / size, sums.sum(0) / size
    variances = shares * (1 - shares) * np.maximum(squares / size - means**2, 0)
    correlations = (sums / size - shares * means) / np.sqrt(np.where(variances, variances, np.inf))
    tops = np.argsort(-correlations, axis=1, kind="stable")[:, :_MOST_MARKERS]
    return [
        [(int(column), float(row[column])) for column in top if row[column] > 0]
        for row, top in zip(correlations, tops, strict=True)
    ]

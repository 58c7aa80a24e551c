"""The features that set each cluster apart."""

import numpy as np
import scipy.sparse as sp

from fastgc.blocks import row_blocks
from fastgc.matrices import Matrix
from fastgc.ranks import ALONE, Ranks

_MOST_MARKERS = 10


def find_markers(
    features: "Matrix | None", labels: np.ndarray, ranks: Ranks = ALONE
) -> list[list[tuple[int, float]]]:
    """For each cluster, the columns most correlated with being in it, and those correlations."""
    size, k = ranks.total(len(labels)), ranks.max(int(labels.max())) + 1
    if features is None:
        return [[] for _ in range(k)]
    sums, squares = np.zeros((k, features.shape[1])), np.zeros(features.shape[1])
    origin = ranks.agreed(features[0]) if isinstance(features, np.ndarray) else 0
    # Blocks keep the float64 copy in the cache.
    for rows in row_blocks(len(labels), features.size):
        if isinstance(features, np.ndarray):
            # Far from 0, the sum of squares would cancel.
            block = np.subtract(features[rows], origin, dtype=np.float64)
            ones = np.ones(len(block)), labels[rows], np.arange(len(block) + 1)
            sums += sp.csc_array(ones, (k, len(block))) @ block
            squares += np.einsum("ij,ij->j", block, block)
        else:
            entries = slice(features.indptr[rows.start], features.indptr[rows.stop])
            values, columns = features.data[entries].astype(np.float64), features.indices[entries]
            owners = np.repeat(labels[rows], np.diff(features.indptr[rows.start : rows.stop + 1]))
            np.add.at(sums.ravel(), owners * len(squares) + columns, values)
            np.add.at(squares, columns, values**2)
    sums, squares = ranks.sum(sums), ranks.sum(squares)
    counts = ranks.sum(np.bincount(labels, minlength=k))
    shares, means = counts[:, None] / size, sums.sum(0) / size
    variances = shares * (1 - shares) * np.maximum(squares / size - means**2, 0)
    correlations = (sums / size - shares * means) / np.sqrt(np.where(variances, variances, np.inf))
    tops = np.argsort(-correlations, axis=1, kind="stable")[:, :_MOST_MARKERS]
    return [
        [(int(column), float(row[column])) for column in top if row[column] > 0]
        for row, top in zip(correlations, tops, strict=True)
    ]

"""The form in which a graph keeps its features."""

import mmap
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastgc.blocks import map_blocks, row_blocks
from fastgc.matrices import (
    Matrix,
    as_matrix,
    check_finite,
    float_type,
    narrow_indices,
    sparse_from_dense,
)

# Below this share of non-zero values, sparse products beat dense ones.
SPARSE_SHARE = 0.15
_REMEDY = "Fill in or drop the missing values."


def own_features(features: Any) -> Matrix:
    """A checked copy, sparse if most values are zero. A read-only mapped file is not copied."""
    matrix = as_matrix(features, "features")
    rows, columns = matrix.shape
    if columns == 0:
        raise ValueError("features has no columns. Pass None for a graph without features.")
    dtype, enough = float_type(matrix.dtype), SPARSE_SHARE * rows * columns
    if isinstance(matrix, np.ndarray):
        if _has_nonzeros(matrix, enough):
            return _own_dense(matrix, dtype)
        own = sparse_from_dense(matrix).astype(dtype, copy=False)
    elif matrix.nnz >= enough and _has_nonzeros(dense := _expanded(matrix, dtype), enough):
        check_finite(dense, "features", _REMEDY)
        return dense
    elif _is_mapped_and_tidy(matrix, dtype):
        own = matrix
    else:
        own = narrow_indices(matrix.astype(dtype))
        own.sum_duplicates()
        own.eliminate_zeros()
    check_finite(own, "features", _REMEDY)
    return own


def _expanded(matrix: sp.csr_array, dtype: type[np.floating]) -> np.ndarray:
    data = matrix.data.astype(dtype, copy=False)  # First, so that repeats add up without wrapping.
    return sp.csr_array((data, matrix.indices, matrix.indptr), matrix.shape).toarray()


def _has_nonzeros(matrix: np.ndarray, enough: float) -> bool:
    for rows in row_blocks(len(matrix), matrix.size):
        enough -= np.count_nonzero(matrix[rows] != 0)
        if enough <= 0:
            return True
    return False


def _own_dense(matrix: np.ndarray, dtype: type[np.floating]) -> np.ndarray:
    in_place = is_mapped(matrix) and matrix.dtype == dtype and matrix.flags.c_contiguous
    own = matrix.view() if in_place else np.empty(matrix.shape, dtype)

    def copy_and_check(rows: slice) -> bool:
        if not in_place:
            own[rows] = matrix[rows]
        return bool(np.isfinite(own[rows]).all())

    if not all(map_blocks(copy_and_check, len(own), own.size)):
        check_finite(own, "features", _REMEDY)
    return own


def _is_mapped_and_tidy(matrix: sp.csr_array, dtype: type[np.floating]) -> bool:
    return (
        all(map(is_mapped, (matrix.data, matrix.indices)))
        and matrix.dtype == dtype
        and matrix.has_canonical_format
        and matrix.data.all()
    )


def is_mapped(array: np.ndarray) -> bool:
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, mmap.mmap) and memoryview(owner).readonly and array.flags.aligned

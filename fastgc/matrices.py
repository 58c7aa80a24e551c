"""Turn the arrays and matrices that callers hold into NumPy or SciPy ones, and check them."""

from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
import torch

from fastgc.blocks import map_blocks
from fastgc_kernels.cpu.undirected import index_type

Matrix: TypeAlias = "np.ndarray | sp.csr_array"

_ANY_EXTENT, _MOST_EXTENT_AN_ENTRY = 1 << 25, 20


def is_edge_index(value: Any) -> bool:
    """Whether `value` is a PyG-style list of edges: an integer tensor of shape (2, edges)."""
    return (
        isinstance(value, torch.Tensor)
        and value.layout == torch.strided
        and value.dtype in (torch.int32, torch.int64)
        and value.ndim == 2
        and value.shape[0] == 2
    )


def as_numbers(value: Any, name: str) -> np.ndarray:
    """View `value` as a NumPy array of real numbers or booleans."""
    if isinstance(value, torch.Tensor):
        value = value.detach().cpu()
        value = value.float() if value.dtype == torch.bfloat16 else value
    array = np.asarray(value)
    if (
        array.dtype == object
        and array.ndim == 2
        and all(getattr(each, "kind", "O") in "biuf" for each in getattr(value, "dtypes", "O"))
    ):
        array = value.to_numpy(float, na_value=np.nan)  # A pandas frame of mixed numeric columns.
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"{name} must hold real numbers, but holds {array.dtype} values "
            f"(a {type(value).__name__}). Pass a numeric array, tensor or sparse matrix."
        )
    if array.dtype.kind == "f" and array.dtype not in (np.float32, np.float64):
        return array.astype(np.float32 if array.itemsize <= 4 else np.float64)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def as_matrix(value: Any, name: str, any_extent: bool = False) -> Matrix:
    """View `value` as a dense array or a sound CSR matrix. It may share the caller's memory."""
    matrix = _checked(value, name)
    if isinstance(matrix, np.ndarray):
        return matrix
    if not any_extent:
        check_extent(matrix, name)
    if matrix.format == "coo" and matrix.dtype.kind in "iu":
        # Repeats add up, and would wrap a small integer.
        matrix = sp.coo_array((matrix.data.astype(np.float64), matrix.coords), matrix.shape)
    return matrix.tocsr()


def as_sparse(value: Any, name: str) -> Any:
    """View `value` as a sound CSR, CSC or COO matrix, whose entries may be unsorted or repeated."""
    matrix = _checked(value, name)
    if isinstance(matrix, np.ndarray):
        return sparse_from_dense(matrix)
    check_extent(matrix, name)
    return matrix


def sparse_from_dense(matrix: np.ndarray) -> sp.csr_array:
    """Several times quicker than SciPy's conversion, which goes through COO."""
    n_rows, width = matrix.shape

    def compress(rows: slice) -> tuple[np.ndarray, ...]:
        block = matrix[rows].ravel()
        places, starts = np.flatnonzero(block != 0), np.arange(rows.stop - rows.start + 1) * width
        lengths = np.diff(np.searchsorted(places, starts))
        columns = places - np.repeat(starts[:-1], lengths)
        return block.take(places), columns.astype(index_type(width)), lengths

    parts = zip(*map_blocks(compress, n_rows, matrix.size), strict=True)
    data, indices, lengths = map(np.concatenate, parts)
    indptr = np.append(0, lengths.cumsum()).astype(index_type(len(data)))
    return sp.csr_array((data, indices, indptr), matrix.shape)


def narrow_indices(matrix: sp.csr_array) -> sp.csr_array:
    """The same matrix, with 32-bit indices if they fit."""
    dtype = index_type(max(*matrix.shape, matrix.nnz))
    indices, indptr = (each.astype(dtype, copy=False) for each in (matrix.indices, matrix.indptr))
    return sp.csr_array((matrix.data, indices, indptr), matrix.shape)


def float_type(dtype: np.dtype) -> type[np.floating]:
    """The narrower float type that holds every value of `dtype`."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def check_finite(matrix: Matrix, name: str, remedy: str) -> None:
    """Refuse NaN and infinite values, naming the first."""
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    if values.size and not (np.isfinite(values.min()) and np.isfinite(values.max())):
        place = describe_first(matrix, ~np.isfinite(values))
        raise ValueError(f"{name} must be finite, but has {place}. {remedy}")


def check_weights(matrix: Any, name: str) -> tuple[float, float]:
    """Refuse a sparse matrix's weights unless finite and not negative. Return their range."""
    values = matrix.data
    if not values.size:
        return 1, 1
    ranges = map_blocks(lambda at: (values[at].min(), values[at].max()), values.size, values.size)
    lowest, highest = float(np.min(ranges)), float(np.max(ranges))
    if not 0 <= lowest <= highest < np.inf:
        check_finite(matrix, name, "Correct or drop that edge.")
        raise ValueError(
            f"{name} has a negative weight: {describe_first(matrix, values < 0)}. "
            "Drop such edges, or use similarities that are at least 0."
        )
    return lowest, highest


def describe_first(matrix: Matrix, flagged: np.ndarray) -> str:
    """Say which is the first flagged value of a matrix, and where it stands."""
    first = int(flagged.argmax())
    if isinstance(matrix, np.ndarray):
        row, column = np.unravel_index(first, matrix.shape)
        value = matrix[row, column]
    else:
        row, column = (each[first] for each in matrix.tocoo().coords)
        value = matrix.data[first]
    return f"{'NaN' if np.isnan(value) else value} at row {row}, column {column}"


def check_structure(indptr: Any, indices: Any, shape: Any, name: str) -> None:
    """Refuse compressed rows that would make a kernel read outside its arrays."""
    rows, columns = shape
    if (
        len(indptr) != rows + 1
        or indptr[0] != 0
        or indptr[-1] > len(indices)
        or (indptr[1:] < indptr[:-1]).any()
    ):
        raise ValueError(
            f"{name} has a broken indptr: it must hold {rows + 1} offsets that rise from 0 to "
            f"at most {len(indices)}. Build the sparse matrix again."
        )
    _check_indices(indices[: indptr[-1]], columns, name)


def check_extent(matrix: Any, name: str) -> None:
    """A few bytes can declare a shape whose empty rows alone would fill the memory."""
    stored = matrix.nnz + len(getattr(matrix, "indptr", ()))
    if max(matrix.shape) > _ANY_EXTENT + _MOST_EXTENT_AN_ENTRY * stored:
        raise ValueError(
            f"{name} has the shape {matrix.shape}, but only {matrix.nnz:,} entries. Correct the "
            "shape, or leave out the empty rows and columns."
        )


def _check_indices(indices: Any, size: int, name: str) -> None:
    if len(indices) and (indices.min() < 0 or indices.max() >= size):
        bad = indices[(indices < 0) | (indices >= size)][0]
        raise ValueError(
            f"{name} has the index {bad}, outside 0 to {size - 1}. Correct the index or the shape."
        )


def _checked(value: Any, name: str) -> Any:
    if isinstance(value, torch.Tensor) and value.layout != torch.strided:
        value = _from_torch_sparse(value, name)
    if not sp.issparse(value):
        value = as_numbers(value, name)
    if value.ndim != 2:
        raise ValueError(f"{name} must be a matrix, but has shape {tuple(value.shape)}.")
    if not sp.issparse(value):
        return value
    # SciPy's own conversions trust the indices, so they are checked first.
    if value.format == "coo":
        for indices, size in zip(value.coords, value.shape, strict=True):
            _check_indices(indices, size, name)
        return sp.coo_array((as_numbers(value.data, name), value.coords), value.shape)
    by_column = value.format == "csc"
    value = value if by_column else value.tocsr()
    check_structure(value.indptr, value.indices, value.shape[:: -1 if by_column else 1], name)
    arrays = as_numbers(value.data, name), value.indices, value.indptr
    return (sp.csc_array if by_column else sp.csr_array)(arrays, value.shape)


def _from_torch_sparse(tensor: torch.Tensor, name: str) -> Any:
    tensor = tensor.detach().cpu()
    if tensor.ndim != 2 or tensor.dense_dim():
        raise ValueError(f"{name} must be a sparse matrix, but has shape {tuple(tensor.shape)}.")
    if tensor.layout == torch.sparse_csr:
        indptr, indices = tensor.crow_indices().numpy(), tensor.col_indices().numpy()
        check_structure(indptr, indices, tensor.shape, name)
        return sp.csr_array((as_numbers(tensor.values(), name), indices, indptr), tensor.shape)
    tensor = tensor.to_sparse_coo()
    coords = tensor._indices().numpy()
    for indices, size in zip(coords, tensor.shape, strict=True):
        _check_indices(indices, size, name)
    return sp.coo_array((as_numbers(tensor._values(), name), tuple(coords)), tensor.shape)

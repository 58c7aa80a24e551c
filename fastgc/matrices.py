"""Turn the arrays and matrices that callers hold into NumPy or SciPy ones, and check them."""

from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
import torch

Matrix: TypeAlias = "np.ndarray | sp.csr_array"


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
    if array.dtype == object and all(
        getattr(each, "kind", "O") in "biuf" for each in getattr(value, "dtypes", "O")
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


def as_matrix(value: Any, name: str) -> Matrix:
    """View `value` as a dense array or a sound CSR matrix. It may share the caller's memory."""
    if isinstance(value, torch.Tensor) and value.layout != torch.strided:
        value = _from_torch_sparse(value, name)
    if not sp.issparse(value):
        value = as_numbers(value, name)
    if value.ndim != 2:
        raise ValueError(f"{name} must be a matrix, but has shape {tuple(value.shape)}.")
    return _as_csr(value, name) if sp.issparse(value) else value


def float_type(dtype: np.dtype) -> type[np.floating]:
    """The narrower float type that holds every value of `dtype`."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def check_finite(matrix: Matrix, name: str, remedy: str) -> None:
    """Refuse NaN and infinite values, naming the first."""
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    if values.size and not (np.isfinite(values.min()) and np.isfinite(values.max())):
        place = describe_first(matrix, ~np.isfinite(values))
        raise ValueError(f"{name} must be finite, but has {place}. {remedy}")


def describe_first(matrix: Matrix, flagged: np.ndarray) -> str:
    """Say which is the first flagged value of a matrix, and where it stands."""
    first = int(flagged.argmax())
    if isinstance(matrix, np.ndarray):
        row, column = np.unravel_index(first, matrix.shape)
        value = matrix[row, column]
    else:
        row = np.searchsorted(matrix.indptr, first, side="right") - 1
        column, value = matrix.indices[first], matrix.data[first]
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


def _check_indices(indices: Any, size: int, name: str) -> None:
    if len(indices) and (indices.min() < 0 or indices.max() >= size):
        bad = indices[(indices < 0) | (indices >= size)][0]
        raise ValueError(
            f"{name} has the index {bad}, outside 0 to {size - 1}. Correct the index or the shape."
        )


def _as_csr(matrix: Any, name: str) -> sp.csr_array:
    # SciPy's own conversions trust the indices, so they are checked first.
    if matrix.format in ("csr", "csc"):
        shape = matrix.shape if matrix.format == "csr" else matrix.shape[::-1]
        check_structure(matrix.indptr, matrix.indices, shape, name)
    elif matrix.format == "coo":
        for indices, size in zip(matrix.coords, matrix.shape, strict=True):
            _check_indices(indices, size, name)
        if matrix.dtype.kind in "iu":  # Repeats add up, and would wrap a small integer.
            matrix = sp.coo_array((matrix.data.astype(np.float64), matrix.coords), matrix.shape)
    csr = matrix.tocsr()
    return sp.csr_array((as_numbers(csr.data, name), csr.indices, csr.indptr), shape=csr.shape)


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

"""fastgc's own format: CSR arrays in a NumPy archive."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp

from fastgc.io.arrays import Arrays, open_arrays
from fastgc.io.contents import Contents, Options, choose_relations, listing
from fastgc.matrices import as_numbers, check_structure


def read_npz(path: Path, options: Options) -> Contents:
    with open_arrays(path) as archive:
        try:
            return _read_archive(archive, options)
        except (ValueError, TypeError) as error:
            raise ValueError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error


def _read_archive(archive: Arrays, options: Options) -> Contents:
    if "relations" not in archive:
        raise ValueError(
            f"this is not fastgc's npz layout, as it holds {listing(archive)}. Save the names in "
            "'relations', and the CSR arrays of each relation R in 'R_indptr' and 'R_indices'."
        )
    available = _vector(archive, "relations").astype(str).tolist()
    relations = {
        name: _csr(archive, name) for name in choose_relations(available, options.relations)
    }
    features = labels = None
    if any(f"features_{part}" in archive for part in ("data", "indices", "indptr", "shape")):
        features = _csr(archive, "features", tuple(_integers(archive, "features_shape").tolist()))
    elif "features" in archive and "features" not in available:
        raise ValueError(
            "'features' is not part of fastgc's npz layout. Save its CSR arrays as "
            "'features_data', 'features_indices', 'features_indptr' and 'features_shape'."
        )
    if "labels" in archive:
        labels = _vector(archive, "labels")
    return Contents(relations, features, labels)


def _csr(archive: Arrays, name: str, shape: tuple[int, ...] | None = None) -> sp.csr_array:
    """A relation, which is square and may have no weights, or a matrix of the given shape."""
    indptr, indices = _integers(archive, f"{name}_indptr"), _integers(archive, f"{name}_indices")
    if shape is None and f"{name}_data" not in archive:
        data = np.ones(len(indices), bool)
    else:
        data = as_numbers(_vector(archive, f"{name}_data"), f"{name}_data")
    shape = (max(len(indptr) - 1, 0),) * 2 if shape is None else shape
    if len(shape) != 2 or min(shape) < 0:
        raise ValueError(f"'{name}_shape' is {shape}. Save the numbers of rows and columns.")
    check_structure(indptr, indices, shape, repr(name))
    if not len(data) == len(indices) == indptr[-1]:
        raise ValueError(
            f"{name!r} has {len(indices)} indices and {len(data)} values, and its indptr ends at "
            f"{indptr[-1]}. The three must agree: build the sparse matrix again."
        )
    return sp.csr_array((data, indices, indptr), shape)


def _integers(archive: Arrays, name: str) -> np.ndarray:
    array = _vector(archive, name)
    if array.size and array.dtype.kind not in "iu":
        raise ValueError(f"{name!r} holds {array.dtype} values. Save it as integers.")
    return array if array.dtype == np.int32 else array.astype(np.int64, copy=False)


def _vector(archive: Arrays, name: str) -> np.ndarray:
    if name not in archive:
        raise ValueError(f"the array {name!r} is missing. Save the file again with it.")
    array = np.atleast_1d(archive[name])
    if array.ndim != 1:
        raise ValueError(f"{name!r} has shape {array.shape}. Save it with one dimension.")
    return array

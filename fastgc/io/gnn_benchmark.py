"""The npz of gnn-benchmark, which Graph2Gauss and NetGAN share, in both of its spellings."""

from pathlib import Path
from typing import Any

import scipy.sparse as sp

from fastgc.io.arrays import Arrays
from fastgc.io.classes import classes_from_array
from fastgc.io.contents import Contents, Options, listing, note
from fastgc.io.matrix import matrix_contents

_PARTS = "data", "indices", "indptr"


def is_gnn_benchmark(arrays: Arrays) -> bool:
    return "adj_shape" in arrays or "adj_matrix.shape" in arrays


def read_gnn_benchmark(path: Path, arrays: Arrays, options: Options) -> Contents:
    def matrix(*names: str) -> Any:
        for name in names:
            for prefix in (f"{name}_", f"{name}."):
                if f"{prefix}shape" in arrays:
                    return _csr(path, arrays, prefix)
        return next((arrays[name] for name in names if name in arrays), None)

    def names(key: str, count: int) -> Any:
        is_usable = key in arrays and key not in pickled and arrays[key].shape == (count,)
        return arrays[key].astype(str) if is_usable else None

    # Some copies pickle their names and notes, which are not needed.
    if pickled := [name for name in arrays if arrays.is_pickled(name)]:
        note(f"{path}: pickled arrays, which are never loaded: {listing(pickled)}.")
    adjacency, features = matrix("adj", "adj_matrix"), matrix("attr", "attr_matrix")
    labels = None if "labels" in pickled else matrix("labels")
    return Contents(
        matrix_contents(adjacency, str(path), options).relations,
        features,
        None if labels is None else classes_from_array(labels),
        names("node_names", adjacency.shape[0]),
        None if features is None else names("attr_names", features.shape[-1]),
    )


def _csr(path: Path, arrays: Arrays, prefix: str) -> sp.csr_array:
    parts, shape = tuple(arrays[prefix + part] for part in _PARTS), arrays[f"{prefix}shape"]
    try:
        matrix = sp.csr_array(parts, tuple(shape))
        matrix.check_format()
    except (ValueError, TypeError) as error:
        raise ValueError(
            f"{path}: {prefix[:-1]!r} is not a sound sparse matrix ({error}). Save it again."
        ) from error
    return matrix

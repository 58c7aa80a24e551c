"""MATLAB files of every version."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse as sp

from fastgc.io.contents import Contents, Options
from fastgc.io.matlab_v5 import load_v5
from fastgc.io.variables import interpret

_HDF5_SIGNATURE = b"\x89HDF"


def read_matlab(path: Path, options: Options) -> Contents:
    with path.open("rb") as file:
        start = file.read(516)
        file.seek(0)
        try:
            if _HDF5_SIGNATURE in (start[:4], start[512:]):
                from fastgc.io.matlab_hdf5 import load_hdf5

                stored = load_hdf5(file)
            elif scipy.io.matlab.matfile_version(file)[0] == 1:
                stored = load_v5(file)
            else:
                stored = scipy.io.loadmat(file, spmatrix=False)
        except (ModuleNotFoundError, MemoryError):
            raise
        except Exception as error:  # Both libraries raise many kinds of error on a damaged file.
            raise ValueError(
                f"{path} is not a whole MATLAB file ({error}). Save it again."
            ) from error
    named = (pair for pair in stored.items() if not pair[0].startswith("__"))
    variables = dict(leaf for name, value in named for leaf in _flatten(name, value))
    return interpret(path, variables, options, first_node=1)


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Unpack structs and cell arrays into arrays, named like `data.A` and `A_1`."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    if isinstance(value, dict):
        for field, inner in value.items():
            yield from _flatten(f"{name}.{field}", inner)
    elif isinstance(value, np.ndarray) and value.dtype == object:
        parts = list(value.ravel("F"))
        if all(isinstance(part, np.ndarray) and part.dtype.kind == "U" for part in parts):
            yield name, np.array(["".join(part.ravel()) for part in parts])
            return
        for number, part in enumerate(parts, start=1):
            yield from _flatten(name if len(parts) == 1 else f"{name}_{number}", part)
    elif isinstance(value, np.ndarray) or sp.issparse(value):
        yield name, value

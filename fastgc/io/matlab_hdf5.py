"""MATLAB v7.3: HDF5 in which each array is transposed, and a cell array is made of references."""

from typing import IO, Any

import numpy as np
import scipy.sparse as sp

from fastgc.extras import require
from fastgc.io.hdf5 import open_hdf5


def load_hdf5(file: IO[bytes]) -> dict[str, Any]:
    """The variables, much as SciPy gives those of earlier versions. A struct is a dict."""
    with open_hdf5(file) as root:
        return _variable(root)


def _variable(node: Any) -> Any:
    kind = node.attrs.get("MATLAB_class", "")
    kind = kind.decode() if isinstance(kind, bytes) else kind
    if "MATLAB_object_decode" in node.attrs:  # Tables, strings and other objects are opaque.
        return None
    if "MATLAB_sparse" in node.attrs:
        return _sparse(node)
    if hasattr(node, "keys"):
        # Links are not followed, as one could lead to any other file.
        hard_link = require("h5py", "files").HardLink
        names = (name for name in node if isinstance(node.get(name, getlink=True), hard_link))
        return {name: _variable(node[name]) for name in names if not name.startswith("#")}
    if node.external or node.is_virtual:
        raise ValueError(f"{node.name} is stored in another file")
    if node.attrs.get("MATLAB_empty"):  # It holds its shape in place of values.
        return np.empty(0, "U1" if kind == "char" else float)
    values = np.asarray(node[()]).T
    if values.dtype == object:
        cells = (_variable(node.file[reference]) for reference in values.ravel("F"))
        return np.fromiter(cells, object)
    if kind == "char":
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in values])
    return _numbers(values)


def _sparse(group: Any) -> sp.csc_array:
    """Compressed columns. The attribute counts the rows, and a matrix of zeros has only `jc`."""
    starts = _variable(group["jc"]).ravel().astype(np.int64)
    shape = int(group.attrs["MATLAB_sparse"]), len(starts) - 1
    if "ir" not in group:
        return sp.csc_array(shape)
    rows, values = (_variable(group[name]).ravel()[: starts[-1]] for name in ("ir", "data"))
    return sp.csc_array((values, rows.astype(np.int64), starts), shape)


def _numbers(values: np.ndarray) -> np.ndarray:
    is_complex = values.dtype.names == ("real", "imag")
    return values["real"] + 1j * values["imag"] if is_complex else values

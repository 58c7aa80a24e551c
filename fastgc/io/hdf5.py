"""Open an HDF5 file, whose arrays may be declared without being stored."""

from typing import Any

from fastgc.extras import require

_ANY_BYTES = 1 << 28
_MOST_COMPRESSION = 2000
"""Deflate cannot pass 1,032."""


def open_hdf5(source: Any) -> Any:
    file = require("h5py", "files").File(source, "r")
    try:
        file.visititems(_check_stored)
    except BaseException:
        file.close()
        raise
    return file


def _check_stored(name: str, node: Any) -> None:
    size = getattr(node, "nbytes", 0)
    if size > _ANY_BYTES and size > _MOST_COMPRESSION * node.id.get_storage_size():
        raise OSError(f"{name} declares the shape {node.shape}, but does not hold those values")

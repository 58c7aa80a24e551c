"""MATLAB v5 to v7, by SciPy. A damaged variable can crash its reader, so each is checked first."""

import io
import struct
import zlib
from typing import IO, Any

import scipy.io

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_NUMBER_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_TEXT_CLASS, _SPARSE_CLASS, _LAST_NUMBER_CLASS = 4, 5, 15
_COMPLEX_FLAG = 0x800


def load_v5(file: IO[bytes]) -> dict[str, Any]:
    header, variables = file.read(_HEADER_BYTES), dict[str, Any]()
    tag = struct.Struct("<II" if header.endswith(b"IM") else ">II")
    while start := file.read(tag.size):
        kind, size = tag.unpack(start)
        if kind == _COMPRESSED:
            alone = header + zlib.decompressobj().decompress(file.read(size))
        else:
            alone = b"".join([header, start, file.read(size)])
        _check_types(alone, tag)
        variables |= scipy.io.loadmat(io.BytesIO(alone), spmatrix=False)
    return variables


def _check_types(data: bytes, tag: struct.Struct) -> None:
    """Wherever SciPy will expect numbers, there must be numbers."""
    place, owed = _HEADER_BYTES, 0
    while place + tag.size <= len(data):
        kind, size = tag.unpack_from(data, place)
        place += tag.size
        if kind >> 16:  # Up to four bytes lie in the tag itself.
            kind, size = kind & 0xFFFF, 0
        if kind in _NUMBER_TYPES:
            place, owed = place + size + -size % 8, max(owed - 1, 0)
        elif kind != _MATRIX or owed:
            raise ValueError("a variable is damaged")
        elif size:
            flags = tag.unpack_from(data, place + tag.size)[0]
            place += 2 * tag.size
            if _TEXT_CLASS <= flags & 0xFF <= _LAST_NUMBER_CLASS:
                # The shape, the name and the values, then any imaginary parts and any indices.
                owed = 3 + bool(flags & _COMPLEX_FLAG) + 2 * (flags & 0xFF == _SPARSE_CLASS)

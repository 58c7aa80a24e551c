"""A versioned file of arrays, which are mapped into memory when it is opened.

It is an uncompressed npz whose arrays start on cache lines, with a JSON member that says what it
holds. Nothing in it is pickled.
"""

import json
import math
import mmap
import os
import struct
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from fastgc.io.atomic import replacing

MANIFEST = "fastgc.json"

_ALIGNMENT = 64
_PADDING_FIELD = 0xD935  # The extra field in which other zip tools keep their padding.
_LOCAL_HEADER = struct.Struct("<26xHH")
_ZIP64_FIELD_BYTES = 20
_CHUNK_VALUES = 1 << 20


class Stream(NamedTuple):
    """An array that arrives in pieces, in C order, so that it is never whole in memory."""

    dtype: np.dtype
    shape: tuple[int, ...]
    pieces: Iterable[np.ndarray]


def write_archive(
    path: str | os.PathLike[str],
    kind: str,
    version: int,
    metadata: dict[str, Any],
    arrays: Mapping[str, np.ndarray | Stream],
) -> None:
    """Write all or nothing. Vectors of objects may hold text, numbers, None and tuples of them."""
    manifest = {"kind": kind, "version": version, "metadata": metadata, "arrays": [*arrays]}
    with (
        replacing(path) as draft,
        draft.open("wb") as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, default=_as_json))
        for name, array in arrays.items():
            stream = array if isinstance(array, Stream) else _in_pieces(array)
            is_plain = stream.dtype.kind not in "OT"
            info = _aligned(f"{name}.npy" if is_plain else f"{name}.jsonl", archive.start_dir)
            with archive.open(info, "w", force_zip64=True) as member:
                (_write_npy if is_plain else _write_lines)(member, stream)


def read_archive(
    path: str | os.PathLike[str], kind: str, share: slice | None = None
) -> tuple[int, dict[str, Any], dict[str, np.ndarray]]:
    """The version, the metadata and the read-only arrays, once every checksum has been verified.

    Processes that open the file together may each verify a `share` of its members.
    """
    try:
        with Path(path).open("rb") as file, zipfile.ZipFile(file) as archive:
            found = None
            if MANIFEST in archive.namelist():
                _verify(archive, share or slice(None))
                manifest = json.loads(archive.read(MANIFEST))
                if (found := manifest["kind"]) == kind:
                    stored = _read_arrays(archive, file)
                    arrays = {name: stored[name] for name in manifest["arrays"]}
                    return int(manifest["version"]), dict(manifest["metadata"]), arrays
    except (FileNotFoundError, PermissionError, IsADirectoryError):
        raise
    except Exception as error:  # zipfile and NumPy's parser have a dozen ways to refuse a file.
        raise damaged(path, error) from error
    raise ValueError(
        f"{path} holds {'nothing that fastgc saved' if found is None else f'a saved {found}'}, "
        f"but a saved {kind} is needed. Check the name."
    )


def is_archive(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return MANIFEST in archive.namelist()
    return False


def damaged(path: str | os.PathLike[str], cause: Exception) -> ValueError:
    reason = f"{cause} is missing" if isinstance(cause, KeyError) else str(cause).rstrip(".")
    return ValueError(f"{path} is damaged or cut short ({reason}). Copy or save it again.")


def _in_pieces(array: np.ndarray) -> Stream:
    rows = np.atleast_1d(array)
    step = max(1, _CHUNK_VALUES // max(1, math.prod(rows.shape[1:])))
    pieces = (rows[start : start + step] for start in range(0, len(rows), step))
    return Stream(array.dtype, array.shape, pieces)


def _aligned(name: str, offset: int) -> zipfile.ZipInfo:
    """A member whose content starts on a cache line, which npy's own header then keeps."""
    info = zipfile.ZipInfo(name)
    before = offset + _LOCAL_HEADER.size + len(name.encode()) + 4 + _ZIP64_FIELD_BYTES
    padding = -before % _ALIGNMENT
    info.extra = struct.pack("<HH", _PADDING_FIELD, padding) + bytes(padding)
    return info


def _write_npy(member: IO[bytes], stream: Stream) -> None:
    shape = tuple(map(int, stream.shape))
    header = {"descr": npy.dtype_to_descr(stream.dtype), "fortran_order": False, "shape": shape}
    npy.write_array_header_1_0(member, header)
    for piece in stream.pieces:
        member.write(np.ascontiguousarray(piece, stream.dtype).reshape(-1).view(np.uint8).data)


def _write_lines(member: IO[bytes], stream: Stream) -> None:
    """One JSON list a line."""
    for piece in stream.pieces:
        member.write(json.dumps(piece.tolist(), default=_as_json).encode() + b"\n")


def _as_json(value: Any) -> Any:
    if isinstance(value, np.number | np.bool_):
        return value.item()
    raise TypeError(
        f"{value!r:.60} cannot be saved, as it is a {type(value).__name__}. Use text or numbers."
    )


def _verify(archive: zipfile.ZipFile, share: slice) -> None:
    if any(info.compress_type != zipfile.ZIP_STORED for info in archive.infolist()):
        raise ValueError("it is compressed, which fastgc's own files never are")
    for info in sorted(archive.infolist(), key=lambda each: each.file_size)[share]:
        try:
            with archive.open(info) as member:
                while member.read(_CHUNK_VALUES):
                    pass
        except zipfile.BadZipFile:
            raise ValueError(f"{info.filename} fails its checksum") from None


def _read_arrays(archive: zipfile.ZipFile, file: IO[bytes]) -> dict[str, np.ndarray]:
    mapped, arrays = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), {}
    for info in archive.infolist():
        name, _, ending = info.filename.rpartition(".")
        with archive.open(info) as member:
            if ending == "npy":
                arrays[name] = _map_npy(member, info, mapped)
            elif ending == "jsonl":
                items = (item for line in member for item in json.loads(line))
                arrays[name] = np.fromiter(map(_with_tuples, items), object)
    return arrays


def _map_npy(member: IO[bytes], info: zipfile.ZipInfo, mapped: mmap.mmap) -> np.ndarray:
    npy.read_magic(member)
    shape, by_column, dtype = npy.read_array_header_1_0(member)
    lengths = _LOCAL_HEADER.unpack_from(mapped, info.header_offset)
    start = info.header_offset + _LOCAL_HEADER.size + sum(lengths) + member.tell()
    size = math.prod(shape) * dtype.itemsize
    if dtype.hasobject or by_column or member.tell() + size != info.file_size:
        raise ValueError(f"{info.filename} is not the plain array that its header describes")
    array = np.ndarray(shape, dtype, mapped, start)
    return np.require(array, dtype.newbyteorder("="), "A")


def _with_tuples(item: Any) -> Any:
    return tuple(map(_with_tuples, item)) if type(item) is list else item

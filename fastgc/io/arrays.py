"""NumPy's files: a lone array, and archives of arrays such as SciPy's npz and SCGC's zip."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
import scipy.sparse as sp

from fastgc.io.contents import listing
from fastgc.io.files import members, open_archive, open_bytes, open_member


class Arrays(Mapping[str, np.ndarray]):
    """The arrays in an archive, each loaded when it is asked for."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._members = {Path(n).stem: n for n in members(archive) if n.lower().endswith(".npy")}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._members:
            raise ValueError(f"{self._archive.filename} lacks the array {name!r}. Save it again.")
        with open_member(self._archive, self._members[name]) as file:
            return _load(file, f"{self._archive.filename}: {name!r}")

    def __contains__(self, name: object) -> bool:
        return name in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def is_pickled(self, name: str) -> bool:
        with open_member(self._archive, self._members[name]) as file:
            return b"'|O'" in file.readline()


@contextmanager
def open_arrays(path: Path) -> Iterator[Arrays]:
    with open_archive(path) as archive:
        if not (arrays := Arrays(archive)):
            raise ValueError(
                f"{path} holds no NumPy arrays, but {listing(members(archive))}. "
                "Unpack it, and name the files."
            )
        yield arrays


def load_npy(path: Path) -> np.ndarray:
    with open_bytes(path) as file:
        # NumPy would read a compressed file through its descriptor, as if it were not compressed.
        return _load(file if path.suffix.lower() == ".npy" else _Stream(file), str(path))


def is_sparse_matrix(arrays: Arrays) -> bool:
    """Whether `scipy.sparse.save_npz` wrote the archive."""
    return all(name in arrays for name in ("format", "shape", "data"))


def load_sparse_matrix(path: Path) -> Any:
    try:
        matrix = sp.load_npz(path)
        if hasattr(matrix, "check_format"):
            matrix.check_format()
    except (ValueError, TypeError, KeyError, AttributeError, TokenError) as error:
        raise ValueError(
            f"{path} is not a sound sparse matrix ({error}). Save it again."
        ) from error
    return matrix


def named_arrays(arrays: Arrays) -> dict[str, np.ndarray]:
    """By their names, without a shared start such as the `cora_` of `cora_adj`."""
    starts = {name.rpartition("_")[0] for name in arrays}
    ends = [name.rpartition("_")[2] for name in arrays]
    is_shared = len(starts) == 1 < len(ends) and all(end[:1].isalpha() for end in ends)
    return dict(zip(ends if is_shared else arrays, arrays.values(), strict=True))


class _Stream:
    def __init__(self, file: IO[bytes]) -> None:
        self.read = file.read


def _load(file: Any, name: str) -> np.ndarray:
    try:
        return np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, TokenError) as error:
        raise ValueError(
            f"{name} is damaged or holds pickled objects, which are never loaded. "
            "Save it as plain numbers or text."
        ) from error

"""Open a file, compressed or not, and tell its format by its ending."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)
# Formats that must not be mistaken for a table of text, and what to do about them.
_REMEDIES = {
    "Unpack it": ".7z .rar .tar .tgz .zst",
    "Pickles can run code, so save it as npz or CSV": ".joblib .pickle .pkl .pt .pth",
    "Save it as CSV UTF-8": ".arrow .feather .ods .xls .xlsx",
    "Load it with NetworkX or igraph, and pass that graph": ".dot .gexf .gml .graphml .net",
    "Save it as h5ad or as a MATLAB file": ".h5 .hdf5 .loom .rds",
}


def ending(path: Path) -> str:
    """The format's ending, under any compression. A zip of one table counts as compression."""
    if path.suffix.lower() == ".zip":
        with _reporting_damage(path), zipfile.ZipFile(path) as archive:
            endings = [Path(name).suffix.lower() for name in members(archive)]
        return endings[0] if len(endings) == 1 else ".zip"
    return _uncompressed(path).suffix.lower()


def stem(path: Path) -> str:
    return _uncompressed(path).stem


def members(archive: zipfile.ZipFile) -> list[str]:
    """The files in an archive, without those that an operating system or a README adds."""
    return [
        name
        for name in archive.namelist()
        if not name.endswith("/") and not Path(name).name.lower().startswith((".", "readme"))
    ]


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as file, _reporting_damage(path):
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(file) as archive, open_member(archive, members(archive)[0]) as one:
                yield one
        elif opener := _OPENERS.get(path.suffix.lower()):
            with opener(file) as unpacked:
                yield unpacked
        else:
            yield file


@contextmanager
def open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    with path.open("rb") as file, _reporting_damage(path), zipfile.ZipFile(file) as archive:
        yield archive


def open_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    if archive.getinfo(name).flag_bits & 1:
        raise ValueError(f"{archive.filename} needs a password. Unpack it.")
    return archive.open(name)


def check_readable(path: Path) -> None:
    """Refuse what is plainly unreadable, without loading a library."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name a file in it.")
    if not path.exists():
        raise ValueError(f"{path} does not exist. Check the name and the folder.")
    kind = ending(path)
    for remedy, endings in _REMEDIES.items():
        if kind in endings.split():
            raise ValueError(f"{path}: fastgc does not read {kind} files. {remedy}.")
    if kind in (".h5ad", ".mat", ".npz", ".zip") and path.suffix.lower() != kind:
        raise ValueError(f"{path}: a {kind} file is read only as it is. Unpack it.")


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _OPENERS else path


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise ValueError(
            f"{path} is not a whole {path.suffix[1:]} file ({error}). Save or copy it again."
        ) from error

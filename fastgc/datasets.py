"""Real graphs: the data sets of the two papers, and one that needs no download."""

import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fastgc.extras import require
from fastgc.io import read
from fastgc.io.contents import listing

if TYPE_CHECKING:
    from fastgc.graph import Graph

_HOST = "https://raw.githubusercontent.com"
_HSAN = "yueliu1999/HSAN/e9ad59beb3a6afbe16bbc3d8ee046038c06b0932/dataset"
_SCGC = "yueliu1999/SCGC/2853186699bd74100d91695098d684ae6dab7e7c/dataset"
_BTGF = "XweiQ/BTGF/f9032a6a8b294d8cabf7ab52f7028d30b9486886/dataset"


class _Source(NamedTuple):
    folder: str
    """Its repository, commit and folder."""
    checksums: dict[str, str]
    """The SHA-256 of each file. Where there are several, the last holds the classes."""
    relations: list[str] | None = None


_SOURCES = {
    "cora": _Source(
        _HSAN, {"cora.zip": "e52afb3f265cc34f1030d93144250a5476de48c282a2ffd0ef9d900be1b41b98"}
    ),
    "citeseer": _Source(
        _SCGC, {"citeseer.zip": "78d004ef05ee6dc01ffe09d5eff4f30425f3bc0a4f98632aabd89ededab0ea0d"}
    ),
    "bat": _Source(
        _SCGC, {"bat.zip": "269d72dc2e1daf672ce142ed64fff37a25d7ec1b466514f1d5a171ac8aa888c6"}
    ),
    "eat": _Source(
        _SCGC, {"eat.zip": "7d39feb11c66325f7e1ce7eec91dfd67066f900152873561c6bd1460d60a81fe"}
    ),
    "uat": _Source(
        _SCGC, {"uat.zip": "6a3a81e1b5ecb17f301017a96da647a13ee6b3337448a0f33b1d8c2bd6f2763c"}
    ),
    "acm": _Source(
        _BTGF,
        {"ACM3025.mat": "b10e486a49892307a56a3d9ad48128a948d2bf2da19db9e6e7f79c6622529fdc"},
        ["PAP", "PLP"],
    ),
    "aminer": _Source(
        f"{_BTGF}/aminer",
        {
            "pap.npz": "058b211cfb6bcf130a9cf6b1c1e338d8fabf09cd8ef5888f7d7ba7064deef825",
            "prp.npz": "4f63835c4b0a7d8e62beb78823d5d3ec906ce49d2ed51f54450a8edbdc471303",
            "labels.npy": "51a0500d6f74ee8745fc2d0f85c38dcdba064878980b890d5a347f29d68b531d",
        },
        ["PAP", "PRP"],
    ),
}


def digits() -> "Graph":
    """scikit-learn's 1,797 handwritten digits, each linked to the 10 that look most like it.

    The features are the 64 pixels, and `labels` holds the digits 0 to 9.
    """
    from sklearn.datasets import load_digits

    from fastgc.graph import Graph

    pixels, classes = load_digits(return_X_y=True)
    return Graph(None, pixels, labels=classes)


def names() -> list[str]:
    """The data sets that `load` can download."""
    return list(_SOURCES)


def load(
    name: str,
    folder: str | os.PathLike[str] | None = None,
    *,
    download: bool = True,
    mirror: str | None = None,
) -> "Graph":
    """A data set by its name, with its true classes in `labels`.

    Args:
        name: One of `names()`, or any for which `folder` holds `NAME.npz`.
        folder: Where to look, and where downloads are kept. By default it is the environment's
            FASTGC_DATA, or else the user's cache.
        download: Whether to fetch the source's files if `folder` lacks them.
        mirror: A URL under which those files lie, to use in place of their repository.
    """
    home = Path(
        folder or os.environ.get("FASTGC_DATA") or require("pooch", "files").os_cache("fastgc")
    ).expanduser()
    key = name.lower()
    for own in (home / f"{name}.npz", home / f"{key}.npz"):
        if own.is_file():
            return read(own)
    if key not in _SOURCES:
        raise ValueError(
            f"{home} has no {name}.npz, and fastgc cannot download {name!r}. "
            f"Save it there, or choose from {listing(_SOURCES)}."
        )
    source = _SOURCES[key]
    url = (mirror or f"{_HOST}/{source.folder}").rstrip("/")
    *files, last = (
        _fetch(f"{url}/{file}", checksum, [home / key / file, home / file], download)
        for file, checksum in source.checksums.items()
    )
    if not files:
        return read(last, relations=source.relations)
    return read(dict(zip(source.relations or (), files, strict=True)), labels=last)


def _fetch(url: str, checksum: str, places: list[Path], download: bool) -> Path:
    """The first of `places` that has the right content. A download goes to the first of all."""
    for place in filter(Path.is_file, places):
        with place.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == checksum:
                return place
    target = places[0]
    if target.exists():  # pooch would overwrite it, and it may be the user's own.
        raise ValueError(f"{target} differs from the published file. Move it away to fetch that.")
    if not download:
        raise FileNotFoundError(f"{target} is missing. Save {url} there, or allow the download.")
    pooch = require("pooch", "files")
    try:
        pooch.retrieve(url, f"sha256:{checksum}", target.name, target.parent)
    except OSError as error:
        raise OSError(f"{url} could not be fetched ({error}). Save it as {target}.") from error
    return target

"""What all pictures share: a figure, colours, users' text, and saving."""

import io
import os
import warnings
from functools import cache
from pathlib import Path
from typing import IO, Any

from fastgc.extras import require
from fastgc.io.atomic import replacing
from fastgc.text import printable

Figure = Any
"""matplotlib's, which is optional."""

FORMATS = ("png", "svg", "pdf")
AS_TEXT = {"parse_math": False, "usetex": False}
"""The options for any text of the user's, which must not be read as a formula."""
_DPI = 150


def new_figure(width: float, height: float) -> Figure:
    return require("matplotlib.figure", "plots").Figure((width, height), layout="constrained")


def open_axes(axes: Any, **labels: Any) -> None:
    """Label the axes, and take the box off them."""
    axes.set(**labels)
    axes.spines[["top", "right"]].set_visible(False)


def shorten(name: Any, length: int = 24) -> str:
    text = printable(str(name))
    return text if len(text) <= length else f"{text[: length - 1]}…"


def color_of(cluster: int) -> str:
    """The same in every picture. The strongest colours go to the largest clusters."""
    return _palette()[cluster % len(_palette())]


@cache
def _palette() -> list[str]:
    library = require("matplotlib", "plots")
    pairs, more = library.colormaps["tab20"].colors, library.colormaps["tab20b"].colors
    return [library.colors.to_hex(each) for each in (*pairs[::2], *pairs[1::2], *more)]


def picture_format(path: str | os.PathLike[str]) -> str:
    """The format that a file's ending names."""
    if (ending := Path(path).suffix.lower()[1:]) not in FORMATS:
        raise ValueError(f"{path}: a picture's name must end in .png, .svg or .pdf.")
    return ending


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write a picture as PNG, SVG or PDF, by its ending, all at once or not at all."""
    ending = picture_format(path)
    with replacing(path) as draft:
        _render(figure, draft, ending)


def as_svg(figure: Figure) -> bytes:
    _render(figure, buffer := io.BytesIO(), "svg")
    return buffer.getvalue()


def _render(figure: Figure, target: Path | IO[bytes], ending: str) -> None:
    # In SVG, text stays text, and the viewer finds a font for scripts that matplotlib's lacks.
    settings = {"svg.fonttype": "none", "svg.image_inline": True}
    with require("matplotlib", "plots").rc_context(settings), warnings.catch_warnings():
        if ending == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(target, format=ending, dpi=_DPI)

"""The graph that a command works on."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from fastgc.io.reader import check_inputs, read

if TYPE_CHECKING:
    from fastgc.graph import Graph

input_argument = click.argument("path", metavar="INPUT", type=click.Path(path_type=Path))


class Source(NamedTuple):
    name: str
    load: Callable[[], "Graph"]
    files: Sequence[Path] = ()
    """No output may replace one of these."""
    relations: list[str] | None = None

    @classmethod
    def from_options(cls, path: Path, features: Path | None, **options: Any) -> "Source":
        """From INPUT and the `reader_options`. Files are checked now, and read later."""
        check_inputs(path, features)
        files = [path] if features is None else [path, features]
        return cls(path.name, lambda: read(path, features, **options), files, options["relations"])

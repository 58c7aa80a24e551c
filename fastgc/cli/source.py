"""The graph that a command works on."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import fastgc
from fastgc.io.reader import check_inputs, read

if TYPE_CHECKING:
    from fastgc.graph import Graph

input_argument = click.argument(
    "path", metavar="INPUT...", nargs=-1, required=True, type=click.Path(path_type=Path)
)


class Source(NamedTuple):
    name: str
    load: Callable[[], "Graph"]
    files: Sequence[Path] = ()
    """No output may replace one of these."""
    relations: list[str] | None = None

    @classmethod
    def from_options(cls, path: Path | Sequence[Path], **options: Any) -> "Source":
        """From INPUT and the `reader_options`. Files are checked now, and read later."""
        files = check_inputs(path, options["features"], options["labels"])
        name = ", ".join(each.name for each in ([path] if isinstance(path, Path) else path))
        return cls(name, lambda: read(path, **options), files, options["relations"])

    @classmethod
    def split(cls, path: Sequence[Path], relations: list[str] | None, **options: Any) -> "Source":
        """This rank's rows of a saved graph."""
        given = [name for name, value in options.items() if value not in (None, [])]
        if given or len(path) > 1:
            what = f"--{given[0].replace('_', '-')}" if given else "more than one INPUT"
            raise click.UsageError(
                f"Several ranks read one saved graph. Give {what} to `fastgc convert` first."
            )
        load = lambda: fastgc.distributed.read(path[0], relations=relations)  # noqa: E731
        return cls(path[0].name, load, check_inputs(path), relations)

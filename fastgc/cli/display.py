"""What the commands put on the screen."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

from fastgc.text import printable

_UNLIMITED_WIDTH = 10_000


def print_rows(rows: Iterable[tuple[str, str]], to_stderr: bool = False) -> None:
    """Print headings and their values as a table. Neither is read as markup."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for heading, value in rows:
        table.add_row(Text(heading), Text(printable(value)))
    console = Console(stderr=to_stderr)
    if not console.is_terminal:
        console.width = _UNLIMITED_WIDTH  # One line a row, for grep.
    with console.capture() as capture:
        console.print(table)
    for line in capture.get().splitlines():
        encoded = line.rstrip().encode(console.encoding, "backslashreplace")
        print(encoded.decode(console.encoding), file=console.file)


def spinner(message: str, quiet: bool = False) -> AbstractContextManager[Any]:
    """Show that work is going on, if someone is watching."""
    if quiet or not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console

    return Console(stderr=True).status(message)


def compile_notice(quiet: bool = False) -> AbstractContextManager[Any]:
    """Explain the wait, once, if a kernel is not in the cache."""
    if quiet:
        return nullcontext()
    from fastgc.compilation import watch_compilers

    return watch_compilers(compiling=_say_compiling)


@cache
def _say_compiling() -> None:
    notice = "Compiling kernels for the first run. They are cached, so later runs start sooner."
    print(notice, file=sys.stderr, flush=True)


@contextmanager
def collect_notes() -> Iterator[list[str]]:
    """Gather what the readers say about their choices, to show it with the summary."""
    notes: list[str] = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            notes.append(record.getMessage())

    logger, collector = logging.getLogger("fastgc.io"), Collector()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(collector)
    try:
        yield notes
    finally:
        logger.removeHandler(collector)
        logger.setLevel(level)

"""The progress bar."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

_SECONDS_BETWEEN_LINES = 30.0


@contextmanager
def progress_bar(title: str, total: int, wanted: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function that shows the steps done and the time left, on standard error.

    A terminal gets a bar. A log gets a line now and then, and so nothing from a short run.
    """
    if not wanted:
        yield lambda done: None
        return
    if not sys.stderr.isatty():
        yield _Lines(title, total).show
        return
    from rich import progress as rich
    from rich.console import Console

    with rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeElapsedColumn(),
        rich.TextColumn("{task.fields[left]}"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as progress:
        # It pulses until the first step.
        task, pace = progress.add_task(title, total=None, left=""), _Pace(total)
        yield lambda done: progress.update(task, total=total, completed=done, left=pace.left(done))


class _Pace:
    """It is measured from the first report, which leaves out preparation and resumed steps."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._first: tuple[int, float] | None = None

    def left(self, done: int) -> str:
        now = time.monotonic()
        first, then = self._first = self._first or (done, now)
        if done <= first:
            return ""
        seconds = max(self._total - done, 0) * (now - then) / (done - first)
        return f"up to {timedelta(seconds=round(seconds))} left"


class _Lines:
    def __init__(self, title: str, total: int) -> None:
        self._title, self._total, self._pace = title, total, _Pace(total)
        self._shown_at = time.monotonic()

    def show(self, done: int) -> None:
        left, now = self._pace.left(done), time.monotonic()
        if now - self._shown_at >= _SECONDS_BETWEEN_LINES:
            line = f"{self._title}: {done}/{self._total}" + (f", {left}" if left else "")
            print(line, file=sys.stderr, flush=True)
            self._shown_at = now

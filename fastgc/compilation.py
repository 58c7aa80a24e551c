"""Hear from Numba and Triton when they compile a kernel, or load one from their caches."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

from numba.core import event


class Compilation(NamedTuple):
    start: float
    """By `time.perf_counter`."""
    seconds: float
    cached: bool
    thread: str


@contextmanager
def watch_compilers(
    compiling: Callable[[], None] = lambda: None,
    done: Callable[[Compilation], None] = lambda _: None,
) -> Iterator[None]:
    """Call `compiling` as soon as the cache is known to lack a kernel, and `done` after each."""
    listener = _Numba(compiling, done)
    with ExitStack() as stack:
        stack.enter_context(event.install_listener("numba:compiler_lock", listener))
        stack.enter_context(event.install_listener("numba:compile", listener))
        if "triton" in sys.modules or _triton_will_load():
            stack.enter_context(_watch_triton(compiling, done))
        yield


def _triton_will_load() -> bool:
    """Torch is not imported just to ask, so that a bad file is still refused at once."""
    torch = sys.modules.get("torch")
    return bool(torch and torch.cuda.is_available() and find_spec("triton"))


class _Nesting(threading.local):
    depth, start, cached = 0, 0.0, True


class _Numba(event.Listener):
    """Numba holds its lock to compile and to load alike, and takes it again for each helper."""

    def __init__(self, compiling: Callable[[], None], done: Callable[[Compilation], None]) -> None:
        self._compiling, self._done, self._nesting = compiling, done, _Nesting()

    def on_start(self, event: Any) -> None:
        nesting = self._nesting
        if not nesting.depth:
            nesting.start, nesting.cached = time.perf_counter(), True
        nesting.depth += 1
        if event.kind == "numba:compile":
            nesting.cached = False
            self._compiling()

    def on_end(self, event: Any) -> None:
        nesting = self._nesting
        if nesting.depth == 1:
            self._done(_ending_now(time.perf_counter() - nesting.start, nesting.cached))
        nesting.depth = max(nesting.depth - 1, 0)  # Another thread may have begun before we did.


@contextmanager
def _watch_triton(
    compiling: Callable[[], None], done: Callable[[Compilation], None]
) -> Iterator[None]:
    knobs = import_module("triton").knobs.compilation
    earlier = knobs.listener

    def listen(**report: Any) -> None:
        if not report["cache_hit"]:
            compiling()
        done(_ending_now(report["times"].total / 1e6, report["cache_hit"]))
        if earlier:
            earlier(**report)

    knobs.listener = listen
    try:
        yield
    finally:
        knobs.listener = earlier


def _ending_now(seconds: float, cached: bool) -> Compilation:
    thread = threading.current_thread().name
    return Compilation(time.perf_counter() - seconds, seconds, cached, thread)

"""When each kernel ran: by the host's clock on a CPU, and by CUDA events on a GPU."""

import threading
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import torch

from fastgc.compilation import Compilation
from fastgc.profiling.costs import Work


class Call(NamedTuple):
    kernel: str
    backend: str
    operation: str
    route: str | None
    device: torch.device
    thread: str
    work: Work | None


class Span(NamedTuple):
    call: Call
    start: float
    """By `time.perf_counter`."""
    stop: float
    seconds: float
    """Without the compilation that fell between the two."""


class Timeline:
    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.compilations: list[Compilation] = []
        self.own_seconds = 0.0
        """Spent on counting and filing calls. On a GPU it overlaps the kernels, and is left out."""
        self.captured = 0
        """The calls that a CUDA graph took down to run later, unseen."""
        self._compiling: dict[int, float] = defaultdict(float)
        self._anchors: dict[torch.device, tuple[Any, float]] = {}
        self._pending: list[tuple[Call, Any, Any, float]] = []

    def add_compilation(self, compilation: Compilation) -> None:
        self.compilations.append(compilation)
        self._compiling[threading.get_ident()] += compilation.seconds

    def start(self, device: torch.device) -> Callable[[], Callable[[Call], None]]:
        """Start a clock. The function that stops it returns one that files the call."""
        on_gpu = device.type == "cuda"
        if on_gpu and torch.cuda.is_current_stream_capturing():
            self.captured += 1  # Nothing runs now, and events would join the graph.
            return lambda: lambda call: None
        mark: Callable[[], Any] = partial(self._mark_gpu, device) if on_gpu else perf_counter
        thread = threading.get_ident()
        compiled = self._compiling[thread]

        def stop() -> Callable[[Call], None]:
            stopped = mark()

            def file(call: Call) -> None:
                self._pending.append((call, started, stopped, self._compiling[thread] - compiled))
                self.own_seconds += 0.0 if on_gpu else perf_counter() - stopped

            return file

        started = mark()
        return stop

    def finish(self) -> float:
        """Wait for the GPUs, read all the clocks, and return the moment that the work ended."""
        for device in self._anchors:
            torch.cuda.synchronize(device)
        ended = perf_counter()
        for call, start, stop, compiling in self._pending:
            seconds = self._between(call.device, start, stop)
            if call.device in self._anchors:
                anchor, moment = self._anchors[call.device]
                start = moment + self._between(call.device, anchor, start)
            self.spans.append(Span(call, start, start + seconds, max(seconds - compiling, 0.0)))
        self._pending.clear()
        return ended

    def _mark_gpu(self, device: torch.device) -> Any:
        if device not in self._anchors:  # One moment that is known by both clocks.
            anchor = _record_event(device)
            anchor.synchronize()
            self._anchors[device] = anchor, perf_counter()
        return _record_event(device)

    @staticmethod
    def _between(device: torch.device, start: Any, stop: Any) -> float:
        return start.elapsed_time(stop) / 1e3 if device.type == "cuda" else stop - start


def _record_event(device: torch.device) -> Any:
    event = torch.cuda.Event(enable_timing=True)
    event.record(torch.cuda.current_stream(device))
    return event

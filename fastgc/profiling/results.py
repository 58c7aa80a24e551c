"""`fastgc.profile`, and the figures that it gives."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from time import perf_counter
from typing import TYPE_CHECKING, NamedTuple

import torch

from fastgc.compilation import watch_compilers
from fastgc.profiling import hook
from fastgc.profiling.timeline import Span, Timeline
from fastgc_kernels.cpu.threads import thread_count

if TYPE_CHECKING:
    from fastgc.bench.ceilings import Ceilings


class Row(NamedTuple):
    """All calls of one kernel by one operation and route. Figures that are not known are None."""

    kernel: str
    backend: str
    operation: str
    route: str | None
    calls: int
    seconds: float
    share: float
    """Of the profile's whole time."""
    bytes: int | None
    flops: int | None
    roofline: float | None
    """The least time that the ceilings allow, over the time taken."""


@contextmanager
def profile(ceilings: "Ceilings | None" = None) -> Iterator["Profile"]:
    """Record each kernel that runs in the block, on any thread. Afterwards, print the result.

    The machine's ceilings are measured when the figures are first read, unless they are given.
    """
    result = Profile(ceilings)
    timeline = result.timeline
    with watch_compilers(done=timeline.add_compilation):
        hook.timelines.append(timeline)
        result.start = perf_counter()
        try:
            yield result
        finally:
            hook.timelines.remove(timeline)
            result.stop = timeline.finish()


class Profile:
    """Times are in seconds. With one calling thread, the five kinds add up to `seconds`."""

    start: float
    stop: float | None = None

    def __init__(self, ceilings: "Ceilings | None") -> None:
        self.timeline, self.threads, self._given = Timeline(), thread_count(), ceilings

    @property
    def seconds(self) -> float:
        if self.stop is None:
            raise RuntimeError("The profile is still recording. Read it after its `with` block.")
        return self.stop - self.start

    @property
    def kernel_seconds(self) -> float:
        return sum(span.seconds for span in self.timeline.spans)

    @property
    def compile_seconds(self) -> float:
        return sum(each.seconds for each in self.timeline.compilations if not each.cached)

    @property
    def load_seconds(self) -> float:
        """Loading compiled kernels from the cache."""
        return sum(each.seconds for each in self.timeline.compilations if each.cached)

    @property
    def own_seconds(self) -> float:
        """The profiler's bookkeeping."""
        return self.timeline.own_seconds

    @property
    def outside_seconds(self) -> float:
        """When no kernel ran and none was compiled or loaded: Python, torch, NumPy and SciPy."""
        busy = [(span.start, span.stop) for span in self.timeline.spans]
        busy += [(each.start, each.start + each.seconds) for each in self.timeline.compilations]
        idle, reached = self.seconds - self.own_seconds, self.start
        for start, stop in sorted(busy):
            idle -= max(stop - max(start, reached), 0.0)
            reached = max(reached, stop)
        return max(idle, 0.0)

    @property
    def device(self) -> torch.device:
        """Where the kernels spent most of their time."""
        seconds: dict[torch.device, float] = defaultdict(float)
        for span in self.timeline.spans:
            seconds[span.call.device] += span.seconds
        return max(seconds, key=seconds.__getitem__, default=torch.device("cpu"))

    @property
    def ceilings(self) -> "Ceilings":
        return self._ceilings(self.device)

    @cached_property
    def rows(self) -> list[Row]:
        """The slowest first."""
        whole, groups = self.seconds, defaultdict(list)
        for span in self.timeline.spans:
            groups[span.call[:5]].append(span)
        rows = (self._row(spans, whole) for spans in groups.values())
        return sorted(rows, key=lambda row: -row.seconds)

    def __str__(self) -> str:
        from fastgc.profiling.table import format_table

        return format_table(self)

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write every call as JSON, for Perfetto or chrome://tracing."""
        from fastgc.profiling.trace import write_trace

        write_trace(self, path)

    def export_roofline(self, path: str | os.PathLike[str]) -> None:
        """Draw the kernels under the machine's ceilings, in the format that the ending names."""
        from fastgc.plots import save
        from fastgc.profiling.roofline import draw_roofline

        save(draw_roofline(self), path)

    def _row(self, spans: list[Span], whole: float) -> Row:
        call, seconds = spans[0].call, sum(span.seconds for span in spans)
        timed = Row(*call[:4], len(spans), seconds, seconds / whole, None, None, None)
        works = [span.call.work for span in spans if span.call.work]
        if not works:
            return timed
        bandwidth, rate = self._ceilings(call.device)
        least = sum(max(w.bytes / bandwidth, w.flops * (1 + w.double) / rate) for w in works)
        return timed._replace(
            bytes=sum(work.bytes for work in works),
            flops=sum(work.flops for work in works),
            roofline=least / seconds if seconds else None,
        )

    def _ceilings(self, device: torch.device) -> "Ceilings":
        return self._given or _measured(str(device), self.threads)


@cache
def _measured(device: str, threads: int) -> "Ceilings":
    from fastgc.bench.ceilings import measure_ceilings

    current = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        return measure_ceilings(device)
    finally:
        torch.set_num_threads(current)

"""Warm, repeated timings, with the device idle whenever the clock is read."""

import math
import statistics
from collections.abc import Sequence

import torch

from benchmarks.gpu.records import Record, Setup
from fastgc.bench.case import Call
from fastgc.bench.timing import clock

_SAMPLES = 7
_SAMPLE_SECONDS = 0.005
_CALLS_A_GRAPH = 16


def summarize(samples: Sequence[float]) -> Record:
    """The median, and the range as a share of it: a difference below that is noise."""
    median = statistics.median(samples)
    return {"seconds": median, "spread": (max(samples) - min(samples)) / median}


def time_calls(setup: Setup, calls: Sequence[Call], replayed: bool = False) -> Record:
    """The time of one of `calls`, which do the same work on different buffers, in turn.

    With `replayed` they run from a CUDA graph, which leaves out the host's part.
    """

    def run_all() -> None:
        for call in calls:
            call()

    run: Call = run_all
    seconds = min(clock(setup.device, run)[0] for _ in range(2))
    if replayed and not setup.rehearsal:
        if seconds < _SAMPLE_SECONDS:
            calls = list(calls) * math.ceil(_CALLS_A_GRAPH / len(calls))
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            run_all()
        run = graph.replay
        seconds = min(clock(setup.device, run)[0] for _ in range(2))
    repeats = 1 if setup.rehearsal else math.ceil(_SAMPLE_SECONDS / seconds)
    return summarize([clock(setup.device, run, repeats)[0] / len(calls) for _ in range(_SAMPLES)])

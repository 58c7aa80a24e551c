"""The tiled neighbour loss at sizes whose n × n matrix would not fit: its memory and its time."""

from collections.abc import Iterator
from functools import partial

import torch

from benchmarks.gpu.neighbor_problem import KINDS, TOLERANCES, NeighborProblem
from benchmarks.gpu.records import Record, Setup, agreement, at_most, attempt
from fastgc.bench.case import relative_error
from fastgc.bench.timing import clock

TARGET = 4
# Nodes: precisions. A million nodes take 10^15 operations a call, so only the quickest is run.
_SIZES = {100_000: ("bfloat16", "tf32", "full"), 1_000_000: ("bfloat16",)}
_CHECKED_ROWS = 64


def run(setup: Setup) -> Iterator[Record]:
    for n_nodes, precisions in _SIZES.items():
        problem = NeighborProblem(setup, n_nodes // 2000 if setup.rehearsal else n_nodes)
        for precision in precisions:
            for kind in KINDS:
                case = f"n = {problem.graph.n_nodes:,}, {kind}, {precision}"
                yield attempt(case, _measure, setup, problem, kind, precision)


def _measure(setup: Setup, problem: NeighborProblem, kind: str, precision: str) -> Record:
    """Extra memory is the peak over what was held before: gradients count. Inputs are the views."""
    before = torch.cuda.memory_allocated()
    if not setup.rehearsal:
        torch.cuda.reset_peak_memory_stats()
    seconds, results = clock(setup.device, partial(problem.tiled, kind, precision))
    extra_bytes = torch.cuda.max_memory_allocated() - before
    input_bytes = sum(view.nbytes for view in problem.views)

    # A row of the first gradient depends on that row of similarities alone.
    rows = torch.randperm(problem.graph.n_nodes, device=setup.device)[:_CHECKED_ROWS]
    error = relative_error(results[1][rows], problem.exact(kind, rows)[1])
    if not all(each.isfinite().all() for each in results):
        error = torch.nan
    return (
        {"first_call_seconds": seconds, "extra_bytes": extra_bytes, "input_bytes": input_bytes}
        | agreement({"sampled rows of the first gradient": error}, TOLERANCES[precision])
        | at_most(TARGET, extra_bytes / input_bytes, "x the inputs' memory")
    )

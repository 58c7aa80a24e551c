"""The tiled neighbour loss, forward and backward, against its dense form under `torch.compile`."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from benchmarks.gpu.neighbor_problem import (
    KINDS,
    TOLERANCES,
    NeighborProblem,
    dense_loss,
    with_gradients,
)
from benchmarks.gpu.records import Record, Setup, agreement, at_least, attempt
from benchmarks.gpu.timing import time_calls
from fastgc.bench.case import relative_error
from fastgc.bench.timing import clock

TARGET = 2
_NODES, _EXACT_BLOCKS = 30_000, 10
_OPERANDS = {"bfloat16": torch.bfloat16, "tf32": torch.float32}
_RESULTS = ("loss", "first gradient", "second gradient")


def run(setup: Setup) -> Iterator[Record]:
    problem = NeighborProblem(setup, 60 if setup.rehearsal else _NODES)
    for kind in KINDS:
        for precision in _OPERANDS:
            case = f"n = {problem.graph.n_nodes:,}, {kind}, {precision}"
            yield attempt(case, _compare, setup, problem, kind, precision)


def _compare(setup: Setup, problem: NeighborProblem, kind: str, precision: str) -> Record:
    rows = torch.arange(problem.graph.n_nodes, device=setup.device)
    losses, firsts, seconds = zip(
        *(problem.exact(kind, block) for block in rows.chunk(_EXACT_BLOCKS)), strict=True
    )
    exact = torch.stack(losses).sum(), torch.cat(firsts), torch.stack(seconds).sum(0)

    torch.compiler.reset()  # Or else a limit on recompiling could leave the baseline eager.
    backend = "aot_eager" if setup.rehearsal else "inductor"
    compiled = torch.compile(dense_loss, fullgraph=True, dynamic=False, backend=backend)
    constants = rows, problem.looped(rows), problem.edges.nnz, _OPERANDS[precision]

    def dense() -> tuple[Tensor, ...]:
        z1, z2 = problem.views
        return with_gradients(compiled(kind, z1, z2, *constants), problem.views)

    sides, errors = {}, {}
    for side, call in ("tiled", partial(problem.tiled, kind, precision)), ("dense", dense):
        # fastgc takes its precision as an argument, so only the baseline needs the global setting.
        torch.set_float32_matmul_precision("high" if side == "dense" else "highest")
        first_seconds, results = clock(setup.device, call)
        for name, actual, expected in zip(_RESULTS, results, exact, strict=True):
            errors[f"{side} {name}"] = relative_error(actual, expected)
        sides[side] = time_calls(setup, [call]) | {"first_call_seconds": first_seconds}
    torch.set_float32_matmul_precision("highest")
    ratio = sides["dense"]["seconds"] / sides["tiled"]["seconds"]
    return sides | agreement(errors, TOLERANCES[precision]) | at_least(TARGET, ratio, "x dense")

"""The sparse product against cuSPARSE, on the same contiguous float32 operands.

Kernels are replayed from a CUDA graph, and ours meets the fastest of cuSPARSE's algorithms.
`ops.spmm`, which checks its matrix on each call, is called from Python, as is torch beside it.
"""

import math
import statistics
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import torch
from torch import Tensor

import fastgc
from benchmarks.gpu.graphs import power_law_graph, real_graph
from benchmarks.gpu.records import Record, Setup, agreement, at_least, attempt
from benchmarks.gpu.timing import time_calls
from fastgc.backends import choose_backend
from fastgc.bench import cusparse
from fastgc.bench.case import Call, relative_error
from fastgc.bench.spmm import torch_csr, weighted_edges
from fastgc_kernels.arguments import Csr

TARGET = 1.3
_TOLERANCE = 2e-5
_WIDTHS = (10, 32, 64, 128, 256, 512)
_REAL = ("cora", "amap", "blogcatalog", "coauthor_physics", "com_dblp")
_POWER_LAW = {"power_law_100k": (100_000, 32), "power_law_1m": (1_000_000, 16)}
_MOST_INPUT_SETS = 16

Prepare = Callable[[Tensor, Tensor], Call]


def run(setup: Setup) -> Iterator[Record]:
    records = []
    for name in (*_REAL, *_POWER_LAW):
        for width in _WIDTHS[:2] if setup.rehearsal else _WIDTHS:
            records.append(attempt(f"{name}, width {width}", _compare, setup, name, width))
            yield records[-1]
            if records[-1]["status"] == "skipped":
                break
    for side in ("kernel", "ops.spmm"):
        yield attempt(f"{side}, geometric mean", _mean, records, side)


def _mean(records: list[Record], side: str) -> Record:
    ratios = [each["ratios"][side] for each in records if each["status"] == "ok"]
    mean = statistics.geometric_mean(ratios)
    unit = f"x cuSPARSE ({len(ratios)} cases, {min(ratios):.2f} to {max(ratios):.2f})"
    return at_least(TARGET, mean, unit)


def _compare(setup: Setup, name: str, width: int) -> Record:
    matrix = _matrix(setup, name)
    size, n_entries = len(matrix), len(matrix.values())
    # Several sets of operands, so that one call does not leave the next one's in the cache.
    cache_bytes = 1 if setup.rehearsal else torch.cuda.get_device_properties(0).L2_cache_size
    dense_bytes = 2 * size * width * 4
    n_sets = min(math.ceil(2 * cache_bytes / dense_bytes), _MOST_INPUT_SETS)
    sets = [torch.randn(2, size, width, device=setup.device).unbind() for _ in range(n_sets)]
    exact = matrix.double() @ sets[0][0].double()

    def measure(prepare: Prepare, replayed: bool) -> Record:
        calls = [prepare(x, out) for x, out in sets]
        sets[0][1].fill_(1e30)  # Not NaN, which a peer could keep by scaling it with beta = 0.
        calls[0]()
        checked = agreement({"product": relative_error(sets[0][1], exact)}, _TOLERANCE)
        return checked | time_calls(setup, calls, replayed)

    csr = Csr(matrix.crow_indices().long(), matrix.col_indices(), matrix.values(), size)
    kernel = choose_backend("auto", matrix.device, matrix.dtype).kernels.spmm

    def with_torch(x: Tensor, out: Tensor) -> Call:
        return partial(torch.addmm, out, matrix, x, beta=0, out=out)  # mm would also clear out.

    sides = {
        "kernel": measure(lambda x, out: partial(kernel, csr, x, out), True),
        "ops.spmm": measure(lambda x, out: partial(fastgc.ops.spmm, matrix, x, out=out), False),
        "torch": measure(with_torch, False),
    }
    algorithms = () if setup.rehearsal else cusparse.ALGORITHMS
    prepares = {each: partial(cusparse.prepare, each, matrix) for each in algorithms}
    peers = [attempt(key, measure, each, True) for key, each in prepares.items()]
    peers.append(attempt("torch, replayed", measure, with_torch, True))
    best = min((each for each in peers if each["status"] == "ok"), key=lambda each: each["seconds"])

    errors = {side: record["errors"]["product"] for side, record in sides.items()}
    left_out = ", ".join(each["case"] for each in peers if each["status"] != "ok")
    record: Record = {"note": f"the baseline lacks {left_out}"} if left_out else {}
    record |= agreement(errors, _TOLERANCE)
    return record | {
        "rows": size,
        "entries": n_entries,
        "operands_exceed_cache": n_sets * dense_bytes >= 2 * cache_bytes,
        "sides": sides,
        "cusparse": peers,
        "least_bytes_per_second": (dense_bytes + 8 * (n_entries + size))
        / sides["kernel"]["seconds"],
        "ratios": {
            "kernel": best["seconds"] / sides["kernel"]["seconds"],
            "ops.spmm": sides["torch"]["seconds"] / sides["ops.spmm"]["seconds"],
        },
    }


@lru_cache(maxsize=1)
def _matrix(setup: Setup, name: str) -> Tensor:
    """The graph's edges with random weights, and the int32 indices that suit cuSPARSE best."""
    if name in _REAL:
        graph = real_graph(setup, name)
    else:
        n_nodes, degree = _POWER_LAW[name]
        graph = power_law_graph(n_nodes // 1000 if setup.rehearsal else n_nodes, degree)
    return torch_csr(weighted_edges(graph), setup.device)

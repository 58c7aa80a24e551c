"""Whole fits with the published settings, against dense PyTorch on the same device."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

import fastgc
from benchmarks.gpu.graphs import real_graph
from benchmarks.gpu.records import Record, Setup, agreement, at_least, at_most, attempt
from benchmarks.gpu.timing import summarize
from fastgc.bench import dense
from fastgc.bench.fits import NMI_TOLERANCE
from fastgc.bench.timing import clock

CORA_SECONDS, SPEEDUP = 0.15, 5
_SEEDS = (0, 1, 2)

Fit = Callable[[fastgc.Graph, Any], np.ndarray]


def run(setup: Setup) -> Iterator[Record]:
    yield attempt("SCGC on Cora, 400 epochs, warm", _compare, setup, fastgc.SCGC, "cora")
    yield attempt("SCGC on AMAP", _compare, setup, fastgc.SCGC, "amap")
    yield attempt("BTGF on ACM", _compare, setup, fastgc.BTGF, "acm")


def _compare(setup: Setup, estimator: Any, name: str) -> Record:
    fit_dense = dense.fit_scgc if estimator is fastgc.SCGC else dense.fit_btgf
    ours = _measure(setup, estimator, name, lambda graph, model: model.fit(graph).labels_)
    theirs = _measure(setup, estimator, name, partial(fit_dense, device=setup.device))
    ratio = theirs["seconds"] / ours["seconds"]
    record = {"fastgc": ours, "dense": theirs, "ratio": ratio}
    record |= agreement({"mean NMI": abs(ours["nmi"] - theirs["nmi"])}, NMI_TOLERANCE)
    if name == "cora":
        return record | at_most(CORA_SECONDS, ours["seconds"], "s")
    return record | at_least(SPEEDUP, ratio, "x dense PyTorch")


def _measure(setup: Setup, estimator: Any, name: str, fit: Fit) -> Record:
    """From a `Graph` on the host, with nothing cached, to labels on the host."""
    tiny = {"epochs": 3, "n_clusters": 3} if setup.rehearsal else {}
    seconds, scores = [], []
    for seed in (_SEEDS[0], *_SEEDS):
        graph = real_graph(setup, name)
        model = estimator.preset(name, device=setup.device, random_state=seed, **tiny)
        torch.manual_seed(seed)
        elapsed, labels = clock(setup.device, partial(fit, graph, model))
        seconds.append(elapsed)
        scores.append(fastgc.metrics.nmi(graph.labels, labels))
    first = {"first_fit_seconds": seconds[0], "nmi": statistics.mean(scores[1:])}
    return summarize(seconds[1:]) | first

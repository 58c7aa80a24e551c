"""Choose the relations' weights and the filter, which give the encoder its input and its start."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from torch import Tensor

from fastgc.backends import Backend
from fastgc.models import large, start
from fastgc.models.default import significance
from fastgc.models.problem import Problem
from fastgc.models.stable.judge import Cut, Judge
from fastgc.operators import Dense, Operator, Polynomial
from fastgc.ops._rows import center

_WHITENINGS = 0.0, 0.35
_ROUNDS = 2
"""With one, the luck of k-means would often choose the filter."""
_SIGNAL_COLUMNS = 128
_CLEAR_SHARE = 0.95
"""Once this share of the nodes is clearly in one cluster, no further filter is tried."""


class Kernel(NamedTuple):
    """Random walks of `depth` hops on average. A "fading" one keeps most of a node's own row."""

    shape: str
    depth: float

    def weights(self) -> list[float]:
        """For each number of hops: geometric if it is "fading", and Poisson if "heat"."""
        depth = self.depth
        if self.shape == "fading":
            return [(depth / (depth + 1)) ** hop for hop in range(math.ceil(2.5 * depth) + 2)]
        hops = range(math.ceil(depth + 2 * math.sqrt(depth)) + 1)
        return [math.exp(hop * math.log(depth or 1) - depth - math.lgamma(hop + 1)) for hop in hops]


_KERNELS = (
    Kernel("fading", 1),
    Kernel("heat", 4),
    Kernel("fading", 3),
    Kernel("fading", 7),
    Kernel("heat", 12),
)
"""In the order of the hops that they take."""


class Smoothing(NamedTuple):
    problem: Problem
    """With only the relations that have a weight."""
    features: Dense
    axes: Tensor
    """The features' leading principal axes."""
    judge: Judge
    cut: Cut
    kernel: Kernel
    whitening: float
    weights: np.ndarray
    """Of all the relations. They add up to 1."""


def choose_smoothing(problem: Problem, width: int, depth: float | None) -> Smoothing:
    """Try several kernels, each with and without whitening."""
    backend = problem.backend
    problem = problem.in_plain_units()
    signal, weights = _weigh_relations(problem)
    if problem.features is not None and signal.is_flat:
        return choose_smoothing(replace(problem, features=None), width, depth)
    linked = weights * [each.n_edges > 0 for each in problem.relations]
    judge = Judge(problem, signal, linked)
    walk = start.mixed_filter(problem, "random_walk", "typical", weights)
    kernels = _KERNELS if depth is None else [Kernel("heat", depth), Kernel("fading", depth)]
    cut, kernel, whitening, x = _best_filter(problem, judge, signal, walk, kernels, width)
    if judge.nodes is not None:
        smooth = Polynomial(walk, kernel.weights())
        for columns, slab in large.slabs(backend, signal.matrix):  # The judge has its own copy.
            large.put_slab(signal.matrix, columns, smooth @ slab)
        x = _finish(backend, signal, signal.matrix, whitening)
    backend.free_buffers()
    used = [each for each, weight in zip(problem.relations, weights, strict=True) if weight]
    axes = start.principal_axes(x, width)[1]
    return Smoothing(
        replace(problem, relations=used), x, axes, judge, cut, kernel, whitening, weights
    )


def stable_values(problem: Problem, views: int, training: int) -> int:
    """The most numbers held at once: while choosing the filter, or by `views` of it in training."""
    columns = max(_SIGNAL_COLUMNS, 2 * problem.n_clusters)
    if problem.features is not None:
        columns = min(columns, problem.features.shape[1] + 15)
    # On a sample, the signal and two hops. Else each kernel and its cuts too.
    matrices = 3 if large.is_large(problem.n_nodes) else 7 + len(_KERNELS)
    size = problem.n_rows * columns
    return max(matrices * size, (views + 2) * size, views * size + training)


def _weigh_relations(problem: Problem) -> tuple[start.Signal, np.ndarray]:
    """Each counts by its capacity, but not at all if only the others link similar nodes."""
    if len(problem.relations) == 1:
        return start.Signal(problem), np.ones(1)
    weights = np.array([significance.capacity(each) for each in problem.relations])
    weights = weights if weights.any() else weights + 1
    signal = start.Signal(problem, weights)
    if problem.features is not None:
        tests = [significance.links_similar_nodes(problem, r, signal) for r in problem.relations]
        weights = weights * tests if (weights * tests).any() else weights
    return signal, weights / weights.sum()


def _best_filter(
    problem: Problem,
    judge: Judge,
    signal: start.Signal,
    walk: Operator,
    kernels: Sequence[Kernel],
    width: int,
) -> tuple[Cut, Kernel, float, Dense]:
    """The best cut, its kernel and whitening, and the judge's rows under those."""
    backend, best = judge.backend, None
    for kernel, smoothed in _smooth(judge, walk, signal.matrix, kernels):
        for whitening in _WHITENINGS:
            x = _finish(
                backend, signal, backend.aligned(*smoothed.shape).copy_(smoothed), whitening
            )
            z = x @ start.principal_axes(x, width)[1]
            cut = judge.best_cut(z, problem.generator, _ROUNDS)
            if best is None or cut.beats(best[0]):
                best, clear = (cut, kernel, whitening, x), _clear_share(backend, z, cut)
        if clear > _CLEAR_SHARE:
            break
    assert best is not None
    return best


def _smooth(
    judge: Judge, walk: Operator, x: Tensor, kernels: Sequence[Kernel]
) -> Iterator[tuple[Kernel, Tensor]]:
    """The judge's rows of `x` under each kernel. They share the hops, taken when needed."""
    backend, rows = walk.backend, judge.rows(x)
    waiting = [(each, each.weights(), backend.aligned(*rows.shape).zero_()) for each in kernels]
    source, target, spare, hop = x, backend.aligned(*x.shape), backend.aligned(*x.shape), 0
    while waiting:
        if hop:
            walk.apply(source, target)
            source, target, spare = target, spare, target
        rows, hop = judge.rows(source), hop + 1
        for _, weights, total in waiting:
            if hop <= len(weights):
                backend.kernels.combine(rows, total, weights[hop - 1], total)
        while waiting and hop >= len(waiting[0][1]):
            yield waiting.pop(0)[::2]


def _finish(backend: Backend, signal: start.Signal, x: Tensor, whitening: float) -> Dense:
    """Raise the weak columns, and take centred unit rows, all in place."""
    shares = signal.variances / signal.variances[0]
    x.mul_(shares.clamp(min=1e-3).pow(-whitening).to(backend.dtype))
    backend.kernels.normalize_rows(x, x, backend.empty(len(x)))
    center(backend, x, x)
    return Dense(backend, x)


def _clear_share(backend: Backend, z: Tensor, cut: Cut) -> float:
    """That of the rows whose squared distance to their centre is under half that to any other."""
    products = Dense(backend, start.unit_rows(backend, z)) @ cut.centers.T
    squares = 1 + cut.centers.square().sum(1) - 2 * products
    nearest = squares.topk(min(2, len(cut.centers)), largest=False).values
    clear = backend.ranks.sum(int((2 * nearest[:, 0] < nearest[:, -1]).sum()))
    return clear / backend.ranks.total(len(z))

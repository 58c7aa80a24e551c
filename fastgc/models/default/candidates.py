"""Cheap clusterings of the signal, smoothed to several depths."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastgc.backends import Backend
from fastgc.models import start
from fastgc.models.default.evidence import Agreement, Evidence, cross_table, one_hot
from fastgc.models.default.merging import merges
from fastgc.operators import Operator
from fastgc.ops.kmeans import KMeans, draw_fractions

_AXES_PER_CLUSTER = 3
_WHITENING = 0.35
_PIECES = 2, 3
"""For each cluster, in the plain projection and in the whitened one."""
_RESTARTS = 4
_LLOYD_LIMITS = 30, 1e-2
_LEAST_SAMPLE = 2048
_REFINING_STEPS = 2
_BATCH_VALUES = 8 << 20


class Projection(NamedTuple):
    """The principal components of one smoothing of the signal."""

    depth: float
    components: Tensor
    pieces_per_cluster: int

    def embedding(self, backend: Backend, k: int) -> Tensor:
        return start.unit_rows(backend, self.components[:, : _AXES_PER_CLUSTER * k])


class Candidate(NamedTuple):
    score: float
    excess: float
    """Its agreement beyond chance, which can be compared across values of k."""
    labels: Tensor
    projection: Projection


def project(
    backend: Backend, signal: start.Signal, walk: Operator | None, depths: Sequence[float], k: int
) -> Iterator[Projection]:
    """At each depth, the signal as it is and then with its weak columns raised."""
    variances = signal.variances
    whitening = (variances / variances[0]).clamp(min=1e-3).pow(-_WHITENING).to(backend.dtype)
    smoothed = [signal.matrix] if walk is None else _heat(backend, signal.matrix, walk, depths)
    for depth, x in zip(depths, smoothed, strict=True):
        for whitened in (False, True) if depth else (False,):
            centered = start.centered_unit_rows(backend, x.mul_(whitening) if whitened else x)
            axes = start.principal_axes(centered, min(_AXES_PER_CLUSTER * k, x.shape[1]))[1]
            yield Projection(depth, centered @ axes, _PIECES[whitened])


def propose(
    evidence: Evidence, projection: Projection, k: int, generator: np.random.Generator
) -> Iterator[tuple[Tensor, Projection]]:
    """k-means, which favours even sizes, then pieces merged along the edges, which does not."""
    backend, size = evidence.backend, len(projection.components)
    solver = KMeans(backend, projection.embedding(backend, k), _LEAST_SAMPLE)

    def cut(count: int, restarts: int) -> Tensor:
        fractions = draw_fractions(backend, generator, restarts, count)
        return solver.solve(fractions, *_LLOYD_LIMITS).labels

    yield cut(k, _RESTARTS), projection
    count = min(projection.pieces_per_cluster * k, size // 2)
    if evidence.neighbors is not None and count > k:
        pieces = cut(count, max(1, _RESTARTS * k // count))
        members = one_hot(backend, pieces, count)
        for groups in merges(cross_table(backend, members, evidence.neighbors @ members), k):
            yield backend.tensor(groups)[pieces], projection


def judge(
    evidence: Evidence, proposals: Sequence[tuple[Tensor, Projection]], k: int
) -> Iterator[Candidate]:
    """Refine and score the proposals, as many at a time as the cache suits."""
    backend = evidence.backend
    step = max(1, _BATCH_VALUES // (len(proposals[0][0]) * k) // 8 * 8)
    for first in range(0, len(proposals), step):
        labels, projections = zip(*proposals[first : first + step], strict=True)
        members = one_hot(backend, torch.stack(labels, 1), k)
        refined = evidence.refine(members, _REFINING_STEPS).max(1).indices
        tables = evidence.opinions(one_hot(backend, refined, k))
        for table, own, projection in zip(tables, refined.T, projections, strict=True):
            agreement = Agreement.of(table)
            score = agreement.score * math.sqrt(_distinctness(table))
            yield Candidate(score, agreement.excess, own, projection)


def _distinctness(table: np.ndarray) -> float:
    """How well each cluster is told from the one most like it, on average. Idle splits lower it."""
    counts = table + table.T + 1e-9
    own = counts.diagonal()
    # Youden's J in each pair's own 2 × 2 table.
    right = own[:, None] / (own[:, None] + counts)
    apart = right + right.T - 1
    np.fill_diagonal(apart, 1)
    return float(apart.min(1).clip(0).mean())


def _heat(backend: Backend, x: Tensor, walk: Operator, depths: Sequence[float]) -> list[Tensor]:
    """The heat kernel at each depth: walks whose lengths are Poisson with that mean.

    The hops are formed once, for all depths.
    """
    lengths = [math.ceil(depth + 2 * math.sqrt(depth)) for depth in depths]
    sums = [backend.aligned(*x.shape) for _ in depths]
    with backend.borrow(*x.shape) as target, backend.borrow(*x.shape) as spare:
        for step in range(max(lengths) + 1):
            if step:
                walk.apply(x, target)
                x, target, spare = target, spare, target
            for total, depth, length in zip(sums, depths, lengths, strict=True):
                if step <= length:
                    log_weight = step * math.log(depth or 1) - depth - math.lgamma(step + 1)
                    backend.kernels.combine(x, total, math.exp(log_weight), total if step else None)
    return sums

"""Cheap clusterings of the signal, smoothed to several depths."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from fastgc.backends import Backend
from fastgc.models import start
from fastgc.models.default.evidence import Agreement, Evidence, one_hot
from fastgc.models.default.merging import merges
from fastgc.operators import Operator
from fastgc.ops.kmeans import KMeans, draw_fractions

_AXES_PER_CLUSTER = 3
_WHITENING = 0.35
_PIECES = 2, 3
"""For each cluster, in the plain projection and in the whitened one."""
_RESTARTS = 4
_LLOYD_LIMITS = 30, 1e-2
_REFINING_STEPS = 2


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
) -> Iterator[Candidate]:
    """k-means, which favours even sizes, then pieces merged along the edges, which does not."""
    backend, size = evidence.backend, len(projection.components)
    solver = KMeans(backend, projection.embedding(backend, k))

    def cut(count: int, restarts: int) -> Tensor:
        starts = solver.seed(draw_fractions(backend, generator, restarts, count))
        return solver.refine(starts, *_LLOYD_LIMITS).labels

    def judge(labels: Tensor) -> Candidate:
        refined = evidence.refine(one_hot(evidence.backend, labels, k), _REFINING_STEPS).argmax(1)
        table = evidence.opinions(one_hot(evidence.backend, refined, k))
        agreement = Agreement.of(table)
        score = agreement.score * math.sqrt(_distinctness(table))
        return Candidate(score, agreement.excess, refined, projection)

    yield judge(cut(k, _RESTARTS))
    count = min(projection.pieces_per_cluster * k, size // 2)
    if evidence.neighbors is not None and count > k:
        pieces = cut(count, max(1, _RESTARTS * k // count))
        members = one_hot(evidence.backend, pieces, count)
        links = evidence.table(members, evidence.neighbors @ members).double().cpu().numpy()
        for groups in merges(links, k):
            yield judge(backend.tensor(groups)[pieces])


def _distinctness(table: Tensor) -> float:
    """How well each cluster is told from the one most like it, on average. Idle splits lower it."""
    counts = table.double().cpu().numpy() + 1e-9
    counts += counts.T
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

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
from fastgc.models.default.heat import heat
from fastgc.models.default.merging import merges
from fastgc.models.large import take_rows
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
    directions: Tensor
    """The axes of the components, among the signal's columns."""

    def embedding(self, backend: Backend, k: int) -> Tensor:
        return start.unit_rows(backend, self.components[:, : _AXES_PER_CLUSTER * k])


class Candidate(NamedTuple):
    score: float
    excess: float
    """Its agreement beyond chance, which can be compared across values of k."""
    labels: Tensor
    projection: Projection


def project(
    backend: Backend,
    signal: start.Signal,
    walk: Operator | None,
    depths: Sequence[float],
    k: int,
    nodes: Tensor | None = None,
) -> Iterator[Projection]:
    """At each depth, the signal as it is and then with its weak columns raised.

    It has the rows of `nodes`, or all. The axes of a large graph need only a sample's.
    """
    variances = signal.variances
    whitening = (variances / variances[0]).clamp(min=1e-3).pow(-_WHITENING).to(backend.dtype)
    if walk is not None:
        smoothed = heat(walk, signal.matrix, depths, nodes, whitening)
    else:
        smoothed = [signal.matrix if nodes is None else take_rows(backend, signal.matrix, nodes)]
    backend = backend if nodes is None else backend.alone()
    for depth, x in zip(depths, smoothed, strict=True):
        for whitened in (False, True) if depth else (False,):
            centered = start.centered_unit_rows(backend, x.mul_(whitening) if whitened else x)
            axes = start.principal_axes(centered, min(_AXES_PER_CLUSTER * k, x.shape[1]))[1]
            directions = whitening[:, None] * axes if whitened else axes
            yield Projection(depth, centered @ axes, _PIECES[whitened], directions)


def propose(
    evidence: Evidence, projection: Projection, k: int, generator: np.random.Generator
) -> Iterator[tuple[Tensor, Projection]]:
    """k-means, which favours even sizes, then pieces merged along the edges, which does not."""
    backend, size = evidence.backend, evidence.backend.ranks.total(len(projection.components))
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
    step = max(1, _BATCH_VALUES // (backend.ranks.total(len(proposals[0][0])) * k) // 8 * 8)
    for first in range(0, len(proposals), step):
        proposed, projections = zip(*proposals[first : first + step], strict=True)
        labels = torch.stack(proposed, 1)
        if evidence.can_refine:
            labels = evidence.refine(one_hot(backend, labels, k), _REFINING_STEPS).max(1).indices
        tables = evidence.opinions(one_hot(backend, labels, k))
        for table, own, projection in zip(tables, labels.T, projections, strict=True):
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

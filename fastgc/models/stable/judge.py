"""Cut an embedding by k-means from several starts, and keep the cut that scores best."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastgc.backends import Backend
from fastgc.models import large, start
from fastgc.models.default.candidates import _distinctness
from fastgc.models.default.evidence import Agreement, Evidence, cross_table, one_hot
from fastgc.models.default.merging import merges
from fastgc.models.default.sample import draw_sample
from fastgc.models.problem import Problem
from fastgc.operators import Dense
from fastgc.ops.kmeans import KMeans, draw_fractions

_RESTARTS, _PIECES_A_CLUSTER = 4, 3
_LLOYD_LIMITS = 30, 1e-2
_LEAST_KMEANS_SAMPLE = 2048
_FIT_POWER = 0.15
"""Of the share of the features that a cut explains. Agreement alone favours too much smoothing."""
_MARGIN = 1e-4
"""Scores that are closer than this are a tie, which rounding must not decide."""


class Cut(NamedTuple):
    score: float
    centers: Tensor
    labels: Tensor
    """Of the judge's nodes."""

    def beats(self, other: "Cut") -> bool:
        return self.score > other.score + _MARGIN


class Judge:
    """It scores a cut by how well a node's own features and its neighbours agree on it."""

    def __init__(self, problem: Problem, signal: start.Signal, weights: np.ndarray) -> None:
        self._backend, self._k = problem.backend, problem.n_clusters
        self._fit_power = 0.0 if problem.features is None else _FIT_POWER
        sample = draw_sample(problem, weights)
        self.nodes = None if sample is None else sample.nodes
        """Those that it looks at, or None for all."""
        self._evidence = Evidence(problem, signal, weights).within(sample)
        self.backend = self._evidence.backend
        """For its rows. Every rank has the whole of a sample."""

    def rows(self, x: Tensor) -> Tensor:
        return x if self.nodes is None else large.take_rows(self._backend, x, self.nodes)

    def best_cut(
        self, z: Tensor, generator: np.random.Generator, rounds: int, earlier: Cut | None = None
    ) -> Cut:
        """Of the unit rows of `z`, from an earlier cut's clusters and `rounds` of fresh starts."""
        backend, k, z = self.backend, self._k, start.unit_rows(self.backend, z)
        solver = KMeans(backend, z, _LEAST_KMEANS_SAMPLE)
        found, groupings = [], [] if earlier is None else [earlier.labels]
        for _ in range(rounds):
            found.append(
                solver.solve(draw_fractions(backend, generator, _RESTARTS, k), *_LLOYD_LIMITS)
            )
            groupings += self._merged_pieces(solver, backend.ranks.total(len(z)), generator)
        for labels in groupings:
            found.append(solver.refine(cluster_means(backend, z, labels, k)[None], *_LLOYD_LIMITS))
        scores = self._scores([each.labels for each in found])
        cuts = [Cut(s, each.centers, each.labels) for s, each in zip(scores, found, strict=True)]
        return reduce(lambda best, cut: cut if cut.beats(best) else best, cuts)

    def _scores(self, labels: list[Tensor]) -> list[float]:
        backend, evidence, scores = self.backend, self._evidence, []
        tables = evidence.opinions(one_hot(backend, torch.stack(labels, 1), self._k))
        for table, own in zip(tables, labels, strict=True):
            fit = max(evidence.explained(one_hot(backend, own, self._k)), 0.0) ** self._fit_power
            scores.append(Agreement.of(table).score * math.sqrt(_distinctness(table)) * fit)
        return scores

    def _merged_pieces(
        self, solver: KMeans, size: int, generator: np.random.Generator
    ) -> list[Tensor]:
        """Pieces joined along the edges, which find uneven clusters that k-means++ would miss."""
        backend, neighbors = self.backend, self._evidence.neighbors
        count = min(_PIECES_A_CLUSTER * self._k, size // 2)
        if neighbors is None or count <= self._k:
            return []
        fractions = draw_fractions(backend, generator, 1, count)
        pieces = solver.solve(fractions, *_LLOYD_LIMITS).labels
        members = one_hot(backend, pieces, count)
        links = cross_table(backend, members, neighbors @ members)
        return [backend.tensor(groups)[pieces] for groups in merges(links, self._k)]


def cluster_means(backend: Backend, z: Tensor, labels: Tensor, k: int) -> Tensor:
    sizes = backend.ranks.sum(labels.bincount(minlength=k)).clamp(min=1)
    return backend.ranks.sum(Dense(backend, one_hot(backend, labels, k).T) @ z) / sizes[:, None]

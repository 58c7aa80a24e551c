"""From one choice of signal and relations to clusters: propose, score, vote and refine."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from fastgc.models import start
from fastgc.models.default.candidates import Candidate, Projection, project, propose
from fastgc.models.default.evidence import Evidence
from fastgc.models.estimator import Problem

DEPTHS = (1.0, 2.0, 4.0, 12.0)
_FINAL_STEPS = 4
_PATIENCE = 5


class Clustering(NamedTuple):
    labels: Tensor
    confidence: Tensor
    embedding: Tensor
    depth: float
    weights: np.ndarray
    """Of the relations. All are 0 when the edges were not used."""
    scores: dict[int, float]
    """For each number of clusters that was tried."""


def run_ensemble(
    problem: Problem,
    signal: start.Signal,
    weights: np.ndarray,
    depths: Sequence[float],
    choose_k: bool,
    advance: Callable[[], None],
) -> Clustering:
    """With `choose_k`, the problem's number of clusters is the most that is tried."""
    backend, k, walk, neighbors = problem.backend, problem.n_clusters, None, None
    if weights.any():
        walk = start.mixed_filter(problem, "random_walk", "typical", weights)
        neighbors = start.mixed_filter(problem, "random_walk", "none", weights)
    evidence = Evidence(backend, signal, neighbors)
    projections = list(project(backend, signal, walk, depths if walk else [0.0], k))
    scores = _score_each_k(problem, evidence, projections) if choose_k else {}
    k = max(scores, key=scores.__getitem__, default=k)
    if walk is None:
        projections *= 3  # With no depths to differ in, the candidates differ in their starts.
    elif problem.features is not None and signal.matrix.shape[1] < 2 * k:
        # So few columns may not span the clusters, however they are smoothed.
        rows = start.Signal(replace(problem, features=None), weights)
        projections += project(backend, rows, walk, depths[-1:], k)
    backend.free_buffers()

    candidates: list[Candidate] = []
    for projection in projections:
        candidates += propose(evidence, projection, k, problem.generator)
        advance()
    candidates.sort(key=lambda candidate: -candidate.score)
    best, votes = candidates[0], _vote(evidence, candidates, k)
    members = evidence.refine(votes, _FINAL_STEPS, with_words=True)
    labels = _keep_every_cluster(members)
    confidence = (votes + members).gather(1, labels[:, None])[:, 0] / 2
    embedding = best.projection.embedding(backend, k)
    return Clustering(
        labels, confidence, embedding, best.projection.depth, weights, scores or {k: best.score}
    )


def _score_each_k(
    problem: Problem, evidence: Evidence, projections: list[Projection]
) -> dict[int, float]:
    """The best score of a few candidates, for a growing k, until it has stopped rising."""
    scores: dict[int, float] = {}
    k, since_best = 2, 0
    while k <= problem.n_clusters and since_best < _PATIENCE:
        tried = (propose(evidence, each, k, problem.generator) for each in projections[::3])
        scores[k] = max(candidate.score for candidates in tried for candidate in candidates)
        since_best = 0 if scores[k] == max(scores.values()) else since_best + 1
        k += 1 + k // 12
    return scores


def _vote(evidence: Evidence, ranked: list[Candidate], k: int) -> Tensor:
    """Each node's shares of the votes, once every candidate's clusters are matched to the best's."""
    best, backend = ranked[0], evidence.backend
    votes = backend.empty(len(best.labels), k).zero_()
    weights = np.array(
        [(len(ranked) - rank) * (each.score + 1e-9) for rank, each in enumerate(ranked)]
    )
    for candidate, weight in zip(ranked, weights / weights.sum(), strict=True):
        overlaps = (candidate.labels * k + best.labels).bincount(minlength=k * k).view(k, k)
        matches = backend.tensor(linear_sum_assignment(overlaps.cpu(), maximize=True)[1])
        chosen = matches[candidate.labels, None]
        votes.scatter_(1, chosen, votes.gather(1, chosen) + weight)
    return votes


def _keep_every_cluster(members: Tensor) -> Tensor:
    """The likeliest clusters, except that one which would be empty gets its likeliest node."""
    labels, k = members.argmax(1), members.shape[1]
    for cluster in (labels.bincount(minlength=k) == 0).nonzero()[:, 0].tolist():
        spare = labels.bincount(minlength=k)[labels] > 1
        labels[torch.where(spare, members[:, cluster], -1).argmax()] = cluster
    return labels

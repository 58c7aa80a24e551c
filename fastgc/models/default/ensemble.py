"""From one choice of signal and relations to clusters: propose, score, vote and refine."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from fastgc.backends import Backend
from fastgc.models import large, start
from fastgc.models.default.candidates import Candidate, Projection, judge, project, propose
from fastgc.models.default.carry import carry_votes, embed_all
from fastgc.models.default.evidence import Agreement, Evidence, cross_table, one_hot
from fastgc.models.default.sample import draw_sample
from fastgc.models.problem import Problem
from fastgc.ranks import Ranks

DEPTHS = (0.5, 1.0, 2.0, 4.0, 12.0)
_FINAL_STEPS = 4
_MOST_SETTLING_STEPS, _SETTLED_SHARE = 16, 5e-3
_PATIENCE = 5
_ELBOW = 0.35
"""Without edges, one more cluster must explain about this share of what the others do each."""
_SHARPNESS, _LEAST_WON = 3, 0.2
_TIE = 1e-6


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
    backend, k, whole = problem.backend, problem.n_clusters, Evidence(problem, signal, weights)
    walk = start.mixed_filter(problem, "random_walk", "typical", weights) if weights.any() else None
    sample = draw_sample(problem, weights)
    evidence, nodes = whole.within(sample), None if sample is None else sample.nodes
    projections = list(project(backend, signal, walk, depths if walk else [0.0], k, nodes))
    few = projections[::3]
    if walk is None:  # With no depths to differ in, the candidates differ in their starts.
        few = projections = projections * 3
    scores = _score_each_k(problem, evidence, few) if choose_k else {}
    k = max(scores, key=scores.__getitem__, default=k)
    backend.free_buffers()

    proposals: list[tuple[Tensor, Projection]] = []
    for projection in projections:
        proposals += propose(evidence, projection, k, problem.generator)
        advance()
    candidates = list(judge(evidence, proposals, k))
    best, votes = _vote(evidence, candidates, k)
    scores = scores or {k: _score_of_k(evidence, best, votes)}
    if nodes is not None:  # Its embedding has to carry the vote, which may have gone against it.
        voted = votes.argmax(1)
        best = max(candidates, key=lambda each: _match(evidence.backend, each.labels, voted, k)[1])
    del few, projections, proposals, candidates
    if nodes is None:
        embedding, voters = (
            best.projection.embedding(backend, k),
            torch.arange(len(votes), device=votes.device),
        )
        members = whole.refine(votes[..., None], _FINAL_STEPS, with_words=True)[..., 0]
    else:
        embedding = embed_all(backend, signal, walk, best.projection, nodes, k)
        votes, voters = carry_votes(backend, embedding, nodes, votes, problem.generator)
        members = _settle(whole, large.take_rows(backend.alone(), votes, voters))
    labels = _keep_every_cluster(members, backend.ranks)
    confidence = (votes[voters, labels] + members.gather(1, labels[:, None])[:, 0]) / 2
    return Clustering(labels, confidence, embedding, best.projection.depth, weights, scores)


def _settle(evidence: Evidence, members: Tensor) -> Tensor:
    """Steps until hardly a label changes. They make up for those that the candidates missed."""
    labels, ranks = members.max(1).indices, evidence.backend.ranks
    for _ in range(_MOST_SETTLING_STEPS):
        members = evidence.refine(members[..., None], 1, with_words=True)[..., 0]
        earlier, labels = labels, members.max(1).indices
        changed = ranks.sum((earlier != labels).count_nonzero())
        if changed < _SETTLED_SHARE * ranks.total(len(labels)):
            break
    return members


def _score_each_k(
    problem: Problem, evidence: Evidence, projections: list[Projection]
) -> dict[int, float]:
    """Score a growing k until the score has stopped rising, then the gaps beside the best."""

    def score(k: int) -> float:
        tried = (propose(evidence, each, k, problem.generator) for each in projections)
        candidates = judge(evidence, list(chain.from_iterable(tried)), k)
        return _score_of_k(evidence, *_vote(evidence, candidates, k))

    scores: dict[int, float] = {}
    k, best, since_best = 2, 2, 0
    while k <= problem.n_clusters and since_best < _PATIENCE:
        scores[k] = score(k)
        best, since_best = (k, 0) if scores[k] >= scores[best] else (best, since_best + 1)
        k += 1 + k // 12
    for step in -1, 1:
        k = best + step
        while 2 <= k <= problem.n_clusters and k not in scores:
            scores[k], k = score(k), k + step
    return dict(sorted(scores.items()))


def _score_of_k(evidence: Evidence, best: Candidate, votes: Tensor) -> float:
    """The best candidate's agreement beyond chance, marked down if the others disagree with it."""
    if evidence.neighbors is None:  # With no second opinion, look for the elbow.
        return evidence.explained(votes) / max(votes.shape[1] - 1, 1) ** _ELBOW
    members = one_hot(evidence.backend, best.labels, votes.shape[1])
    table = cross_table(evidence.backend, votes, members)
    # Given too many clusters, refinement can empty the spare ones, and so score as the right k.
    return best.excess * Agreement.of(table).kappa * float(table.any(0).mean())


def _vote(evidence: Evidence, candidates: Iterable[Candidate], k: int) -> tuple[Candidate, Tensor]:
    """The best candidate, and each node's shares of the votes for its clusters."""
    ranked, backend = _ranked(list(candidates)), evidence.backend
    votes = _count_votes(backend, ranked, k, _SHARPNESS)
    # Poor candidates that each split a large cluster their own way can outvote a right one. That
    # shows as a cluster whose votes nearly all go to nodes that it does not win.
    won = one_hot(backend, votes.argmax(1), k).mul_(votes)
    if (backend.ranks.sum((won - _LEAST_WON * votes).sum(0)) < 0).any():
        votes = _count_votes(backend, ranked, k, _SHARPNESS**2)
    return ranked[0], votes


def _count_votes(backend: Backend, ranked: list[Candidate], k: int, sharpness: float) -> Tensor:
    best = ranked[0].labels
    votes = backend.empty(len(best), k).zero_()
    scores = np.array([each.score for each in ranked]) + 1e-9
    weights = np.arange(len(ranked), 0, -1) * (scores / scores[0]) ** sharpness
    for candidate, weight in zip(ranked, weights / weights.sum(), strict=True):
        chosen = _match(backend, candidate.labels, best, k)[0][candidate.labels, None]
        votes.scatter_(1, chosen, votes.gather(1, chosen) + weight)
    return votes


def _match(backend: Backend, labels: Tensor, others: Tensor, k: int) -> tuple[Tensor, int]:
    """Each cluster's counterpart among the others, and the number of nodes that then agree."""
    overlaps = backend.ranks.sum((labels * k + others).bincount(minlength=k * k)).view(k, k).cpu()
    pairs = linear_sum_assignment(overlaps, maximize=True)
    return backend.tensor(pairs[1]), int(overlaps.numpy()[pairs].sum())


def _ranked(candidates: list[Candidate]) -> list[Candidate]:
    """Best first. Equal clusterings score alike but for rounding, so of those the earlier wins."""
    scores = np.array([each.score for each in candidates])
    order = np.argsort(-scores)
    places = np.empty_like(order)
    places[order] = np.cumsum(np.diff(scores[order], prepend=np.inf) < -_TIE)
    return [candidates[each] for each in np.argsort(places, kind="stable")]


def _keep_every_cluster(members: Tensor, ranks: Ranks) -> Tensor:
    """The likeliest clusters, except that one which would be empty gets its likeliest node."""
    labels, k = members.argmax(1), members.shape[1]
    for cluster in (ranks.sum(labels.bincount(minlength=k)) == 0).nonzero()[:, 0].tolist():
        spare = ranks.sum(labels.bincount(minlength=k))[labels] > 1
        likeliest, row = torch.where(spare, members[:, cluster], -1).max(0)
        if ranks.join(likeliest[None]).argmax() == ranks.rank:
            labels[row] = cluster
    return labels

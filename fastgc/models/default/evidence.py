"""What a node's own features, and its neighbours, say about its cluster."""

import math
from copy import copy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastgc.backends import Backend
from fastgc.models import large
from fastgc.models.default.sample import Sample
from fastgc.models.problem import Problem
from fastgc.models.start import Signal, mixed_filter
from fastgc.operators import Dense, Operator
from fastgc.operators.hops import FAINTEST

_SHRINKAGE = 0.05
# Neighbours are not independent witnesses, so however many there are, their say is capped. They
# get the whole cap from this agreement on.
_MOST_NEIGHBOR_LOGITS, _FULL_TRUST = 15.0, 0.3
_WORD_LOGITS = 2.0
_TINY = 1e-12


def one_hot(backend: Backend, labels: Tensor, k: int) -> Tensor:
    """Nodes × clusters, and then any further axis of `labels`."""
    members = backend.empty(len(labels), k, *labels.shape[1:])
    return members.zero_().scatter_(1, labels[:, None], 1.0)


def count_clusters(backend: Backend, labels: Tensor | np.ndarray) -> int:
    return backend.ranks.max(int(labels.max())) + 1


def _like(backend: Backend, members: Tensor) -> Tensor:
    """An empty membership. A large graph's has aligned rows, which a hop reads in fewer lines."""
    size, width = members.flatten(1).shape
    flat = backend.aligned(size, width) if large.is_large(size) else backend.empty(size, width)
    return flat.unflatten(1, members.shape[1:])


def cross_table(backend: Backend, first: Tensor, second: Tensor) -> np.ndarray:
    """How much of each cluster of one membership lies in each cluster of another."""
    return backend.ranks.sum(Dense(backend, first.T) @ second).cpu().numpy().astype(np.float64)


class Agreement(NamedTuple):
    """How often two opinions of the nodes' clusters coincide, and how often chance would."""

    observed: float
    chance: float

    @classmethod
    def of(cls, table: np.ndarray) -> "Agreement":
        shares = table / max(table.sum(), _TINY)
        return cls(float(shares.trace()), float(shares.sum(0) @ shares.sum(1)))

    @property
    def excess(self) -> float:
        """Like modularity, it favours clusters of even size."""
        return max(self.observed - self.chance, 0.0)

    @property
    def kappa(self) -> float:
        """Cohen's. It has no preference among sizes."""
        return self.excess / max(1 - self.chance, 1e-6)

    @property
    def score(self) -> float:
        """Halfway between the two."""
        return math.sqrt(self.excess * self.kappa)


class Evidence:
    """Refines and scores memberships: nodes × clusters × candidates, summing to 1 over clusters.

    Candidates stand side by side, so that they share each pass over the graph. The relations count
    by `weights`. If all are 0, the edges are not used.
    """

    def __init__(self, problem: Problem, signal: Signal, weights: np.ndarray) -> None:
        backend = self.backend = problem.backend
        self.neighbors, self._degree, self.can_refine = None, 0.0, True
        if weights.any():
            self.neighbors = mixed_filter(problem, "random_walk", "none", weights)
            degrees = [2 * relation.n_edges / problem.n_nodes for relation in problem.relations]
            self._degree = float(np.average(degrees, weights=weights))
            linked = backend.empty(1, problem.n_rows).zero_()
            for relation, share in zip(problem.relations, weights / weights.sum(), strict=True):
                linked.add_(backend.tensor(relation.degrees > FAINTEST), alpha=share)
            self._linked = Dense(backend, linked)
        self._listen_to(signal)

    def within(self, sample: Sample | None) -> "Evidence":
        """What the sample's rows and edges say. So few edges can score, but not refine."""
        if sample is None:
            return self
        part = copy(self)
        part.backend = self.backend.alone()
        part.neighbors, part.can_refine = sample.neighbors, sample.neighbors is None
        part._listen_to(self._signal.of_nodes(sample.nodes))
        return part

    def refine(self, members: Tensor, steps: int, with_words: bool = False) -> Tensor:
        """Steps of mean-field EM, in which clusters may grow to any size."""
        for _ in range(steps):
            members = self._step(members, self._signal.words if with_words else None)
        return members

    def opinions(self, members: Tensor) -> list[np.ndarray]:
        """Tables of the cluster that a node's own features name against its neighbours'.

        The two opinions come from separate data, so a clustering cannot make them agree by
        following either alone: not with tiles of a mesh, nor with splits of noise in the features.
        """
        own = self._logits(*self._discriminants(members, self._shares(members), 1.0)).softmax(1)
        others = members if self.neighbors is None else _apply(self.neighbors, members)
        pairs = zip(*(each.permute(2, 0, 1).contiguous() for each in (own, others)), strict=True)
        return [cross_table(self.backend, *pair) for pair in pairs]

    def explained(self, members: Tensor) -> float:
        """The share of the signal's variance that lies between the clusters of one membership."""
        members = members[..., None]
        shares = self._shares(members)
        between = (shares * self._means(members, shares).square().sum(0)).sum()
        return float(between / self._signal.variances.sum())

    def _listen_to(self, signal: Signal) -> None:
        self._signal, self._features = signal, Dense(self.backend, signal.matrix)
        self._precisions = 1 / (signal.variances + _SHRINKAGE * signal.variances.mean())

    def _step(self, members: Tensor, words: Operator | None) -> Tensor:
        shares, around = self._shares(members), _like(self.backend, members)
        slopes, offsets = self._discriminants(members, shares, 1.0 if words is None else 0.5)
        if self.neighbors is not None:
            self.neighbors.apply(members.flatten(1), around.flatten(1))
            trust = self._neighbor_logits(members, around)
            # Only what a neighbourhood holds beyond a cluster's share of all nodes counts.
            offsets = offsets - trust * shares
        said = None if words is None else _apply(words, self._word_logs(words, members))

        def beliefs(rows: slice) -> Tensor:
            logits = self._logits(slopes, offsets, rows)
            if self.neighbors is not None:
                logits.addcmul_(around[rows], trust.to(around.dtype))
            if said is not None:
                logits.add_(said[rows], alpha=_WORD_LOGITS)
            return logits.softmax(1)

        return large.by_blocks(beliefs, around)

    def _neighbor_logits(self, members: Tensor, around: Tensor) -> Tensor:
        """The log odds of a unanimous neighbourhood, in a block model of this much mixing."""
        theirs, own = self._sums(around), _apply(self._linked, members)[0]
        parts = [self._sums(members[rows] * around[rows]) for rows in large.blocks(len(members))]
        shared = torch.cat(parts).sum(0)
        self.backend.ranks.sum_each(theirs, own, shared)
        total = theirs.sum(0).clamp(min=_TINY)
        observed = shared / total
        chance = (own * theirs).sum(0) / total**2
        pairs = zip(observed.tolist(), chance.tolist(), strict=True)
        kappa = observed.new_tensor([Agreement(*pair).kappa for pair in pairs])
        odds = 1 + members.shape[1] * kappa / (1 - kappa).clamp(min=1e-3)
        cap = _MOST_NEIGHBOR_LOGITS * (kappa / _FULL_TRUST).clamp(max=1)
        return (self._degree * odds.log()).minimum(cap)

    def _sums(self, members: Tensor) -> Tensor:
        return self.backend.kernels.column_sums(members.flatten(1)).view(members.shape[1:])

    def _shares(self, members: Tensor) -> Tensor:
        ranks = self.backend.ranks
        return (ranks.sum(self._sums(members)) / ranks.total(len(members))).clamp(min=_TINY)

    def _means(self, members: Tensor, shares: Tensor) -> Tensor:
        ranks = self.backend.ranks
        sums = ranks.sum(_apply(self._features.transposed(), members))
        return sums / (ranks.total(len(members)) * shares)

    def _discriminants(
        self, members: Tensor, shares: Tensor, weight: float
    ) -> tuple[Tensor, Tensor]:
        """Slopes and offsets, for Gaussians with one covariance and the shares as priors."""
        means = self._means(members, shares).permute(2, 1, 0)
        # The covariance within clusters is the diagonal total less a part of rank k.
        scaled, identity = means * self._precisions, torch.eye(len(shares), device=shares.device)
        slopes = weight * torch.linalg.solve(
            identity - scaled @ means.mT * shares.T[:, None], scaled
        )
        return slopes.permute(2, 1, 0), shares.log() - (slopes * means).sum(2).T / 2

    def _logits(self, slopes: Tensor, offsets: Tensor, rows: slice = slice(None)) -> Tensor:
        features = Dense(self.backend, self._features.matrix[rows])
        dtype, size = self.backend.dtype, features.shape[0]
        logits, constant = self.backend.empty(size, offsets.numel()), offsets.to(dtype).flatten()
        features.apply(slopes.flatten(1).to(dtype), logits, 1.0, constant.expand(size, -1))
        return logits.view(size, *offsets.shape)

    def _word_logs(self, words: Operator, members: Tensor) -> Tensor:
        """Each cluster's log distribution over all the words, not only their leading components."""
        counts = self.backend.ranks.sum(_apply(words.transposed(), members))
        totals = self._sums(counts).to(counts.dtype)
        counts += 0.1 * (counts.sum(1, keepdim=True) * (totals / totals.sum(0)) + counts.mean())
        return (counts / counts.sum(0)).log()


def _apply(operator: Operator, members: Tensor) -> Tensor:
    return (operator @ members.flatten(1)).unflatten(1, members.shape[1:])

"""What a node's own features, and its neighbours, say about its cluster."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastgc.backends import Backend
from fastgc.models.estimator import Problem
from fastgc.models.start import Signal, mixed_filter
from fastgc.operators import Dense, Operator

_SHRINKAGE = 0.05
# Neighbours are not independent witnesses, so however many there are, their say is capped. They
# get the whole cap from this agreement on.
_MOST_NEIGHBOR_LOGITS, _FULL_TRUST = 15.0, 0.3
_WORD_LOGITS = 2.0
_TINY = 1e-12


def one_hot(backend: Backend, labels: Tensor, k: int) -> Tensor:
    return backend.empty(len(labels), k).zero_().scatter_(1, labels[:, None], 1.0)


class Agreement(NamedTuple):
    """How often two opinions of the nodes' clusters coincide, and how often chance would."""

    observed: float
    chance: float

    @classmethod
    def of(cls, table: Tensor) -> "Agreement":
        shares = table.double() / table.sum().clamp(min=_TINY)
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
    """Refines and scores memberships: matrices of nodes × clusters whose rows sum to 1.

    The relations count by `weights`. If all are 0, the edges are not used.
    """

    def __init__(self, problem: Problem, signal: Signal, weights: np.ndarray) -> None:
        backend = self.backend = problem.backend
        self._signal, self.neighbors, self._degree = signal, None, 0.0
        if weights.any():
            self.neighbors = mixed_filter(problem, "random_walk", "none", weights)
            degrees = [2 * relation.n_edges / problem.n_nodes for relation in problem.relations]
            self._degree = float(np.average(degrees, weights=weights))
        self._features = Dense(backend, signal.matrix)
        self._precisions = 1 / (signal.variances + _SHRINKAGE * signal.variances.mean())

    def table(self, first: Tensor, second: Tensor) -> Tensor:
        return Dense(self.backend, first.T) @ second

    def refine(self, members: Tensor, steps: int, with_words: bool = False) -> Tensor:
        """Steps of mean-field EM, in which clusters may grow to any size."""
        words = self._signal.words if with_words else None
        for _ in range(steps):
            shares = self._shares(members)
            logits = self._feature_logits(members, shares, 1.0 if words is None else 0.5)
            if words is not None:
                words.apply(self._word_logs(words, members), logits, _WORD_LOGITS, logits)
            if self.neighbors is not None:
                around = self.neighbors @ members
                trust = self._neighbor_logits(members, around)
                # Only what a neighbourhood holds beyond a cluster's share of all nodes counts.
                combine, expected = self.backend.kernels.combine, shares.to(around.dtype)
                combine(around, around, 1.0, expected.expand(around.shape), -1.0)
                combine(around, logits, trust, logits)
            members = logits.softmax(1)
        return members

    def opinions(self, members: Tensor) -> Tensor:
        """The table of the cluster that a node's own features name against its neighbours'.

        The two opinions come from separate data, so a clustering cannot make them agree by
        following either alone: not with tiles of a mesh, nor with splits of noise in the features.
        """
        predicted = self._feature_logits(members, self._shares(members), 1.0).softmax(1)
        others = members if self.neighbors is None else self.neighbors @ members
        return self.table(predicted, others)

    def explained(self, members: Tensor) -> float:
        """The share of the signal's variance that lies between the clusters."""
        shares = self._shares(members)
        between = shares @ self._means(members, shares).square().sum(1)
        return float(between / self._signal.variances.sum())

    def _neighbor_logits(self, members: Tensor, around: Tensor) -> float:
        """The log odds of a unanimous neighbourhood, in a block model of this much mixing."""
        kappa, k = Agreement.of(self.table(members, around)).kappa, members.shape[1]
        odds = 1 + k * kappa / max(1 - kappa, 1e-3)
        return min(
            self._degree * math.log(odds), _MOST_NEIGHBOR_LOGITS * min(1, kappa / _FULL_TRUST)
        )

    def _means(self, members: Tensor, shares: Tensor) -> Tensor:
        return self.table(members, self._signal.matrix).double() / (len(members) * shares[:, None])

    def _shares(self, members: Tensor) -> Tensor:
        return (self.backend.kernels.column_sums(members) / len(members)).clamp(min=_TINY)

    def _feature_logits(self, members: Tensor, shares: Tensor, weight: float) -> Tensor:
        """Linear discriminants: Gaussians with one covariance, and the shares as priors."""
        means = self._means(members, shares)
        # The covariance within clusters is the diagonal total less a part of rank k.
        scaled = means * self._precisions
        overlap = torch.eye(len(shares), device=shares.device) - scaled @ means.T * shares
        slopes = weight * torch.linalg.solve(overlap, scaled)
        offsets = shares.log() - (slopes * means).sum(1) / 2
        dtype, logits = members.dtype, torch.empty_like(members)
        self._features.apply(
            slopes.to(dtype).T, logits, 1.0, offsets.to(dtype).expand(members.shape)
        )
        return logits

    def _word_logs(self, words: Operator, members: Tensor) -> Tensor:
        """Each cluster's log distribution over all the words, not only their leading components."""
        counts = words.transposed() @ members
        totals = self.backend.kernels.column_sums(counts).to(counts.dtype)
        counts += 0.1 * (counts.sum(1, keepdim=True) * (totals / totals.sum()) + counts.mean())
        return (counts / counts.sum(0)).log()

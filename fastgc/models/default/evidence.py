"""What a node's own features, and its neighbours, say about its cluster."""

from typing import NamedTuple

import torch
from torch import Tensor

from fastgc.backends import Backend
from fastgc.models.start import Signal
from fastgc.operators import Dense, Operator

_SHRINKAGE = 0.05
_NEIGHBOR_LOGITS = 15.0
_FULL_TRUST = 0.3
"""The agreement between neighbours at which they get all of those logits."""
_WORD_LOGITS = 2.0
_TINY = 1e-12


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


class Evidence:
    """Refines and scores memberships: matrices of nodes × clusters whose rows sum to 1.

    `neighbors` averages over each node's neighbours. It is None when the edges are not used.
    """

    def __init__(self, backend: Backend, signal: Signal, neighbors: Operator | None) -> None:
        self.backend, self._signal, self.neighbors = backend, signal, neighbors
        self._features = Dense(backend, signal.matrix)
        self._precisions = 1 / (signal.variances + _SHRINKAGE * signal.variances.mean())

    def one_hot(self, labels: Tensor, k: int) -> Tensor:
        return self.backend.empty(len(labels), k).zero_().scatter_(1, labels[:, None], 1.0)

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
                trust = min(1.0, Agreement.of(self.table(members, around)).kappa / _FULL_TRUST)
                # Only what a neighbourhood holds beyond a cluster's share of all nodes counts.
                combine, expected = self.backend.kernels.combine, shares.to(around.dtype)
                combine(around, around, 1.0, expected.expand(around.shape), -1.0)
                combine(around, logits, _NEIGHBOR_LOGITS * trust, logits)
            members = logits.softmax(1)
        return members

    def score(self, members: Tensor) -> float:
        """How far beyond chance a node's own features and its neighbours name the same cluster.

        The two opinions come from separate data, so a clustering cannot raise its score by
        following either alone: not with tiles of a mesh, nor with splits of noise in the features.
        """
        predicted = self._feature_logits(members, self._shares(members), 1.0).softmax(1)
        others = members if self.neighbors is None else self.neighbors @ members
        agreement = Agreement.of(self.table(predicted, others))
        return (agreement.kappa * agreement.excess) ** 0.5

    def _shares(self, members: Tensor) -> Tensor:
        return (self.backend.kernels.column_sums(members) / len(members)).clamp(min=_TINY)

    def _feature_logits(self, members: Tensor, shares: Tensor, weight: float) -> Tensor:
        """Linear discriminants: Gaussians with one covariance, and the clusters' shares as priors."""
        means = self.table(members, self._signal.matrix).double() / (len(members) * shares[:, None])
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

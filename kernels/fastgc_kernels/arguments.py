"""The structured arguments that every backend's kernels take."""

from enum import IntEnum
from typing import NamedTuple

from torch import Tensor

NORM_FLOOR = 1e-12
"""Every norm that divides is clamped here."""


class Csr(NamedTuple):
    """A sparse matrix whose indices have been checked. No values means that all are 1."""

    indptr: Tensor
    indices: Tensor
    values: Tensor | None
    n_columns: int

    @property
    def n_rows(self) -> int:
        return self.indptr.shape[0] - 1


class Noise(NamedTuple):
    """Gaussian noise that is a pure function of the seed, the epoch, the node and the column."""

    deviation: float
    seed: int
    epoch: Tensor
    """One int64, kept on the device so that the host takes no part in an epoch."""
    first_node: int = 0


class PairFunction(IntEnum):
    """What a sweep over all pairs makes of each logit t = scale·⟨own_i, other_j⟩ − shift."""

    SQUARE = 0
    """Sums t², and pulls with 2t."""
    SIGMOID = 1
    """Sums σ(t), and pulls with σ′(t)."""
    LOGSUMEXP = 2
    """Takes logsumexp over j, and pulls with the softmax."""
    SOFTMAX_TRANSPOSED = 3
    """Pulls with weight_j·exp(t − logsumexp_j): the gradient of the other side's LOGSUMEXP."""


class Points(NamedTuple):
    """The input of k-means, as a backend's `kmeans_pack` prepares it."""

    rows: Tensor
    packed: Tensor
    """The same values, in whatever layout suits the backend."""
    squared_norms: Tensor


class AdamSettings(NamedTuple):
    learning_rate: float
    weight_decay: float = 0.0
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

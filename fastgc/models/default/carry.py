"""Carry a vote that was taken on a sample over to all nodes."""

import numpy as np
from torch import Tensor

from fastgc.backends import Backend
from fastgc.models import large, start
from fastgc.models.default.candidates import Projection
from fastgc.models.default.heat import heat_in_place
from fastgc.operators import Dense, Operator
from fastgc.ops._rows import center
from fastgc.ops.kmeans import KMeans, draw_fractions

_LEAST_COLUMNS = 32
_PIECES_PER_CLUSTER = 4
_LEAST_PIECES = 64
_LLOYD_LIMITS = 10, 1e-2


def embed_all(
    backend: Backend,
    signal: start.Signal,
    walk: Operator | None,
    projection: Projection,
    nodes: Tensor,
    k: int,
) -> Tensor:
    """The projection's embedding. It is projected first, so that few columns have to hop."""
    directions = projection.directions[:, : min(3 * k, max(-(-k // 16) * 16, _LEAST_COLUMNS))]
    x, norms = Dense(backend, signal.matrix) @ directions, backend.empty(len(signal.matrix))
    if walk is not None:
        heat_in_place(walk, x, projection.depth, nodes)
    backend.kernels.normalize_rows(x, x, norms)
    center(backend, x, x)
    backend.kernels.normalize_rows(x, x, norms)
    return x


def carry_votes(
    backend: Backend,
    embedding: Tensor,
    nodes: Tensor,
    votes: Tensor,
    generator: np.random.Generator,
) -> tuple[Tensor, Tensor]:
    """The mean votes of the sample near each of some prototypes, and each node's prototype."""
    known = large.take_rows(backend, embedding, nodes)
    ranks, backend = backend.ranks, backend.alone()
    prototypes = _prototypes(backend, known, votes, generator)

    def nearest(rows: slice) -> Tensor:
        return KMeans(backend, embedding[rows]).refine(prototypes[None], 0).labels

    chosen = large.by_blocks(nearest, nodes.new_empty(len(embedding)))
    # The mean vote is added as a faint node, for a prototype that none of the sample is near.
    sums = _sums(backend, votes, ranks.take(chosen, nodes), len(prototypes)) + 1e-3 * votes.mean(0)
    return sums / sums.sum(1, keepdim=True), chosen


def _prototypes(
    backend: Backend, x: Tensor, votes: Tensor, generator: np.random.Generator
) -> Tensor:
    """Centres of the parts of each cluster, since one that was merged may have any shape."""
    k = votes.shape[1]
    count = min(max(_PIECES_PER_CLUSTER * k, _LEAST_PIECES), len(x))
    fractions = draw_fractions(backend, generator, 1, count)
    pieces, labels = KMeans(backend, x).solve(fractions, *_LLOYD_LIMITS).labels, votes.argmax(1)
    cells, places, sizes = (labels * count + pieces).unique(return_inverse=True, return_counts=True)
    largest = sizes.new_zeros(k).scatter_reduce_(0, cells // count, sizes, "amax")
    kept = sizes == largest[cells // count]
    kept[sizes.argsort(descending=True, stable=True)[: 2 * count]] = True
    return (_sums(backend, x, places, len(cells)) / sizes[:, None])[kept]


def _sums(backend: Backend, x: Tensor, groups: Tensor, count: int) -> Tensor:
    """On the CPU, where the order of the additions is fixed."""
    sums = x.new_zeros(count, x.shape[1], device="cpu").index_add_(0, groups.cpu(), x.cpu())
    return sums.to(backend.device)

"""Carry a fit over to new nodes. The known ones keep their clusters and their embedding."""

import numpy as np
import torch
from torch import Tensor

from fastgc.models import large, start
from fastgc.models.default.evidence import Evidence
from fastgc.models.problem import Problem
from fastgc.operators import Dense, power

_LABEL_STEPS = 6
_DEPTHS = (0, 1, 2, 4, 8)
_RIDGE = 1e-4


def extend_labels(
    problem: Problem, weights: np.ndarray, rows: Tensor, labels: np.ndarray
) -> Tensor:
    """Each new node's likeliest cluster, by its features and its neighbours."""
    backend, k = problem.backend, problem.n_clusters
    evidence = Evidence(problem, start.Signal(problem, weights), weights)
    known = backend.tensor(labels)
    members = backend.aligned(problem.n_nodes, k).copy_(known.bincount(minlength=k) / len(known))
    for _ in range(_LABEL_STEPS):
        members[rows] = 0
        members[rows, known] = 1
        members = evidence.refine(members[..., None], 1, with_words=True)[..., 0]
    return members.argmax(1).index_copy_(0, rows, known)


def extend_embedding(
    problem: Problem, weights: np.ndarray, rows: Tensor, embedding: np.ndarray
) -> Tensor:
    """A ridge regression of the known rows on the signal at several depths, in the new graph."""
    backend, known, some = (
        problem.backend,
        problem.backend.tensor(embedding),
        large.thinned(len(rows)),
    )
    new = rows.new_ones(problem.n_nodes).index_fill_(0, rows, 0).nonzero()[:, 0]
    x, targets = _at_depths(problem, weights, torch.cat([rows[some], new])), known[some]
    x -= x[: len(targets)].mean(0)
    seen = Dense(backend, x[: len(targets)])
    gram = seen.gram().double()
    gram.diagonal().add_(_RIDGE * len(targets))
    slopes = torch.linalg.solve(gram, (seen.transposed() @ (targets - targets.mean(0))).double())
    extended = backend.empty(problem.n_nodes, known.shape[1])
    extended[rows] = known
    extended[new] = (Dense(backend, x[len(targets) :]) @ slopes.to(backend.dtype)).add_(
        targets.mean(0)
    )
    return extended


def _at_depths(problem: Problem, weights: np.ndarray, nodes: Tensor) -> Tensor:
    """These nodes' unit rows of the signal at each depth, side by side."""
    backend, signal = problem.backend, start.Signal(problem, weights).matrix
    depths = _DEPTHS if weights.any() else _DEPTHS[:1]
    walk = start.mixed_filter(problem, "random_walk", "typical", weights)
    x = backend.empty(len(nodes), len(depths) * signal.shape[1])
    parts = x.split(signal.shape[1], 1)
    for columns, slab in large.slabs(backend, signal):
        for part, hops in zip(parts, np.diff(depths, prepend=0).tolist(), strict=True):
            slab = power(walk, hops) @ slab
            large.put_slab(part, columns, large.take_rows(backend, slab, nodes))
    for part in parts:
        backend.kernels.normalize_rows(part, part, backend.empty(len(nodes)))
    return x

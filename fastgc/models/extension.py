"""Carry a fit over to new nodes. The known ones keep their clusters and their embedding."""

import numpy as np
import torch
from torch import Tensor

from fastgc.models import start
from fastgc.models.default.evidence import Evidence, one_hot
from fastgc.models.problem import Problem
from fastgc.operators import Dense, Polynomial

_LABEL_STEPS = 6
_DEPTHS = (0, 1, 2, 4, 8)
_RIDGE = 1e-4


def extend_labels(
    problem: Problem, weights: np.ndarray, rows: Tensor, labels: np.ndarray
) -> Tensor:
    """Each new node's likeliest cluster, by its features and its neighbours."""
    backend, k = problem.backend, problem.n_clusters
    evidence = Evidence(problem, start.Signal(problem, weights), weights)
    known = one_hot(backend, backend.tensor(labels), k)
    members = known.mean(0).repeat(problem.n_nodes, 1)
    for _ in range(_LABEL_STEPS):
        members[rows] = known
        members = evidence.refine(members[..., None], 1, with_words=True)[..., 0]
    members[rows] = known
    return members.argmax(1)


def extend_embedding(
    problem: Problem, weights: np.ndarray, rows: Tensor, embedding: np.ndarray
) -> Tensor:
    """A ridge regression of the known rows on the signal at several depths, in the new graph."""
    backend = problem.backend
    parts = [start.Signal(problem, weights).matrix]
    if weights.any():
        walk = start.mixed_filter(problem, "random_walk", "typical", weights)
        for hops in np.diff(_DEPTHS).tolist():
            parts.append(Polynomial(walk, [0.0] * hops + [1.0]) @ parts[-1])
    x = torch.cat([start.unit_rows(backend, part) for part in parts], 1)
    known = backend.tensor(embedding)
    x -= x[rows].mean(0)
    seen = Dense(backend, x[rows])
    gram = seen.gram().double()
    gram.diagonal().add_(_RIDGE * len(rows))
    slopes = torch.linalg.solve(gram, (seen.transposed() @ (known - known.mean(0))).double())
    extended = Dense(backend, x) @ slopes.to(backend.dtype) + known.mean(0)
    extended[rows] = known
    return extended

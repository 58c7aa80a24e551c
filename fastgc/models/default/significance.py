"""Tests of what in a graph is more than noise."""

import math

import numpy as np
from torch import Tensor

from fastgc.models.default.evidence import Agreement
from fastgc.models.estimator import Problem
from fastgc.models.start import Signal
from fastgc.operators import Dense, graph_filter
from fastgc.operators.hops import equal_row_leaders
from fastgc.ops import kmeans
from fastgc.relation import Relation

_DEVIATIONS = 5.0
# The best k-way split of a random graph has modularity near this times ⟨√degree⟩ / ⟨degree⟩
# (Reichardt and Bornholdt, "Statistical Mechanics of Community Detection").
_CHANCE_MODULARITY = {2: 0.77, 3: 0.93}
_CHANCE_MODULARITY_OF_MANY = 0.97
_TIGHTER_THAN_A_GAUSSIAN = 0.9


def capacity(relation: Relation) -> float:
    """The most that a relation can tell of a node: the log of its number of neighbourhoods."""
    if not relation.n_edges:
        return 0.0
    if relation.weights is not None:
        return math.log(relation.n_nodes)
    return math.log(np.count_nonzero(equal_row_leaders(relation) == np.arange(relation.n_nodes)))


def links_similar_nodes(problem: Problem, relation: Relation, signal: Signal) -> bool:
    """Whether neighbours' features are far more alike than if the rows were shuffled (Moran's I)."""
    backend, x, linked = problem.backend, signal.matrix, relation.degrees > 0
    with backend.borrow(*x.shape) as around:
        graph_filter(backend, relation, "random_walk", "none").apply(x, around)
        likeness = float(backend.kernels.inner(x, around))
    expected = -float(signal.variances.sum()) * linked.mean()
    squares = (relation.squared_degrees[linked] / relation.degrees[linked] ** 2).sum()
    return likeness - expected > _DEVIATIONS * math.sqrt(2 * squares) * float(
        signal.variances.norm()
    )


def edge_agreement(problem: Problem, relation: Relation, members: Tensor) -> Agreement:
    """How often the two ends of an edge share a cluster. Its excess is the modularity."""
    around = graph_filter(problem.backend, relation, "looped", "none") @ members
    return Agreement.of(Dense(problem.backend, members.T) @ around)


def beats_a_random_graph(relation: Relation, agreement: Agreement, k: int) -> bool:
    spread = np.sqrt(relation.squared_degrees).sum() / max(relation.degrees.sum(), 1e-300)
    return agreement.excess > _CHANCE_MODULARITY.get(k, _CHANCE_MODULARITY_OF_MANY) * spread


def beats_a_gaussian(problem: Problem, signal: Signal, k: int) -> bool:
    """Whether k-means fits the features clearly better than one Gaussian of the same shape."""
    backend, x = problem.backend, signal.matrix[:, :k]
    normal = backend.tensor(problem.generator.standard_normal(tuple(x.shape), np.float32))
    gaussian = normal * signal.variances[:k].sqrt().to(backend.dtype)
    ours, chance = (
        kmeans(each, k, random_state=problem.generator).inertia for each in (x, gaussian)
    )
    return bool(ours < _TIGHTER_THAN_A_GAUSSIAN * chance)

"""Tests of what in a graph is more than noise."""

import math

import numpy as np
from torch import Tensor

from fastgc.models import large
from fastgc.models.default.evidence import Agreement, Evidence, count_clusters, cross_table, one_hot
from fastgc.models.feature_scaling import like_words, standardize
from fastgc.models.problem import Problem
from fastgc.models.start import Signal, principal_axes
from fastgc.operators import Dense, graph_filter
from fastgc.operators.hops import FAINTEST
from fastgc.ops import kmeans
from fastgc.relation import Relation

_DEVIATIONS = 5.0
# The best k-way split of a random graph has a modularity proportional to ⟨√degree⟩ / ⟨degree⟩.
# These factors are a little above the highest that FastGC reaches on such graphs.
_CHANCE_MODULARITY = {2: 0.8, 3: 1.0}
_CHANCE_MODULARITY_OF_MANY = 1.2
_ACCOUNTED_SHARE = 0.8
_TIGHTER_THAN_A_CLOUD = 0.9


def capacity(relation: Relation) -> float:
    """The most that a relation can tell of a node: the log of its number of neighbourhoods."""
    return math.log(relation.n_neighborhoods) if relation.n_edges else 0.0


def neighbor_likeness(problem: Problem, relation: Relation, signal: Signal) -> float:
    """Σ_i ⟨x_i, the mean x of its neighbours⟩: the numerator of Moran's I."""
    backend, likeness = problem.backend, 0.0
    for _, x in large.slabs(backend, signal.matrix):
        with backend.borrow(*x.shape) as around:
            graph_filter(backend, relation, "random_walk", "none").apply(x, around)
            likeness += float(backend.kernels.inner(x, around))
    return backend.ranks.sum(likeness)


def links_similar_nodes(problem: Problem, relation: Relation, signal: Signal) -> bool:
    """Whether neighbours' features are far more alike than if the rows were shuffled."""
    likeness, linked = neighbor_likeness(problem, relation, signal), relation.degrees > FAINTEST
    expected = -float(signal.variances.sum()) * (
        relation.ranks.sum(linked.sum()) / relation.n_nodes
    )
    squares = relation.ranks.sum(
        (relation.squared_degrees[linked] / relation.degrees[linked] ** 2).sum()
    )
    return likeness - expected > _DEVIATIONS * math.sqrt(2 * squares) * float(
        signal.variances.norm()
    )


def edge_agreement(problem: Problem, relation: Relation, members: Tensor) -> Agreement:
    """How often the two ends of an edge share a cluster. Its excess is the modularity."""
    around = graph_filter(problem.backend, relation, "looped", "none") @ members
    return Agreement.of(cross_table(problem.backend, members, around))


def accounts_for_features(
    problem: Problem, signal: Signal, labels: Tensor, weights: np.ndarray
) -> bool:
    """Whether neighbours' features are alike only as far as sharing these clusters makes them."""
    evidence = Evidence(problem, signal, weights)
    members = one_hot(evidence.backend, labels, count_clusters(problem.backend, labels))
    kappas = [edge_agreement(problem, relation, members).kappa for relation in problem.relations]
    likeness = [neighbor_likeness(problem, relation, signal) for relation in problem.relations]
    between = evidence.explained(members) * float(signal.variances.sum()) * problem.n_nodes
    return between * (weights @ kappas) > _ACCOUNTED_SHARE * (weights @ likeness)


def beats_a_random_graph(relation: Relation, agreement: Agreement, k: int) -> bool:
    spread = relation.ranks.sum(np.sqrt(relation.squared_degrees).sum()) / max(
        relation.total_weight, 1e-300
    )
    # For even sizes this is the modularity, which by itself would slight uneven ones.
    modularity = agreement.score * math.sqrt(1 - 1 / k)
    return modularity > _CHANCE_MODULARITY.get(k, _CHANCE_MODULARITY_OF_MANY) * spread


def beats_one_cloud(problem: Problem, signal: Signal, k: int) -> bool:
    """Whether k-means fits the features clearly better than a Gaussian or a box of their shape."""
    backend, ranks, generator = problem.backend.alone(), problem.backend.ranks, problem.generator
    assert problem.features is not None
    # Unit rows would bend a cloud of few columns into a shell, which k-means fits well.
    some = large.thinned(problem.n_nodes)
    rows = (
        ranks.take(signal.matrix, some)
        if like_words(problem.features, ranks)
        else backend.tensor(standardize(ranks.take(problem.features, some)))
    )
    scatter, axes = principal_axes(Dense(backend, rows), min(k, rows.shape[1]))
    x, deviations = Dense(backend, rows) @ axes, (scatter.clamp(min=0) / len(rows)).sqrt()
    clouds = generator.standard_normal(x.shape), generator.uniform(-(3**0.5), 3**0.5, x.shape)
    nulls = [backend.tensor(cloud) * deviations.to(backend.dtype) for cloud in clouds]
    ours, *chance = (float(kmeans(each, k, random_state=generator).inertia) for each in (x, *nulls))
    # The fewer the nodes a cluster has, the more the inertia of noise varies.
    return ours < (_TIGHTER_THAN_A_CLOUD - math.sqrt(k / len(x))) * min(chance)

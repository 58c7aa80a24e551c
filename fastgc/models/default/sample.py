"""The nodes and edges on which a large graph's candidates are made and judged."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from fastgc.models.large import is_large
from fastgc.models.problem import Problem
from fastgc.operators import Operator, as_operator
from fastgc.relation import Paths, Relation
from fastgc_kernels.cpu.undirected import Rows

_ANCHORS, _ANCHORS_PER_CLUSTER = 1 << 14, 64
_NEIGHBORS = 4


class Sample(NamedTuple):
    """Random nodes, the anchors, and a few random neighbours of each."""

    nodes: Tensor
    neighbors: Operator | None
    """An anchor's row is on average its row of the random walk. The other rows are empty."""


def draw_sample(problem: Problem, weights: np.ndarray) -> Sample | None:
    """None stands for every node and every edge, which is how a small graph is treated."""
    if not is_large(problem.n_nodes):
        return None
    backend, generator = problem.backend, problem.generator
    count = max(_ANCHORS, _ANCHORS_PER_CLUSTER * problem.n_clusters)
    count = min(count if weights.any() else count * _NEIGHBORS, problem.n_nodes)
    anchors = np.sort(generator.choice(problem.n_nodes, count, replace=False))
    if not weights.any():
        return Sample(backend.tensor(anchors), None)
    drawn = []
    for relation, share in zip(problem.relations, weights / weights.sum(), strict=True):
        draws = max(1, round(_NEIGHBORS * share)) if share else 0
        sources, targets = _step(relation, anchors.repeat(draws), generator)
        counts = np.bincount(np.searchsorted(anchors, sources), minlength=count)
        drawn.append((sources, targets, share / counts.repeat(counts)))
    sources, targets, values = map(np.concatenate, zip(*drawn, strict=True))
    nodes = np.union1d(anchors, targets)
    places = np.searchsorted(nodes, [sources, targets]).astype(np.int32)
    links = sp.csr_array((values, tuple(places)), (len(nodes), len(nodes)))
    return Sample(backend.tensor(nodes), as_operator(backend.alone(), links))


def _step(
    relation: Relation, sources: np.ndarray, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Those of `sources` that found a neighbour, and that neighbour, drawn by weight."""
    sources = sources[relation.ranks.take(relation.degrees, sources) > 0]
    steps, targets = relation.steps_from(sources)
    if not isinstance(relation, Paths):
        return sources, _draw(steps[0], None, targets, generator)
    # A step of a path is as likely as the weight of all the ways on from it.
    onward = [np.ones(relation.n_nodes)]
    for factor in relation.factors[:0:-1]:
        onward.insert(0, factor @ onward[0])
    for step, ways in zip(steps, onward, strict=True):
        targets = _draw(step, ways, targets, generator)
    return sources[sources != targets], targets[sources != targets]


def _draw(
    matrix: Rows,
    column_weights: np.ndarray | None,
    rows: np.ndarray,
    generator: np.random.Generator,
) -> np.ndarray:
    """A random column of each of these rows, none of which is empty."""
    if (weights := matrix.values) is None or not len(rows):
        return matrix.indices[generator.integers(matrix.indptr[rows], matrix.indptr[rows + 1])]
    distinct, which = np.unique(rows, return_inverse=True)
    counts = matrix.indptr[distinct + 1] - matrix.indptr[distinct]
    firsts = counts.cumsum() - counts
    entries = np.arange(counts.sum()) + (matrix.indptr[distinct] - firsts).repeat(counts)
    chances = weights[entries].astype(np.float64)
    if column_weights is not None:
        chances *= column_weights[matrix.indices[entries]]
    # Each row's chances add up to 1, so that row r covers the stretch from r to r + 1.
    ends = (chances / np.add.reduceat(chances, firsts).repeat(counts)).cumsum()
    places = np.searchsorted(ends, which + generator.random(len(rows)), "right")
    return matrix.indices[entries[places.clip(firsts[which], (firsts + counts - 1)[which])]]

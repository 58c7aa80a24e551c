"""A sample of linked pairs, which stands in for a large graph when clusterings are compared."""

from collections.abc import Iterator

import numpy as np

from fastgc.models.problem import Problem
from fastgc.relation import Edges, Paths, Relation

_DRAWS_A_PAIR = 8


def sample_pairs(problem: Problem, weights: np.ndarray, count: int) -> np.ndarray:
    """Nodes, two by two: one at random, then where a step of the random walk takes it."""
    generator, pairs, chances = problem.generator, [], []
    for relation, weight in zip(problem.relations, weights, strict=True):
        if relation.n_edges:
            starts = generator.choice(np.flatnonzero(relation.degrees), _DRAWS_A_PAIR * count)
            ends, flows = _step(relation, starts, generator)
            flows *= (ends != starts) / relation.degrees[starts]
            pairs.append(np.stack([starts, ends], 1))
            chances.append(weight * (flows + 1e-300) / (flows + 1e-300).sum())
    shares = np.concatenate(chances)
    return generator.choice(np.concatenate(pairs), count, p=shares / shares.sum()).ravel()


def matching(count: int) -> Edges:
    """The graph that links nodes 0 and 1, 2 and 3, and so on, for `count` pairs."""
    partners = np.arange(2 * count, dtype=np.int32) ^ 1
    return Edges(np.arange(2 * count + 1), partners, None, np.zeros(2 * count, np.float32))


def _step(
    relation: Relation, nodes: np.ndarray, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Follow entries drawn evenly, which reads no whole row, and weigh them to undo that."""
    flows = np.ones(len(nodes))
    for indptr, indices, values in _factors(relation):
        counts = indptr[nodes + 1] - indptr[nodes]
        entries = (indptr[nodes] + generator.integers(counts.clip(1))).clip(max=len(indices) - 1)
        flows *= counts if values is None else counts * values[entries]
        nodes = indices[entries]
    return nodes, flows


def _factors(relation: Relation) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray | None]]:
    if isinstance(relation, Paths):
        yield from ((each.indptr, each.indices, each.data) for each in relation.factors)
    elif isinstance(relation, Edges):
        yield relation.indptr, relation.indices, relation.weights

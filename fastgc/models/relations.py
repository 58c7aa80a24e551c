"""Which of a graph's relations a fit uses."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import scipy.sparse as sp

from fastgc.graph import Graph
from fastgc.relation import Edges, Relation, SplitEdges

# No split of a relation this full and this even can hold much more than chance would give it.
_ALMOST_COMPLETE = 0.9

_Stored = Edges | SplitEdges


def choose_relations(graph: Graph, names: Sequence[str] | str | None) -> dict[str, Relation]:
    """The named relations or, by default, those that add something to the others."""
    if names is None:
        names = graph.derive("informative", lambda: _informative(graph.relations))
    names = [names] if isinstance(names, str) else [str(name) for name in names]
    if not names or any(name not in graph.relations for name in names):
        raise ValueError(
            f"relations is {names}, but must name some of {list(graph.relations)}, or be None."
        )
    return {name: graph.relations[name] for name in names}


def _informative(relations: Mapping[str, Relation]) -> list[str]:
    """Leave out the empty, the almost complete, and repeats or unions of others."""
    if len(relations) == 1:
        return list(relations)
    kept = [name for name, each in relations.items() if 0 < _fullness(each) <= _ALMOST_COMPLETE]
    stored = {name: each for name in kept if isinstance(each := relations[name], _Stored)}
    for name in reversed(list(stored)):
        if _repeats(stored[name], [each for other, each in stored.items() if other != name]):
            kept.remove(name)
            del stored[name]
    return kept or [max(relations, key=lambda name: relations[name].n_edges)]


def _fullness(relation: Relation) -> float:
    """The share of pairs that are linked. Uneven weights count for less."""
    if not relation.n_edges:
        return 0.0
    relation, pairs = relation.in_plain_units(), relation.n_nodes * (relation.n_nodes - 1)
    return relation.total_weight**2 / relation.squared_weight / pairs


def _repeats(relation: _Stored, others: list[_Stored]) -> bool:
    """Whether it is the union, or the sum, of the other relations that lie within it."""

    def everywhere(holds: Any) -> bool:
        return bool(relation.ranks.min(int(holds)))

    counts = relation.n_neighbors
    parts = [each for each in others if everywhere((each.n_neighbors <= counts).all())]
    if not everywhere((sum(each.n_neighbors for each in parts) >= counts).all()):
        return False  # The degrees settle most cases without a look at the edges.
    whole, matrices = relation.own_rows(), (each.own_rows() for each in parts)
    within = [part for part in matrices if everywhere(whole.multiply(part).nnz == part.nnz)]
    if not within:
        return False
    merges = (reduce(merge, within) for merge in (sp.csr_array.maximum, sp.csr_array.__add__))
    return any(everywhere((whole != merged).nnz == 0) for merged in merges)

"""Recognise the nodes of a fit in a graph that has gained others."""

from typing import NamedTuple

import numpy as np

from fastgc.blocks import map_blocks
from fastgc.graph import Graph

_ROUNDING_BITS = 16


class KnownNodes(NamedTuple):
    kind: str
    """What tells the nodes apart: their "names", else their "features", else their "degrees"."""
    marks: np.ndarray

    @classmethod
    def of(cls, graph: Graph) -> "KnownNodes":
        names = graph.node_names
        kind = "degrees" if graph.features is None else "features"
        if names.dtype.kind != "i" or (names != np.arange(len(names))).any():
            kind = "names"
        return cls(kind, _marks(graph, kind))

    def find(self, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the same nodes in the fit and in `graph`."""
        old, new = self.marks, _marks(graph, self.kind)
        rows = np.arange(len(old))
        if self.kind == "names":
            # As text, since a file gives "7" for the 7 of an array.
            places = {str(name): place for place, name in enumerate(new.tolist())}
            found = np.array([places.get(str(name), -1) for name in old.tolist()])
            if (found >= 0).any():
                return rows[found >= 0], found[found >= 0]
        elif len(new) >= len(old) and self._come_first(new[: len(old)]):
            return rows, rows
        elif self.kind == "features":
            (old, old_rows), (new, new_rows) = _unique(old), _unique(new)
            _, in_old, in_new = np.intersect1d(old, new, assume_unique=True, return_indices=True)
            if 2 * len(in_old) > len(old):
                return old_rows[in_old], new_rows[in_new]
        raise ValueError(
            f"The {len(rows):,} nodes of the fit cannot be found in this graph by their "
            f"{self.kind}. Give both graphs node_names or, for another graph, fit again."
        )

    def _come_first(self, first: np.ndarray) -> bool:
        if self.kind == "features":
            return bool((first == self.marks).mean() > 0.5)
        return bool((first >= self.marks * (1 - 1e-6)).mean() > 0.95)


def _marks(graph: Graph, kind: str) -> np.ndarray:
    if kind == "names":
        return graph.node_names
    if kind == "degrees":
        return np.sum([relation.degrees for relation in graph.relations.values()], 0)
    return graph.derive("fingerprints", lambda: _fingerprints(graph))


def _fingerprints(graph: Graph) -> np.ndarray:
    """A weighted sum of each row, less the bits that the order of the sum could change."""
    features, weights = graph.features, np.cos(np.arange(1, graph.n_features + 1) ** 1.5)
    if isinstance(features, np.ndarray):
        add_up = lambda rows: np.einsum("ij,j->i", features[rows], weights)  # noqa: E731
        sums = np.concatenate(map_blocks(add_up, len(features), features.size))
    else:
        sums = np.zeros(graph.n_nodes) if features is None else features @ weights
    return (sums + 0.0).view(np.int64) >> _ROUNDING_BITS


def _unique(marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The marks that occur once, and their rows."""
    values, rows, counts = np.unique(marks, return_index=True, return_counts=True)
    return values[counts == 1], rows[counts == 1]

"""The input of a method."""

from dataclasses import dataclass, replace

import numpy as np

from fastgc.backends import Backend
from fastgc.columns import Column
from fastgc.matrices import Matrix
from fastgc.models.feature_scaling import within_range
from fastgc.relation import Relation

_NODE_BYTES, _RELATION_BYTES, _ENTRY_BYTES = 32, 32, 24


@dataclass(frozen=True)
class Problem:
    """All that a method may see. True labels are not part of it."""

    relations: list[Relation]
    features: "Matrix | None"
    n_clusters: int
    backend: Backend
    generator: np.random.Generator
    columns: tuple[Column, ...] | None = None

    @property
    def n_nodes(self) -> int:
        return self.relations[0].n_nodes

    @property
    def n_rows(self) -> int:
        """The nodes that this rank holds."""
        return len(self.relations[0].diagonal)

    def in_plain_units(self) -> "Problem":
        """For a method that no unit matters to: with weights and features safe to compute with."""
        relations, features = [each.in_plain_units() for each in self.relations], self.features
        features = None if features is None else within_range(features, self.backend.ranks)
        return replace(self, relations=relations, features=features)

    @property
    def fixed_bytes(self) -> int:
        """What a fit must keep in the host's memory: vectors over nodes, and scaled sparse data."""
        vectors = self.n_rows * (_NODE_BYTES + _RELATION_BYTES * len(self.relations))
        mixed = any(column.kind != "number" for column in self.columns or ())
        if self.features is None or (isinstance(self.features, np.ndarray) and not mixed):
            return vectors
        return vectors + self.features.size * _ENTRY_BYTES

    @property
    def input_bytes(self) -> int:
        """What the edges and features take on the device. Sparse features are there twice."""
        size, features = self.backend.dtype.itemsize, self.features
        edges = sum(relation.device_bytes(size) for relation in self.relations)
        if features is None:
            return edges
        dense = isinstance(features, np.ndarray)
        return edges + features.size * (size if dense else 2 * (size + 4))

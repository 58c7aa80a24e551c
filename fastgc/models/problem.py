"""The input of a method."""

from dataclasses import dataclass

import numpy as np

from fastgc.backends import Backend
from fastgc.columns import Column
from fastgc.matrices import Matrix
from fastgc.relation import Relation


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
    def input_bytes(self) -> int:
        """What the edges and features take on the device. Sparse features are there twice."""
        size, features = self.backend.dtype.itemsize, self.features
        edges = sum(relation.device_bytes(size) for relation in self.relations)
        if features is None:
            return edges
        dense = isinstance(features, np.ndarray)
        return edges + features.size * (size if dense else 2 * (size + 4))

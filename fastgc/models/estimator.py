"""What every estimator does around its own method."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClusterMixin
from torch import Tensor

from fastgc.backends import Backend, choose_backend, choose_device
from fastgc.checks import check_choice, check_n_clusters, make_generator
from fastgc.columns import Column
from fastgc.gpu_memory import out_of_memory
from fastgc.graph import Graph
from fastgc.matrices import Matrix
from fastgc.models.relations import choose_relations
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


class GraphClusterer(ClusterMixin, BaseEstimator, ABC):
    n_clusters: Any
    relations: Any
    random_state: Any
    device: str
    backend: str
    dtype: str
    precision: str
    verbose: bool

    def fit(self, graph: Any, y: Any = None, *, features: Any = None) -> Self:
        """Cluster a `Graph`, or any adjacency with its `features`. `y` is ignored."""
        device = choose_device(self.device, self.backend)
        dtype = getattr(torch, check_choice(self.dtype, "dtype", ("float32", "float64")))
        if not isinstance(graph, Graph):
            graph = Graph(graph, features)
        elif features is not None:
            graph = Graph(graph.relations, features)
        n_clusters = self._most_clusters(graph.n_nodes)
        relations = choose_relations(graph, self._relation_names())
        backend = choose_backend(device.backend, device.device, dtype, self.precision)
        generator = make_generator(self.random_state)
        problem = Problem(
            list(relations.values()), graph.features, n_clusters, backend, generator, graph.columns
        )
        try:
            with (
                torch.no_grad(),
                torch.autocast(device.device.type, enabled=False),
                backend.threads_for(graph.n_nodes),
            ):
                labels, embedding = self._cluster(problem)
                labels = _number_by_size(labels)
        except torch.OutOfMemoryError as error:
            needed = problem.input_bytes + self._working_values(problem) * dtype.itemsize
            raise out_of_memory(
                error, "Use device='cpu', or a narrower embedding.", needed
            ) from None
        self.labels_ = labels.cpu().numpy()
        self.embedding_ = np.ascontiguousarray(embedding.cpu().numpy())
        self.relations_ = list(relations)
        self._describe(problem)
        return self

    def fit_predict(self, graph: Any, y: Any = None, *, features: Any = None) -> np.ndarray:
        """Fit, and return each node's cluster."""
        return self.fit(graph, features=features).labels_

    def _most_clusters(self, n_nodes: int) -> int:
        return check_n_clusters(self.n_clusters, n_nodes)

    def _relation_names(self) -> Any:
        return self.relations

    def _describe(self, problem: Problem) -> None:
        """Set the attributes that need the final numbers of the clusters."""

    @abstractmethod
    def _cluster(self, problem: Problem) -> tuple[Tensor, Tensor]:
        """The labels and the embedding."""

    @abstractmethod
    def _working_values(self, problem: Problem) -> int:
        """Roughly how many numbers a fit holds at once, besides its input."""


def _number_by_size(labels: Tensor) -> Tensor:
    """Make 0 the largest cluster, and leave no gaps."""
    return labels.bincount().argsort(descending=True, stable=True).argsort()[labels]

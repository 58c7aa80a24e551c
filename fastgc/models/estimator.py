"""What every estimator does around its own method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from os import PathLike
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from fastgc.backends import choose_backend, choose_device, stream_through
from fastgc.checks import check_choice, check_n_clusters, make_generator
from fastgc.gpu_memory import out_of_memory
from fastgc.graph import Graph
from fastgc.memory import SLAB_BYTES, Memory, parse_limit, size_text
from fastgc.models.agreement import agree_on_start, confirm_results
from fastgc.models.extension import extend_embedding, extend_labels
from fastgc.models.known_nodes import KnownNodes
from fastgc.models.parameters import Parameters
from fastgc.models.problem import Problem
from fastgc.models.relations import choose_relations
from fastgc.models.saving import load_model, save_model
from fastgc.ranks import ALONE, Ranks
from fastgc.streaming import BLOCKS_BYTES


@dataclass(eq=False, repr=False)
class GraphClusterer(Parameters, ABC):
    n_clusters: Any = 8
    _: KW_ONLY
    relations: Any = None
    random_state: Any = None
    device: str = "auto"
    backend: str = "auto"
    dtype: str = "float32"
    precision: str = "full"
    memory_limit: int | str | None = None
    verbose: bool = False

    def fit(self, graph: Any, y: Any = None, *, features: Any = None) -> Self:
        """Cluster a `Graph`, or any adjacency with its `features`. `y` is ignored."""
        with (graph.ranks if isinstance(graph, Graph) else ALONE).together():
            self._fit(graph, features)
        return self

    def _fit(self, graph: Any, features: Any) -> None:
        choose_device(self.device, self.backend)  # Before the work of building a graph.
        parse_limit(self.memory_limit)
        graph = _as_graph(graph, features)
        n_clusters = self._most_clusters(graph.n_nodes)
        names = list(choose_relations(graph, self._relation_names()))
        with self._working_on(graph, names, n_clusters, self.random_state) as problem:
            labels, embedding = self._cluster(problem)
            self.labels_ = _number_by_size(labels, graph.ranks).cpu().numpy()
            if not embedding.is_contiguous():
                embedding = problem.backend.empty(*embedding.shape).copy_(embedding)
            self.embedding_ = embedding.cpu().numpy()
            problem.backend.free_buffers()
            self.relations_, self.n_features_in_ = names, graph.n_features
            self._known = KnownNodes.of(graph) if graph.ranks.count == 1 else None
            self._describe(problem)
            confirm_results(self, problem)

    def fit_predict(self, graph: Any, y: Any = None, *, features: Any = None) -> np.ndarray:
        """Fit, and return each node's cluster."""
        return self.fit(graph, features=features).labels_

    def fit_transform(self, graph: Any, y: Any = None, *, features: Any = None) -> np.ndarray:
        """Fit, and return each node's embedding."""
        return self.fit(graph, features=features).embedding_

    def predict(self, graph: Any, *, features: Any = None) -> np.ndarray:
        """The clusters of a graph that has gained nodes. Those of the fit keep theirs."""
        return self._extend(extend_labels, "labels_", graph, features)

    def transform(self, graph: Any, *, features: Any = None) -> np.ndarray:
        """The embedding of a graph that has gained nodes. Those of the fit keep their rows."""
        return self._extend(extend_embedding, "embedding_", graph, features)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the parameters and the results to a file, which `fastgc.load` opens."""
        self._known_nodes()
        save_model(self, path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """`fastgc.load`, for a model that must be of this class."""
        if not isinstance(model := load_model(path), cls):
            raise ValueError(f"{path} holds a {type(model).__name__}. Open it with fastgc.load.")
        return model

    def _extend(
        self, extend: Callable[..., Tensor], result: str, graph: Any, features: Any
    ) -> np.ndarray:
        nodes, graph = self._known_nodes(), _as_graph(graph, features)
        graph.ranks.refuse("predict and transform", "Give them the whole graph.")
        if graph.n_features != self.n_features_in_ and nodes.kind != "names":
            raise ValueError(
                f"The fit had {self.n_features_in_} features, but this graph has "
                f"{graph.n_features}. Give the same columns."
            )
        old, new = nodes.find(graph)
        known = getattr(self, result)[old]
        if len(new) == graph.n_nodes:
            return known[np.argsort(new)]
        weights, with_features = self._evidence()
        if len(weights) == len(graph.relations) == 1:  # Its name depends on the input's form.
            weights = dict(zip(graph.relations, weights.values(), strict=True))
        with self._working_on(graph, list(weights), int(self.labels_.max()) + 1, 0) as problem:
            problem = replace(problem, features=graph.features if with_features else None)
            problem = problem.in_plain_units()
            shares = np.array([*weights.values()])
            return extend(problem, shares, problem.backend.tensor(new), known).cpu().numpy()

    @contextmanager
    def _working_on(
        self, graph: Graph, names: list[str], n_clusters: int, random_state: Any
    ) -> Iterator[Problem]:
        device = choose_device(self.device, self.backend)
        dtype = getattr(torch, check_choice(self.dtype, "dtype", ("float32", "float64")))
        relations, generator = choose_relations(graph, names), make_generator(random_state)
        used, ranks = list(relations.values()), graph.ranks
        limit, n_rows = parse_limit(self.memory_limit), len(used[0].diagonal)
        memory = Memory(limit, n_rows, _arrays_of(graph), ranks.on_this_machine)
        with memory.enforced():
            backend = choose_backend(device.backend, device.device, dtype, self.precision).among(
                ranks
            )
            problem = Problem(used, graph.features, n_clusters, backend, generator, graph.columns)
            problem = agree_on_start(self, problem)
            buffers = self._working_values(problem) * dtype.itemsize
            if backend.device.type == "cuda":
                problem = _fitted_to_gpu(problem, buffers)
            memory.check(problem.fixed_bytes, buffers * (problem.backend.device.type == "cpu"))
            try:
                with (
                    torch.no_grad(),
                    torch.autocast(problem.backend.device.type, enabled=False),
                    backend.threads_for(graph.n_nodes),
                ):
                    yield problem
            except torch.OutOfMemoryError as error:
                remedy = "Use device='cpu', or a narrower embedding."
                raise out_of_memory(error, remedy, problem.input_bytes + buffers) from None

    def _known_nodes(self) -> KnownNodes:
        if not hasattr(self, "_known"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        if self._known is None:
            raise ValueError(
                "A fit on several ranks has only this rank's rows, and cannot predict, transform "
                "or be saved. Keep graph.gather(model.labels_), or fit in one process."
            )
        return self._known

    def _evidence(self) -> tuple[dict[str, float], bool]:
        """How much the fit trusted each relation, and whether it used the features."""
        return dict.fromkeys(self.relations_, 1.0), True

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


def _as_graph(graph: Any, features: Any) -> Graph:
    if not isinstance(graph, Graph):
        return Graph(graph, features)
    if features is None:
        return graph
    return Graph(graph.relations, features, node_names=graph.node_names)


def _arrays_of(graph: Graph) -> Iterator[np.ndarray]:
    """Enough of them to find every file that the graph is mapped from."""
    yield from (relation.diagonal for relation in graph.relations.values())
    if (features := graph.features) is not None:
        yield from (
            [features] if isinstance(features, np.ndarray) else [features.data, features.indices]
        )


def _fitted_to_gpu(problem: Problem, buffers: int) -> Problem:
    """A job that is larger than the GPU stays on the host, and its hops stream through the GPU."""
    free = problem.backend.memory_limit
    if problem.backend.ranks.min(free - problem.input_bytes - buffers) >= 0:
        return problem
    if (needed := problem.n_rows * 3 * SLAB_BYTES + BLOCKS_BYTES) > free:
        raise torch.OutOfMemoryError(
            f"This fit needs at least {size_text(needed)} of the GPU, which has "
            f"{size_text(free)} free. Use device='cpu', or free the card."
        )
    return replace(problem, backend=stream_through(problem.backend))


def _number_by_size(labels: Tensor, ranks: Ranks) -> Tensor:
    """Make 0 the largest cluster, and leave no gaps."""
    sizes = ranks.sum(labels.bincount(minlength=ranks.max(int(labels.max())) + 1))
    return sizes.argsort(descending=True, stable=True).argsort()[labels]

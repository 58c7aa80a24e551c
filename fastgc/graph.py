"""The one checked, canonical form of every input."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from os import PathLike
from types import MappingProxyType
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from fastgc.columns import Column
from fastgc.derived import Derives
from fastgc.features import own_features
from fastgc.interop import reader_name, unpack
from fastgc.matrices import Matrix, is_edge_index
from fastgc.neighbors import nearest_neighbors
from fastgc.ranks import Ranks
from fastgc.relation import Relation, edge_matrix
from fastgc.relation.edges import implied_size


class Graph(Derives):
    """An undirected graph with one relation or several, and optional node features.

    A one-way edge counts both ways, and the larger weight wins. Self loops are replaced by the
    one that the formulas add. The graph keeps its own read-only copy of the input.

    Args:
        adjacency: A square matrix (SciPy, NumPy or torch), an `edge_index` tensor, a `Relation`,
            a list of them, or `{name: matrix}`. None links each node to its 10 nearest in
            `features`. It may also be a graph of NetworkX, igraph or PyG, an `AnnData`, or a frame
            of edges, which bring their own names, features and labels.
        features: A matrix or frame with one row for each node, or None.
        node_names: One distinct name for each node. By default they are numbered from 0.
        feature_names: One name for each column of `features`. By default they are numbered too.
        labels: True classes, for `fastgc.metrics` alone. A negative number means unlabelled.
        columns: The columns of the table that `features` was made from.
        options: How to read another library's object, such as `weight=` or `meta_paths=`.
    """

    def __init__(
        self,
        adjacency: Any,
        features: Any = None,
        *,
        node_names: Any = None,
        feature_names: Any = None,
        labels: Any = None,
        columns: Sequence[Column] | None = None,
        **options: Any,
    ) -> None:
        given = unpack(adjacency, features, labels, node_names, options)
        adjacency, features, node_names = given.relations, given.features, given.node_names
        feature_names = given.feature_names if feature_names is None else feature_names
        columns = given.columns if columns is None else columns
        self._features = None if features is None else own_features(features)
        if adjacency is None:
            if self._features is None:
                raise ValueError("A graph needs an adjacency, features or both, but both are None.")
            adjacency = {"neighbors": nearest_neighbors(self._features)}
        self._relations = _own_relations(adjacency, _stated_size(self._features, node_names))
        if self._features is not None and self._features.shape[0] != self.n_nodes:
            raise ValueError(
                f"features has {self._features.shape[0]} rows, but the graph has "
                f"{self.n_nodes} nodes. Give one row for each node, in the same order."
            )
        self._labels = self._one_per_node(given.labels, "labels")
        self._node_names = self._one_per_node(node_names, "node_names")
        if self._node_names is not None:
            _check_distinct(self._node_names)
        self._feature_names = None if feature_names is None else np.array(feature_names)
        if self.feature_names.shape != (self.n_features,):
            raise ValueError(
                f"feature_names has shape {self.feature_names.shape}, but there are "
                f"{self.n_features} features. Give one name for each column."
            )
        self._columns = None if columns is None else _checked_columns(columns, self.n_features)
        self.lock()

    @classmethod
    def from_edges(
        cls,
        source: Any,
        target: Any,
        weights: Any = None,
        features: Any = None,
        *,
        n_nodes: int | None = None,
        **options: Any,
    ) -> "Graph":
        """Build a graph from the ends of its edges, which are numbered from 0.

        Repeated edges add up if they have weights, and are one edge if not. `n_nodes` defaults
        to the rows of `features` or the number of names, or else to the highest end plus one.
        `options` are the names and labels of `Graph`.
        """
        n_nodes = _stated_size(features, options.get("node_names")) if n_nodes is None else n_nodes
        matrix = edge_matrix(source, target, weights, n_nodes)
        return cls(matrix, features, **options)

    @property
    def relations(self) -> Mapping[str, Relation]:
        """The relations by name, in the order given."""
        return MappingProxyType(self._relations)

    @property
    def features(self) -> "Matrix | None":
        """The features: CSR if most are zero and dense if not, however they were given."""
        return self._features

    @property
    def node_names(self) -> np.ndarray:
        return np.arange(self.n_nodes) if self._node_names is None else self._node_names

    @property
    def feature_names(self) -> np.ndarray:
        return np.arange(self.n_features) if self._feature_names is None else self._feature_names

    @property
    def columns(self) -> tuple[Column, ...] | None:
        """What each column of a table became among the features, if they came from one."""
        return self._columns

    @property
    def labels(self) -> np.ndarray | None:
        """True classes, where the input has them. No fit reads them."""
        return self._labels

    @property
    def n_nodes(self) -> int:
        return next(iter(self._relations.values())).n_nodes

    @property
    def ranks(self) -> Ranks:
        """The processes that hold its rows: this one alone, unless it was split."""
        return next(iter(self._relations.values())).ranks

    @property
    def n_features(self) -> int:
        return 0 if self._features is None else self._features.shape[1]

    def with_relations(self, names: Iterable[str]) -> "Graph":
        """The same nodes with only these relations. Nothing is copied."""
        narrowed = copy(self)
        narrowed._relations = {name: self._relations[name] for name in names}
        return narrowed

    def save(self, path: str | PathLike[str]) -> None:
        """Write the whole graph to a `.npz` file, which `fastgc.read` maps into memory."""
        from fastgc.io.saved_graph import save_graph

        self.ranks.refuse("Saving", "Save the graph before it is split.")
        save_graph(self, path)

    def __repr__(self) -> str:
        edges = ", ".join(f"{name}: {each.edge_count}" for name, each in self._relations.items())
        return f"Graph({self.n_nodes:,} nodes, {self.n_features:,} features, edges {{{edges}}})"

    def _one_per_node(self, values: Any, name: str) -> np.ndarray | None:
        if values is None:
            return None
        if isinstance(values, str):
            raise TypeError(
                f"{name} is {values!r}, but there is no table or object with that part."
            )
        array = np.array(values.cpu().numpy() if isinstance(values, torch.Tensor) else values)
        if array.shape != (self.n_nodes,):
            raise ValueError(
                f"{name} has shape {array.shape}, but the graph has {self.n_nodes} nodes. "
                "Give one value for each node."
            )
        return array


def name_relations(adjacency: Any) -> dict[str, Any]:
    if isinstance(adjacency, Mapping) and not sp.issparse(adjacency):  # DOK is a dict.
        return {str(name): matrix for name, matrix in adjacency.items()}
    # A list of rows is one matrix, and a list of matrices is several relations.
    if isinstance(adjacency, list | tuple) and all(map(_is_matrix, adjacency[:1])):
        return {f"relation_{number}": matrix for number, matrix in enumerate(adjacency)}
    return {"edges": adjacency}


def _is_matrix(value: Any) -> bool:
    return isinstance(value, Relation) or bool(reader_name(value)) or np.ndim(value) == 2


def _own_relations(adjacency: Any, n_nodes: int | None) -> dict[str, Relation]:
    given = name_relations(adjacency)
    if not given:
        raise ValueError("adjacency holds no relation. Give at least one matrix.")
    relations = {}
    for name, matrix in given.items():
        if reader_name(matrix) not in (None, "frames"):
            raise TypeError(
                f"relation {name!r} is a {type(matrix).__name__}, with its own order of nodes. "
                "Give several relations as matrices in one order, or as frames to fastgc.read."
            )
        if is_edge_index(matrix):
            n_nodes = max(map(_least_nodes, given.values())) if n_nodes is None else n_nodes
            matrix = edge_matrix(matrix[0], matrix[1], None, n_nodes)
        label = "adjacency" if name == "edges" else f"relation {name!r}"
        prepared = isinstance(matrix, Relation)
        relations[name] = matrix if prepared else Relation.from_matrix(matrix, label)
        relations[name].ranks.refuse("Building a graph", "Build it first, and split it then.")
    sizes = {name: relation.n_nodes for name, relation in relations.items()}
    if len(set(sizes.values())) > 1:
        raise ValueError(f"All relations must cover the same nodes, but their sizes are {sizes}.")
    if 0 in sizes.values():
        raise ValueError("The graph has no nodes. Give an adjacency with at least one row.")
    return relations


def _stated_size(features: Any, node_names: Any) -> int | None:
    """The size of the graph, which a list of edges does not state."""
    if features is not None:
        return next(iter(np.shape(features)), None)
    return None if node_names is None else len(node_names)


def _least_nodes(adjacency: Any) -> int:
    if is_edge_index(adjacency):
        return implied_size(int(adjacency.max()), adjacency.shape[1]) if adjacency.numel() else 0
    return np.shape(adjacency)[0]


def _checked_columns(columns: Sequence[Column], n_features: int) -> tuple[Column, ...]:
    for column in columns:
        if not isinstance(column, Column) or not 0 <= column.start <= column.stop <= n_features:
            raise ValueError(
                f"columns must hold Column objects within the {n_features} features, "
                f"but holds {column!r:.200}."
            )
    return tuple(columns)


def _check_distinct(names: np.ndarray) -> None:
    listed = names.tolist()
    if len(set(listed)) < len(listed):
        first_places = {name: place for place, name in reversed(list(enumerate(listed)))}
        repeated = next(name for place, name in enumerate(listed) if first_places[name] != place)
        raise ValueError(f"node_names has {repeated!r} twice. Give each node its own name.")

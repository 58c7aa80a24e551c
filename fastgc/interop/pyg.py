"""PyTorch Geometric's `Data`."""

from typing import Any

import scipy.sparse as sp
import torch

from fastgc.io.contents import Contents, listing
from fastgc.matrices import as_numbers, as_sparse
from fastgc.relation import edge_matrix


def unpack(data: Any, features: Any, labels: Any, weight: str | None = "edge_weight") -> Contents:
    size = data.num_nodes or 0
    matrix = edges_of(data, weight, size, size)
    return Contents(matrix, *features_and_labels(data, features, labels))


def edges_of(store: Any, weight: str | None, n_sources: int, n_targets: int) -> Any:
    """The matrix of one type of edge, or None. `edge_attr` is a weight only if it is named."""
    if "edge_index" in store:
        weights = None
        if weight is not None and (weight != "edge_weight" or weight in store):
            weights = as_numbers(_attribute(store, weight, "weight"), weight).reshape(-1)
        # PyG's own subclass of Tensor is a wrapper, which has no memory to view.
        index = store["edge_index"]
        source, target = index.as_tensor() if hasattr(index, "as_tensor") else index
        square = edge_matrix(source, target, weights, max(n_sources, n_targets))
        return sp.coo_array((square.data, square.coords), (n_sources, n_targets))
    for name in {"adj", "adj_t"} & set(store.keys()):
        matrix = store[name] if isinstance(store[name], torch.Tensor) else store[name].to_scipy()
        return as_sparse(matrix, name) if name == "adj" else as_sparse(matrix, name).T
    return None


def features_and_labels(store: Any, features: Any, labels: Any) -> tuple[Any, Any]:
    if isinstance(features, str):
        features = _attribute(store, features, "features")
    elif features is None and "x" in store:
        features = store["x"][:, None] if store["x"].ndim == 1 else store["x"]
    if isinstance(labels, str):
        labels = _attribute(store, labels, "labels").reshape(-1)
    elif labels is None and "y" in store:
        y = as_numbers(store["y"], "y")
        # It may also be one value for the graph, several for each node, or a quantity.
        is_classes = y.ndim and len(y) == y.size == store.num_nodes and not (y % 1 > 0).any()
        labels = y.reshape(-1) if is_classes else None
    return features, labels


def _attribute(store: Any, name: str, argument: str) -> Any:
    if name not in store:
        raise ValueError(
            f"There is no attribute {name!r}. Choose {argument} from {listing(store.keys())}."
        )
    return store[name]

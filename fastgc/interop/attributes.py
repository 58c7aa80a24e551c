"""Graphs whose nodes and edges carry named attributes, as in NetworkX and igraph."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastgc.io.contents import Contents, listing
from fastgc.relation import edge_matrix

# Any other attribute may be a true class, so it becomes a feature only when it is asked for.
_FEATURE_NAMES = ("x", "features", "feature", "feat")


class Attributes(NamedTuple):
    names: Sequence[str]
    values: Callable[[str], list[Any]]
    """One for each node or edge, with None where it lacks the attribute."""

    def get(self, name: str, argument: str) -> list[Any]:
        if name not in self.names:
            raise ValueError(
                f"There is no attribute {name!r}. Choose {argument} from {listing(self.names)}."
            )
        return self.values(name)


def attributed_contents(
    names: np.ndarray,
    ends: np.ndarray,
    nodes: Attributes,
    edges: Attributes,
    features: Any,
    labels: Any,
    weight: str | None,
) -> Contents:
    weights = None
    if weight is not None and (weight != "weight" or weight in edges.names):
        weights = [1 if each is None else each for each in edges.get(weight, "weight")]
    matrix = edge_matrix(ends[0::2], ends[1::2], weights, len(names))
    if features is None:  # A lone number called x is more likely a coordinate of a drawing.
        named = (name for name in _FEATURE_NAMES if name in nodes.names)
        features = next((name for name in named if np.ndim(nodes.values(name)[0])), None)
    features, feature_names = [features] if isinstance(features, str) else features, None
    if isinstance(features, list | tuple) and features and isinstance(features[0], str):
        blocks = {name: _numbers(nodes.get(name, "features"), name) for name in features}
        features = np.hstack(list(blocks.values()))
        feature_names = [
            name if block.shape[1] == 1 else f"{name}[{place}]"
            for name, block in blocks.items()
            for place in range(block.shape[1])
        ]
    labels = as_names(nodes.get(labels, "labels")) if isinstance(labels, str) else labels
    return Contents({"edges": matrix}, features, labels, names, feature_names)


def as_names(values: list[Any]) -> np.ndarray:
    """A vector in which each value stays what it is, though it be a tuple, or 1 beside "1"."""
    kinds = set(map(type, values))
    if len(kinds) == 1 and isinstance(values[0], int | np.integer):
        array = np.array(values)
        if array.dtype.kind != "f":  # NumPy rounds a mixture of negative and huge integers.
            return array
    return np.fromiter(values, object, len(values))


def _numbers(values: list[Any], name: str) -> np.ndarray:
    try:
        block = np.array([np.asarray(each) for each in values])
    except ValueError:  # They differ in length.
        block = np.array(None)
    if block.dtype.kind not in "biuf":
        raise ValueError(
            f"The attribute {name!r} must be a number, or a vector of one length, on every node. "
            "For categories, text or gaps, give the edges and the nodes as two data frames."
        )
    return block.reshape(len(values), -1)

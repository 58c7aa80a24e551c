"""Checks of what the writers of results and pictures are given."""

from typing import Any


def check_graph(graph: Any) -> None:
    """A bare adjacency would lack the names and the features that the fit may have had."""
    from fastgc.graph import Graph

    if not isinstance(graph, Graph):
        raise TypeError(
            f"graph must be a fastgc.Graph, not a {type(graph).__name__}. "
            "Build one with fastgc.Graph(adjacency, features)."
        )


def fitted(model: Any, attribute: str) -> Any:
    if not hasattr(model, "labels_"):
        raise ValueError(f"model must be a fitted estimator, not {model!r:.80}. Call fit first.")
    if not hasattr(model, attribute):
        raise ValueError(f"{type(model).__name__} has no {attribute}, which this needs.")
    return getattr(model, attribute)

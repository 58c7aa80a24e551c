"""The clusters that a picture is given, and a fair sample of their nodes."""

from typing import Any

import numpy as np

from fastgc.io.arguments import fitted


def as_clusters(clusters: Any, n_nodes: int) -> np.ndarray:
    """A fitted model's clusters, or an array of them, checked."""
    labels = np.asarray(fitted(clusters, "labels_") if hasattr(clusters, "fit") else clusters)
    if labels.shape != (n_nodes,):
        raise ValueError(
            f"The clusters have shape {labels.shape}, but there are {n_nodes} nodes. "
            "Give one for each node."
        )
    if labels.dtype.kind not in "iu" or not 0 <= labels.min() <= labels.max() < n_nodes:
        raise ValueError("The clusters must be whole numbers that count from 0. Renumber them.")
    return labels.astype(np.int64, copy=False)


def sample_nodes(labels: np.ndarray, most: int) -> np.ndarray:
    """About `most` nodes in ascending order, from each cluster by its size but never too few."""
    if len(labels) <= most:
        return np.arange(len(labels))
    sizes = np.bincount(labels).clip(min=1)
    wanted = np.maximum(sizes * (most / len(labels)), min(most / 100, most / len(sizes)))
    return np.flatnonzero(np.random.default_rng(0).random(len(labels)) < (wanted / sizes)[labels])

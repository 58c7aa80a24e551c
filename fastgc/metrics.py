"""Scores of a clustering: against true classes, or against the graph alone.

A node whose true class is a negative number, None or NaN is unlabelled, and is left out.
The scores equal scikit-learn's, which takes longer to import than most graphs take to cluster.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

__all__ = ["accuracy", "ari", "conductance", "count_labelled", "f1", "modularity", "nmi", "scores"]


def accuracy(labels_true: Any, labels_pred: Any) -> float:
    """The share of nodes placed correctly, under the best pairing of clusters with classes."""
    return _matched_scores(*_labelled(labels_true, labels_pred))[0]


def f1(labels_true: Any, labels_pred: Any) -> float:
    """The mean F1 over classes, paired as in `accuracy`. A class with no cluster scores 0."""
    return _matched_scores(*_labelled(labels_true, labels_pred))[1]


def nmi(labels_true: Any, labels_pred: Any) -> float:
    """Mutual information, divided by the arithmetic mean of the two entropies."""
    counts = _contingency(*_labelled(labels_true, labels_pred))
    parts = counts.sum(0), counts.sum(1), counts.data
    first, second, joint = (-(p * np.log(p)).sum() for p in (part / counts.sum() for part in parts))
    return float(np.clip(2 - 2 * joint / (first + second), 0, 1)) if first + second else 1.0


def ari(labels_true: Any, labels_pred: Any) -> float:
    """The adjusted Rand index: 1 for equal partitions, and about 0 for unrelated ones."""
    counts = _contingency(*_labelled(labels_true, labels_pred))
    parts = counts.sum(0), counts.sum(1), counts.data, counts.sum()
    first, second, both, every = (int(np.sum(part * (part - 1) // 2)) for part in parts)
    if first == second == both:
        return 1.0
    return 2 * (both * every - first * second) / ((first + second) * every - 2 * first * second)


def scores(labels_true: Any, labels_pred: Any) -> dict[str, float]:
    """All four scores as fractions, under the keys "acc", "nmi", "ari" and "f1"."""
    pair = _labelled(labels_true, labels_pred)
    matched_share, macro_f1 = _matched_scores(*pair)
    return {"acc": matched_share, "nmi": nmi(*pair), "ari": ari(*pair), "f1": macro_f1}


def count_labelled(labels_true: Any) -> int:
    """How many nodes have a true class, and so count towards the scores."""
    return int(np.count_nonzero(_codes(labels_true, "labels_true") >= 0))


def modularity(graph: Any, labels: Any) -> float:
    """Newman's modularity, averaged over relations. Higher is better.

    `graph` is a `Graph` or any adjacency. Weights count, and self loops do not.
    """
    each_relation = [
        (inside / total - (volume / total) ** 2).sum() if total else 0.0
        for inside, volume, total in _cluster_weights(graph, labels)
    ]
    return float(np.mean(each_relation))


def conductance(graph: Any, labels: Any) -> float:
    """The mean over clusters of cut / min(volume, volume of the rest). Lower is better.

    Clusters without edges are left out. Several relations give the mean of their scores.
    """
    each_relation = []
    for inside, volume, total in _cluster_weights(graph, labels):
        smaller_side = np.minimum(volume, total - volume)
        defined = smaller_side > 1e-12 * total  # The rest may be empty but for rounding.
        ratios = (volume - inside)[defined] / smaller_side[defined]
        each_relation.append(ratios.clip(0, 1).mean() if ratios.size else 0.0)
    return float(np.mean(each_relation))


def _codes(labels: Any, name: str) -> np.ndarray:
    """Number the distinct labels from 0, with -1 for the unlabelled."""
    values = np.asarray(labels.cpu() if hasattr(labels, "cpu") else labels)
    if values.ndim != 1:
        raise ValueError(f"{name} must hold one label for each node, but has shape {values.shape}.")
    if values.dtype.kind in "biuf":
        known = values >= 0
        codes = np.full(len(values), -1)
        codes[known] = np.unique(values[known], return_inverse=True)[1]
        return codes
    numbers: dict[Any, int] = {}
    items = np.asarray(labels, dtype=object)  # As text, a NaN among names would become "nan".
    return np.array(
        [numbers.setdefault(item, len(numbers)) if _is_label(item) else -1 for item in items], int
    )


def _is_label(item: Any) -> bool:
    return bool(item >= 0) if isinstance(item, int | float | np.number) else item is not None


def _labelled(labels_true: Any, labels_pred: Any) -> tuple[np.ndarray, np.ndarray]:
    true, predicted = _codes(labels_true, "labels_true"), _codes(labels_pred, "labels_pred")
    if len(true) != len(predicted):
        raise ValueError(
            f"labels_true has {len(true)} labels, but labels_pred has {len(predicted)}. "
            "Give one of each for every node."
        )
    known = true >= 0
    if not known.any():
        raise ValueError("labels_true has no labelled node. Use modularity or conductance.")
    # Nodes with no prediction form one more cluster: dropping them would flatter the scores.
    return true[known], predicted[known] + 1


def _contingency(true: np.ndarray, predicted: np.ndarray) -> sp.csr_array:
    """The nodes that each class shares with each cluster. No row or column is empty."""
    places = [(np.bincount(codes) > 0).cumsum()[codes] - 1 for codes in (true, predicted)]
    return sp.coo_array((np.ones(len(true), np.int64), places)).tocsr()


def _matched_scores(true: np.ndarray, predicted: np.ndarray) -> tuple[float, float]:
    """Accuracy and macro F1 after the Hungarian matching."""
    from scipy.optimize import linear_sum_assignment

    counts = _contingency(true, predicted).toarray()
    pair_f1 = 2 * counts / (counts.sum(axis=1, keepdims=True) + counts.sum(axis=0))
    # F1 only breaks ties, so that renumbering the clusters cannot change the result.
    pairs = linear_sum_assignment(counts + pair_f1 / (len(counts) + 1), maximize=True)
    return float(counts[pairs].sum() / len(true)), float(pair_f1[pairs].sum() / len(counts))


def _cluster_weights(graph: Any, labels: Any) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """For each relation: every cluster's inner weight and volume, and the whole volume."""
    from fastgc.graph import Graph

    graph = graph if isinstance(graph, Graph) else Graph(graph)
    clusters = _codes(labels, "labels") + 1  # Bin 0 gathers the nodes that are in no cluster.
    if len(clusters) != graph.n_nodes:
        raise ValueError(
            f"labels has {len(clusters)} values, but the graph has {graph.n_nodes} nodes. "
            "Give one for each node."
        )
    for relation in graph.relations.values():
        own = np.bincount(graph.ranks.own(clusters), relation.degrees, clusters.max() + 1)
        volume = graph.ranks.sum(own)
        yield relation.inner_weights(clusters)[1:], volume[1:], float(volume.sum())

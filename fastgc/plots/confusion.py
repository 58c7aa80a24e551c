"""True classes against clusters."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from fastgc.metrics import _codes
from fastgc.plots.canvas import AS_TEXT, Figure, new_figure, shorten
from fastgc.plots.clusters import as_clusters

_MOST_SHOWN = 40
_MOST_WITH_COUNTS = 20


def confusion(classes: Any, clusters: Any) -> Figure:
    """How many nodes of each true class are in each cluster. Unlabelled nodes are left out.

    `classes` is `graph.labels` or the like, and `clusters` a fitted model or its labels.
    """
    counts, class_names, cluster_names = count_pairs(classes, clusters)
    down, across = counts.shape
    small = max(down, across) <= _MOST_WITH_COUNTS
    width = across * (max(0.4, 0.095 * len(f"{counts.max():,}")) if small else 0.2)
    margin = 1.8 + 0.08 * max(map(len, class_names))
    figure = new_figure(max(6.4, width + margin), max(4.0, 1.3 + down * (0.4 if small else 0.2)))
    axes, shares = figure.subplots(), 100 * counts / counts.sum(1, keepdims=True)
    image = axes.imshow(shares, "Blues", aspect="auto", vmin=0, vmax=100, interpolation="nearest")
    figure.colorbar(image, label="Share of the class (%)")
    for row, column in np.argwhere(counts) if small else ():
        style = {"color": "white" if shares[row, column] > 55 else "black", "fontsize": "small"}
        axes.text(column, row, f"{counts[row, column]:,}", ha="center", va="center", **style)
    axes.set_xticks(range(across), cluster_names, rotation=0 if small else 90)
    axes.set_yticks(range(down), class_names, **AS_TEXT)
    axes.set(title="True classes against clusters", xlabel="Cluster", ylabel="True class")
    return figure


def count_pairs(classes: Any, clusters: Any) -> tuple[np.ndarray, list[str], list[str]]:
    """The table and the names along its sides. Classes follow the clusters that hold them most."""
    codes = np.full(0, -1) if classes is None else _codes(classes, "classes")
    if not (known := codes >= 0).any():
        raise ValueError("No node has a true class. Read the graph with labels, or --labels.")
    labels = as_clusters(clusters, len(codes))
    table = sp.csr_array((np.ones(known.sum(), int), (codes[known], labels[known])))
    examples = np.empty(table.shape[0], int)
    examples[codes[known]] = np.flatnonzero(known)
    table, class_names = _largest_rows(table, np.asarray(classes)[examples])
    table, cluster_names = _largest_rows(table.T.tocsr(), np.arange(table.shape[1]))
    counts = table.T.toarray()
    order = np.lexsort((-counts.max(1), counts.argmax(1)))
    return counts[order], [class_names[row] for row in order], cluster_names


def _largest_rows(table: sp.csr_array, names: np.ndarray) -> tuple[sp.csr_array, list[str]]:
    """Where there are too many rows, the smallest are added up into one."""
    if len(names) <= _MOST_SHOWN:
        return table, list(map(shorten, names))
    kept, rest = np.split(np.argsort(-table.sum(1), kind="stable"), [_MOST_SHOWN - 1])
    kept.sort()
    merged = sp.vstack([table[kept], sp.csr_array(table[rest].sum(0)[None])], "csr")
    return merged, [*map(shorten, names[kept]), f"{len(rest):,} others"]

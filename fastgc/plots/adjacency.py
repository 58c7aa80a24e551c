"""The adjacency matrix, ordered by cluster."""

import operator
from functools import reduce
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastgc.blocks import row_blocks
from fastgc.extras import require
from fastgc.graph import Graph
from fastgc.plots.canvas import AS_TEXT, Figure, color_of, new_figure, shorten
from fastgc.plots.clusters import as_clusters
from fastgc.relation import Paths

_MOST_CELLS = 300
_MOST_PANELS = 6
_NUMBERED_SHARE = 0.035
"""A smaller cluster has no room for its number."""


def adjacency(graph: Any, clusters: Any) -> Figure:
    """Where the edges are, with the nodes ordered by cluster and then by degree.

    `graph` is a `Graph` or any adjacency, and `clusters` a fitted model or its labels. There is a
    panel for each of the first six relations, with those that the model used first.
    """
    graph = graph if isinstance(graph, Graph) else Graph(graph)
    labels, used = as_clusters(clusters, graph.n_nodes), getattr(clusters, "relations_", None)
    unused = [] if used is None else [name for name in graph.relations if name not in used]
    names = sorted(graph.relations, key=unused.__contains__)[:_MOST_PANELS]
    across = 2 if len(names) == 4 else min(len(names), 3)
    down, side = -(-len(names) // across), 5.6 if len(names) == 1 else 4.0
    figure = new_figure(across * (side + 0.7), down * side + 0.3)
    for number, name in enumerate(names, start=1):
        axes = figure.add_subplot(down, across, number)
        _draw(axes, graph.relations[name], labels)
        axes.set_title(shorten(name) + " (not used)" * (name in unused), **AS_TEXT)
    part = "" if len(names) == len(graph.relations) else f", in {len(names)} of the relations"
    figure.suptitle(f"The adjacency, ordered by cluster{part}")
    return figure


def densities(relation: Any, labels: np.ndarray, n_cells: int) -> np.ndarray:
    """The mean weight of a pair of nodes, between each two of `n_cells` even runs of the order."""
    cells = np.empty(len(labels), np.int32)
    cells[np.lexsort((-relation.degrees, labels))] = np.arange(len(labels)) * n_cells // len(labels)
    if isinstance(relation, Paths):
        members = sp.eye_array(n_cells, format="csr")[cells]
        sums = reduce(operator.matmul, [members.T, *relation.factors, members]).toarray()
        loops = np.bincount(cells, relation.diagonal)
        sums -= np.diag(
            np.where(np.isclose(loops, sums.diagonal(), atol=0), sums.diagonal(), loops)
        )
    else:
        sums = np.zeros((n_cells, n_cells))
        for rows in row_blocks(len(labels), len(relation.indices)):
            bounds = relation.indptr[rows.start : rows.stop + 1]
            entries = slice(bounds[0], bounds[-1])
            pairs = np.repeat(cells[rows] * n_cells, np.diff(bounds))
            pairs += cells.take(relation.indices[entries])
            weights = None if relation.weights is None else relation.weights[entries]
            sums += np.bincount(pairs, weights, sums.size).reshape(sums.shape)
    sizes = np.bincount(cells)
    return sums / np.maximum(np.outer(sizes, sizes) - np.diag(sizes), 1)


def _draw(axes: Any, relation: Any, labels: np.ndarray) -> None:
    size, colors = len(labels), require("matplotlib.colors", "plots")
    # With far more cells than edges, the picture would be faint specks.
    n_cells = size if size <= _MOST_CELLS else np.clip(relation.n_edges**0.5, 60, _MOST_CELLS)
    image = densities(relation, labels, int(n_cells))
    top = np.quantile(image[image > 0], 0.99) if image.any() else 1.0
    norm = colors.PowerNorm(0.6, 0, top)
    extent = 0, size, size, 0
    drawn = axes.imshow(image, "Blues", norm, aspect="auto", extent=extent, interpolation="nearest")
    axes.figure.colorbar(drawn, shrink=0.6, extend="max", label="Mean weight of a pair of nodes")

    sizes = np.bincount(labels)
    starts = sizes.cumsum() - sizes
    for cluster in np.flatnonzero(sizes * _MOST_CELLS >= size).tolist():
        sides = starts[cluster] + sizes[cluster] * np.array([[0, 1, 1, 0, 0], [0, 0, 1, 1, 0]])
        axes.plot(*sides, color=color_of(cluster), linewidth=1.3, scalex=False, scaley=False)
    numbered = np.flatnonzero(sizes >= _NUMBERED_SHARE * size)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks((starts + sizes / 2)[numbered], numbered, fontsize="small")
    axes.set_xlabel("Cluster")

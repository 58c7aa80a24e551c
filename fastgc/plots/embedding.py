"""The embedding in two dimensions."""

from typing import Any

import numpy as np

from fastgc.io.arguments import fitted
from fastgc.plots.canvas import Figure, color_of, new_figure
from fastgc.plots.clusters import as_clusters, sample_nodes

_MOST_DOTS = 30_000
_LANDMARKS = 1_500
_NEAREST_LANDMARKS = 6
_MOST_NUMBERED = 64


def embedding(model: Any, clusters: Any = None) -> Figure:
    """The nodes as dots, laid out by t-SNE and coloured by cluster.

    `model` is a fitted estimator, or a matrix with a row for each node beside its `clusters`.
    """
    rows = np.asarray(fitted(model, "embedding_") if hasattr(model, "fit") else model)
    if rows.ndim != 2 or (clusters is None and not hasattr(model, "fit")):
        raise ValueError("Give a fitted model, or a matrix with a row for each node and clusters.")
    labels = as_clusters(model if clusters is None else clusters, len(rows))
    figure, shown = new_figure(6.4, 6.0), sample_nodes(labels, _MOST_DOTS)
    places, labels = lay_out(rows[shown], labels[shown]), labels[shown]

    axes = figure.subplots()
    colors = np.array([color_of(cluster) for cluster in range(labels.max() + 1)])
    order = np.random.default_rng(0).permutation(len(shown))  # No cluster is always on top.
    area = np.clip(30_000 / len(shown), 2, 60)
    axes.scatter(*places[order].T, area, colors[labels[order]], linewidths=0, rasterized=True)
    for cluster in np.unique(labels)[:_MOST_NUMBERED]:
        box = {"boxstyle": "round,pad=0.2", "fc": "#ffffffd9", "ec": colors[cluster], "lw": 1.5}
        place = _middle(places[labels == cluster])
        axes.text(*place, str(cluster), ha="center", va="center", weight="bold", bbox=box)
    part = "" if len(shown) == len(rows) else f"{len(shown):,} of "
    axes.set(
        title=f"The embedding of {part}{len(rows):,} nodes", aspect="equal", adjustable="datalim"
    )
    axes.set_axis_off()
    return figure


def lay_out(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """t-SNE, which is slow, places a few landmarks. Other rows go among their nearest ones."""
    from sklearn.manifold import TSNE
    from sklearn.neighbors import NearestNeighbors

    if not np.isfinite(rows).all():
        raise ValueError("The embedding must be finite, but holds NaN or infinity.")
    chosen = sample_nodes(labels, _LANDMARKS)
    landmarks = np.unique(rows[chosen], axis=0)  # Equal rows would be blown up into a disc.
    if rows.shape[1] <= 2 or len(landmarks) <= _NEAREST_LANDMARKS:
        centered = np.pad(rows - rows.mean(0), ((0, 0), (0, 1)))
        directions = np.linalg.eigh(centered.T @ centered).eigenvectors
        return centered @ directions[:, :-3:-1]
    perplexity = min(25, len(landmarks) / 4)
    tsne = TSNE(perplexity=perplexity, max_iter=450, angle=0.8, random_state=0)
    anchors = tsne.fit_transform(landmarks)

    search = NearestNeighbors(n_neighbors=_NEAREST_LANDMARKS, algorithm="brute").fit(landmarks)
    distances, nearest = search.kneighbors(rows)
    near = anchors[nearest]
    # A landmark that lies far from the nearest one would drag the row into empty space.
    apart = np.square((near - near[:, :1]) / (0.03 * np.ptp(anchors))).sum(2)
    weights = 1 / ((distances + 1e-9 * distances.max()) * (1 + apart**2))
    return np.einsum("ij,ijk->ik", weights / weights.sum(1, keepdims=True), near)


def _middle(places: np.ndarray) -> np.ndarray:
    """The dot nearest to the median, which may itself lie between two islands."""
    return places[np.square(places - np.median(places, axis=0)).sum(1).argmin()]

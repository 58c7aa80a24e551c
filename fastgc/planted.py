"""Seeded graphs with known clusters, quick to make at any size."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastgc.checks import check_count, check_positive
from fastgc.graph import Graph
from fastgc_kernels.cpu.threads import share_out

_BLOCK_VALUES = 1 << 17  # A block's temporaries stay in the cache.


class Planted(NamedTuple):
    adjacency: dict[str, sp.csr_array]
    """A boolean matrix for each relation, which gives an edge in the direction it was drawn."""
    features: np.ndarray | None
    labels: np.ndarray

    def graph(self) -> Graph:
        return Graph(self.adjacency, self.features, labels=self.labels)


def planted_graph(
    n_nodes: int,
    n_clusters: int = 10,
    *,
    degree: float = 20,
    inside: float | Sequence[float] = 0.6,
    exponent: float | None = None,
    n_features: int = 0,
    signal: float = 0.15,
    seed: int = 0,
) -> Planted:
    """A graph with clusters of equal size and shuffled node numbers, the same on any threads.

    Args:
        degree: The mean degree. Repeated edges and self loops are dropped, which lowers it.
        inside: The share of edges drawn within a cluster. The rest land anywhere. Several shares
            give one relation each.
        exponent: Above 2, the power law of the degrees (Chung and Lu's model). With None, all
            nodes have the same expected degree.
        n_features: Dense float32 columns, of unit variance around each cluster's mean.
        signal: The standard deviation of those means.
    """
    if check_count(n_clusters, "n_clusters") > check_count(n_nodes, "n_nodes"):
        raise ValueError(f"{n_nodes} nodes cannot fill {n_clusters} clusters. Ask for fewer.")
    check_positive(degree, "degree", or_zero=True)
    check_positive(signal, "signal", or_zero=True)
    check_count(n_features, "n_features", 0)
    shares = np.atleast_1d(inside).tolist()
    if not shares or not all(0 <= share <= 1 for share in shares):
        raise ValueError(f"inside must be one or more shares from 0 to 1, but is {inside!r}.")
    if exponent is not None and not 2 < exponent < np.inf:
        raise ValueError(f"exponent must be above 2, or None for even degrees, but is {exponent}.")

    rng = np.random.default_rng(check_count(seed, "seed", 0))
    for_features, *for_edges = rng.spawn(1 + len(shares))
    power = 1.0 if exponent is None else (exponent - 1) / (exponent - 2)
    nodes = _Nodes(rng.permutation(n_nodes).astype(_index_type(n_nodes)), n_clusters, power)
    names = [f"relation_{number}" for number in range(len(shares))] if shares[1:] else ["edges"]
    adjacency = {
        name: _edges(nodes, degree, share, stream)
        for name, share, stream in zip(names, shares, for_edges, strict=True)
    }
    features = _features(nodes, n_features, signal, for_features) if n_features else None
    return Planted(adjacency, features, nodes.labels.astype(np.int64))


class _Nodes:
    """The node at place `rank * k + cluster` is its cluster's `rank`-th most popular."""

    def __init__(self, at_place: np.ndarray, k: int, power: float) -> None:
        self.at_place, self.k, self.power = at_place, k, power
        places = np.empty_like(at_place)
        places[at_place] = np.arange(len(at_place))
        self.ranks, self.labels = np.divmod(places, k)
        self.sizes = np.bincount(self.labels)

    def draw(self, clusters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One node of each of these clusters."""
        ranks = rng.random(len(clusters)) ** self.power * self.sizes[clusters]
        return self.at_place[ranks.astype(np.int64) * self.k + clusters]

    def chances(self) -> np.ndarray:
        """How likely `draw` is to give each node, for a cluster taken at random."""
        sizes, root = self.sizes[self.labels], 1 / self.power
        return (((self.ranks + 1) / sizes) ** root - (self.ranks / sizes) ** root) / self.k


def _edges(nodes: _Nodes, degree: float, inside: float, rng: np.random.Generator) -> sp.csr_array:
    size = len(nodes.labels)
    counts = rng.poisson(nodes.chances() * (size * degree / 2))

    def draw_rows(rows: slice, rng: np.random.Generator) -> np.ndarray:
        sources = np.arange(rows.start, rows.stop).repeat(counts[rows])
        stays = rng.random(len(sources), np.float32) < inside
        clusters = np.where(stays, nodes.labels[sources], rng.integers(nodes.k, size=len(sources)))
        # Sorting by one key leaves each entry in its row, as the sources are in order already.
        keys = np.sort(sources * size + nodes.draw(clusters, rng))
        targets = keys - sources * size
        kept = (np.diff(keys, prepend=-1) != 0) & (targets != sources)
        counts[rows] = np.bincount(sources[kept] - rows.start, minlength=rows.stop - rows.start)
        return targets[kept].astype(nodes.at_place.dtype)

    indices = np.concatenate(_by_blocks(draw_rows, size, degree / 2, rng))
    indptr: np.ndarray = np.append(0, counts.cumsum()).astype(_index_type(len(indices)))
    return sp.csr_array((np.ones(len(indices), bool), indices, indptr), (size, size))


def _features(nodes: _Nodes, width: int, signal: float, rng: np.random.Generator) -> np.ndarray:
    means = np.float32(signal) * rng.standard_normal((nodes.k, width), np.float32)
    features = np.empty((len(nodes.labels), width), np.float32)

    def draw_rows(rows: slice, rng: np.random.Generator) -> None:
        rng.standard_normal(dtype=np.float32, out=features[rows])
        features[rows] += means[nodes.labels[rows]]

    _by_blocks(draw_rows, len(features), width, rng)
    return features


def _by_blocks(
    draw_rows: Callable[[slice, np.random.Generator], Any],
    n_rows: int,
    row_values: float,
    rng: np.random.Generator,
) -> list[Any]:
    """Each block of rows has a random stream of its own, so that blocks can run in any order."""
    step = int(_BLOCK_VALUES / (row_values + 1)) + 1
    blocks = [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]
    streams, results = rng.spawn(len(blocks)), [None] * len(blocks)

    def work(tasks: Iterator[int]) -> None:
        for task in tasks:
            results[task] = draw_rows(blocks[task], streams[task])

    share_out(len(blocks), work)
    return results


def _index_type(largest: int) -> type:
    return np.int32 if largest <= np.iinfo(np.int32).max else np.int64

"""A relation that stores its edges."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastgc.blocks import map_blocks
from fastgc.matrices import as_numbers, as_sparse, check_weights, float_type
from fastgc.relation.base import Relation, is_plain
from fastgc_kernels.cpu import undirected
from fastgc_kernels.cpu.equal_rows import equal_rows
from fastgc_kernels.cpu.undirected import Rows

_ANY_SIZE, _MOST_NODES_AN_EDGE = 10_000_000, 20


@dataclass(frozen=True, eq=False, repr=False)
class Edges(Relation):
    """Symmetric CSR arrays with sorted rows, no repeats and no diagonal."""

    indptr: np.ndarray
    indices: np.ndarray
    weights: np.ndarray | None
    """None when every weight is 1."""
    diagonal: np.ndarray

    def __post_init__(self) -> None:
        self.lock()

    @property
    def n_edges(self) -> int:
        return len(self.indices) // 2

    @property
    def leaders(self) -> np.ndarray:
        """For each node, the first that has the same neighbours, counting itself among them."""
        return self.derive("leaders", lambda: equal_rows(self.indptr, self.indices))

    @property
    def n_neighborhoods(self) -> int:
        if self.weights is not None:
            return self.n_nodes
        return int(np.count_nonzero(self.leaders == np.arange(self.n_nodes)))

    @cached_property
    def degrees(self) -> np.ndarray:
        return self._row_sums(1)

    @cached_property
    def squared_degrees(self) -> np.ndarray:
        return self.degrees if self.weights is None else self._row_sums(2)

    @property
    def n_neighbors(self) -> np.ndarray:
        return np.diff(self.indptr)

    def device_bytes(self, float_bytes: int) -> int:
        return len(self.indices) * (
            self.indices.itemsize + float_bytes * (self.weights is not None)
        )

    def inner_weights(self, groups: np.ndarray) -> np.ndarray:
        return np.bincount(groups, inner_weights(self._rows, groups, groups))

    def in_plain_units(self) -> "Edges":
        if self.weights is None or is_plain(self.weights.max()):
            return self
        return replace(self, weights=self.weights / self.weights.max())

    def to_scipy(self) -> sp.csr_array:
        return as_scipy(self._rows, self.n_nodes).copy()

    def own_rows(self) -> sp.csr_array:
        """Those that this process holds, which are all."""
        return self.to_scipy()

    def steps_from(self, nodes: np.ndarray) -> tuple[list[Rows], np.ndarray]:
        return [self._rows], nodes

    def pattern(self) -> sp.csr_array:
        """Where the edges are, as a boolean matrix that shares this relation's indices."""
        return as_scipy(self._rows._replace(values=None), self.n_nodes, bool)

    def __repr__(self) -> str:
        kind = "unweighted" if self.weights is None else "weighted"
        return f"Edges({self.n_nodes:,} nodes, {self.n_edges:,} {kind} edges)"

    @property
    def _rows(self) -> Rows:
        return Rows(self.indptr, self.indices, self.weights)

    def _row_sums(self, power: int) -> np.ndarray:
        if (weights := self.weights) is None:
            return self.n_neighbors.astype(np.float64)
        return _sum_by_row(self._rows, lambda _, at: weights[at].astype(np.float64) ** power)


def as_scipy(rows: Rows, n_columns: int, ones: type = np.float32) -> sp.csr_array:
    """A matrix that shares these arrays. With no values, it has ones of this type."""
    data = np.ones(len(rows.indices), ones) if rows.values is None else rows.values
    indptr = rows.indptr.astype(undirected.index_type(len(rows.indices)))
    return sp.csr_array((data, rows.indices, indptr), (len(indptr) - 1, n_columns))


def inner_weights(rows: Rows, own: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Each row's weight in the columns of its own group, given the groups of both."""
    small = np.min_scalar_type(max(own.max(), theirs.max(initial=0)))  # More of them fit the cache.
    own, theirs = own.astype(small), theirs.astype(small)

    def inside(block: slice, entries: slice) -> np.ndarray:
        groups = np.repeat(own[block], np.diff(rows.indptr[block.start : block.stop + 1]))
        same = groups == theirs.take(rows.indices[entries])
        return same if rows.values is None else same * rows.values[entries]

    return _sum_by_row(rows, inside)


def _sum_by_row(rows: Rows, terms: Callable[[slice, slice], np.ndarray]) -> np.ndarray:
    """Sum what `terms` makes of the slices of rows and entries, a block at a time."""
    sums = np.zeros(len(rows.indptr) - 1)

    def add(block: slice) -> None:
        bounds = rows.indptr[block.start : block.stop + 1]
        linked = np.flatnonzero(np.diff(bounds))
        values = terms(block, slice(bounds[0], bounds[-1]))
        sums[block][linked] = np.add.reduceat(values, bounds[linked] - bounds[0], dtype=float)

    map_blocks(add, len(sums), len(rows.indices))
    return sums


def undirected_edges(adjacency: Any, name: str) -> Edges:
    matrix = as_sparse(adjacency, name)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"{name} must be square, but has shape {matrix.shape}. For a list of edges, use "
            "Graph.from_edges, and for two kinds of node, fastgc.relation.two_mode."
        )
    rows = _as_rows(matrix, _unless_ones(matrix.data, *check_weights(matrix, name)))
    found = undirected.survey(rows)
    if not found.is_sorted:
        rows = undirected.transpose(rows)
        found = undirected.survey(rows)
    if found.has_repeats and rows.values is None and matrix.dtype != bool:
        rows = rows._replace(values=np.ones(len(rows.indices), np.float32))
    mirror = found.has_repeats or not found.is_symmetric
    (indptr, indices, weights), diagonal = undirected.symmetrize(rows, mirror)
    if weights is not None:
        lowest, highest = weights.min(initial=1), weights.max(initial=1)
        if np.isinf(highest) or np.isinf(diagonal).any():
            raise ValueError(f"Repeated entries of {name} add up to inf. Scale them down.")
        weights = _unless_ones(weights, lowest, highest)
    return Edges(indptr, indices, weights, diagonal)


def edge_matrix(source: Any, target: Any, weights: Any, n_nodes: int | None) -> sp.coo_array:
    """The matrix of a list of edges. Repeats add up if they have weights, and merge if not."""
    source, target = as_numbers(source, "source"), as_numbers(target, "target")
    weights = np.ones(source.shape, bool) if weights is None else as_numbers(weights, "weights")
    if source.ndim != 1 or not source.shape == target.shape == weights.shape:
        raise ValueError(
            "Give one source, one target and at most one weight for each edge. The sources have "
            f"shape {source.shape}, the targets {target.shape} and the weights {weights.shape}."
        )
    if source.size and not (source.dtype.kind in "iu" and target.dtype.kind in "iu"):
        raise TypeError(f"The ends of edges must be integers, not {source.dtype}, {target.dtype}.")
    lowest = min(source.min(initial=0), target.min(initial=0))
    highest = int(max(source.max(), target.max())) if source.size else -1
    n_nodes = implied_size(highest, len(source)) if n_nodes is None else n_nodes
    if lowest < 0 or highest >= n_nodes:
        raise ValueError(
            f"An edge names node {lowest if lowest < 0 else highest}, but the nodes are numbered "
            f"0 to {n_nodes - 1}. Correct the edge, or give every node a row."
        )
    if not 0 <= weights.min(initial=0) <= weights.max(initial=0) < np.inf:
        edge = (~np.isfinite(weights) | (weights < 0)).argmax()
        raise ValueError(
            f"Edge weights must be finite and not negative, but edge {edge} has {weights[edge]}. "
            "Correct or drop that edge."
        )
    return sp.coo_array((weights, (source, target)), shape=(n_nodes, n_nodes))


def implied_size(highest: int, n_edges: int) -> int:
    """The number of nodes of a list of edges, unless its ends look like ids and not places."""
    if highest > _ANY_SIZE + _MOST_NODES_AN_EDGE * n_edges:
        raise ValueError(
            f"An edge names node {highest:,}, but there are only {n_edges:,} edges. Number the "
            "nodes from 0, pass the ids as a data frame, or give n_nodes to Graph.from_edges."
        )
    return highest + 1


def _unless_ones(values: np.ndarray, lowest: float, highest: float) -> np.ndarray | None:
    """The values in the narrower float type that holds them, or None if all are 1."""
    if lowest == highest == 1:
        return None
    small_integers = values.dtype.kind != "f" and highest < 2**24
    return _plain(values, np.float32 if small_integers else float_type(values.dtype))


def _as_rows(matrix: Any, values: np.ndarray | None) -> Rows:
    """The rows of the matrix or of its transpose, which make the same undirected graph."""
    if matrix.dtype == bool and values is not None:  # Repeats of True must not add up.
        entries = matrix.tocoo()
        kept = tuple(each[entries.data] for each in entries.coords)
        return _as_rows(sp.coo_array((np.ones(len(kept[0]), bool), kept), matrix.shape), None)
    if matrix.format != "coo":
        return Rows(_plain(matrix.indptr, np.int64), _plain(matrix.indices), values)
    source, target = map(_plain, matrix.coords)
    size = matrix.shape[0]
    if (source[1:] < source[:-1]).any():
        return undirected.group(source, target, values, size)
    indptr = np.searchsorted(source, np.arange(size + 1, dtype=source.dtype))
    return Rows(indptr.astype(np.int64, copy=False), target, values)


def _plain(vector: np.ndarray, dtype: Any = None) -> np.ndarray:
    """As a kernel reads it, with a copy only if that takes one."""
    return np.require(vector, dtype, ["C", "A"])

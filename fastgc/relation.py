"""One relation of a graph, in the checked form that everything else relies on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastgc.derived import Derives
from fastgc.matrices import as_matrix, as_numbers, check_finite, describe_first, float_type


@dataclass(frozen=True, eq=False, repr=False)
class Relation(Derives):
    """Undirected edges as symmetric CSR arrays with sorted rows, no repeats and no diagonal."""

    indptr: np.ndarray
    indices: np.ndarray
    weights: np.ndarray | None
    """None when every weight is 1."""
    diagonal: np.ndarray
    """The input's self loops. The formulas replace them, except in the released BTGF."""

    def __post_init__(self) -> None:
        self.lock()

    @classmethod
    def from_matrix(cls, adjacency: Any, name: str = "adjacency") -> "Relation":
        """Check a square matrix and make it undirected: the larger of two weights wins."""
        matrix = as_matrix(adjacency, name)
        if matrix.shape[0] != matrix.shape[1]:
            raise ValueError(
                f"{name} must be square, but has shape {matrix.shape}. "
                "For a list of edges, use Graph.from_edges."
            )
        _check_weights(matrix, name)
        csr = _own_csr(matrix)
        diagonal = csr.diagonal().astype(float_type(csr.dtype))
        looped = np.flatnonzero(diagonal)
        if looped.size:
            csr[looped, looped] = 0
        csr = csr.maximum(csr.T)  # Also drops the stored zeros.
        index_type = np.int32 if csr.shape[0] <= np.iinfo(np.int32).max else np.int64
        weights = None if (csr.data == 1).all() else csr.data.astype(float_type(csr.dtype))
        return cls(csr.indptr.astype(np.int64), csr.indices.astype(index_type), weights, diagonal)

    @property
    def n_nodes(self) -> int:
        return len(self.indptr) - 1

    @property
    def n_edges(self) -> int:
        """Undirected edges, without self loops."""
        return len(self.indices) // 2

    @cached_property
    def degrees(self) -> np.ndarray:
        """Each node's total weight, without self loops, in float64."""
        return self._row_sums(self.weights)

    @cached_property
    def squared_degrees(self) -> np.ndarray:
        """Each node's sum of squared weights."""
        return self._row_sums(
            None if self.weights is None else np.square(self.weights, dtype=float)
        )

    @property
    def squared_weight(self) -> float:
        """The sum of the squared entries, without self loops."""
        return float(self.squared_degrees.sum())

    def in_plain_units(self) -> "Relation":
        """Itself or, if its weights are far from 1, a copy in which the largest is 1."""
        if self.weights is None or 1e-6 < self.weights.max() < 1e6:
            return self
        return replace(self, weights=self.weights / self.weights.max())

    def to_scipy(self) -> sp.csr_array:
        """A copy of the symmetric adjacency matrix, without self loops."""
        data = np.ones(len(self.indices), np.float32) if self.weights is None else self.weights
        return sp.csr_array((data, self.indices, self.indptr), (self.n_nodes,) * 2, copy=True)

    def __repr__(self) -> str:
        kind = "unweighted" if self.weights is None else "weighted"
        return f"Relation({self.n_nodes:,} nodes, {self.n_edges:,} {kind} edges)"

    def _row_sums(self, values: np.ndarray | None) -> np.ndarray:
        sums = np.diff(self.indptr).astype(np.float64)
        if values is not None:
            linked = sums > 0
            sums[linked] = np.add.reduceat(values, self.indptr[:-1][linked], dtype=float)
        return sums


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
    n_nodes = highest + 1 if n_nodes is None else n_nodes
    if lowest < 0 or highest >= n_nodes:
        raise ValueError(
            f"An edge names node {lowest if lowest < 0 else highest}, but the nodes are numbered "
            f"0 to {n_nodes - 1}. Correct the edge, or give every node a row."
        )
    invalid = ~np.isfinite(weights) | (weights < 0)
    if invalid.any():  # Checked before repeats add up, which could hide a negative weight.
        edge = invalid.argmax()
        raise ValueError(
            f"Edge weights must be finite and not negative, but edge {edge} has {weights[edge]}. "
            "Correct or drop that edge."
        )
    return sp.coo_array((weights, (source, target)), shape=(n_nodes, n_nodes))


def _check_weights(matrix: Any, name: str) -> None:
    check_finite(matrix, name, "Correct or drop that edge.")
    values = matrix.data if sp.issparse(matrix) else matrix
    if values.size and values.min() < 0:
        raise ValueError(
            f"{name} has a negative weight: {describe_first(matrix, values < 0)}. "
            "Drop such edges, or use similarities that are at least 0."
        )


def _own_csr(matrix: Any) -> sp.csr_array:
    """A private copy with sorted rows and no repeats."""
    if isinstance(matrix, np.ndarray):
        return sp.csr_array(matrix)
    csr = matrix.copy()
    if not csr.has_canonical_format:
        if csr.dtype.kind in "iu":
            csr.data = csr.data.astype(np.float64)
        csr.sum_duplicates()
    return csr

"""One rank's rows of a relation that is split among several."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastgc.relation.base import Relation, is_plain
from fastgc.relation.edges import Edges, as_scipy, inner_weights
from fastgc_kernels.cpu.equal_rows import hash_rows
from fastgc_kernels.cpu.undirected import Rows, index_type

if TYPE_CHECKING:
    from fastgc.distributed.group import Group


class Piece(NamedTuple):
    """The edges from the nodes here to those of the rank that lies some steps back."""

    rows: Rows
    """Its indices are places in `nodes`."""
    nodes: np.ndarray
    wanted: np.ndarray
    """The rows here that the rank as many steps ahead has among its `nodes`."""


class _Facts(NamedTuple):
    degrees: np.ndarray
    squared_degrees: np.ndarray
    n_edges: int
    n_neighborhoods: int
    total_weight: float
    squared_weight: float
    largest_weight: float


@dataclass(frozen=True, eq=False, repr=False)
class SplitEdges(Relation):
    """Its vectors have a value for each node here. Its single numbers are of the whole relation."""

    pieces: tuple[Piece, ...]
    diagonal: np.ndarray
    _facts: _Facts
    ranks: "Group" = field()

    def __post_init__(self) -> None:
        self.lock()

    @classmethod
    def of(cls, ranks: "Group", rows: Rows, diagonal: np.ndarray) -> "SplitEdges":
        """From each rank's rows of a symmetric matrix, in the form that `Edges` keeps."""
        own, weights = Edges(*rows, diagonal), rows.values
        facts = _Facts(
            own.degrees,
            own.squared_degrees,
            ranks.sum(len(rows.indices)) // 2,
            _count_distinct(ranks, rows) if weights is None else ranks.total(len(diagonal)),
            ranks.sum(own.total_weight),
            ranks.sum(own.squared_weight),
            1.0 if weights is None else ranks.max(float(weights.max(initial=0))),
        )
        matrix = as_scipy(rows, ranks.total(len(diagonal)), bool)
        pieces = [_cut(ranks, matrix, step) for step in range(ranks.count)]
        return cls(tuple(pieces), np.array(diagonal), facts, ranks)

    @property
    def n_edges(self) -> int:
        return self._facts.n_edges

    @property
    def n_neighborhoods(self) -> int:
        return self._facts.n_neighborhoods

    @property
    def total_weight(self) -> float:
        return self._facts.total_weight

    @property
    def squared_weight(self) -> float:
        return self._facts.squared_weight

    @property
    def degrees(self) -> np.ndarray:
        return self._facts.degrees

    @property
    def squared_degrees(self) -> np.ndarray:
        return self._facts.squared_degrees

    @property
    def n_neighbors(self) -> np.ndarray:
        return np.diff(sum(piece.rows.indptr for piece in self.pieces))

    def device_bytes(self, float_bytes: int) -> int:
        every = [piece.rows for piece in self.pieces]
        weights = sum(len(rows.values) for rows in every if rows.values is not None)
        return (
            sum(rows.indptr.nbytes + rows.indices.nbytes for rows in every) + weights * float_bytes
        )

    def inner_weights(self, groups: np.ndarray) -> np.ndarray:
        own = self.ranks.own(groups)
        inside = sum(inner_weights(piece.rows, own, groups[piece.nodes]) for piece in self.pieces)
        return self.ranks.sum(np.bincount(own, inside, groups.max() + 1))

    def in_plain_units(self) -> "SplitEdges":
        if is_plain(largest := self._facts.largest_weight):
            return self
        own = self.own_rows()
        rows = Rows(own.indptr.astype(np.int64), own.indices, own.data / largest)
        return SplitEdges.of(self.ranks, rows, self.diagonal)

    def own_rows(self, chosen: np.ndarray | None = None) -> sp.csr_array:
        """A copy of the rows here, or of some of them, with a column for every node."""
        total = None
        for rows, nodes, _ in self.pieces:
            part = as_scipy(rows, len(nodes), bool)
            part = part if chosen is None else part[chosen]
            data = part.data.astype(np.float32) if rows.values is None else part.data
            part = sp.csr_array(
                (data, nodes[part.indices], part.indptr), (part.shape[0], self.n_nodes)
            )
            total = part if total is None else total + part
        return total

    def steps_from(self, nodes: np.ndarray) -> tuple[list[Rows], np.ndarray]:
        """Every rank gets the rows of all these nodes."""
        distinct, places = np.unique(nodes, return_inverse=True)
        found = self.ranks.join(self.own_rows(self.ranks.find(distinct)[1]))
        weights = None if self.pieces[0].rows.values is None else found.data
        return [Rows(found.indptr.astype(np.int64), found.indices, weights)], places

    def to_scipy(self) -> sp.csr_array:
        raise ValueError(f"No rank holds the whole of {self!r}. Use the graph before it is split.")

    def __repr__(self) -> str:
        return (
            f"SplitEdges({self.n_nodes:,} nodes, {self.n_edges:,} edges, {self.ranks.count} ranks)"
        )


def _cut(ranks: "Group", matrix: sp.csr_array, step: int) -> Piece:
    theirs = ranks.ranges[ranks.rank - step]
    part = matrix[:, theirs]
    needed = np.full(part.shape[1], step == 0)
    needed[part.indices] = True
    places = (needed.cumsum() - 1).astype(index_type(len(needed)))
    nodes = np.flatnonzero(needed).astype(places.dtype)
    weights = None if matrix.dtype == bool else part.data
    rows = Rows(part.indptr.astype(np.int64), places[part.indices], weights)
    wanted = ranks.trade(-step, nodes.astype(np.int64)) if step else nodes[:0]
    numbers = nodes.astype(index_type(matrix.shape[1])) + theirs.start
    return Piece(rows, numbers, wanted.astype(index_type(matrix.shape[0])))


def _count_distinct(ranks: "Group", rows: Rows) -> int:
    """Of the rows of A + I, by their hashes, each of which one rank counts."""
    hashes = hash_rows(rows.indptr, rows.indices, ranks.first).view(np.int64)
    steps = (hashes % ranks.count - ranks.rank) % ranks.count
    counted = [ranks.trade(step, hashes[steps == step]) for step in range(ranks.count)]
    return ranks.sum(len(np.unique(np.concatenate(counted))))

"""What every kind of relation can say of itself."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from fastgc.derived import Derives
from fastgc.ranks import ALONE, Ranks
from fastgc_kernels.cpu.undirected import Rows

if TYPE_CHECKING:
    from fastgc.relation.edges import Edges


class Relation(Derives, ABC):
    """Undirected edges with positive weights. No figure here counts self loops."""

    diagonal: np.ndarray
    """The input's self loops. The formulas replace them, except in the released BTGF."""
    ranks: Ranks = ALONE
    """The processes that hold its rows."""

    @staticmethod
    def from_matrix(adjacency: Any, name: str = "adjacency") -> "Edges":
        """Check a square matrix and make it undirected: the larger of two weights wins."""
        from fastgc.relation.edges import undirected_edges

        return undirected_edges(adjacency, name)

    @property
    def n_nodes(self) -> int:
        return self.ranks.total(len(self.diagonal))

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_nodes, self.n_nodes

    @property
    def is_estimated(self) -> bool:
        """Whether `n_edges` and the squared weights come from a sample. The rest never does."""
        return False

    @property
    def edge_count(self) -> str:
        """`n_edges` for people to read, rounded and marked if it is an estimate."""
        count = self.n_edges
        return f"about {round(count, 2 - len(str(count))):,}" if self.is_estimated else f"{count:,}"

    @property
    def total_weight(self) -> float:
        """The sum of the entries."""
        return float(self.degrees.sum())

    @property
    def squared_weight(self) -> float:
        """The sum of the squared entries."""
        return float(self.squared_degrees.sum())

    @property
    @abstractmethod
    def n_edges(self) -> int:
        """The linked pairs of nodes."""

    @property
    @abstractmethod
    def n_neighborhoods(self) -> int:
        """How many kinds of node the edges can tell apart, at most."""

    @property
    @abstractmethod
    def degrees(self) -> np.ndarray:
        """Each node's total weight, in float64."""

    @property
    @abstractmethod
    def squared_degrees(self) -> np.ndarray:
        """Each node's sum of squared weights."""

    @abstractmethod
    def device_bytes(self, float_bytes: int) -> int:
        """The size of its indices and weights, with floats of this size."""

    @abstractmethod
    def inner_weights(self, groups: np.ndarray) -> np.ndarray:
        """The sum of the entries inside each group of nodes. Groups are numbered from 0."""

    @abstractmethod
    def steps_from(self, nodes: np.ndarray) -> tuple[list[Rows], np.ndarray]:
        """The matrices that lead in turn to neighbours, and these nodes' rows in the first."""

    @abstractmethod
    def in_plain_units(self) -> "Relation":
        """Itself or, if its weights are far from 1, a multiple whose weights are near it."""

    @abstractmethod
    def to_scipy(self) -> sp.csr_array:
        """A copy of the whole symmetric adjacency matrix."""


def is_plain(largest_weight: float) -> bool:
    return 1e-6 < largest_weight < 1e6

"""One step over a relation, with its self loops and normalisation folded into the product."""

from contextlib import ExitStack

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from fastgc.backends import Backend
from fastgc.operators.base import Operator
from fastgc.operators.composite import Polynomial
from fastgc.operators.halo import Scales, SplitHop
from fastgc.operators.sparse import csr_cost, to_csr
from fastgc.relation import Edges, Paths, Relation, SplitEdges
from fastgc_kernels.arguments import Csr

FILTERS = {
    # Name: (a, b, p, q), for a·I + b·D^−p Â D^−q.
    "looped": (0.0, 1.0, 0.0, 0.0),
    "normalized": (0.0, 1.0, 0.5, 0.5),
    "low_pass": (0.5, 0.5, 0.5, 0.5),
    "high_pass": (0.5, -0.5, 0.5, 0.5),
    "random_walk": (0.0, 1.0, 1.0, 0.0),
}

# With fewer entries a row, merging rows cannot repay its two extra products.
_LEAST_DEGREE_TO_MERGE = 24

FAINTEST = 1e-18
"""A node whose degree is below this counts as isolated: float32 could not divide by it."""


def graph_filter(backend: Backend, relation: Relation, name: str, loops: str = "one") -> Operator:
    """One of `FILTERS`, with self loops of the weight that `loops` names.

    "one" is the papers' A + I, and "on_top" adds I to the input's own loops. "typical" is the mean
    weight of an edge, which frees the filter from the weights' unit. "none" leaves them out.
    """

    def prepare() -> tuple[list[Csr], Scales]:
        identity, scale, left_power, right_power = FILTERS[name]
        own = _loop_weight(relation, loops)
        degrees = np.where(relation.degrees + own > FAINTEST, relation.degrees + own, 1.0)
        left, right = scale * degrees**-left_power, degrees**-right_power
        return _prepare(backend, relation, left, right, identity + left * own * right, True)

    factors, scales = relation.derive((name, loops, backend.device, backend.dtype), prepare)
    if isinstance(relation, SplitEdges):
        return SplitHop(backend, relation, scales)
    return Hop(backend, factors, scales)


def edge_pattern(backend: Backend, relation: Relation, left: np.ndarray, own: np.ndarray) -> "Hop":
    """diag(left) @ A + diag(own), with every weight of A taken as 1."""
    return Hop(backend, *_prepare(backend, stored(relation), left, np.ones_like(left), own, False))


def edges(backend: Backend, relation: Relation, weighted: bool) -> Csr:
    """A, without self loops."""
    own = stored(relation)

    def move() -> Csr:
        weights = None if own.weights is None else backend.tensor(own.weights)
        return Csr(backend.tensor(own.indptr), backend.tensor(own.indices), weights, own.n_nodes)

    csr = own.derive(("edges", backend.device, backend.dtype), move)
    return csr if weighted else csr._replace(values=None)


def stored(relation: Relation) -> Edges:
    """The relation, for a route that visits its edges one by one."""
    if not isinstance(relation, Edges):
        raise ValueError(
            f"This route needs every edge, and {relation!r} is a product that is never expanded. "
            "Use kind='mse' with route='factored', or pass relation.to_scipy() if it is small."
        )
    return relation


def power(base: Operator, steps: int) -> Polynomial:
    return Polynomial(base, [0.0] * steps + [1.0])


class Hop(Operator):
    """diag(left) @ M @ diag(right) + diag(own), for M a symmetric product of sparse factors."""

    def __init__(self, backend: Backend, factors: list[Csr], scales: Scales) -> None:
        size = factors[0].n_rows
        super().__init__(backend, (size, size), sum(map(csr_cost, factors)))
        self._factors, self._scales = factors, scales

    def apply(
        self,
        x: Tensor,
        out: Tensor,
        alpha: float = 1.0,
        addend: Tensor | None = None,
        beta: float = 1.0,
    ) -> None:
        spmm, source, (left, right, own) = self.backend.kernels.spmm, x, self._scales
        with ExitStack() as borrowed:
            for factor in self._factors[:0:-1]:
                target = borrowed.enter_context(self.backend.borrow(factor.n_rows, x.shape[1]))
                spmm(factor, source, target, column_scale=right)
                source, right = target, None
            scales = {"row_scale": left, "column_scale": right, "own_scale": own}
            spmm(self._factors[0], source, out, alpha, addend, beta, own=x, **scales)

    def transposed(self) -> "Hop":
        left, right, own = self._scales
        return Hop(self.backend, self._factors, (right, left, own))


def _loop_weight(relation: Relation, loops: str) -> np.ndarray | float:
    if loops == "on_top":
        return 1.0 + relation.diagonal.astype(np.float64)
    if loops == "typical":
        return relation.total_weight / (2 * relation.n_edges) if relation.n_edges else 1.0
    return {"one": 1.0, "none": 0.0}[loops]


def _prepare(
    backend: Backend,
    relation: Relation,
    left: np.ndarray,
    right: np.ndarray,
    own: np.ndarray,
    weighted: bool,
) -> tuple[list[Csr], Scales]:
    factors = []
    if not isinstance(relation, SplitEdges):
        chain, diagonal = relation.derive("factors", lambda: _factors(relation))
        factors = [to_csr(backend, each) for each in chain] or [edges(backend, relation, weighted)]
        own = own - left * diagonal * right if chain else own
    sides = [None if (side == 1).all() else backend.tensor(side) for side in (left, right)]
    return factors, (sides[0], sides[1], backend.tensor(own))


def _factors(relation: Relation) -> tuple[list[sp.csr_array], np.ndarray | float]:
    """Factors that multiply to A plus a diagonal, if there are any, and that diagonal."""
    if isinstance(relation, Paths):
        return list(relation.factors), relation.diagonal
    return _merge_equal_rows(stored(relation)), 1.0


def _merge_equal_rows(relation: Edges) -> list[sp.csr_array]:
    """A + I as (group of each node) @ (links between groups) @ (nodes of each group), if smaller.

    Equal rows of a symmetric matrix are equal columns too, so both sides shrink.
    """
    n_nodes, n_entries = relation.n_nodes, len(relation.indices)
    if relation.weights is not None or n_entries < _LEAST_DEGREE_TO_MERGE * n_nodes:
        return []
    leaders, groups = np.unique(relation.leaders, return_inverse=True)
    if 2 * np.diff(relation.indptr)[leaders].sum() > n_entries:
        return []
    links = relation.pattern()[leaders][:, leaders] + sp.eye_array(len(leaders), format="csr")
    spread = sp.eye_array(len(leaders), format="csr")[groups]
    return [spread, links, spread.T.tocsr()]

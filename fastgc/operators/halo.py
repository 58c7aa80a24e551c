"""A hop over a relation that is split among ranks."""

from typing import NamedTuple

import torch
from torch import Tensor

from fastgc.backends import Backend
from fastgc.operators.base import Operator
from fastgc.operators.sparse import csr_cost
from fastgc.relation import SplitEdges
from fastgc_kernels.arguments import Csr

Scales = tuple[Tensor | None, Tensor | None, Tensor]


class _Exchange(NamedTuple):
    pick: Csr
    """It takes the rows that one rank wants out of those here."""
    edges: Csr
    """To the rows that another rank sends."""


class SplitHop(Operator):
    """As `Hop`, from this rank's rows to this rank's rows.

    It visits one other rank at a time, so the halo takes no more room than one rank's rows.
    """

    def __init__(self, backend: Backend, relation: SplitEdges, scales: Scales) -> None:
        key = "exchanges", backend.device, backend.dtype
        self._exchanges = relation.derive(key, lambda: _exchanges(backend, relation))
        cost = sum(csr_cost(each.edges) for each in self._exchanges)
        super().__init__(backend, (len(relation.diagonal),) * 2, cost)
        self._relation, self._scales = relation, scales

    def apply(
        self,
        x: Tensor,
        out: Tensor,
        alpha: float = 1.0,
        addend: Tensor | None = None,
        beta: float = 1.0,
    ) -> None:
        backend, (here, *others), (left, right, own) = self.backend, self._exchanges, self._scales
        spmm, scales = backend.kernels.spmm, {"row_scale": left, "column_scale": right}
        spmm(here.edges, x, out, alpha, addend, beta, own=x, own_scale=own, **scales)
        most = max([1, *(max(pick.n_rows, edges.n_columns) for pick, edges in others)])
        with backend.borrow(most, x.shape[1]) as outbox, backend.borrow(most, x.shape[1]) as inbox:
            for step, (pick, edges) in enumerate(others, 1):
                sent, received = outbox[: pick.n_rows], inbox[: edges.n_columns]
                if len(sent):
                    spmm(pick, x, sent, column_scale=right)
                self._relation.ranks.pass_on(step, _with_padding(sent), _with_padding(received))
                if len(received):
                    spmm(edges, received, out, alpha, out, row_scale=left)

    def transposed(self) -> "SplitHop":
        left, right, own = self._scales
        return SplitHop(self.backend, self._relation, (right, left, own))


def _exchanges(backend: Backend, relation: SplitEdges) -> list[_Exchange]:
    found = []
    for (indptr, indices, values), nodes, wanted in relation.pieces:
        weights = None if values is None else backend.tensor(values)
        edges = Csr(backend.tensor(indptr), backend.tensor(indices), weights, len(nodes))
        ones = torch.arange(len(wanted) + 1, device=backend.device)
        found.append(_Exchange(Csr(ones, backend.tensor(wanted), None, edges.n_rows), edges))
    return found


def _with_padding(rows: Tensor) -> Tensor:
    """Aligned rows as one stretch of memory, which can be sent without a copy."""
    return rows.as_strided((len(rows), rows.stride(0)), (rows.stride(0), 1))

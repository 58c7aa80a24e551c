"""Inputs for the neighbour loss, and its dense form."""

import torch
from torch import Tensor
from torch.nn import functional

import fastgc
from benchmarks.gpu.graphs import power_law_graph
from benchmarks.gpu.records import Setup

KINDS = ("mse", "sigmoid", "infonce")
TOLERANCES = {"full": 1e-4, "tf32": 5e-3, "bfloat16": 3e-2}
"""For the norm of an error over that of the exact result."""

_WIDTH, _DEGREE, _DIRECTIONS = 128, 16, 8


class NeighborProblem:
    def __init__(self, setup: Setup, n_nodes: int) -> None:
        self.graph = power_law_graph(n_nodes, _DEGREE)
        (relation,) = self.graph.relations.values()
        self.edges = relation.to_scipy()
        # The views share a few directions, so that their cosines spread widely.
        shared = torch.randn(n_nodes, _DIRECTIONS, device=setup.device)
        shared = shared @ torch.randn(_DIRECTIONS, _WIDTH, device=setup.device)
        self.views = [(shared + torch.randn_like(shared)).requires_grad_() for _ in range(2)]

    def tiled(self, kind: str, precision: str) -> tuple[Tensor, ...]:
        """fastgc's loss, then its gradient for each view."""
        z1, z2 = self.views
        loss = fastgc.ops.neighbor_loss(
            z1, z2, self.graph, normalize=True, kind=kind, route="tiled", precision=precision
        )
        return with_gradients(loss, self.views)

    def exact(self, kind: str, rows: Tensor) -> tuple[Tensor, ...]:
        """These rows' part of the loss in float64, then its gradient for them and for view 2."""
        z1, z2 = (
            view.detach().double().requires_grad_() for view in (self.views[0][rows], self.views[1])
        )
        loss = dense_loss(kind, z1, z2, rows, self.looped(rows), self.edges.nnz, torch.float64)
        return with_gradients(loss, [z1, z2])

    def looped(self, rows: Tensor) -> Tensor:
        """These rows of A + I, at one byte an entry, which is the least for a kernel to read."""
        looped = torch.zeros(len(rows), self.graph.n_nodes, dtype=torch.bool, device=rows.device)
        coordinates = self.edges[rows.cpu().numpy()].nonzero()
        looped[tuple(torch.tensor(each, device=rows.device).long() for each in coordinates)] = True
        return looped.scatter_(1, rows[:, None], True)


def dense_loss(
    kind: str,
    z1: Tensor,
    z2: Tensor,
    rows: Tensor,
    looped: Tensor,
    n_entries: int,
    operands: torch.dtype,
) -> Tensor:
    """The part of the loss that comes from `rows`, with fastgc's default constants.

    The product takes `operands`, and the sums keep the inputs' type.
    """
    size = len(z2)
    similarity = functional.normalize(z1).to(operands) @ functional.normalize(z2).to(operands).T
    similarity = similarity.to(z1.dtype)
    if kind == "mse":
        return (similarity - looped.to(z1.dtype)).square().sum() / float(size * size)
    if kind == "infonce":
        logits = similarity / 0.5
        return (logits.logsumexp(1) - (logits * looped).sum(1) / looped.sum(1)).sum() / size
    diagonal = rows[:, None] == torch.arange(size, device=rows.device)
    pull = torch.where(diagonal, similarity / size, similarity / n_entries)
    push = torch.sigmoid((similarity - 0.6) / 0.1) / float(size * (size - 1) - n_entries)
    return torch.where(looped, -pull, push).sum()


def with_gradients(loss: Tensor, inputs: list[Tensor]) -> tuple[Tensor, ...]:
    return loss.detach(), *torch.autograd.grad(loss, inputs)

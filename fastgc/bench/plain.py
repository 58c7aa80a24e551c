"""Each operation in plain PyTorch, written for speed. The reference formulas are for clarity."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from fastgc_kernels.reference import target_distribution


class _SymmetricProduct(torch.autograd.Function):
    """Autograd would transpose the sparse matrix in every backward pass."""

    @staticmethod
    def forward(context: Any, matrix: Tensor, x: Tensor, reduce: bool) -> Tensor:
        context.matrix, context.reduce = matrix, reduce
        return torch.sparse.mm(matrix, x, "sum") if reduce else matrix @ x

    @staticmethod
    def backward(context: Any, pull: Tensor) -> tuple[None, Tensor, None]:
        return None, _SymmetricProduct.apply(context.matrix, pull, context.reduce), None


def propagate(hop: Tensor, x: Tensor, steps: int, reduce: bool) -> Tensor:
    """`reduce` chooses between torch's two sparse products."""
    for _ in range(steps):
        x = _SymmetricProduct.apply(hop, x, reduce)
    return x


def learned_filter(low_pass: Tensor, x: Tensor, order: int, gamma: float, reduce: bool) -> Tensor:
    smooth = propagate(low_pass, x, order, reduce)
    return torch.addmm(smooth, x, _ridge_solve(x, gamma, x.T @ (x - smooth)))


def filter_rows(low_pass: Tensor, x: Tensor, order: int, gamma: float, reduce: bool) -> Tensor:
    phi = propagate(low_pass, low_pass.to_dense(), order - 1, reduce)
    residual = x - propagate(low_pass, x, order, reduce)
    return phi.addmm_(x, _ridge_solve(x, gamma, residual.T))


def _ridge_solve(x: Tensor, gamma: float, right: Tensor) -> Tensor:
    ridge = x.T @ x + gamma * torch.eye(x.shape[1], device=x.device)
    return torch.cholesky_solve(right, torch.linalg.cholesky(ridge))


def factored_mse(looped: Tensor, z1: Tensor, z2: Tensor, reduce: bool) -> Tensor:
    z1, z2 = functional.normalize(z1), functional.normalize(z2)
    pulls = (z1 * propagate(looped, z2, 1, reduce)).sum()
    squares = ((z1.T @ z1) * (z2.T @ z2)).sum() + looped.values().square().sum()
    return (squares - 2 * pulls) / float(len(z1)) ** 2


def dense_mse(looped: Tensor, z1: Tensor, z2: Tensor) -> Tensor:
    return functional.mse_loss(functional.normalize(z1) @ functional.normalize(z2).T, looped)


def dense_sigmoid(edges: Tensor, z1: Tensor, z2: Tensor) -> Tensor:
    """It sums over all pairs and takes the edges away, which is quicker than a mask."""
    z1, z2, size = functional.normalize(z1), functional.normalize(z2), len(z1)
    own, linked = (z1 * z2).sum(1), _along(edges, z1, z2)
    everyone = torch.addmm(z1.new_full((1,), -6.0), z1, z2.T, alpha=10).sigmoid_().sum()
    others = everyone - torch.sigmoid(10 * torch.cat([own, linked]) - 6).sum()
    return others / float(size * (size - 1) - len(linked)) - own.mean() - linked.mean()


def dense_infonce(edges: Tensor, z1: Tensor, z2: Tensor) -> Tensor:
    z1, z2 = functional.normalize(z1) / 0.5, functional.normalize(z2)
    linked = _along(edges, z1, z2)
    sums = (z1 * z2).sum(1).index_add(0, edges[0], linked)
    counts = torch.ones_like(sums).index_add(0, edges[0], torch.ones_like(linked))
    return ((z1 @ z2.T).logsumexp(1) - sums / counts).mean()


def _along(edges: Tensor, z1: Tensor, z2: Tensor) -> Tensor:
    return (z1.index_select(0, edges[0]) * z2.index_select(0, edges[1])).sum(1)


def pair_logsumexp(a: Tensor, b: Tensor, temperature: float) -> Tensor:
    return (a / temperature @ b.T).logsumexp(1)


def info_nce(z1: Tensor, z2: Tensor, temperature: float = 0.5) -> Tensor:
    """Both directions share one product between the views. Cosines need no guard on overflow."""
    u, v = (functional.normalize(z) / temperature**0.5 for z in (z1, z2))
    between = (u @ v.T).exp_()
    logs = [
        (between.sum(axis) + (z @ z.T).exp_().sum(1) - z.square().sum(1).exp()).log()
        for axis, z in ((1, u), (0, v))
    ]
    return ((logs[0] + logs[1]) / 2 - (u * v).sum(1)).mean()


def cross_correlation(z1: Tensor, z2: Tensor) -> Tensor:
    return z1.T @ z2 / torch.outer(_column_norms(z1), _column_norms(z2))


def barlow_twins(views: Sequence[Tensor], off_diagonal: float = 0.0051) -> Tensor:
    losses = []
    for (z1, norms1), (z2, norms2) in combinations([(z, _column_norms(z)) for z in views], 2):
        matrix = z1.T @ z2 / torch.outer(norms1, norms2)
        diagonal = matrix.diagonal()
        others = matrix.square().sum() - diagonal.square().sum()
        losses.append((diagonal - 1).square().sum() + off_diagonal * others)
    return torch.stack(losses).mean()


def _column_norms(z: Tensor) -> Tensor:
    return z.square().sum(0).sqrt().clamp(min=1e-12)


def cosine_error(x: Tensor, z: Tensor, decoder: Tensor) -> Tensor:
    decoded = z @ decoder
    norms = x.norm(dim=1).clamp(min=1e-12) * decoded.norm(dim=1).clamp(min=1e-12)
    return (1 - (x * decoded).sum(1) / norms).square().mean()


def soft_assign(z: Tensor, centers: Tensor) -> Tensor:
    squares = z.square().sum(1, keepdim=True) + (1 + centers.square().sum(1))
    kernels = torch.addmm(squares, z, centers.T, alpha=-2).reciprocal()
    return kernels / kernels.sum(1, keepdim=True)


def cluster_kl(z: Tensor, centers: Tensor) -> Tensor:
    q = soft_assign(z, centers)
    return functional.kl_div(q.log(), target_distribution(q.detach()), reduction="batchmean")

"""Losses that ask the N × N similarities of two views to match a graph."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastgc.backends import Backend
from fastgc.checks import check_choice, check_count, check_positive, check_real
from fastgc.operators import Sum, graph_filter
from fastgc.operators.hops import edge_pattern, edges, stored
from fastgc.ops._arguments import as_relation, backend_for, check_same, mean_factor
from fastgc.ops._autograd import apply_operator, differentiable_loss
from fastgc.ops._boundary import operation
from fastgc.ops._rows import inner, unit_rows
from fastgc.ops.pair_logsumexp import pair_logsumexp
from fastgc.relation import Edges, Relation
from fastgc_kernels.arguments import Noise, PairFunction


@operation
def neighbor_loss(
    z1: Tensor,
    z2: Tensor,
    adjacency: Any,
    normalize: bool = False,
    *,
    kind: str = "mse",
    route: str = "auto",
    temperature: float | None = None,
    threshold: float = 0.6,
    neighbor_weight: float = 1.0,
    negative_weight: float = 1.0,
    noise: float = 0.0,
    seed: int = 0,
    reduction: str = "mean",
    edge_weight: Any = None,
    precision: str = "full",
    backend: str = "auto",
) -> Tensor:
    """Compare S = z1 @ z2ᵀ with Â = A + I, without storing S.

    Args:
        normalize: Scale the rows to length 1 first. "sigmoid" and "infonce" always do.
        kind: "mse" is SCGC's mean of (S − Â)². The other two ignore the edges' weights.
            "sigmoid" is NS4GC's loss: −mean(S_ii) − neighbor_weight·mean(S on edges)
            + negative_weight·mean(σ((S − threshold)/temperature) on the other pairs).
            "infonce" is the mean over rows of logsumexp(S/temperature) less the mean of
            S/temperature over the node and its neighbours.
        route: "factored" takes O(nd²), and exists for "mse" alone. "tiled" takes O(n²d).
        temperature: 0.1 for "sigmoid" and 0.5 for "infonce", unless given.
        noise: The deviation of Gaussian noise added to z2's unit rows, as in SCGC. It is a
            function of `seed`, so pass a new seed at each step.
    """
    chosen = backend_for(backend, precision, z1=z1, z2=z2)
    check_same("shapes", z1=tuple(z1.shape), z2=tuple(z2.shape))
    check_choice(kind, "kind", ("mse", "sigmoid", "infonce"))
    if check_choice(route, "route", ("auto", "factored", "tiled")) == "factored" and kind != "mse":
        raise ValueError(f"kind={kind!r} does not factor. Use route='tiled' or 'auto'.")
    shake = None
    if check_positive(noise, "noise", or_zero=True):
        if kind != "mse" or not normalize:
            raise ValueError("noise needs kind='mse' and normalize=True.")
        first_epoch = torch.zeros((), dtype=torch.int64, device=z1.device)
        shake = Noise(noise, check_count(seed, "seed", 0) % 2**63, first_epoch)
    relation = as_relation(adjacency, edge_weight, len(z1))
    if normalize or kind != "mse":
        z1, z2 = unit_rows(chosen, z1), unit_rows(chosen, z2, shake)

    if kind == "mse":
        loss = squared_loss(chosen, [relation], z1.shape[1], route, reduction)
        return differentiable_loss(loss, z1, z2)
    default = 0.1 if kind == "sigmoid" else 0.5
    tau = check_positive(default if temperature is None else temperature, "temperature")
    relation = stored(relation)
    size, entries = relation.n_nodes, len(relation.indices)
    per_node = np.full(size, mean_factor(reduction, size))
    if kind == "infonce":
        push = (
            per_node[0]
            * pair_logsumexp(z1, z2, tau, precision=precision, backend=backend).double().sum()
        )
        per_edge = per_node = per_node / (tau * (np.diff(relation.indptr) + 1))
    else:
        weight = check_real(negative_weight, "negative_weight")
        weight *= mean_factor(reduction, size * (size - 1) - entries)
        logit = 1 / tau, check_real(threshold, "threshold") / tau
        others = _swept_loss(chosen, relation, PairFunction.SIGMOID, weight, *logit)
        push = differentiable_loss(others, z1, z2)
        weight = check_real(neighbor_weight, "neighbor_weight")
        per_edge = np.full(size, weight * mean_factor(reduction, entries))
    neighbors = apply_operator(edge_pattern(chosen, relation, per_edge, per_node), z2)
    return (push - inner(chosen, z1, neighbors)).to(z1.dtype)


def _swept_loss(
    backend: Backend,
    relation: Relation,
    function: PairFunction,
    weight: float,
    scale: float = 1.0,
    shift: float = 0.0,
) -> Callable[..., Tensor]:
    """weight·Σ function(scale·S − shift) in tiles, with Â as the sweep's marked pairs."""
    kernels, marked = backend.on_route("tiled").kernels, edges(backend, relation, weighted=True)

    def sweep(own: Tensor, other: Tensor, sums: Tensor | None, pull: Tensor | None) -> None:
        kernels.pair_sweep(
            function, own, other, sums, pull, scale, shift, diagonal=True, edges=marked
        )
        if pull is not None:
            kernels.combine(pull, pull, weight * scale)

    def evaluate(z1: Tensor, z2: Tensor, out1: Tensor | None, out2: Tensor | None) -> Tensor:
        sums = backend.empty(len(z1))
        sweep(z1, z2, sums, out1)
        if out2 is not None:
            sweep(z2, z1, None, out2)
        return weight * kernels.column_sums(sums[:, None])[0]

    return evaluate


def squared_loss(
    backend: Backend,
    relations: Sequence[Relation],
    width: int,
    route: str = "auto",
    reduction: str = "mean",
) -> Callable[..., Tensor]:
    """A function of (z1, z2, out1, out2) that returns the "mse" loss and writes its gradients."""
    size = relations[0].n_nodes
    factor = mean_factor(reduction, size * size)
    # Factored, the value and gradients take 3nd² multiply-adds, and in tiles 4n²d.
    can_tile = len(relations) == 1 and isinstance(relations[0], Edges)
    if route == "tiled" or (route == "auto" and can_tile and 4 * size < 3 * width):
        return _swept_loss(backend, relations[0], PairFunction.SQUARE, factor)
    return FactoredLoss(backend, relations, factor)


class FactoredLoss:
    """factor·‖Z₁Z₂ᵀ − Â‖², as ⟨Z₁ᵀZ₁, Z₂ᵀZ₂⟩ − 2⟨Z₁, ÂZ₂⟩ + ‖Â‖².

    Over several relations it is the mean of their losses, weighted so that each relation's edges
    pull equally hard in total. Where sums cover only some rows, `scale` is n over their number.
    """

    def __init__(self, backend: Backend, relations: Sequence[Relation], factor: float) -> None:
        self._backend, self._factor, size = (
            backend.on_route("factored"),
            factor,
            relations[0].n_nodes,
        )
        shares = np.array([1 / (each.total_weight + size) for each in relations])
        shares /= shares.sum()
        hops = [graph_filter(self._backend, each, "looped") for each in relations]
        self.looped = Sum(*hops, weights=shares.tolist())
        self._constant = float(shares @ [each.squared_weight for each in relations]) + size

    def __call__(self, z1: Tensor, z2: Tensor, out1: Tensor | None, out2: Tensor | None) -> Tensor:
        backend, kernels, width = self._backend, self._backend.kernels, z1.shape[1]
        with backend.borrow(width, width) as gram1, backend.borrow(width, width) as gram2:
            # The first pass: besides neighbours' rows, these sums are all that the rows share.
            kernels.gram(z1, gram1)
            kernels.gram(z2, gram2)
            pull = backend.empty(*z1.shape) if out1 is None else out1
            self.looped.apply(z2, pull)
            overlap = kernels.inner(z1, pull)
            backend.ranks.sum_each(gram1, gram2, overlap)
            loss = self.value(gram1, gram2, overlap)
            if out1 is not None and out2 is not None:
                self.gradient(z1, gram2, out1, out1)
                self.looped.apply(z1, out2)
                self.gradient(z2, gram1, out2, out2)
        return loss

    def value(self, gram1: Tensor, gram2: Tensor, overlap: Tensor, scale: float = 1.0) -> Tensor:
        """The loss in float64, where `overlap` is ⟨Z₁, ÂZ₂⟩."""
        push = self._backend.kernels.inner(gram1, gram2) * scale**2
        return self._factor * (push - 2 * scale * overlap + self._constant)

    def gradient(
        self, z: Tensor, gram: Tensor, pull: Tensor, out: Tensor, scale: float = 1.0
    ) -> None:
        """That of some rows of one view, from the other's Gram matrix and these rows of its ÂZ."""
        weight = 2 * self._factor * scale
        self._backend.kernels.matmul(z, gram, out, weight * scale, pull, -weight)

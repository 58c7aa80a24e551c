"""Losses that ask the N × N similarities of two views to match a graph."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastgc.backends import Backend
from fastgc.checks import check_choice, check_count, check_positive, check_real
from fastgc.operators import graph_filter
from fastgc.operators.hops import edge_pattern, edges
from fastgc.ops._arguments import as_relation, backend_for, check_same, mean_factor
from fastgc.ops._autograd import apply_operator, differentiable_loss
from fastgc.ops._rows import inner, unit_rows
from fastgc.ops.pair_logsumexp import pair_logsumexp
from fastgc.relation import Relation
from fastgc_kernels.arguments import Noise, PairFunction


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
    chosen = backend_for(backend, z1=z1, z2=z2)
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
        loss = SquaredNeighborLoss(chosen, relation, z1.shape[1], route, reduction)
        return differentiable_loss(loss.evaluate, z1, z2)
    default = 0.1 if kind == "sigmoid" else 0.5
    tau = check_positive(default if temperature is None else temperature, "temperature")
    size, entries = relation.n_nodes, len(relation.indices)
    per_node = np.full(size, mean_factor(reduction, size))
    if kind == "infonce":
        push = per_node[0] * pair_logsumexp(z1, z2, tau, backend=backend).double().sum()
        per_edge = per_node = per_node / (tau * (np.diff(relation.indptr) + 1))
    else:
        weight = check_real(negative_weight, "negative_weight")
        weight *= mean_factor(reduction, size * (size - 1) - entries)
        push = _sigmoid_push(
            chosen, relation, z1, z2, tau, check_real(threshold, "threshold"), weight
        )
        weight = check_real(neighbor_weight, "neighbor_weight")
        per_edge = np.full(size, weight * mean_factor(reduction, entries))
    neighbors = apply_operator(edge_pattern(chosen, relation, per_edge, per_node), z2)
    return (push - inner(chosen, z1, neighbors)).to(z1.dtype)


def _sigmoid_push(
    backend: Backend,
    relation: Relation,
    z1: Tensor,
    z2: Tensor,
    temperature: float,
    threshold: float,
    weight: float,
) -> Tensor:
    """weight·Σ σ((S − threshold)/temperature) over the pairs that are neither loops nor edges."""
    kernels, skip = backend.kernels, edges(backend, relation, weighted=False)

    def sweep(own: Tensor, other: Tensor, sums: Tensor | None, pull: Tensor | None) -> None:
        logit = 1 / temperature, threshold / temperature
        kernels.pair_sweep(
            PairFunction.SIGMOID, own, other, sums, pull, *logit, skip_diagonal=True, skip=skip
        )
        if pull is not None:
            kernels.combine(pull, pull, weight / temperature)

    def evaluate(z1: Tensor, z2: Tensor, out1: Tensor | None, out2: Tensor | None) -> Tensor:
        sums = backend.empty(len(z1))
        sweep(z1, z2, sums, out1)
        if out2 is not None:
            sweep(z2, z1, None, out2)
        return weight * kernels.column_sums(sums[:, None])[0]

    return differentiable_loss(evaluate, z1, z2)


class SquaredNeighborLoss:
    """‖Z₁Z₂ᵀ − Â‖² = ‖Z₁Z₂ᵀ‖² − 2⟨Z₁, ÂZ₂⟩ + ‖Â‖². The routes differ only in the first term."""

    def __init__(
        self, backend: Backend, relation: Relation, width: int, route: str, reduction: str = "mean"
    ) -> None:
        size = relation.n_nodes
        self._backend, self._looped = backend, graph_filter(backend, relation, "looped")
        self._constant = relation.squared_weight + size
        self._factor = mean_factor(reduction, size * size)
        # Factored, value and gradients take 3nd² multiply-adds, and in tiles 4n²d.
        self._tiled = route == "tiled" or (route == "auto" and 4 * size < 3 * width)

    def evaluate(self, z1: Tensor, z2: Tensor, out1: Tensor | None, out2: Tensor | None) -> Tensor:
        """Return the loss in float64, and write its gradients to `out1` and `out2` if given."""
        pull1 = self._backend.empty(*z1.shape) if out1 is None else out1
        self._looped.apply(z2, pull1)
        agreement = self._backend.kernels.inner(z1, pull1)
        if out2 is not None:
            self._looped.apply(z1, out2)
        squares = (self._in_tiles if self._tiled else self._factored)(z1, z2, out1, out2)
        return self._factor * (squares - 2 * agreement + self._constant)

    def _factored(self, z1: Tensor, z2: Tensor, out1: Tensor | None, out2: Tensor | None) -> Tensor:
        kernels, width, scale = self._backend.kernels, z1.shape[1], 2 * self._factor
        with (
            self._backend.borrow(width, width) as gram1,
            self._backend.borrow(width, width) as gram2,
        ):
            kernels.gram(z1, gram1)
            kernels.gram(z2, gram2)
            # The Gram matrices are all that one block of rows needs to know of the others.
            for z, gram, out in (z1, gram2, out1), (z2, gram1, out2):
                if out is not None:
                    kernels.matmul(z, gram, out, scale, out, -scale)
            return kernels.inner(gram1, gram2)

    def _in_tiles(self, z1: Tensor, z2: Tensor, out1: Tensor | None, out2: Tensor | None) -> Tensor:
        kernels, sums = self._backend.kernels, self._backend.empty(len(z1))
        if out1 is None or out2 is None:
            kernels.pair_sweep(PairFunction.SQUARE, z1, z2, sums, None)
        else:
            with self._backend.borrow(*z1.shape) as pull:
                for own, other, out in (z1, z2, out1), (z2, z1, out2):
                    kernels.pair_sweep(PairFunction.SQUARE, own, other, sums, pull)
                    kernels.combine(pull, out, self._factor, out, -2 * self._factor)
        return kernels.column_sums(sums[:, None])[0]

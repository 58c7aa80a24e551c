"""Closed-form embeddings: what FastGC chooses among, and what the stable variants start from."""

from copy import copy
from functools import partial

import numpy as np
import torch
from torch import Tensor

from fastgc.backends import Backend
from fastgc.models import large
from fastgc.models.column_balance import balance_columns
from fastgc.models.feature_scaling import like_words
from fastgc.models.problem import Problem
from fastgc.operators import Dense, Operator, Product, Sum, as_operator, graph_filter
from fastgc.ops._rows import center
from fastgc.ranks import ALONE

_COMPONENTS = 128
_POWER_ITERATIONS = 3
_NEGLIGIBLE = 1e-6


class Signal:
    """What is smoothed over the graph: the features or, with none, the rows of H.

    It is reduced to a few centred columns, which are its principal components.
    """

    def __init__(self, problem: Problem, weights: np.ndarray | None = None) -> None:
        backend = self._backend = problem.backend
        ranks, bare = backend.ranks, problem.features is None
        self.words: Operator | None = None
        """The scaled features, where they are counts or like them."""
        if problem.features is None:
            full = mixed_filter(problem, "normalized", "typical", weights)
        else:
            scaled = balance_columns(problem.features, problem.columns, problem.relations)
            full = as_operator(backend, scaled)
            if like_words(problem.features, ranks) and ranks.min(scaled.min()) >= 0 < ranks.max(
                scaled.max()
            ):
                self.words = full
        width = max(_COMPONENTS, 2 * problem.n_clusters)
        if (problem.n_nodes if bare else full.shape[1]) > width:
            reduced = full @ _leading_directions(full, width, backend if bare else backend.alone())
        elif bare:
            reduced = full @ backend.tensor(ranks.own(np.eye(problem.n_nodes)))
        else:
            reduced = full.to_dense().matrix
            if isinstance(self.words, Dense):
                reduced = backend.empty(*reduced.shape).copy_(reduced)
        backend.free_buffers()
        self._rotate(centered_unit_rows(backend, reduced, overwrite=True))

    def of_nodes(self, nodes: Tensor) -> "Signal":
        """Some of the rows, on principal axes of their own."""
        part, rows = copy(self), large.take_rows(self._backend, self.matrix, nodes)
        part._backend = self._backend.alone()
        center(part._backend, rows, rows)
        part._rotate(Dense(part._backend, rows))
        part.words = None
        return part

    def _rotate(self, rows: Dense) -> None:
        backend, size = self._backend, self._backend.ranks.total(rows.shape[0])
        scatter, axes = principal_axes(rows, rows.shape[1])
        rank = int((scatter > _NEGLIGIBLE * scatter[0].clamp(min=1)).sum())
        self.is_flat, rank = not rank, max(rank, 1)
        self.variances: Tensor = scatter[:rank].clamp(min=_NEGLIGIBLE) / size
        """Of the columns, in float64."""

        def rotated(block: slice) -> Tensor:
            out = backend.aligned(block.stop - block.start, rank)
            backend.kernels.matmul(rows.matrix[block], axes[:, :rank], out)
            return out

        self.matrix = large.by_blocks(rotated, rows.matrix[:, :rank])


def mixed_filter(
    problem: Problem, name: str, loops: str, weights: np.ndarray | None = None
) -> Operator:
    """The weighted mean of the relations' filters. By default they weigh the same."""
    shares = np.ones(len(problem.relations)) if weights is None or not weights.any() else weights
    used = [relation for relation, share in zip(problem.relations, shares, strict=True) if share]
    hops = [graph_filter(problem.backend, relation, name, loops) for relation in used]
    return Sum(*hops, weights=(shares[shares > 0] / shares.sum()).tolist())


def principal_axes(x: Dense, count: int) -> tuple[Tensor, Tensor]:
    """The `count` largest eigenvalues of xᵀx, and their eigenvectors. Zeros fill any shortfall."""
    values, vectors = torch.linalg.eigh(x.gram().double())
    # An eigenvector's sign is arbitrary, and differs between devices.
    vectors *= vectors.gather(0, vectors.abs().argmax(0, keepdim=True)).sign()
    missing, pad = (0, count - len(values)), torch.nn.functional.pad
    return pad(values.flip(0), missing), pad(vectors.flip(1), missing).to(x.backend.dtype)


def unit_rows(backend: Backend, x: Tensor) -> Tensor:
    out = backend.aligned(*x.shape)
    backend.kernels.normalize_rows(x, out, backend.empty(len(x)))
    return out


def centered_unit_rows(backend: Backend, x: Tensor, overwrite: bool = False) -> Dense:
    """A large `x` is reused if `overwrite` allows it. A small one repays an aligned copy."""
    rows = x if overwrite and large.is_large(len(x)) else backend.aligned(*x.shape)
    backend.kernels.normalize_rows(x, rows, backend.empty(len(x)))
    center(backend, rows, rows)
    return Dense(backend, rows)


def _leading_directions(x: Operator, count: int, backend: Backend) -> Tensor:
    """Subspace iteration for the right singular vectors, whose rows `backend` splits or not."""
    rows, columns = x.backend.ranks.total(x.shape[0]), x.shape[1]
    square: Operator = Product(x.transposed(), x)
    sharers = x.backend.ranks if backend.ranks is ALONE else ALONE
    if isinstance(x, Dense) and columns < min(rows, 4 * _POWER_ITERATIONS * count):
        square, sharers = Dense(backend, x.gram()), ALONE  # Once, in half the work, it costs less.
    # The answer is not meant to be random, so every seed gets the same approximation to it.
    basis, stream = backend.empty(columns, count), np.random.PCG64(0)
    generator = np.random.Generator(stream.advance(backend.ranks.first * count // 2))
    for block in map(basis.__getitem__, large.blocks(columns)):
        block.copy_(backend.tensor(generator.random(block.shape, np.float32) - 0.5))
    for _ in range(_POWER_ITERATIONS):
        for part, slab in large.slabs(backend, basis):
            large.put_slab(basis, part, sharers.sum(square @ slab))
        image = Dense(backend, basis)
        values, vectors = principal_axes(image, count)
        kept = values > _NEGLIGIBLE * values[0]
        rotation = (vectors * torch.where(kept, values.rsqrt(), 0.0)).to(backend.dtype)
        basis = large.by_blocks(partial(_rotated, image, rotation), basis)
    return basis


def _rotated(x: Dense, rotation: Tensor, rows: slice) -> Tensor:
    return Dense(x.backend, x.matrix[rows]) @ rotation

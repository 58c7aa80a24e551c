"""BTGF's autoencoder and its three losses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from math import comb

import numpy as np
import torch
from torch import Tensor

from fastgc.backends import Backend
from fastgc.checks import check_choice, check_count, check_positive
from fastgc.models.batches import rows_of, whole
from fastgc.models.problem import Problem
from fastgc.models.settings import Settings
from fastgc.models.training import Network
from fastgc.operators import Operator
from fastgc.ops.barlow_twins import OFF_DIAGONAL, BarlowTwins
from fastgc.ops.cluster_kl import add_squared_gap
from fastgc.ops.cosine_error import CosineError
from fastgc.ops.kmeans import KMeans, draw_fractions, kmeans_among

LLOYD_STEPS = 15
_BATCH_NORM_EPSILON = 1e-5


@dataclass(frozen=True, kw_only=True)
class BTGFSettings(Settings):
    order: int
    gamma: float
    smooth_steps: int
    filter: str = "learned"
    loops: str = "one"
    standardize: bool = False
    ordered_pairs: bool
    reduction: str
    view_reduction: str
    cluster_loss: str = "kl"
    fresh_centers: bool = False
    cluster_each_view: bool = False
    reconstruction_weight: float = 1.0
    decorrelation_weight: float = 1.0
    clustering_weight: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.order, "order", 0)
        check_positive(self.gamma, "gamma")
        check_count(self.smooth_steps, "smooth_steps", 0)
        check_choice(self.filter, "filter", ("learned", "low_pass", "mix_pass", "none"))
        check_choice(self.loops, "loops", ("one", "on_top", "typical"))
        check_choice(self.reduction, "reduction", ("sum", "mean"))
        check_choice(self.view_reduction, "view_reduction", ("sum", "mean"))
        check_choice(self.cluster_loss, "cluster_loss", ("kl", "squared"))
        for term in BTGFNetwork.terms:
            check_positive(getattr(self, f"{term}_weight"), f"{term}_weight", or_zero=True)
        if self.cluster_loss == "squared" and not self.fresh_centers:
            raise ValueError(
                "cluster_loss='squared' does not train the centres. "
                "Set fresh_centers=True, or cluster_loss='kl'."
            )
        if self.fresh_centers and self.batch_size not in ("auto", "full"):
            raise ValueError(
                "Fresh centres are found on all nodes at once. Leave batch_size out, "
                "or set fresh_centers=False and cluster_loss='kl'."
            )


class _Buffers:
    """For one block of rows."""

    def __init__(self, backend: Backend, count: int, width: int, coded: int, size: int) -> None:
        self.outputs = [backend.aligned(size, width + coded) for _ in range(count)]
        self.embedding, self.slope = (backend.aligned(size, count * width) for _ in range(2))
        self.codes, self.slopes = self.embedding.split(width, 1), self.slope.split(width, 1)
        # What can be clustered in training, with its gradient: the whole, then each view.
        self.parts = [(self.embedding, self.slope), *zip(self.codes, self.slopes, strict=True)]
        # One view's embedding, then the column of ones that the decoder's bias multiplies.
        self.decoded, self.decoded_slope = (backend.aligned(size, coded).fill_(1) for _ in range(2))


class BTGFNetwork(Network):
    """The encoder, the decoder's transpose and its bias stand side by side in one matrix.

    So one product with a view gives both its embedding and all that the cosine error needs. Rows
    that come in several blocks are encoded afresh in each pass, so that nothing is held whole.
    """

    terms = ("reconstruction", "decorrelation", "clustering")

    def __init__(self, problem: Problem, views: Sequence[Operator], settings: BTGFSettings) -> None:
        backend, (size, inputs), count = problem.backend, views[0].shape, len(views)
        self._width = width = settings.width(problem.n_clusters)
        coded, batches = width + settings.bias, whole(size)
        if not settings.fresh_centers:
            views, batches = settings.plan(problem, views, (4 * count + 3) * coded)
        shapes = {"layers": (inputs, width + coded)}
        if settings.bias:
            shapes["bias"] = (1, width + coded)  # The decoder's columns stay 0.
        # The columns of each part that is clustered in training, by the name of its centres.
        self._parts = parts = {"centers": count * width}
        if settings.cluster_each_view:
            parts |= {f"centers_{number}": width for number in range(count)}
        if not settings.fresh_centers:
            shapes |= {name: (problem.n_clusters, columns) for name, columns in parts.items()}
        super().__init__(backend, batches, **shapes)
        self._problem, self._settings, self.views = problem, settings, views
        self._buffers = cache(partial(_Buffers, backend, count, width, coded))
        self._norms = [view.row_norms() for view in views]
        self._transposed = {
            rows.start: [rows_of(view, rows).transposed() for view in views] for rows in self.blocks
        }
        if len(self.blocks) == 1:
            self._transposed = {0: [each.for_narrow_products() for each in self._transposed[0]]}

        if settings.fresh_centers:
            # From streams of their own, so that a shorter fit is the start of a longer one.
            streams = map(np.random.default_rng, problem.generator.integers(2**63, size=len(parts)))
            runs = settings.epochs, problem.n_clusters
            self._fractions = [draw_fractions(backend, stream, *runs) for stream in streams]

    def start_at_random(self) -> None:
        layers, width, generator = self.weights["layers"], self._width, self._problem.generator
        self.randomize(layers[:, :width], len(layers), generator)
        self.randomize(layers[:, width:], width, generator)
        if "bias" in self.weights:
            self.randomize(self.weights["bias"][:, :width], len(layers), generator)
        k, ranks = self._problem.n_clusters, self.backend.ranks
        self.place_centers(self.embed(), lambda z: kmeans_among(ranks, z, k, generator).centers)

    def start_from(self, axes: Tensor) -> None:
        """Encode onto orthogonal axes, and decode by their transpose."""
        self.weights["layers"][:, : 2 * self._width] = axes.repeat(1, 2)

    def place_centers(self, embedding: Tensor, find: Callable[[Tensor], Tensor]) -> None:
        """Start the centres that are trained at what `find` makes of their part of the rows."""
        if not self._settings.fresh_centers:
            parts = embedding, *embedding.split(self._width, 1)
            for name, z in zip(self._parts, parts, strict=False):
                self.weights[name].copy_(find(z))

    def embed(self) -> Tensor:
        if len(self.blocks) == 1:
            return self._encode(self.blocks[0]).embedding
        embedding = self.backend.empty(self._problem.n_rows, self._parts["centers"])
        for rows in self.blocks:
            self.backend.kernels.combine(self._encode(rows).embedding, embedding[rows])
        return embedding

    def embed_nodes(self, nodes: Tensor) -> Tensor:
        return self._encode(nodes).embedding

    def step(self, batch: int = 0) -> list[Tensor]:
        backend, settings, blocks = self.backend, self._settings, self.batches[batch]
        count, total = len(self.views), self._problem.n_nodes if settings.reduction == "sum" else 1
        per_node = total / self.batch_sizes[batch]
        per_view = 1.0 if settings.view_reduction == "sum" else 1 / count
        decoder = self.weights["layers"][:, self._width :]
        error = CosineError(backend, decoder, settings.reconstruction_weight * per_node * per_view)
        barlow = BarlowTwins(
            backend,
            settings.decorrelation_weight * (1 + settings.ordered_pairs) / max(comb(count, 2), 1),
            OFF_DIAGONAL,
            settings.standardize,
            _BATCH_NORM_EPSILON * settings.standardize,
        )

        # The first pass: the moments and the columns of Q are all that the rows share.
        frequencies = backend.in_float64().empty(len(self._parts), self._problem.n_clusters).zero_()
        for rows in blocks:
            block = self._encode(rows)
            centers = self._centers(block)
            barlow.add_rows(block.codes)
            if settings.cluster_loss == "kl":
                for sums, own, (z, _) in zip(frequencies, centers, block.parts, strict=False):
                    sums.add_(backend.kernels.soft_assign(z, own, None))
        if settings.cluster_loss == "kl":
            backend.ranks.sum(frequencies)
        decorrelation, losses = barlow.finish(self.batch_sizes[batch]), []

        self.flat_gradients.zero_()
        for rows in blocks:
            block = self._encode(rows) if blocks[1:] else block
            clustering = self._start_with_clustering(block, centers, frequencies, per_node)
            barlow.add_gradients(block.codes, block.slopes)
            losses.append(torch.stack([self._reconstruct(block, rows, error), clustering]))
        error.finish_gradient(self.gradients["layers"][:, self._width :])
        reconstruction, clustering = backend.ranks.sum(torch.stack(losses).sum(0))
        return [reconstruction, decorrelation, clustering]

    def fresh_centers(self, number: int, z: Tensor) -> Tensor:
        """This epoch's k-means centres for the whole embedding (number 0), or for one view."""
        solver = KMeans(self.backend, z)
        fractions = self._fractions[number].index_select(0, self.epoch[None])
        return solver.advance(solver.seed(fractions), LLOYD_STEPS)[0]

    def _encode(self, rows: slice | Tensor) -> _Buffers:
        views = [rows_of(view, rows) for view in self.views]
        block, bias = self._buffers(views[0].shape[0]), self.weights.get("bias")
        addend = None if bias is None else bias.expand_as(block.outputs[0])
        for view, output, code in zip(views, block.outputs, block.codes, strict=True):
            view.apply(self.weights["layers"], output, 1.0, addend)
            self.backend.kernels.combine(output[:, : self._width], code)
        return block

    def _centers(self, block: _Buffers) -> list[Tensor]:
        if not self._settings.fresh_centers:
            return [self.weights[name] for name in self._parts]
        return [self.fresh_centers(part, block.parts[part][0]) for part in range(len(self._parts))]

    def _start_with_clustering(
        self, block: _Buffers, centers: list[Tensor], frequencies: Tensor, per_node: float
    ) -> Tensor:
        """Return a block's clustering loss, and overwrite its embedding's gradient with that's."""
        backend, weight, losses = self.backend, self._settings.clustering_weight, []
        block.slope.zero_()
        parts = zip(self._parts, centers, frequencies, block.parts, strict=False)
        if self._settings.cluster_loss == "squared":
            loss = sum(add_squared_gap(backend, z, own, slope) for _, own, _, (z, slope) in parts)
            if weight != 1:
                block.slope.mul_(weight)
            return torch.as_tensor(loss * weight, device=backend.device)
        weight *= per_node
        for name, own, sums, (z, slope) in parts:
            pull = backend.empty(*own.shape) if name in self.gradients else None
            loss = backend.kernels.cluster_kl(z, own, sums, weight, slope, slope, pull)
            losses.append(weight * loss)
            if pull is not None:
                self.gradients[name] += pull
        return sum(losses[1:], losses[0])

    def _reconstruct(self, block: _Buffers, rows: slice, error: CosineError) -> Tensor:
        """Return a block's cosine error, and add all that the block gives the layers' gradients."""
        kernels, width, errors = self.backend.kernels, self._width, []
        gradient = self.gradients["layers"]
        for number, output in enumerate(block.outputs):
            # The output is overwritten with its own gradient.
            code, projected = output[:, :width], output[:, width:]
            kernels.combine(code, block.decoded[:, :width])
            norms = self._norms[number][rows]
            errors.append(error.add_rows(block.decoded, projected, norms, block.decoded_slope))
            kernels.combine(block.decoded_slope[:, :width], code, 1.0, block.slopes[number])
            addend = gradient if number or self.blocks[1:] else None
            self._transposed[rows.start][number].apply(output, gradient, 1.0, addend)
        if "bias" in self.gradients:
            sums = sum(kernels.column_sums(output[:, :width]) for output in block.outputs)
            self.gradients["bias"][0, :width] += sums
        return torch.stack(errors).sum()

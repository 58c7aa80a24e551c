"""BTGF's autoencoder and its three losses."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb

import numpy as np
import torch
from torch import Tensor

from fastgc.checks import check_choice, check_count, check_positive
from fastgc.models.problem import Problem
from fastgc.models.trained import Settings
from fastgc.models.training import Network
from fastgc.operators import Operator
from fastgc.ops import kmeans
from fastgc.ops.barlow_twins import OFF_DIAGONAL, BarlowTwins
from fastgc.ops.cluster_kl import add_squared_gap, kl_loss
from fastgc.ops.cosine_error import CosineError
from fastgc.ops.kmeans import KMeans, draw_fractions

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


class BTGFNetwork(Network):
    """The encoder, the decoder's transpose and its bias stand side by side in one matrix.

    So one product with a view gives both its embedding and all that the cosine error needs.
    """

    terms = ("reconstruction", "decorrelation", "clustering")

    def __init__(self, problem: Problem, views: Sequence[Operator], settings: BTGFSettings) -> None:
        backend, (size, inputs), count = problem.backend, views[0].shape, len(views)
        self._width = width = settings.width(problem.n_clusters)
        coded = width + settings.bias
        shapes = {"layers": (inputs, width + coded)}
        if settings.bias:
            shapes["bias"] = (1, width + coded)  # The decoder's columns stay 0.
        # What is clustered in training, by the name of its centres: the whole, then each view.
        parts = {"centers": count * width}
        if settings.cluster_each_view:
            parts |= {f"centers_{number}": width for number in range(count)}
        if not settings.fresh_centers:
            shapes |= {name: (problem.n_clusters, columns) for name, columns in parts.items()}
        super().__init__(backend, **shapes)
        self._problem, self._settings, self.views = problem, settings, views
        self._transposed = [view.transposed().for_narrow_products() for view in views]
        self._norms = [view.row_norms() for view in views]

        per_node = 1.0 if settings.reduction == "sum" else 1 / size
        per_view = 1.0 if settings.view_reduction == "sum" else 1 / count
        self._reconstruction_weight = settings.reconstruction_weight * per_node * per_view
        self._kl_weight = settings.clustering_weight * per_node
        self._barlow = BarlowTwins(
            backend,
            settings.decorrelation_weight * (1 + settings.ordered_pairs) / max(comb(count, 2), 1),
            OFF_DIAGONAL,
            settings.standardize,
            _BATCH_NORM_EPSILON * settings.standardize,
        )

        if settings.fresh_centers:
            # From streams of their own, so that a shorter fit is the start of a longer one.
            streams = map(np.random.default_rng, problem.generator.integers(2**63, size=len(parts)))
            runs = settings.epochs, problem.n_clusters
            self._fractions = [draw_fractions(backend, stream, *runs) for stream in streams]

        self._bias = self.weights["bias"].expand(size, -1) if settings.bias else None
        self._outputs = [backend.aligned(size, width + coded) for _ in views]
        self._embedding, self._slope = (backend.aligned(size, count * width) for _ in range(2))
        self._codes, self._slopes = self._embedding.split(width, 1), self._slope.split(width, 1)
        clustered = (self._embedding, *self._codes), (self._slope, *self._slopes)
        self._parts = list(zip(parts, *clustered, strict=False))
        # One view's embedding, then the column of ones that the decoder's bias multiplies.
        self._decoded, self._decoded_slope = (
            backend.aligned(size, coded).fill_(1) for _ in range(2)
        )

    def start_at_random(self) -> None:
        layers, width, generator = self.weights["layers"], self._width, self._problem.generator
        self.randomize(layers[:, :width], len(layers), generator)
        self.randomize(layers[:, width:], width, generator)
        if "bias" in self.weights:
            self.randomize(self.weights["bias"][:, :width], len(layers), generator)
        self.place_centers()

    def start_from(self, axes: Tensor) -> None:
        """Encode onto orthonormal axes, and decode by their transpose."""
        self.weights["layers"][:, : 2 * self._width] = axes.repeat(1, 2)
        self.place_centers()

    def place_centers(self) -> None:
        if not self._settings.fresh_centers:
            k, generator = self._problem.n_clusters, self._problem.generator
            self.embed()
            for name, z, _ in self._parts:
                self.weights[name].copy_(kmeans(z, k, random_state=generator).centers)

    def embed(self) -> Tensor:
        for view, output, code in zip(self.views, self._outputs, self._codes, strict=True):
            view.apply(self.weights["layers"], output, 1.0, self._bias)
            self.backend.kernels.combine(output[:, : self._width], code)
        return self._embedding

    def step(self) -> list[Tensor]:
        kernels, width, gradient = self.backend.kernels, self._width, self.gradients["layers"]
        self.embed()
        clustering = self._start_with_clustering()
        decorrelation = self._barlow.add_to(self._codes, self._slopes)

        decoder = self.weights["layers"][:, width:]
        error, errors = CosineError(self.backend, decoder, self._reconstruction_weight), []
        for number, output in enumerate(self._outputs):
            # The output is overwritten with its own gradient.
            code, projected = output[:, :width], output[:, width:]
            kernels.combine(code, self._decoded[:, :width])
            norms = self._norms[number]
            errors.append(error.add_rows(self._decoded, projected, norms, self._decoded_slope))
            kernels.combine(self._decoded_slope[:, :width], code, 1.0, self._slopes[number])
            self._transposed[number].apply(output, gradient, 1.0, gradient if number else None)
        error.finish_gradient(gradient[:, width:])
        if self._bias is not None:
            sums = sum(kernels.column_sums(output[:, :width]) for output in self._outputs)
            self.gradients["bias"][0, :width] = sums
        return [torch.stack(errors).sum(), decorrelation, clustering]

    def _start_with_clustering(self) -> Tensor:
        """Return the clustering loss, and overwrite the embedding's gradient with its share."""
        backend, settings, losses = self.backend, self._settings, []
        self._slope.zero_()
        for number, (name, z, slope) in enumerate(self._parts):
            fresh = settings.fresh_centers
            centers = self.fresh_centers(number, z) if fresh else self.weights[name]
            if settings.cluster_loss == "kl":
                gradients = slope, slope, self.gradients.get(name)
                losses.append(kl_loss(backend, z, centers, self._kl_weight, *gradients))
            else:
                losses.append(add_squared_gap(backend, z, centers, slope))
        loss = sum(losses[1:], losses[0])
        if settings.cluster_loss == "kl" or settings.clustering_weight == 1:
            return loss
        self._slope.mul_(settings.clustering_weight)
        return loss * settings.clustering_weight

    def fresh_centers(self, number: int, z: Tensor) -> Tensor:
        """This epoch's k-means centres for the whole embedding (number 0), or for one view."""
        solver = KMeans(self.backend, z)
        fractions = self._fractions[number].index_select(0, self.epoch[None])
        return solver.advance(solver.seed(fractions), LLOYD_STEPS)[0]

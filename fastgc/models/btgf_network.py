"""BTGF's autoencoder and its three losses."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb

import torch
from torch import Tensor

from fastgc.models.estimator import Problem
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
    reduction: str
    """ "sum" is Eq. 12, 15 and 18 as printed: sums over nodes, and each pair of views twice.
    "mean" takes means over nodes and pairs, and adds up the views' cosine errors."""
    loops: str = "one"
    standardize: bool = False
    cluster_loss: str = "kl"
    """ "kl" has trained centres. "squared" finds new ones in every epoch, for each view too."""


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
        if settings.cluster_loss == "kl":
            shapes["centers"] = (problem.n_clusters, count * width)
        super().__init__(backend, **shapes)
        self._problem, self.views = problem, views
        self._transposed = [view.transposed() for view in views]
        self._norms = [view.row_norms() for view in views]

        summed = settings.reduction == "sum"
        self._reconstruction_weight = 1 / count if summed else 1 / size
        self._kl_weight = 1.0 if summed else 1 / size
        self._barlow = BarlowTwins(
            backend,
            (1 + summed) / max(comb(count, 2), 1),
            OFF_DIAGONAL,
            settings.standardize,
            _BATCH_NORM_EPSILON * settings.standardize,
        )

        if settings.cluster_loss == "squared":
            drawing = backend, problem.generator, settings.epochs, problem.n_clusters
            self._fractions = [draw_fractions(*drawing) for _ in range(count + 1)]

        self._bias = self.weights["bias"].expand(size, -1) if settings.bias else None
        self._outputs = [backend.aligned(size, width + coded) for _ in views]
        self._embedding, self._slope = (backend.aligned(size, count * width) for _ in range(2))
        self._codes, self._slopes = self._embedding.split(width, 1), self._slope.split(width, 1)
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
        if "centers" in self.weights:
            k, generator = self._problem.n_clusters, self._problem.generator
            self.weights["centers"].copy_(kmeans(self.embed(), k, random_state=generator).centers)

    def embed(self) -> Tensor:
        for view, output, code in zip(self.views, self._outputs, self._codes, strict=True):
            view.apply(self.weights["layers"], output, 1.0, self._bias)
            self.backend.kernels.combine(output[:, : self._width], code)
        return self._embedding

    def step(self) -> list[Tensor]:
        kernels, width, gradient = self.backend.kernels, self._width, self.gradients["layers"]
        self.embed()
        self._slope.zero_()
        decorrelation = self._barlow.add_to(self._codes, self._slopes)
        clustering = self._add_clustering()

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

    def _add_clustering(self) -> Tensor:
        backend, z, slope = self.backend, self._embedding, self._slope
        if "centers" in self.weights:
            centers, gradient = self.weights["centers"], self.gradients["centers"]
            return kl_loss(backend, z, centers, self._kl_weight, slope, slope, gradient)
        parts = enumerate(zip((z, *self._codes), (slope, *self._slopes), strict=True))
        gaps = [
            add_squared_gap(backend, part, self.fresh_centers(number, part), part_slope)
            for number, (part, part_slope) in parts
        ]
        return torch.stack(gaps).sum()

    def fresh_centers(self, number: int, z: Tensor) -> Tensor:
        """This epoch's k-means centres for the whole embedding (number 0), or for one view."""
        solver = KMeans(self.backend, z)
        fractions = self._fractions[number].index_select(0, self.epoch[None])
        return solver.advance(solver.seed(fractions), LLOYD_STEPS)[0]

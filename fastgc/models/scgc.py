"""SCGC (Liu et al., "Simple Contrastive Graph Clustering")."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from torch import Tensor

from fastgc.checks import check_count, check_positive
from fastgc.models import start
from fastgc.models.estimator import Problem
from fastgc.models.trained import Settings, TrainedClusterer
from fastgc.models.training import Network
from fastgc.operators import Operator, Product, as_operator, power
from fastgc.ops.neighbor_loss import squared_loss
from fastgc_kernels.arguments import Noise


@dataclass(frozen=True, kw_only=True)
class SCGCSettings(Settings):
    steps: int
    noise: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.steps, "steps", 0)
        check_positive(self.noise, "noise", or_zero=True)


_PRINTED = SCGCSettings(epochs=400, embedding_size=500, learning_rate=1e-3, steps=2, bias=False)
_PUBLISHED = {
    # Name: (clusters, steps, learning rate).
    "cora": (7, 2, 1e-3),
    "citeseer": (6, 2, 5e-5),
    "amap": (8, 5, 1e-5),
    "bat": (4, 3, 1e-3),
    "eat": (4, 5, 1e-3),
    "uat": (4, 3, 1e-3),
    "corafull": (70, 2, 1e-4),
}


class SCGC(TrainedClusterer[SCGCSettings]):
    """Train two linear encoders of smoothed features to predict the edges, then run k-means.

    Several relations are merged: the filter is the mean of theirs, and so is the loss, weighted
    so that each relation's edges pull equally hard in total. Parameters left at None take the
    variant's value.

    Args:
        variant: "printed" is the paper's equations, "released" the authors' program, and
            "stable" ours, which starts from a closed form and needs no tuning.
        steps: The hops of the filter, the paper's t.
        noise: The deviation of the noise on the second view, the paper's σ.
        relations: The names of the relations to use. By default, all but those that are empty,
            almost complete, or a union of others.

    Attributes:
        labels_: Each node's cluster, numbered from the largest.
        embedding_: The rows that were clustered.
        history_: The loss and its terms by name, with one value for each epoch.
        relations_: The names of the relations used.
    """

    _VARIANTS: ClassVar = {
        "printed": _PRINTED,
        "released": replace(_PRINTED, steps=3, bias=True, running_sum=True),
        "stable": SCGCSettings(
            epochs=30,
            embedding_size=None,
            learning_rate=3e-4,
            steps=start.STEPS,
            bias=True,
            closed_form_start=True,
        ),
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        variant: str = "stable",
        epochs: int | None = None,
        steps: int | None = None,
        embedding_size: int | None = None,
        learning_rate: float | None = None,
        noise: float | None = None,
        relations: Any = None,
        random_state: Any = None,
        device: str = "auto",
        backend: str = "auto",
        dtype: str = "float32",
        precision: str = "full",
        verbose: bool = False,
    ) -> None:
        self.n_clusters, self.variant, self.epochs = n_clusters, variant, epochs
        self.steps, self.embedding_size = steps, embedding_size
        self.learning_rate, self.noise, self.relations = learning_rate, noise, relations
        self.random_state, self.device, self.dtype = random_state, device, dtype
        self.backend, self.precision, self.verbose = backend, precision, verbose

    @classmethod
    def _presets(cls, variant: str) -> dict[str, dict[str, Any]]:
        names = "n_clusters", "steps", "learning_rate"
        presets = {key: dict(zip(names, row, strict=True)) for key, row in _PUBLISHED.items()}
        if variant == "released":
            presets["cora"]["steps"] = 3
        return presets

    def _working_values(self, problem: Problem) -> int:
        inputs = problem.n_nodes if problem.features is None else problem.features.shape[1]
        # Twelve matrices of embeddings and their gradients, and five copies of both encoders.
        return (12 * problem.n_nodes + 10 * inputs) * self.settings().width(problem.n_clusters)

    def _network(self, problem: Problem, settings: SCGCSettings) -> Network:
        backend, width = problem.backend, settings.width(problem.n_clusters)
        if settings.closed_form_start:
            smoothed = start.diffuse(problem, settings.steps)
            network = SCGCNetwork(problem, smoothed, settings)
            network.weights["encoders"].copy_(start.principal_axes(smoothed, width)[1].repeat(1, 2))
            return network
        hop = start.mixed_filter(problem, "normalized", "one")
        features: Operator = power(hop, settings.steps)
        if problem.features is not None:
            features = Product(features, as_operator(backend, problem.features))
        network = SCGCNetwork(problem, features.cheapest(), settings)
        for weights in network.weights.values():
            network.randomize(weights, features.shape[1], problem.generator)
        return network


class SCGCNetwork(Network):
    """Both encoders side by side, so that they are one product."""

    terms = ("neighbor",)

    def __init__(self, problem: Problem, features: Operator, settings: SCGCSettings) -> None:
        backend, (size, inputs) = problem.backend, features.shape
        width = settings.width(problem.n_clusters)
        biases = {"biases": (1, 2 * width)} if settings.bias else {}
        super().__init__(backend, encoders=(inputs, 2 * width), **biases)
        self.features, self._transposed = features, features.transposed()
        self.noise = Noise(settings.noise, int(problem.generator.integers(2**63)), self.epoch)
        self._loss = squared_loss(backend, problem.relations, width)
        self._bias = self.weights["biases"].expand(size, -1) if biases else None
        self._outputs = backend.aligned(size, 2 * width)
        self._halves = self._outputs.split(width, 1)
        self._views = [backend.aligned(size, width) for _ in range(2)]
        self._norms = [backend.empty(size) for _ in range(2)]

    def step(self) -> list[Tensor]:
        backend, shape = self.backend, self._views[0].shape
        self._encode(self.noise)
        with backend.borrow(*shape) as first, backend.borrow(*shape) as second:
            loss = self._loss(self._views[0], self._views[1], first, second)
            for half, norms, pull in zip(self._halves, self._norms, (first, second), strict=True):
                backend.kernels.normalize_rows_backward(half, norms, pull, half)
        self._transposed.apply(self._outputs, self.gradients["encoders"])
        if self._bias is not None:
            self.gradients["biases"].copy_(backend.kernels.column_sums(self._outputs))
        return [loss]

    def embed(self) -> Tensor:
        self._encode(None)
        mean = self.backend.empty(*self._views[0].shape)
        self.backend.kernels.combine(self._views[0], mean, 0.5, self._views[1], 0.5)
        return mean

    def _encode(self, noise: Noise | None) -> None:
        self.features.apply(self.weights["encoders"], self._outputs, 1.0, self._bias)
        for arguments in zip(self._halves, self._views, self._norms, (None, noise), strict=True):
            self.backend.kernels.normalize_rows(*arguments)

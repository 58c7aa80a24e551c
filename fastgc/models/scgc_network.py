"""SCGC's two encoders and its loss, as published."""

from dataclasses import dataclass

from torch import Tensor

from fastgc.checks import check_choice, check_count, check_positive
from fastgc.models.augmentation import AUGMENTATIONS
from fastgc.models.problem import Problem
from fastgc.models.trained import Settings
from fastgc.models.training import Network
from fastgc.operators import Operator
from fastgc.ops.neighbor_loss import squared_loss
from fastgc_kernels.arguments import Noise


@dataclass(frozen=True, kw_only=True)
class SCGCSettings(Settings):
    steps: int
    noise: float = 0.01
    layers: int = 1
    shared_encoders: bool = False
    augmentation: str = "none"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.steps, "steps", 0)
        check_positive(self.noise, "noise", or_zero=True)
        check_count(self.layers, "layers", 0)
        check_choice(self.augmentation, "augmentation", AUGMENTATIONS)
        if self.closed_form_start and self.is_ablation:
            raise ValueError(
                "layers, shared_encoders and augmentation are the paper's experiments. "
                "Use them with variant='printed' or 'released'."
            )

    @property
    def is_ablation(self) -> bool:
        """Whether the network is other than two linear maps of the same features."""
        return (self.layers, self.shared_encoders, self.augmentation) != (1, False, "none")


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

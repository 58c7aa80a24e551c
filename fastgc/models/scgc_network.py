"""SCGC's two encoders and its loss, as published."""

from dataclasses import dataclass
from functools import cache, partial

from torch import Tensor

from fastgc.backends import Backend
from fastgc.checks import check_choice, check_count, check_positive
from fastgc.models.augmentation import AUGMENTATIONS
from fastgc.models.batches import rows_of
from fastgc.models.problem import Problem
from fastgc.models.settings import Settings
from fastgc.models.training import Network
from fastgc.operators import Operator
from fastgc.ops.neighbor_loss import FactoredLoss, squared_loss
from fastgc_kernels.arguments import Noise


@dataclass(frozen=True, kw_only=True)
class SCGCSettings(Settings):
    steps: int | None
    """None leaves it to the score."""
    noise: float = 0.01
    layers: int = 1
    shared_encoders: bool = False
    augmentation: str = "none"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.steps is not None:
            check_count(self.steps, "steps", 0)
        check_positive(self.noise, "noise", or_zero=True)
        check_count(self.layers, "layers", 0)
        check_choice(self.augmentation, "augmentation", AUGMENTATIONS)
        if self.closed_form_start and self.is_ablation:
            raise ValueError(
                "layers, shared_encoders and augmentation are the paper's experiments. "
                "Use them with variant='printed' or 'released'."
            )

        if self.is_ablation and self.batch_size != "full":
            raise ValueError("The paper's experiments train on all nodes. Leave batch_size out.")

    @property
    def is_ablation(self) -> bool:
        """Whether the network is other than two linear maps of the same features."""
        return (self.layers, self.shared_encoders, self.augmentation) != (1, False, "none")


class _Buffers:
    """For one block of rows."""

    def __init__(self, backend: Backend, width: int, size: int) -> None:
        self.outputs = backend.aligned(size, 2 * width)
        self.halves = self.outputs.split(width, 1)
        self.views, self.slopes = ([backend.aligned(size, width) for _ in range(2)] for _ in "zg")
        self.norms = [backend.empty(size) for _ in range(2)]


class SCGCNetwork(Network):
    """Both encoders side by side, so that they are one product.

    Rows that come in several blocks are encoded afresh in each pass, and only ÂZ is held whole.
    That is formed once an epoch, so the later mini-batches see their neighbours as they were then.
    """

    terms = ("neighbor",)

    def __init__(self, problem: Problem, features: Operator, settings: SCGCSettings) -> None:
        backend, inputs = problem.backend, features.shape[1]
        self._width = width = settings.width(problem.n_clusters)
        (self.features,), batches = settings.plan(problem, [features], 6 * width)
        biases = {"biases": (1, 2 * width)} if settings.bias else {}
        super().__init__(backend, batches, encoders=(inputs, 2 * width), **biases)
        seed, self._size = int(problem.generator.integers(2**63)), problem.n_nodes
        self.noise = Noise(settings.noise, seed, self.epoch, backend.ranks.first)
        self._buffers = cache(partial(_Buffers, backend, width))
        self._is_whole = backend.ranks.max(len(self.blocks)) == 1
        if self._is_whole:
            self._transposed = features.transposed()
            self._whole_loss = squared_loss(backend, problem.relations, width)
        else:
            self._loss = FactoredLoss(backend, problem.relations, 1 / self._size**2)
            self._pulls: list[Tensor] = []

    def start_from(self, axes: Tensor) -> None:
        self.weights["encoders"].copy_(axes.repeat(1, 2))

    def step(self, batch: int = 0) -> list[Tensor]:
        if self._is_whole:
            if "biases" in self.gradients:
                self.gradients["biases"].zero_()
            block = self._encode(self.features, self.noise)
            loss = self._whole_loss(*block.views, *block.slopes)
            self._add_gradients(block, self._transposed)
            return [loss]
        self.flat_gradients.zero_()
        if batch == 0:
            self._gather_neighbors()
        blocks = self.batches[batch]
        scale = self._size / self.batch_sizes[batch]
        grams, overlap = self._sums(blocks)
        for rows in blocks:
            block = self._encode_rows(rows)
            for own, pull in enumerate(self._pulls):
                z, slope = block.views[own], block.slopes[own]
                self._loss.gradient(z, grams[1 - own], pull[rows], slope, scale)
            self._add_gradients(block, rows_of(self.features, rows).transposed())
        return [self._loss.value(grams[0], grams[1], overlap, scale)]

    def embed(self) -> Tensor:
        mean = self.backend.empty(self.features.shape[0], self._width)
        for rows in self.blocks:
            self._average(rows, mean[rows])
        return mean

    def embed_nodes(self, nodes: Tensor) -> Tensor:
        return self._average(nodes, self.backend.empty(len(nodes), self._width))

    def release(self) -> None:
        self._pulls = []
        super().release()

    def _average(self, rows: slice | Tensor, out: Tensor) -> Tensor:
        first, second = self._encode(rows_of(self.features, rows), None).views
        self.backend.kernels.combine(first, out, 0.5, second, 0.5)
        return out

    def _gather_neighbors(self) -> None:
        """ÂZ₂ and ÂZ₁, which pull on Z₁ and on Z₂. Nothing else needs other blocks' rows."""
        backend, shape = self.backend, (self.features.shape[0], self._width)
        self._pulls = self._pulls or [backend.aligned(*shape) for _ in range(2)]
        first, second = self._pulls
        with backend.borrow(*shape) as spare:
            for rows in self.blocks:
                for view, kept in zip(self._encode_rows(rows).views, (spare, second), strict=True):
                    backend.kernels.combine(view, kept[rows])
            self._loss.looped.apply(second, first)
            self._loss.looped.apply(spare, second)

    def _sums(self, blocks: list[slice]) -> tuple[Tensor, Tensor]:
        """The first pass: both views' Gram matrices, and ⟨Z₁, ÂZ₂⟩."""
        backend, wide, width = self.backend, self.backend.in_float64(), self._width
        grams, overlap = wide.empty(2, width, width).zero_(), wide.empty().zero_()
        with backend.borrow(width, width) as part:
            for rows in blocks:
                views = self._encode_rows(rows).views
                overlap += backend.kernels.inner(views[0], self._pulls[0][rows])
                for view, gram in zip(views, grams, strict=True):
                    backend.kernels.gram(view, part)
                    gram.add_(part)
        backend.ranks.sum_each(grams, overlap)
        return grams.to(backend.dtype), overlap

    def _add_gradients(self, block: _Buffers, transposed: Operator) -> None:
        """From those of a block's views. Its outputs are overwritten with their own."""
        kernels, gradient = self.backend.kernels, self.gradients["encoders"]
        for half, norms, slope in zip(block.halves, block.norms, block.slopes, strict=True):
            kernels.normalize_rows_backward(half, norms, slope, half)
        transposed.apply(block.outputs, gradient, 1.0, gradient if self.blocks[1:] else None)
        if "biases" in self.gradients:
            self.gradients["biases"] += kernels.column_sums(block.outputs)

    def _encode_rows(self, rows: slice) -> _Buffers:
        noise = self.noise._replace(first_node=self.noise.first_node + rows.start)
        return self._encode(rows_of(self.features, rows), noise)

    def _encode(self, features: Operator, noise: Noise | None) -> _Buffers:
        block, bias = self._buffers(features.shape[0]), self.weights.get("biases")
        addend = None if bias is None else bias.expand_as(block.outputs)
        features.apply(self.weights["encoders"], block.outputs, 1.0, addend)
        for arguments in zip(block.halves, block.views, block.norms, (None, noise), strict=True):
            self.backend.kernels.normalize_rows(*arguments)
        return block

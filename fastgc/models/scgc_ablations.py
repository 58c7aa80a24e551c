"""The networks of SCGC's experiments: no encoder, deeper ones, and shared ones."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fastgc.models.batches import whole
from fastgc.models.problem import Problem
from fastgc.models.scgc_network import SCGCSettings
from fastgc.models.training import Network
from fastgc.operators import Dense, Operator
from fastgc.ops.neighbor_loss import squared_loss
from fastgc_kernels.arguments import Noise


class Unencoded(Network):
    """The smoothed features as they are, with nothing to train."""

    terms = ()

    def __init__(self, features: Operator) -> None:
        super().__init__(features.backend, whole(features.shape[0]))
        self._matrix = features.to_dense().matrix

    def step(self, batch: int = 0) -> list[Tensor]:
        return []

    def embed(self) -> Tensor:
        return self._matrix


class LayeredNetwork(Network):
    """A perceptron for each view, on features of its own. They may share their weights."""

    terms = ("neighbor",)

    def __init__(
        self, problem: Problem, features: Sequence[Operator], settings: SCGCSettings
    ) -> None:
        backend, (size, inputs) = problem.backend, features[0].shape
        width, depths = settings.width(problem.n_clusters), range(settings.layers)
        owners = (0, 0) if settings.shared_encoders else (0, 1)
        self._layers = [[f"{owner}_{depth}" for depth in depths] for owner in owners]
        shapes, fan_ins = {}, {}
        for layers in self._layers:
            for depth, layer in enumerate(layers):
                fan_in = fan_ins[f"weights_{layer}"] = width if depth else inputs
                shapes[f"weights_{layer}"] = (fan_in, width)
                if settings.bias:
                    shapes[f"bias_{layer}"], fan_ins[f"bias_{layer}"] = (1, width), fan_in
        super().__init__(backend, whole(size), **shapes)
        for name, weights in self.weights.items():
            self.randomize(weights, fan_ins[name], problem.generator)

        seed = int(problem.generator.integers(2**63))
        self.noise = Noise(settings.noise, seed, self.epoch, backend.ranks.first)
        self._loss = squared_loss(backend, problem.relations, width)
        self._outputs = [[backend.aligned(size, width) for _ in depths] for _ in features]
        self._inputs = [
            [first, *(Dense(backend, output) for output in outputs[:-1])]
            for first, outputs in zip(features, self._outputs, strict=True)
        ]
        self._transposed = [[each.transposed() for each in inputs] for inputs in self._inputs]
        self._views = [backend.aligned(size, width) for _ in features]
        self._norms = [backend.empty(size) for _ in features]

    def step(self, batch: int = 0) -> list[Tensor]:
        backend, shape = self.backend, self._views[0].shape
        self._encode(0, None)
        self._encode(1, self.noise)
        self.flat_gradients.zero_()
        with backend.borrow(*shape) as first, backend.borrow(*shape) as second:
            loss = self._loss(self._views[0], self._views[1], first, second)
            self._add_gradients(0, first)
            self._add_gradients(1, second)
        return [loss]

    def embed(self) -> Tensor:
        self._encode(0, None)
        self._encode(1, None)
        return torch.lerp(self._views[0], self._views[1], 0.5)

    def _encode(self, view: int, noise: Noise | None) -> None:
        outputs = self._outputs[view]
        for layer, x, output in zip(self._layers[view], self._inputs[view], outputs, strict=True):
            bias = self.weights.get(f"bias_{layer}")
            addend = None if bias is None else bias.expand_as(output)
            x.apply(self.weights[f"weights_{layer}"], output, 1.0, addend)
            if output is not outputs[-1]:
                output.relu_()
        norms = self._norms[view]
        self.backend.kernels.normalize_rows(outputs[-1], self._views[view], norms, noise)

    def _add_gradients(self, view: int, pull: Tensor) -> None:
        """From that of the view's unit rows. Each output is overwritten with its own gradient."""
        kernels, outputs = self.backend.kernels, self._outputs[view]
        kernels.normalize_rows_backward(outputs[-1], self._norms[view], pull, outputs[-1])
        for depth, layer in reversed(list(enumerate(self._layers[view]))):
            gradient = self.gradients[f"weights_{layer}"]
            self._transposed[view][depth].apply(outputs[depth], gradient, 1.0, gradient)
            if f"bias_{layer}" in self.gradients:
                self.gradients[f"bias_{layer}"] += kernels.column_sums(outputs[depth])
            if depth:
                kernels.matmul(outputs[depth], self.weights[f"weights_{layer}"].T, pull)
                outputs[depth - 1].sign_().mul_(pull)

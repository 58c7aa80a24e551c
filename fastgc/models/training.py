"""The training loop that the models share.

An epoch calls kernels on buffers that exist already, and keeps its counter and its losses on the
device. The host looks in only between runs of epochs.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from fastgc.backends import Backend
from fastgc.profiling import hook
from fastgc_kernels.arguments import AdamSettings

_EPOCHS_A_RUN = 10
_ROW_MULTIPLE = 16


class Network(ABC):
    """Weights, and the hand-derived gradient of a loss. All weights share one flat vector."""

    terms: tuple[str, ...]
    """The names of the parts that add up to the loss."""

    def __init__(self, backend: Backend, **shapes: tuple[int, int]) -> None:
        self.backend = backend
        self.epoch = torch.zeros((), dtype=torch.int64, device=backend.device)
        pitches = [-(-columns // _ROW_MULTIPLE) * _ROW_MULTIPLE for _, columns in shapes.values()]
        sizes = [rows * pitch for (rows, _), pitch in zip(shapes.values(), pitches, strict=True)]

        def carve(flat: Tensor) -> dict[str, Tensor]:
            pieces = zip(shapes.items(), flat.split(sizes), pitches, strict=True)
            return {
                name: piece.view(-1, pitch)[:, :columns]
                for (name, (_, columns)), piece, pitch in pieces
            }

        self.flat_weights = backend.empty(sum(sizes)).zero_()
        self.flat_gradients = torch.zeros_like(self.flat_weights)
        self.weights, self.gradients = carve(self.flat_weights), carve(self.flat_gradients)

    @abstractmethod
    def step(self) -> list[Tensor]:
        """Fill in the gradients, and return the terms of the loss in float64."""

    @abstractmethod
    def embed(self) -> Tensor:
        """The rows that are clustered."""

    def randomize(self, weights: Tensor, fan_in: int, generator: np.random.Generator) -> None:
        """Draw weights as `torch.nn.Linear` does, but alike on every device and precision."""
        uniform = self.backend.tensor(generator.random(tuple(weights.shape), np.float32))
        weights.copy_((2 * uniform - 1) / math.sqrt(fan_in))


class Trainer:
    """Adam on a network. With `running_sum`, gradients are never cleared between epochs."""

    def __init__(
        self, network: Network, epochs: int, adam: AdamSettings, running_sum: bool = False
    ) -> None:
        self._network, self._adam, self._epochs = network, adam, epochs
        self.done = 0
        self._mean, self._square = (torch.zeros_like(network.flat_weights) for _ in range(2))
        self._running_sum = torch.zeros_like(self._mean) if running_sum else None
        self._losses = network.backend.in_float64().empty(epochs, len(network.terms))

    def run(self, epochs_a_run: int = _EPOCHS_A_RUN) -> Iterator[int]:
        """Train, yielding the number of epochs done after each run of them."""
        epochs = _repeat(self._epoch, self._network.backend.device)
        while self.done < self._epochs:
            count = min(epochs_a_run, self._epochs - self.done)
            for _ in range(count):
                next(epochs)
            self.done += count
            self._check(self._losses[self.done - 1])
            yield self.done

    def run_singly(self) -> Iterator[int]:
        """The same, but yielding before the first epoch and after every one."""
        yield 0
        yield from self.run(1)

    def embed(self) -> Tensor:
        """The network's embedding, which the last step may have been the first to spoil."""
        embedding = self._network.embed()
        self._check(self._network.backend.kernels.inner(embedding, embedding))
        return embedding

    def history(self) -> dict[str, np.ndarray]:
        """The loss and each of its terms, at the start of every epoch."""
        losses = self._losses[: self.done].cpu().numpy()
        return {"loss": losses.sum(1)} | dict(zip(self._network.terms, losses.T, strict=True))

    def _check(self, values: Tensor) -> None:
        if not values.isfinite().all():
            raise ValueError(
                f"Training diverged by epoch {self.done}: its numbers are no longer finite. "
                "Lower learning_rate, or scale the features down."
            )

    def _epoch(self) -> None:
        network = self._network
        self._losses.index_copy_(0, network.epoch[None], torch.stack(network.step())[None])
        state = self._mean, self._square, self._running_sum, network.epoch, self._adam
        network.backend.kernels.adam(network.flat_weights, network.flat_gradients, *state)
        network.epoch += 1


def _repeat(epoch: Callable[[], None], device: torch.device) -> Iterator[None]:
    """Run one more epoch at each step. On a GPU, all but the first replay a CUDA graph."""
    epoch()  # It compiles the kernels and fills the pool of buffers, which a capture cannot do.
    yield
    if device.type == "cuda" and not hook.timelines:  # A profile could not see into a replay.
        epoch = _capture(epoch).replay
    while True:
        epoch()
        yield


def _capture(epoch: Callable[[], None]) -> torch.cuda.CUDAGraph:
    """Record an epoch's launches without running them."""
    free, total = torch.cuda.mem_get_info()
    if free < total / 4:  # During a capture, the allocator cannot give back what it has cached.
        torch.cuda.empty_cache()
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    # torch.cuda.graph would always empty the allocator's cache, which can cost more than a fit.
    with torch.cuda.stream(stream):
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            epoch()
        finally:
            graph.capture_end()
    torch.cuda.current_stream().wait_stream(stream)
    return graph

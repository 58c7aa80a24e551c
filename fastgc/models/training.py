"""The training loop that the models share.

An epoch calls kernels on buffers that exist already, and keeps its counter and its losses on the
device. The host looks in only between runs of epochs.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from fastgc.backends import Backend
from fastgc.models.batches import Batches, length
from fastgc.profiling import hook
from fastgc_kernels.arguments import AdamSettings

_STEPS_A_RUN = 10
_ROW_MULTIPLE = 16


class Network(ABC):
    """Weights, and the hand-derived gradient of a loss. All weights share one flat vector."""

    terms: tuple[str, ...]
    """The names of the parts that add up to the loss."""

    def __init__(self, backend: Backend, batches: Batches, **shapes: tuple[int, int]) -> None:
        self.backend, self.batches = backend, batches
        self.blocks = sorted(chain.from_iterable(batches), key=lambda rows: rows.start)
        counts = np.array([sum(map(length, blocks)) for blocks in batches])
        self.batch_sizes: list[int] = backend.ranks.sum(counts).tolist()
        """On all ranks."""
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
    def step(self, batch: int = 0) -> list[Tensor]:
        """Fill in this rank's share of a batch's gradients. Return the loss's terms in float64."""

    @abstractmethod
    def embed(self) -> Tensor:
        """The rows that are clustered."""

    def release(self) -> None:
        """Give back the memory that only the steps need."""
        self.backend.free_buffers()

    def randomize(self, weights: Tensor, fan_in: int, generator: np.random.Generator) -> None:
        """Draw weights as `torch.nn.Linear` does, but alike on every device and precision."""
        uniform = self.backend.tensor(generator.random(tuple(weights.shape), np.float32))
        weights.copy_((2 * uniform - 1) / math.sqrt(fan_in))


class Trainer:
    """Adam on a network. With `running_sum`, gradients are never cleared between epochs."""

    def __init__(
        self, network: Network, epochs: int, adam: AdamSettings, running_sum: bool = False
    ) -> None:
        self.network, self._adam, self._epochs = network, adam, epochs
        self.done, self._steps = 0, torch.zeros_like(network.epoch)
        self.epochs_a_run = max(1, _STEPS_A_RUN // len(network.batches))
        self._mean, self._square = (torch.zeros_like(network.flat_weights) for _ in range(2))
        self._running_sum = torch.zeros_like(self._mean) if running_sum else None
        self._losses = network.backend.in_float64().empty(epochs, len(network.terms))

    def run(self, singly: bool = False) -> Iterator[int]:
        """Train, yielding the number of epochs done after each run of them, or after each one."""
        backend = self.network.backend  # A replay would not notice that another rank has failed.
        epochs = _repeat(self._epoch, backend.device, backend.ranks.count == 1)
        period = 1 if singly else self.epochs_a_run
        while self.done < self._epochs:
            count = min(period - self.done % period, self._epochs - self.done)
            for _ in range(count):
                next(epochs)
            self.done += count
            self.check(self._losses[self.done - 1])
            yield self.done

    def state(self) -> dict[str, Tensor]:
        """All that training changes."""
        state = {"weights": self.network.flat_weights, "mean": self._mean, "square": self._square}
        if self._running_sum is not None:
            state["running_sum"] = self._running_sum
        return state | {"losses": self._losses[: self.done]}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self.done = len(state["losses"])
        for name, own in self.state().items():
            own.copy_(state[name])
        self.network.epoch.fill_(self.done)
        self._steps.fill_(self.done * len(self.network.batches))

    def embed(self) -> Tensor:
        """The network's embedding, which the last step may have been the first to spoil."""
        embedding = self.network.embed()
        self.check(self.network.backend.kernels.inner(embedding, embedding))
        return embedding

    def history(self) -> dict[str, np.ndarray]:
        """The loss and each of its terms in every epoch: the mean of those before its steps."""
        losses = self._losses[: self.done].cpu().numpy()
        return {"loss": losses.sum(1)} | dict(zip(self.network.terms, losses.T, strict=True))

    def check(self, values: Tensor) -> None:
        if not values.isfinite().all():
            raise ValueError(
                f"Training diverged by epoch {self.done}: its numbers are no longer finite. "
                "Lower learning_rate, or scale the features down."
            )

    def _epoch(self) -> None:
        network, losses = self.network, []
        state = self._mean, self._square, self._running_sum, self._steps, self._adam
        for batch in range(len(network.batches)):
            losses.append(torch.stack(network.step(batch)))
            network.backend.ranks.sum(network.flat_gradients)
            network.backend.kernels.adam(network.flat_weights, network.flat_gradients, *state)
            self._steps += 1
        self._losses.index_copy_(0, network.epoch[None], torch.stack(losses).mean(0, keepdim=True))
        network.epoch += 1


def _repeat(epoch: Callable[[], None], device: torch.device, replay: bool = True) -> Iterator[None]:
    """Run one more epoch at each step. On a GPU, all but the first replay a CUDA graph."""
    epoch()  # It compiles the kernels and fills the pool of buffers, which a capture cannot do.
    yield
    if replay and device.type == "cuda" and not hook.timelines:  # A profile could not see into one.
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

"""Keep the epoch whose clusters score best, and say when training has stopped helping."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from fastgc.models import start
from fastgc.models.stable.judge import Cut, Judge
from fastgc.models.stable.smoothing import Smoothing
from fastgc.models.training import Trainer
from fastgc.operators import Dense

_FIRST_ROUNDS = 3


class Encoder(Protocol):
    def embed(self) -> Tensor: ...

    def embed_nodes(self, nodes: Tensor) -> Tensor: ...


def judged_rows(network: Encoder, judge: Judge) -> Tensor:
    return network.embed() if judge.nodes is None else network.embed_nodes(judge.nodes)


def first_cut(network: Encoder, smoothing: Smoothing) -> Cut:
    """The clusters of the untrained network."""
    z, generator = judged_rows(network, smoothing.judge), smoothing.problem.generator
    return smoothing.judge.best_cut(z, generator, _FIRST_ROUNDS, smoothing.cut)


class Choice(NamedTuple):
    epoch: int
    cut: Cut
    weights: Tensor


class Selection:
    """It looks after each of the trainer's runs of epochs, and when the result is asked for."""

    def __init__(
        self,
        trainer: Trainer,
        network: Encoder,
        smoothing: Smoothing,
        cut: Cut,
        patience: int | None,
    ) -> None:
        self._trainer, self._network, self._patience = trainer, network, patience
        self._judge, self._backend = smoothing.judge, smoothing.problem.backend
        self._filter = {
            "relation_weights": smoothing.weights.tolist(),
            "kernel": smoothing.kernel.shape,
            "depth": smoothing.kernel.depth,
            "whitening": smoothing.whitening,
        }
        self._seed = int(smoothing.problem.generator.integers(2**63))
        self._best = Choice(0, cut, trainer.network.flat_weights.clone())
        self._last = 0, self._best

    @property
    def has_stalled(self) -> bool:
        idle_looks = (self._trainer.done - self._best.epoch) // self._trainer.epochs_a_run
        return self._patience is not None and idle_looks >= self._patience

    def update(self) -> None:
        if self._trainer.done % self._trainer.epochs_a_run == 0:
            self._best = self.choice()

    def describe(self) -> dict[str, Any]:
        choice = self.choice()
        return self._filter | {"epoch": choice.epoch, "score": choice.cut.score}

    def choice(self) -> Choice:
        """That of a fit which ends now."""
        if self._last[0] != self._trainer.done:
            self._last = self._trainer.done, self._look()
        return self._last[1]

    def embed(self) -> Tensor:
        chosen, weights = self.choice().weights, self._trainer.network.flat_weights
        current = weights.clone()
        weights.copy_(chosen)
        embedding = self._trainer.embed()
        weights.copy_(current)
        return embedding

    def label(self, embedding: Tensor) -> Tensor:
        """The nearest of the chosen centres to each unit row."""
        backend, centers = self._backend, self.choice().cut.centers
        offsets, labels = centers.square().sum(1) / 2, []
        for rows in self._trainer.network.blocks:
            products = Dense(backend, start.unit_rows(backend, embedding[rows])) @ centers.T
            labels.append(products.sub_(offsets).argmax(1))
        return torch.cat(labels)

    def state(self) -> dict[str, Tensor]:
        epoch, (score, centers, labels), weights = self._best
        labels = self._judge.backend.ranks.join(labels)
        numbers = torch.tensor([epoch, score], dtype=torch.float64, device="cpu")
        return {"best": numbers, "centers": centers, "labels": labels, "best_weights": weights}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        epoch, score = state["best"].tolist()
        cut = Cut(score, state["centers"], self._judge.backend.ranks.own(state["labels"]))
        self._best = Choice(int(epoch), cut, state["best_weights"])
        if self._trainer.done % self._trainer.epochs_a_run == 0:
            self._last = self._trainer.done, self._best

    def _look(self) -> Choice:
        trainer, best = self._trainer, self._best
        z = judged_rows(self._network, self._judge)
        trainer.check(self._backend.kernels.inner(z, z))
        generator = np.random.default_rng([self._seed, trainer.done])
        cut = self._judge.best_cut(z, generator, 1, best.cut)
        if not cut.beats(best.cut):
            return best
        return Choice(trainer.done, cut, trainer.network.flat_weights.clone())

"""What SCGC and BTGF have in common: variants, presets, and the path from a network to labels."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from functools import partial
from os import PathLike
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from torch import Tensor

from fastgc.checks import check_choice
from fastgc.models.estimator import GraphClusterer, _number_by_size
from fastgc.models.problem import Problem
from fastgc.models.resuming import Resumable, RunFile
from fastgc.models.settings import Settings
from fastgc.models.stable.judge import Cut
from fastgc.models.stable.selection import Selection
from fastgc.models.stable.smoothing import Smoothing, choose_smoothing
from fastgc.models.training import Network, Trainer
from fastgc.ops.kmeans import kmeans_among
from fastgc.progress import progress_bar
from fastgc_kernels.arguments import AdamSettings


class Checkpoint:
    """What a `callback` sees of a fit. Nothing that it does with this changes the fit."""

    def __init__(
        self, trainer: Trainer, embed: Callable[[], Tensor], label: Callable[[Tensor], Tensor]
    ) -> None:
        self._trainer, self._embed_now, self._label = trainer, embed, label
        self.epoch = trainer.done
        """The number of epochs done, from 0."""

    def embedding(self) -> np.ndarray:
        """The `embedding_` of a fit that ends here."""
        return self._embed().cpu().numpy().copy()

    def labels(self) -> np.ndarray:
        """The `labels_` of a fit that ends here."""
        return (
            _number_by_size(self._label(self._embed()), self._trainer.network.backend.ranks)
            .cpu()
            .numpy()
        )

    def _embed(self) -> Tensor:
        if self._trainer.done != self.epoch:
            raise ValueError(
                f"Training has moved on from epoch {self.epoch}. "
                "Ask for the embedding or the labels inside the callback."
            )
        return self._embed_now()


AnySettings = TypeVar("AnySettings", bound=Settings)


@dataclass(eq=False, repr=False, kw_only=True)
class TrainedClusterer(GraphClusterer, Generic[AnySettings]):
    _VARIANTS: ClassVar[Mapping[str, Any]]
    _ALWAYS_SHOWN: ClassVar = ("variant",)  # Or ours might pass for the paper's.

    variant: str = "stable"
    epochs: int | None = None
    embedding_size: int | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    bias: bool | None = None
    batch_size: int | str | None = None
    patience: int | None = None
    checkpoint: str | PathLike[str] | None = None
    callback: Callable[[Checkpoint], object] | None = None

    @classmethod
    def preset(cls, name: str, **overrides: Any) -> Self:
        """The published settings for a data set. The variant is "released" unless overridden."""
        variant = overrides.setdefault("variant", "released")
        presets = cls._presets(variant)
        key = check_choice(name.lower() if isinstance(name, str) else name, "preset", presets)
        return cls(**presets[key] | overrides)

    def settings(self) -> AnySettings:
        """The values that a fit uses: the variant's, with this estimator's parameters on top."""
        defaults = self._VARIANTS[check_choice(self.variant, "variant", self._VARIANTS)]
        given = {field.name: getattr(self, field.name, None) for field in fields(defaults)}
        plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in given.items()}
        return replace(defaults, **{k: value for k, value in plain.items() if value is not None})

    def describe_variant(self) -> str:
        """The variant's name, and each setting that departs from it: "released (epochs=50)"."""
        used, own = vars(self.settings()), vars(self._VARIANTS[self.variant])
        departures = ", ".join(f"{k}={value!r}" for k, value in used.items() if value != own[k])
        return f"{self.variant} ({departures})" if departures else self.variant

    def _cluster(self, problem: Problem) -> tuple[Tensor, Tensor]:
        settings, variant, callback = self.settings(), self.describe_variant(), self.callback
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a function or None, not {callback!r}.")
        title, file = f"{type(self).__name__}, {variant}", None
        if self.checkpoint is not None:
            named = {"method": type(self).__name__, "variant": self.variant} | vars(settings)
            file = RunFile(self.checkpoint, problem, named, self.random_state is not None)
        with progress_bar(title, settings.epochs, self.verbose) as show:
            trainer, selection = self._prepare(problem, settings)
            with file or nullcontext():
                self._train(problem, trainer, selection, file, show)
            trainer.network.release()
            embedding = (selection or trainer).embed()
            if selection is None:
                labels = self._label(problem, trainer.network, embedding)
            else:
                labels = selection.label(embedding)
        self.history_, self.variant_ = trainer.history(), variant
        self.choices_ = {} if selection is None else selection.describe()
        return labels, embedding

    def _describe(self, problem: Problem) -> None:
        if self.choices_:
            weights = dict(zip(self.relations_, self.choices_["relation_weights"], strict=True))
            self.choices_["relation_weights"] = weights
            self.relations_ = [name for name, weight in weights.items() if weight]

    def _prepare(self, problem: Problem, settings: AnySettings) -> tuple[Trainer, Selection | None]:
        adam = AdamSettings(settings.learning_rate, settings.weight_decay)
        train = partial(
            Trainer, epochs=settings.epochs, adam=adam, running_sum=settings.running_sum
        )
        if not settings.closed_form_start:
            if problem.features is None:
                remedy = "Use variant='stable', or one process."
                problem.backend.ranks.refuse("A paper's variant without features", remedy)
            trainer, selection = train(self._network(problem, settings)), None
        else:
            width, depth = settings.width(problem.n_clusters), getattr(settings, "steps", None)
            smoothing = choose_smoothing(problem, width, depth)
            network, cut = self._stable_network(smoothing, settings)
            trainer = train(network)
            selection = Selection(trainer, network, smoothing, cut, settings.patience)
        problem.backend.free_buffers()
        return trainer, selection

    def _train(
        self,
        problem: Problem,
        trainer: Trainer,
        selection: Selection | None,
        file: RunFile | None,
        show: Callable[[int], None],
    ) -> None:
        parts: list[Resumable] = [trainer] if selection is None else [trainer, selection]
        if file is not None:
            file.restore(*parts)
        preview = partial(self._preview_labels, problem, trainer.network)
        results = (selection or trainer).embed, selection.label if selection else preview
        runs = trainer.run(singly=self.callback is not None)
        while True:
            if file is not None:
                file.keep(*parts)
            show(trainer.done)
            if self.callback is not None:
                self.callback(Checkpoint(trainer, *results))
            if (selection and selection.has_stalled) or next(runs, None) is None:
                return
            if selection is not None:
                selection.update()

    def _label(self, problem: Problem, network: Any, embedding: Tensor) -> Tensor:
        return kmeans_among(
            problem.backend.ranks, embedding, problem.n_clusters, problem.generator
        ).labels

    def _preview_labels(self, problem: Problem, network: Network, embedding: Tensor) -> Tensor:
        aside = replace(problem, generator=deepcopy(problem.generator))
        return self._label(aside, network, embedding)

    @classmethod
    @abstractmethod
    def _presets(cls, variant: str) -> dict[str, dict[str, Any]]: ...

    @abstractmethod
    def _network(self, problem: Problem, settings: AnySettings) -> Network:
        """The network as published, with random weights."""

    @abstractmethod
    def _stable_network(self, smoothing: Smoothing, settings: AnySettings) -> tuple[Any, Cut]:
        """The network that starts on the principal axes, and its clusters."""

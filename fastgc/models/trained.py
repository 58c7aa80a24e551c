"""What SCGC and BTGF have in common: variants, presets, and the path from a network to labels."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from torch import Tensor

from fastgc.checks import check_choice, check_count, check_positive
from fastgc.models.estimator import GraphClusterer, _number_by_size
from fastgc.models.problem import Problem
from fastgc.models.training import Network, Trainer
from fastgc.ops import kmeans
from fastgc.progress import progress_bar
from fastgc_kernels.arguments import AdamSettings


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A variant's values. An estimator's parameter of the same name overrides one, unless None."""

    epochs: int
    embedding_size: int | None
    """None is four times the number of clusters."""
    learning_rate: float
    weight_decay: float = 0.0
    bias: bool
    running_sum: bool = False
    closed_form_start: bool = False

    def __post_init__(self) -> None:
        check_count(self.epochs, "epochs", 0)
        if self.embedding_size is not None:
            check_count(self.embedding_size, "embedding_size")
        check_positive(self.learning_rate, "learning_rate")
        check_positive(self.weight_decay, "weight_decay", or_zero=True)
        for field in fields(self):
            if field.type is bool and not isinstance(value := getattr(self, field.name), bool):
                raise TypeError(f"{field.name} must be True or False, not {value!r}.")

    def width(self, n_clusters: int) -> int:
        return self.embedding_size or 4 * n_clusters


class Checkpoint:
    """What a `callback` sees of a fit. Nothing that it does with this changes the fit."""

    def __init__(self, trainer: Trainer, label: Callable[[Tensor], Tensor]) -> None:
        self._trainer, self._label = trainer, label
        self.epoch = trainer.done
        """The number of epochs done, from 0."""

    def embedding(self) -> np.ndarray:
        """The `embedding_` of a fit that ends here."""
        return self._embed().cpu().numpy().copy()

    def labels(self) -> np.ndarray:
        """The `labels_` of a fit that ends here."""
        return _number_by_size(self._label(self._embed())).cpu().numpy()

    def _embed(self) -> Tensor:
        if self._trainer.done != self.epoch:
            raise ValueError(
                f"Training has moved on from epoch {self.epoch}. "
                "Ask for the embedding or the labels inside the callback."
            )
        return self._trainer.embed()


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
        title = f"{type(self).__name__}, {variant}"
        with progress_bar(title, settings.epochs, self.verbose) as show:
            network = self._network(problem, settings)
            problem.backend.free_buffers()
            adam = AdamSettings(settings.learning_rate, settings.weight_decay)
            trainer = Trainer(network, settings.epochs, adam, settings.running_sum)
            preview = partial(self._preview_labels, problem, network)
            for done in trainer.run() if callback is None else trainer.run_singly():
                show(done)
                if callback is not None:
                    callback(Checkpoint(trainer, preview))
            embedding = trainer.embed()
            labels = self._label(problem, network, embedding)
        self.history_, self.variant_ = trainer.history(), variant
        return labels, embedding

    def _label(self, problem: Problem, network: Any, embedding: Tensor) -> Tensor:
        return kmeans(embedding, problem.n_clusters, random_state=problem.generator).labels

    def _preview_labels(self, problem: Problem, network: Network, embedding: Tensor) -> Tensor:
        aside = replace(problem, generator=deepcopy(problem.generator))
        return self._label(aside, network, embedding)

    @classmethod
    @abstractmethod
    def _presets(cls, variant: str) -> dict[str, dict[str, Any]]: ...

    @abstractmethod
    def _network(self, problem: Problem, settings: AnySettings) -> Network:
        """The network, with its starting weights."""

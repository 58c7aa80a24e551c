"""What SCGC and BTGF have in common: variants, presets, and the path from a network to labels."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from torch import Tensor

from fastgc.checks import check_choice, check_count, check_positive
from fastgc.models.estimator import GraphClusterer, Problem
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

    def width(self, n_clusters: int) -> int:
        return self.embedding_size or 4 * n_clusters


AnySettings = TypeVar("AnySettings", bound=Settings)


class TrainedClusterer(GraphClusterer, Generic[AnySettings]):
    variant: str
    _VARIANTS: ClassVar[Mapping[str, Any]]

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

    def _cluster(self, problem: Problem) -> tuple[Tensor, Tensor]:
        settings = self.settings()
        title = f"{type(self).__name__} ({self.variant})"
        with progress_bar(title, settings.epochs, self.verbose) as show:
            network = self._network(problem, settings)
            problem.backend.free_buffers()
            adam = AdamSettings(settings.learning_rate, settings.weight_decay)
            trainer = Trainer(network, settings.epochs, adam, settings.running_sum)
            for done in trainer.run():
                show(done)
            embedding = trainer.embed()
            labels = self._label(problem, network, embedding)
        self.history_ = trainer.history()
        return labels, embedding

    def _label(self, problem: Problem, network: Any, embedding: Tensor) -> Tensor:
        return kmeans(embedding, problem.n_clusters, random_state=problem.generator).labels

    @classmethod
    @abstractmethod
    def _presets(cls, variant: str) -> dict[str, dict[str, Any]]: ...

    @abstractmethod
    def _network(self, problem: Problem, settings: AnySettings) -> Network:
        """The network, with its starting weights."""

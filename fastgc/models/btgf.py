"""BTGF (Qian et al., "Upper Bounding Barlow Twins")."""

from dataclasses import replace
from typing import Any, ClassVar

from torch import Tensor

from fastgc.models import start
from fastgc.models.btgf_network import BTGFNetwork, BTGFSettings
from fastgc.models.estimator import Problem
from fastgc.models.trained import TrainedClusterer
from fastgc.models.training import Network
from fastgc.ops import kmeans
from fastgc.ops.learned_filter import LearnedFilter

_PRINTED = BTGFSettings(
    epochs=400,
    embedding_size=10,
    learning_rate=1e-2,
    weight_decay=1e-3,
    order=2,
    gamma=10.0,
    smooth_steps=0,
    bias=False,
    reduction="sum",
)
_RELEASED = replace(
    _PRINTED,
    smooth_steps=4,
    bias=True,
    loops="on_top",
    standardize=True,
    reduction="mean",
    cluster_loss="squared",
)
_PUBLISHED = {
    # Name: (clusters, order, gamma, smooth steps).
    "acm": (3, 2, 10.0, 4),
    "aminer": (4, 3, 100.0, 3),
    "dblp": (4, 3, 1000.0, 2),
    "amazon": (4, 1, 1.0, 2),
}


class BTGF(TrainedClusterer[BTGFSettings]):
    """Filter the features once for each relation, and train one autoencoder on all these views.

    A graph with one relation has one view, which the Barlow Twins loss pairs with itself: that
    only keeps the embedding's columns apart. Parameters left at None take the variant's value.
    The other parameters, and the attributes, are those of `SCGC`.

    Args:
        order: The power of the low-pass filter, the paper's k.
        gamma: How closely the learned filter follows the low-pass one.
        smooth_steps: Hops that smooth the features which the filter is learned from.
    """

    _VARIANTS: ClassVar = {
        "printed": _PRINTED,
        "released": _RELEASED,
        "stable": replace(
            _PRINTED,
            epochs=50,
            embedding_size=None,
            learning_rate=1e-3,
            bias=True,
            standardize=True,
            reduction="mean",
            loops="typical",
            closed_form_start=True,
        ),
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        variant: str = "stable",
        epochs: int | None = None,
        order: int | None = None,
        gamma: float | None = None,
        smooth_steps: int | None = None,
        embedding_size: int | None = None,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        relations: Any = None,
        random_state: Any = None,
        device: str = "auto",
        backend: str = "auto",
        dtype: str = "float32",
        precision: str = "full",
        verbose: bool = False,
    ) -> None:
        self.n_clusters, self.variant, self.epochs = n_clusters, variant, epochs
        self.order, self.gamma, self.smooth_steps = order, gamma, smooth_steps
        self.embedding_size, self.learning_rate = embedding_size, learning_rate
        self.weight_decay, self.relations = weight_decay, relations
        self.random_state, self.device, self.dtype = random_state, device, dtype
        self.backend, self.precision, self.verbose = backend, precision, verbose

    @classmethod
    def _presets(cls, variant: str) -> dict[str, dict[str, Any]]:
        # The paper's filter has no smoothing steps.
        names = ["n_clusters", "order", "gamma"] + ["smooth_steps"] * (variant != "printed")
        return {key: dict(zip(names, row, strict=False)) for key, row in _PUBLISHED.items()}

    def _working_values(self, problem: Problem) -> int:
        size, views = problem.n_nodes, len(problem.relations)
        inputs = 0 if problem.features is None else problem.features.shape[1]
        # The filter's factors, with a Gram matrix and its root in float64, and the embeddings.
        filters = (views + 4) * min(size, inputs) * inputs
        return filters + (4 * views + 9) * size * self.settings().width(problem.n_clusters)

    def _network(self, problem: Problem, settings: BTGFSettings) -> Network:
        shape = settings.order, settings.gamma, settings.smooth_steps, settings.loops
        filters = [LearnedFilter(relation, *shape) for relation in problem.relations]
        backend, features = problem.backend, problem.features
        if settings.closed_form_start:
            start_features = start.diffuse(problem, start.STEPS)
            views = [each.applied_to(backend, start_features.matrix) for each in filters]
            network = BTGFNetwork(problem, views, settings)
            width = settings.width(problem.n_clusters)
            network.start_from(start.principal_axes(start_features, width)[1])
        else:
            views = [each.applied_to(backend, features) for each in filters]
            network = BTGFNetwork(problem, views, settings)
            network.start_at_random()
        return network

    def _label(self, problem: Problem, network: BTGFNetwork, embedding: Tensor) -> Tensor:
        centers = network.weights.get("centers")
        if self.settings().closed_form_start:
            return super()._label(problem, network, start.unit_rows(problem.backend, embedding))
        if centers is None:
            return super()._label(problem, network, embedding)
        return kmeans(embedding, problem.n_clusters, init=centers, max_iter=0).labels

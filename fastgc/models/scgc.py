"""SCGC (Liu et al., "Simple Contrastive Graph Clustering")."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from fastgc.models.augmentation import augmented_hop
from fastgc.models.batches import block_rows
from fastgc.models.problem import Problem
from fastgc.models.scgc_ablations import LayeredNetwork, Unencoded
from fastgc.models.scgc_network import SCGCNetwork, SCGCSettings
from fastgc.models.stable.judge import Cut
from fastgc.models.stable.selection import first_cut
from fastgc.models.stable.smoothing import Smoothing, stable_values
from fastgc.models.trained import TrainedClusterer
from fastgc.models.training import Network
from fastgc.operators import Operator, Product, as_operator, power

_PRINTED = SCGCSettings(epochs=400, embedding_size=500, learning_rate=1e-3, steps=2, bias=False)
_PUBLISHED = {
    # Name: (clusters, steps, learning rate).
    "cora": (7, 2, 1e-3),
    "citeseer": (6, 2, 5e-5),
    "amap": (8, 5, 1e-5),
    "bat": (4, 3, 1e-3),
    "eat": (4, 5, 1e-3),
    "uat": (4, 3, 1e-3),
    "corafull": (70, 2, 1e-4),
}


@dataclass(eq=False, repr=False, kw_only=True)
class SCGC(TrainedClusterer[SCGCSettings]):
    """Train two linear encoders of smoothed features to predict the edges, then run k-means.

    Several relations are merged: the filter is the mean of theirs, and so is the loss, weighted
    so that each relation's edges pull equally hard in total. Parameters left at None take the
    variant's value.

    Args:
        variant: "printed" is the paper's equations, "released" the authors' program, and
            "stable" ours, which chooses its filter, restart and epoch by a label-free score.
        epochs: The passes over all nodes. The stable variant may stop sooner.
        patience: The stable variant is scored about every ten steps, and stops when this many
            scores in a row are no better.
        batch_size: The nodes for each step, or "full" for all. "auto", the stable variant's
            value, is "full" up to 131,072 nodes and 65,536 beyond.
        checkpoint: A file that training is saved to, and that it resumes from if it exists.
        steps: The hops of the filter, the paper's t. In the stable variant, their mean.
        noise: The deviation of the noise on the second view, the paper's σ.
        bias: Whether the linear layers have biases.
        running_sum: Never clear the gradients, as the authors' program does.
        layers: Of each encoder, with ReLU between. 0 clusters the smoothed features, untrained.
        shared_encoders: Give both views the same weights.
        augmentation: Smooth the second view over another graph: "drop_edges" or "add_edges"
            changes 10% of the edges, and "diffusion" is PageRank with a teleport rate of 0.2.
        callback: Called with a `Checkpoint` before the first epoch and after each one.
        relations: The names of the relations to use. By default, all but those that are empty,
            almost complete, or a union of others.

    Attributes:
        labels_: Each node's cluster, numbered from the largest.
        embedding_: The rows that were clustered.
        history_: The loss and its terms by name, with one value for each epoch.
        variant_: The variant's name, and each setting that departs from it.
        choices_: What the stable variant chose, and its score. It is empty for the others.
        relations_: The names of the relations used.
    """

    _VARIANTS: ClassVar = {
        "printed": _PRINTED,
        "released": replace(_PRINTED, steps=3, bias=True, running_sum=True),
        "stable": SCGCSettings(
            epochs=60,
            embedding_size=None,
            learning_rate=1e-3,
            steps=None,
            bias=True,
            closed_form_start=True,
            batch_size="auto",
            patience=3,
        ),
    }

    steps: int | None = None
    noise: float | None = None
    running_sum: bool | None = None
    layers: int | None = None
    shared_encoders: bool | None = None
    augmentation: str | None = None

    def settings(self) -> SCGCSettings:
        settings = super().settings()
        return settings if settings.layers else replace(settings, epochs=0)

    @classmethod
    def _presets(cls, variant: str) -> dict[str, dict[str, Any]]:
        names = "n_clusters", "steps", "learning_rate"
        presets = {key: dict(zip(names, row, strict=True)) for key, row in _PUBLISHED.items()}
        if variant == "released":
            presets["cora"]["steps"] = 3
        return presets

    def _working_values(self, problem: Problem) -> int:
        settings, size = self.settings(), problem.n_rows
        width = settings.width(problem.n_clusters)
        inputs = size if problem.features is None else problem.features.shape[1]
        # A block's embeddings and gradients or, if there are several, ÂZ and one view besides.
        rows = min(size, block_rows(problem.backend, size, 6 * width))
        training = 6 * width * rows + 3 * width * size * (rows < size)
        if settings.closed_form_start:
            return stable_values(problem, 1, training)
        # At most, the rows stay whole beside the filter's hops and five copies of both encoders.
        return (12 * size + 10 * inputs) * width

    def _stable_network(
        self, smoothing: Smoothing, settings: SCGCSettings
    ) -> tuple[SCGCNetwork, Cut]:
        network = SCGCNetwork(smoothing.problem, smoothing.features, settings)
        network.start_from(smoothing.axes)
        return network, first_cut(network, smoothing)

    def _network(self, problem: Problem, settings: SCGCSettings) -> Network:
        assert settings.steps is not None
        if not settings.layers and problem.features is None:
            raise ValueError("layers=0 clusters the smoothed features, but the graph has none.")
        if settings.augmentation in ("drop_edges", "add_edges"):
            problem.backend.ranks.refuse(f"augmentation={settings.augmentation!r}")
        features = _smooth(problem, augmented_hop(problem, "none"), settings.steps)
        if not settings.layers:
            return Unencoded(features)
        if settings.is_ablation:
            second = features
            if settings.augmentation != "none":
                hop = augmented_hop(problem, settings.augmentation)
                second = _smooth(problem, hop, settings.steps)
            return LayeredNetwork(problem, (features, second), settings)
        network = SCGCNetwork(problem, features, settings)
        for weights in network.weights.values():
            network.randomize(weights, features.shape[1], problem.generator)
        return network


def _smooth(problem: Problem, hop: Operator, steps: int) -> Operator:
    smoothed: Operator = power(hop, steps)
    if problem.features is not None:
        smoothed = Product(smoothed, as_operator(problem.backend, problem.features))
    return smoothed.cheapest()

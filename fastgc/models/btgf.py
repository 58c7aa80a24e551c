"""BTGF (Qian et al., "Upper Bounding Barlow Twins")."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

from torch import Tensor

from fastgc.matrices import Matrix
from fastgc.models.batches import block_rows
from fastgc.models.btgf_network import BTGFNetwork, BTGFSettings
from fastgc.models.problem import Problem
from fastgc.models.stable.judge import Cut, cluster_means
from fastgc.models.stable.selection import first_cut, judged_rows
from fastgc.models.stable.smoothing import Smoothing, stable_values
from fastgc.models.trained import TrainedClusterer
from fastgc.models.training import Network
from fastgc.operators import Dense, Operator, Product, Ridge, Sum, as_operator, graph_filter, power
from fastgc.ops.kmeans import kmeans_among
from fastgc.ops.learned_filter import LearnedFilter
from fastgc.relation import Relation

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
    view_reduction="mean",
    ordered_pairs=True,
)
_RELEASED = replace(
    _PRINTED,
    smooth_steps=4,
    bias=True,
    loops="on_top",
    standardize=True,
    reduction="mean",
    view_reduction="sum",
    ordered_pairs=False,
    cluster_loss="squared",
    fresh_centers=True,
    cluster_each_view=True,
)
# Student's t has a fixed width, within which unit rows would all look alike.
_START_SCALE = 4.0
_PUBLISHED = {
    # Name: (clusters, order, gamma, smooth steps).
    "acm": (3, 2, 10.0, 4),
    "aminer": (4, 3, 100.0, 3),
    "dblp": (4, 3, 1000.0, 2),
    "amazon": (4, 1, 1.0, 2),
}


@dataclass(eq=False, repr=False, kw_only=True)
class BTGF(TrainedClusterer[BTGFSettings]):
    """Filter the features once for each relation, and train one autoencoder on all these views.

    A graph with one relation has one view, which the Barlow Twins loss pairs with itself: that
    only keeps the embedding's columns apart. Parameters left at None take the variant's value.
    The other parameters, and the attributes, are those of `SCGC`.

    Args:
        order: The power of the low-pass filter, the paper's k.
        gamma: How closely the learned filter follows the low-pass one.
        smooth_steps: Hops that smooth the features which the filter is learned from.
        filter: "learned", or one that the paper compares it with: "low_pass", "mix_pass", "none".
        loops: "one" gives every node a self loop of weight 1, "on_top" adds that to the input's
            own loops, and "typical" gives it the mean weight of an edge.
        standardize: Barlow Twins compares correlations of columns, and not their cosines.
        ordered_pairs: Barlow Twins counts each pair of views twice, as Eq. 12 does.
        reduction: The "sum" or the "mean" over nodes, of the cosine error and the KL divergence.
        view_reduction: The "sum" or the "mean" of the views' cosine errors.
        cluster_loss: "kl" is KL(P‖Q) with P fixed, and "squared" the mean of (Q − P)².
        fresh_centers: Find the centres by k-means in every epoch, and do not train them.
        cluster_each_view: Add a clustering loss for each view to that of their concatenation.
        reconstruction_weight, decorrelation_weight, clustering_weight: Of the three losses.
    """

    _VARIANTS: ClassVar = {
        "printed": _PRINTED,
        "released": _RELEASED,
        "stable": replace(
            _PRINTED,
            epochs=60,
            embedding_size=None,
            learning_rate=4e-3,
            weight_decay=0.0,
            order=1,
            bias=True,
            standardize=True,
            reduction="mean",
            view_reduction="sum",
            ordered_pairs=False,
            loops="typical",
            closed_form_start=True,
            batch_size="auto",
            patience=3,
        ),
    }

    order: int | None = None
    gamma: float | None = None
    smooth_steps: int | None = None
    filter: str | None = None
    loops: str | None = None
    standardize: bool | None = None
    ordered_pairs: bool | None = None
    reduction: str | None = None
    view_reduction: str | None = None
    cluster_loss: str | None = None
    fresh_centers: bool | None = None
    cluster_each_view: bool | None = None
    reconstruction_weight: float | None = None
    decorrelation_weight: float | None = None
    clustering_weight: float | None = None

    @classmethod
    def _presets(cls, variant: str) -> dict[str, dict[str, Any]]:
        # The paper's filter has no smoothing steps.
        names = ["n_clusters", "order", "gamma"] + ["smooth_steps"] * (variant != "printed")
        return {key: dict(zip(names, row, strict=False)) for key, row in _PUBLISHED.items()}

    def _working_values(self, problem: Problem) -> int:
        settings, size, views = self.settings(), problem.n_rows, len(problem.relations)
        width = settings.width(problem.n_clusters)
        if settings.closed_form_start:
            row_values = (4 * views + 3) * (width + 1)
            block = row_values * min(size, block_rows(problem.backend, size, row_values))
            return stable_values(problem, views, block + views * width * size)
        inputs = 0 if problem.features is None else problem.features.shape[1]
        # The filter's factors, with a Gram matrix and its root in float64, and the embeddings.
        filters = (views + 4) * min(size, inputs) * inputs
        return filters + (4 * views + 9) * size * width

    def _network(self, problem: Problem, settings: BTGFSettings) -> Network:
        is_wide = problem.features is not None and problem.features.shape[1] >= problem.n_nodes
        if settings.filter == "learned" and is_wide:
            problem.backend.ranks.refuse("The learned filter of as many features as nodes")
        network = BTGFNetwork(problem, _views(problem, problem.features, settings), settings)
        network.start_at_random()
        return network

    def _stable_network(
        self, smoothing: Smoothing, settings: BTGFSettings
    ) -> tuple[BTGFNetwork, Cut]:
        problem, x = smoothing.problem, smoothing.features
        if settings.filter == "learned":
            views = [_learned_view(each, x, settings) for each in problem.relations]
        else:
            views = [view.to_dense() for view in _views(problem, x.matrix, settings)]
        network = BTGFNetwork(problem, views, settings)
        network.start_from(_START_SCALE * smoothing.axes)
        cut = first_cut(network, smoothing)
        means = partial(
            cluster_means, smoothing.judge.backend, labels=cut.labels, k=problem.n_clusters
        )
        network.place_centers(judged_rows(network, smoothing.judge), means)
        return network, cut

    def _label(self, problem: Problem, network: BTGFNetwork, embedding: Tensor) -> Tensor:
        centers = network.weights.get("centers")
        if centers is None:
            return super()._label(problem, network, embedding)
        return kmeans_among(problem.backend.ranks, embedding, centers, max_iter=0).labels


def _learned_view(relation: Relation, x: Dense, settings: BTGFSettings) -> Dense:
    """KX = X − (I − Π)(I − φ)X. Principal components are tame enough to need no float64."""
    backend, shape = x.backend, (settings.order, settings.gamma, settings.smooth_steps)
    learned = LearnedFilter(relation, *shape, settings.loops)
    basis = Dense(backend, learned.smooth(backend) @ x.matrix) if settings.smooth_steps else x
    view = backend.aligned(*x.shape)
    learned.high_pass(backend).apply(x.matrix, view)
    backend.free_buffers()
    residual = Ridge(basis, settings.gamma).fit(view).residual
    backend.kernels.combine(residual, view, -1.0, x.matrix)
    return Dense(backend, view)


def _views(
    problem: Problem, features: "Matrix | Tensor | None", settings: BTGFSettings
) -> list[Operator]:
    """The features, filtered over each relation."""
    backend, relations = problem.backend, problem.relations
    if settings.filter == "learned":
        shape = settings.order, settings.gamma, settings.smooth_steps, settings.loops
        return [LearnedFilter(each, *shape).applied_to(backend, features) for each in relations]
    names = ["low_pass"] + ["high_pass"] * (settings.filter == "mix_pass")
    order, views = 0 if settings.filter == "none" else settings.order, []
    for relation in relations:
        hops = [graph_filter(backend, relation, name, settings.loops) for name in names]
        view: Operator = Sum(*(power(hop, order) for hop in hops))
        if features is not None:
            view = Product(view, as_operator(backend, features)).cheapest()
        views.append(view)
    return views

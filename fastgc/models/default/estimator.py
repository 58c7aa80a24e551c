"""The estimator: it decides which data to trust, and reports what it found."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from torch import Tensor

from fastgc.checks import check_positive
from fastgc.models import large
from fastgc.models.default import significance
from fastgc.models.default.ensemble import DEPTHS, Clustering, run_ensemble
from fastgc.models.default.evidence import count_clusters, one_hot
from fastgc.models.default.markers import find_markers
from fastgc.models.estimator import GraphClusterer
from fastgc.models.feature_scaling import within_range
from fastgc.models.problem import Problem
from fastgc.models.start import Signal
from fastgc.progress import progress_bar

_MOST_AUTOMATIC_CLUSTERS = 64
# A relation that agrees with the clusters this little, beside the best one, is noise.
_NOISE_SHARE = 0.25
# So few features may not tell all clusters apart, where the edges alone would.
_FEW_COLUMNS = 8

Run = Callable[[Problem, Signal, np.ndarray], Clustering]


def cluster(
    graph: Any, n_clusters: int | str = "auto", *, features: Any = None, **options: Any
) -> np.ndarray:
    """Each node's cluster, by `FastGC` with these options."""
    return FastGC(n_clusters, **options).fit_predict(graph, features=features)


@dataclass(eq=False, repr=False)
class FastGC(GraphClusterer):
    """Cluster any attributed graph, with no labels, no tuning and no training.

    It smooths the features to several depths, clusters each result in several ways, scores the
    candidates by how well features and neighbours agree, and lets them vote.

    Args:
        n_clusters: A number, or "auto" to take the one that scores best.
        depth: The mean number of hops to smooth over. By default several are tried.
        relation_weights: `{name: weight}` for the relations to use. By default they are found.
        relations: The names of the relations to choose among, as for `SCGC`.

    Attributes:
        labels_: Each node's cluster, numbered from the largest.
        confidence_: For each node, the support for its cluster, from 0 to 1.
        embedding_: The rows that the best candidate clustered.
        depth_: That candidate's depth. It is 0 when the edges were not used.
        n_clusters_: The number of clusters.
        scores_: `{k: score}` for each number of clusters that was tried.
        relation_weights_: `{name: weight}`. They add up to 1, or are all 0.
        relations_: The names of the relations whose weight is not 0.
        used_features_: False if there are none, or if they are unrelated to a clear graph.
        markers_: For each cluster, up to ten (feature column, correlation) pairs.
        has_structure_: False if noise would have given clusters as good as these.
    """

    n_clusters: int | str = "auto"
    _: KW_ONLY
    depth: float | None = None
    relation_weights: Mapping[str, float] | None = None

    def _evidence(self) -> tuple[dict[str, float], bool]:
        return self.relation_weights_, self.used_features_

    def _most_clusters(self, n_nodes: int) -> int:
        if self.n_clusters == "auto":
            return min(_MOST_AUTOMATIC_CLUSTERS, max(n_nodes // 4, min(n_nodes, 2)))
        return super()._most_clusters(n_nodes)

    def _relation_names(self) -> Any:
        if self.relation_weights is None:
            return self.relations
        if self.relations is not None or not isinstance(self.relation_weights, Mapping):
            raise ValueError("Give relation_weights as {name: weight}, and leave relations out.")
        return list(self.relation_weights)

    def _working_values(self, problem: Problem) -> int:
        k, features = problem.n_clusters, problem.features
        # The signal, two hops, each depth and its unit rows, then every projection and candidate.
        choosing = min(problem.n_rows, large.MOST_WHOLE) * (128 * (5 + len(DEPTHS)) + 32 * k)
        if not large.is_large(problem.n_nodes):
            return choosing
        # The signal and what it is made from, then the embedding and two memberships.
        width = max(128, 2 * k)
        if isinstance(features, np.ndarray):
            width = features.shape[1] + width * (features.shape[1] >= width)
        return choosing + problem.n_rows * (width + max(3 * k + 48, width * (features is None)))

    def _cluster(self, problem: Problem) -> tuple[Tensor, Tensor]:
        depths = DEPTHS if self.depth is None else [check_positive(self.depth, "depth", True)]
        problem = problem.in_plain_units()
        with progress_bar("FastGC", 2 * len(depths), self.verbose) as show:
            steps = count(1)
            run = partial(
                run_ensemble,
                depths=depths,
                choose_k=self.n_clusters == "auto",
                advance=lambda: show(next(steps)),
            )
            found, self.used_features_, self.has_structure_ = self._choose_data(problem, run)
        self.confidence_ = found.confidence.cpu().numpy()
        self.depth_, self.scores_ = found.depth, found.scores
        self._weights = found.weights / (found.weights.sum() or 1)
        return found.labels, found.embedding

    def _describe(self, problem: Problem) -> None:
        self.n_clusters_ = count_clusters(problem.backend, self.labels_)
        ranks = problem.backend.ranks
        features = None if problem.features is None else within_range(problem.features, ranks)
        self.markers_ = find_markers(features, self.labels_, ranks)
        self.relation_weights_ = dict(zip(self.relations_, self._weights.tolist(), strict=True))
        self.relations_ = [name for name, weight in self.relation_weights_.items() if weight]

    def _choose_data(self, problem: Problem, run: Run) -> tuple[Clustering, bool, bool]:
        """The clustering, whether it used the features, and whether it is more than noise.

        Features and edges are used together where they are related. If not, one of them is noise
        or tells another story, so the edges are tried alone, and then the features.
        """
        weights, by_hand = self._prior_weights(problem), self.relation_weights is not None
        if problem.features is None:
            if by_hand and not weights.any():
                raise ValueError(
                    "relation_weights are all 0, and there are no features. Raise one."
                )
            found, clear = _by_edges(problem, weights, by_hand, run)
            return found, False, clear
        signal = Signal(problem)
        test = partial(significance.links_similar_nodes, problem, signal=signal)
        related = weights * [test(relation) for relation in problem.relations]
        by_edges = None
        if related.any():
            weights = weights if by_hand else related
            if signal.matrix.shape[1] <= _FEW_COLUMNS:
                by_edges, clear = _by_edges(problem, weights, by_hand, run)
                if clear and significance.accounts_for_features(
                    problem, signal, by_edges.labels, weights
                ):
                    return by_edges, False, True
            return run(problem, signal, weights), True, True
        if weights.any():
            by_edges, clear = _by_edges(problem, weights, by_hand, run)
            if clear:
                return by_edges, False, clear
        found = run(problem, signal, related)
        clear = significance.beats_one_cloud(
            problem, signal, count_clusters(problem.backend, found.labels)
        )
        return (found, True, clear) if clear or by_edges is None else (by_edges, False, False)

    def _prior_weights(self, problem: Problem) -> np.ndarray:
        if self.relation_weights is None:
            return np.array([significance.capacity(relation) for relation in problem.relations])
        given = self.relation_weights.items()
        return np.array(
            [check_positive(w, f"relation_weights[{name!r}]", True) for name, w in given]
        )


def _by_edges(
    problem: Problem, weights: np.ndarray, by_hand: bool, run: Run
) -> tuple[Clustering, bool]:
    """Cluster without features, again if a relation proves to be noise, and test the result."""
    problem = replace(problem, features=None)
    found = run(problem, Signal(problem, weights), weights)
    members = one_hot(problem.backend, found.labels, count_clusters(problem.backend, found.labels))
    agreements = [significance.edge_agreement(problem, each, members) for each in problem.relations]
    kappas = np.array([each.kappa for each in agreements]) * (weights > 0)
    kept = weights * (kappas >= _NOISE_SHARE * kappas.max())
    if not by_hand and (kept != weights).any():
        return _by_edges(problem, kept, by_hand, run)
    tested = zip(problem.relations, agreements, strict=True)
    return found, any(significance.beats_a_random_graph(*each, members.shape[1]) for each in tested)

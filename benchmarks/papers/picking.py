"""Label-picking as the authors did it: the best of many clusterings, by the true classes."""

import numpy as np
import scipy.sparse as sp
import torch

import fastgc
from fastgc import metrics, ops
from fastgc.models.trained import Checkpoint

_SCGC_DRAWS = 20
_LEAST_MOVE = 0.01
_MOST_STEPS = 500


def authors_kmeans(
    x: torch.Tensor, k: int, draws: int, generator: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """The last assignment and the centres that it gives, by the k-means of both programs.

    It starts from k random rows: of several draws, those nearest the mean. It stops once the
    centres move less than a fixed distance, which on a narrow embedding is long before they settle.
    """
    mean = x.mean(0)
    x = x - mean
    starts = (x[generator.choice(len(x), k, replace=False)] for _ in range(draws))
    centers = min(starts, key=torch.linalg.norm)
    for _ in range(_MOST_STEPS):
        labels = torch.addmm(centers.square().sum(1), x, centers.T, alpha=-2).argmin(1)
        members = torch.nn.functional.one_hot(labels, k).T.to(x.dtype)
        sizes, previous = members.sum(1, keepdim=True), centers
        centers = (members @ x / sizes).where(sizes > 0, previous)
        if (centers - previous).norm(dim=1).sum() < _LEAST_MOVE:
            break
    return labels, centers + mean


class Picker:
    """A callback that scores the clusterings which the authors' programs score.

    SCGC's are one k-means of the smoothed features, and one after epochs 1, 11, 21 and so on.
    BTGF's are the nearest centres at the start of every epoch.
    """

    def __init__(self, graph: fastgc.Graph, model: fastgc.SCGC | fastgc.BTGF, seed: int) -> None:
        self._classes, self._n_clusters = graph.labels, model.n_clusters
        self._generator, self._best = np.random.default_rng([seed, 1]), None
        self.accuracies: list[float] = []
        settings = model.settings()
        self._is_scgc = isinstance(model, fastgc.SCGC)
        if self._is_scgc:
            self._epochs, self._has_centers = range(1, settings.epochs + 1, 10), False
            features = torch.tensor(sp.csr_array(graph.features).toarray(), dtype=torch.float32)
            self._offer(self._cluster(ops.propagate(graph, features, settings.steps)))
        else:
            self._epochs = range(max(settings.epochs, 1))
            self._has_centers = not settings.fresh_centers

    def __call__(self, checkpoint: Checkpoint) -> None:
        if checkpoint.epoch not in self._epochs:
            return
        if self._has_centers:
            self._offer(checkpoint.labels())
        else:
            self._offer(self._cluster(torch.from_numpy(checkpoint.embedding())))

    def scores(self) -> dict[str, float]:
        """All four, of the clustering with the best ACC."""
        return metrics.scores(self._classes, self._best)

    def _cluster(self, x: torch.Tensor) -> np.ndarray:
        labels, centers = authors_kmeans(
            x, self._n_clusters, _SCGC_DRAWS if self._is_scgc else 1, self._generator
        )
        return (labels if self._is_scgc else torch.cdist(x, centers).argmin(1)).numpy()

    def _offer(self, labels: np.ndarray) -> None:
        self.accuracies.append(metrics.accuracy(self._classes, labels))
        if self.accuracies[-1] == max(self.accuracies):
            self._best = labels

"""k-means to the same inertia, beside scikit-learn and faiss, all with ten starts."""

from functools import cache, partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.cluster import KMeans

from fastgc import ops
from fastgc.bench.case import Call, Contest, Setup, ready
from fastgc.bench.timing import clock

_STARTS = 10
_SAME = 1e-3
"""Inertias within this share count as the same."""
_FAISS_STARTS = {"RANDOM": "random", "KMEANS_PLUS_PLUS": "k-means++"}
_FAISS_EFFORTS = ((256, 25), (1024, 25), (None, 300))
"""Rows sampled for each centre, and steps: from faiss's default upwards."""


def kmeans_contest(setup: Setup, points: Any, k: int) -> Contest:
    """Every side returns labels, and is judged by the inertia around their means."""
    x = np.array(points.toarray() if sp.issparse(points) else points, np.float32)
    tensor = torch.from_numpy(x).to(setup.device)

    def ours() -> Any:
        return ops.kmeans(tensor, k, n_init=_STARTS, random_state=0).labels

    def inertia(labels: Any) -> float:
        labels = torch.as_tensor(labels).cpu().long()
        sums = torch.zeros(k, x.shape[1], dtype=torch.float64).index_add_(0, labels, centered())
        between = sums.square().sum(1) / labels.bincount(minlength=k).clamp(min=1)
        return float(centered().square().sum() - between.sum())

    @cache
    def centered() -> torch.Tensor:
        return torch.from_numpy(x - x.mean(0, dtype=np.float64))

    def with_faiss() -> Call:
        """Its quickest setting that reaches our inertia, or else the one that comes closest."""
        import faiss

        def fit(start: str, sample: int | None, steps: int) -> np.ndarray:
            solver = faiss.Kmeans(x.shape[1], k, niter=steps, nredo=_STARTS, seed=0)
            solver.cp.init_method = getattr(faiss, f"ClusteringInitMethod_{start}")
            solver.cp.min_points_per_centroid = 1
            solver.cp.max_points_per_centroid = sample or len(x)
            solver.cp.early_stop_threshold = 1e-5
            solver.train(x)
            return solver.assign(x)[1]

        goal, trials = inertia(ours()) * (1 + _SAME), {}
        for start in _FAISS_STARTS:
            for sample, steps in _FAISS_EFFORTS:
                seconds, labels = clock("cpu", partial(fit, start, sample, steps))
                trials[start, sample, steps] = max(inertia(labels) - goal, 0), seconds
                if inertia(labels) <= goal:
                    break
        best = min(trials, key=trials.__getitem__)
        choices["faiss"] = f"{_FAISS_STARTS[best[0]]}, {best[1] or 'all'} rows a centre"
        return partial(fit, *best)

    choices: dict[str, str] = {}
    return Contest(
        {"fastgc": ready(ours)},
        {
            "scikit-learn": ready(KMeans(k, n_init=_STARTS, random_state=0).fit_predict, x),
            "faiss": with_faiss,
        },
        error=lambda ours, theirs: inertia(ours) / max(inertia(theirs), 1e-30) - 1,
        tolerance=5 * _SAME,  # The best of ten starts still varies a little by chance.
        scores=lambda labels: {"inertia": inertia(labels)},
        facts={"rows": len(x), "width": x.shape[1], "clusters": k},
        choices=choices,
    )

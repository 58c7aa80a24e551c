"""k-means, with greedy k-means++ starts that all run in the same passes over the data."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastgc.backends import Backend
from fastgc.checks import check_count, check_n_clusters, check_positive, make_generator
from fastgc.ops._arguments import backend_for, check_same
from fastgc.ops._autograd import Backward, adjacent, differentiable
from fastgc_kernels.arguments import Csr


class KMeansResult(NamedTuple):
    labels: Tensor
    centers: Tensor
    inertia: Tensor


def kmeans(
    x: Tensor,
    n_clusters: int,
    *,
    n_init: int = 10,
    max_iter: int = 300,
    tol: float = 1e-4,
    init: Tensor | None = None,
    random_state: Any = None,
    backend: str = "auto",
) -> KMeansResult:
    """The best of `n_init` runs of Lloyd's algorithm, or one run from the centres `init`.

    A run ends when the centres' squared moves add up to at most `tol` times the columns' mean
    variance. Each row gets its nearest centre, and no cluster is empty unless there are too few
    distinct rows. The centres and the inertia are differentiable, with the labels held fixed.
    """
    chosen = backend_for(backend, x=x, **({} if init is None else {"init": init}))
    k = check_n_clusters(n_clusters, len(x))
    limits = check_count(max_iter, "max_iter", 0), check_positive(tol, "tol", or_zero=True)
    solver = KMeans(chosen, adjacent(x))
    if init is None:
        starts = solver.seed(k, check_count(n_init, "n_init"), make_generator(random_state))
    else:
        check_same("shapes", init=tuple(init.shape), expected=(k, x.shape[1]))
        if not init.isfinite().all():
            raise ValueError("init must be finite, but holds NaN or infinity.")
        starts = init.detach()[None]
    labels, centers, _ = solver.refine(starts, *limits)
    one_hot = Csr(torch.arange(len(x) + 1, device=x.device), labels.int(), None, k)

    def forward(x: Tensor) -> tuple[tuple[Tensor, Tensor], Backward]:
        # Distances from expanded squares are good enough to rank runs, but not to report.
        residual = chosen.empty(*x.shape)
        chosen.kernels.spmm(one_hot, centers, residual, -1.0, x)

        def backward(for_centers: Tensor, for_inertia: Tensor) -> list[Tensor]:
            sizes = one_hot.indices.bincount(minlength=k).clamp(min=1)
            gradient = residual * (2 * for_inertia)
            chosen.kernels.spmm(one_hot, for_centers / sizes[:, None], gradient, 1.0, gradient)
            return [gradient]

        return (centers, chosen.kernels.inner(residual, residual).to(x.dtype)), backward

    return KMeansResult(labels, *differentiable(forward, x))


class KMeans:
    """The rows of one matrix, prepared for any number of runs."""

    def __init__(self, backend: Backend, x: Tensor) -> None:
        kernels, (size, width) = backend.kernels, x.shape
        self._backend, self._x = backend, x
        # Distances are expanded into products, which cancel far from the origin, and overflow.
        self._mean = (kernels.column_sums(x) / size).to(x.dtype)
        centered = backend.aligned(size, width)
        kernels.combine(x, centered, 1.0, self._mean.expand(size, width), -1.0)
        variance = float(kernels.inner(centered, centered)) / x.numel()
        if not math.isfinite(variance):
            raise ValueError("x must be finite for k-means, but holds NaN or infinity.")
        self._unit = 1.0
        if variance and not 1e-12 < variance < 1e12:
            self._unit = 2.0 ** round(math.log2(variance) / 2)
            kernels.combine(centered, centered, 1 / self._unit)
        self._variance = variance / self._unit**2
        self._points = kernels.kmeans_pack(centered)

    def seed(self, k: int, runs: int, generator: np.random.Generator) -> Tensor:
        """Starting centres (runs × k × d): each is the best of a few drawn by squared distance."""
        kernels, points, device = self._backend.kernels, self._points, self._backend.device
        fractions = torch.from_numpy(generator.random((k, runs, 2 + int(math.log(k))))).to(device)
        chosen = [torch.from_numpy(generator.integers(len(self._x), size=(runs, 1))).to(device)]
        closest = self._backend.aligned(runs, len(self._x)).fill_(math.inf)
        for step in range(1, k):
            kernels.kmeans_try(points, points.rows[chosen[-1]], closest, True)
            candidates = kernels.kmeans_draw(closest, fractions[step])
            inertias = kernels.kmeans_try(points, points.rows[candidates], closest, False)
            chosen.append(candidates.gather(1, inertias.argmin(1, keepdim=True)))
        return self._x[torch.cat(chosen, 1)]

    def refine(self, starts: Tensor, max_iter: int = 300, tol: float = 1e-4) -> KMeansResult:
        """Run Lloyd's algorithm from each set of centres, and return the best result."""
        backend, (runs, k, width), size = self._backend, starts.shape, len(self._x)
        centers = ((starts - self._mean) / self._unit).contiguous()
        labels, distances = backend.empty(runs, size).fill_(-1), backend.empty(runs, size)
        sums = backend.in_float64().empty(runs, k, width + 1).zero_()
        finished = []
        for remaining in range(max_iter, -1, -1):
            backend.kernels.kmeans_assign(self._points, centers, labels, sums, distances)
            moved = (sums[..., :width] / sums[..., width:]).to(backend.dtype)
            moves = (moved - centers).square_().sum((1, 2)).tolist()
            going = []
            for run, move in enumerate(moves):
                if not math.isfinite(move):  # An empty cluster has no mean.
                    move = self._refill(moved[run], centers[run], sums[run], distances[run])
                if remaining and move > tol * self._variance:
                    going.append(run)
                else:
                    inertia = backend.kernels.column_sums(distances[run, :, None])[0]
                    finished.append(KMeansResult(labels[run].long(), centers[run], inertia))
            if not going:
                break
            centers = moved
            if len(going) < len(moves):
                centers, labels, sums = moved[going], labels[going], sums[going]
                distances = distances[: len(going)]
        best = min(finished, key=lambda result: float(result.inertia))
        return KMeansResult(
            best.labels, best.centers * self._unit + self._mean, best.inertia * self._unit**2
        )

    def _refill(self, moved: Tensor, centers: Tensor, sums: Tensor, distances: Tensor) -> float:
        """Put the centres of empty clusters on the worst-served points, and return the move."""
        empty = (sums[:, -1] == 0).nonzero()[:, 0]
        moved[empty], sums[empty] = centers[empty], 0.0
        rounding = 16 * torch.finfo(distances.dtype).eps * self._points.squared_norms[0]
        excess, farthest = (distances - rounding).topk(len(empty))
        farthest = farthest[excess > 0]
        moved[empty[: len(farthest)]] = self._points.rows[farthest]
        return math.inf if len(farthest) else float((moved - centers).square().sum())

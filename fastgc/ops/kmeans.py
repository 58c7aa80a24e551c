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
from fastgc.ops._boundary import operation
from fastgc.ops._rows import center
from fastgc.ranks import Ranks
from fastgc_kernels.arguments import Csr

_SAMPLE_PER_CLUSTER = 128
_FINALISTS = 4


class KMeansResult(NamedTuple):
    labels: Tensor
    centers: Tensor
    inertia: Tensor


@operation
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
    distinct rows. With over 8,192 rows and 256 for each cluster, the runs compete on a sample, and
    only the best is finished on all rows. The centres and the inertia are differentiable, with the
    labels held fixed.
    """
    chosen = backend_for(backend, x=x, **({} if init is None else {"init": init}))
    k = check_n_clusters(n_clusters, len(x))
    limits = check_count(max_iter, "max_iter", 0), check_positive(tol, "tol", or_zero=True)
    if init is not None:
        check_same("shapes", init=tuple(init.shape), expected=(k, x.shape[1]))
        if not init.isfinite().all():
            raise ValueError("init must be finite, but holds NaN or infinity.")
    drawing = make_generator(random_state), check_count(n_init, "n_init")
    labels, centers, _ = _solve(chosen, x, k if init is None else init, *drawing, *limits)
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


def kmeans_among(
    ranks: Ranks, x: Tensor, start: int | Tensor, generator: Any = None, max_iter: int = 300
) -> KMeansResult:
    """`kmeans` on the rows of all ranks, from a number of clusters or from their centres."""
    return _solve(backend_for("auto", x=x).among(ranks), x, start, generator, 10, max_iter, 1e-4)


def _solve(
    backend: Backend, x: Tensor, start: int | Tensor, generator: Any, runs: int, *limits: Any
) -> KMeansResult:
    with backend.threads_for(len(x)):
        unit = _safe_unit(backend, adjacent(x))
        solver = KMeans(backend, adjacent(x) if unit == 1 else adjacent(x) / unit)
        if isinstance(start, Tensor):
            found = solver.refine(start.detach()[None] / unit, *limits)
        else:
            found = solver.solve(draw_fractions(backend, generator, runs, start), *limits)
    return KMeansResult(found.labels, found.centers * unit, found.inertia * unit**2)


def draw_fractions(backend: Backend, generator: np.random.Generator, runs: int, k: int) -> Tensor:
    """All the randomness of seeding: for each run and centre, a few numbers between 0 and 1."""
    return backend.in_float64().tensor(generator.random((runs, k, 2 + int(math.log(k)))))


def _safe_unit(backend: Backend, x: Tensor) -> float:
    """A power of two to divide `x` by, if its squares would overflow or vanish."""
    mean_square = backend.ranks.sum(float(backend.kernels.inner(x, x))) / (
        backend.ranks.total(len(x)) * x.shape[1]
    )
    if not math.isfinite(mean_square):
        raise ValueError("x must be finite for k-means, but holds NaN or infinity.")
    if not mean_square or 1e-12 < mean_square < 1e12:
        return 1.0
    return 2.0 ** round(math.log2(mean_square) / 2)


class KMeans:
    """One matrix, prepared for any number of runs. `seed` and `advance` never wait for a GPU.

    Each rank labels its own rows, and all find the same centres.
    """

    def __init__(self, backend: Backend, x: Tensor, least_sample: int = 4096) -> None:
        self._backend, self._x, self._least_sample = backend, x, least_sample
        self._ranks, self._size = backend.ranks, backend.ranks.total(len(x))
        self._ones = backend.empty(1, len(x)).fill_(1)
        # Distances are expanded into products, which would cancel far from the origin.
        centered = backend.aligned(*x.shape)
        self._mean = center(backend, x, centered)
        self._points = backend.kernels.kmeans_pack(centered)

    def solve(self, fractions: Tensor, max_iter: int = 300, tol: float = 1e-4) -> KMeansResult:
        """The best of one run for each row of `fractions`.

        With many points for each cluster, the runs compete on a sample, and the best is finished
        on all points.
        """
        size = max(self._least_sample, _SAMPLE_PER_CLUSTER * fractions.shape[1])
        if self._size <= 2 * size:
            whole = self._whole()
            best = whole.refine(whole.seed(fractions), max_iter, tol)
            return best._replace(labels=self._ranks.own(best.labels))
        # The farthest points go in too, since a few of them can be worth a cluster.
        rows = self._ranks.largest(self._points.squared_norms[0], size // 32)[1]
        golden = (
            torch.arange(size, dtype=torch.float64, device=rows.device) * (math.sqrt(5) - 1) / 2
        )
        spread = ((golden + fractions[0, 0, -1]).frac() * self._size).long()
        taken = self._ranks.take(self._x, torch.cat([spread, rows]).unique())
        sample = KMeans(self._backend.alone(), taken)
        found = sample._finish(sample.seed(fractions), max_iter, tol)
        finalists = sorted(found, key=lambda run: float(run.inertia))[:_FINALISTS]
        starts = torch.stack([each.centers for each in finalists])
        if len(starts) > 1:
            starts = self.refine(starts, 0).centers[None]
        return self.refine(starts, max_iter, tol)

    def seed(self, fractions: Tensor) -> Tensor:
        """Starting centres (runs × k × d), by greedy k-means++."""
        whole = self._whole()
        return whole._x[self._backend.kernels.kmeans_seed(whole._points, fractions)]

    def advance(self, starts: Tensor, steps: int) -> Tensor:
        """One run's centres after a fixed number of steps. An empty cluster keeps its centre."""
        (centers, state), remaining = self._begin(starts), np.array([steps])
        while remaining[0]:
            remaining -= 1
            moved, sizes = self._step(centers, *state, remaining, 0.0)
            # On a CPU it is free to ask, and nothing would change any more.
            if centers.is_cpu and moved.equal(centers):
                break
            centers = moved.where(sizes > 0, centers)
        return centers + self._mean

    def refine(self, starts: Tensor, max_iter: int = 300, tol: float = 1e-4) -> KMeansResult:
        """Run Lloyd's algorithm from each set of centres, and return the best result."""
        best = min(self._finish(starts, max_iter, tol), key=lambda run: float(run.inertia))
        return best._replace(labels=best.labels.long())

    def _whole(self) -> "KMeans":
        """A solver that has the rows of all ranks."""
        if self._ranks.count == 1:
            return self
        return KMeans(self._backend.alone(), self._ranks.join(self._x))

    def _finish(self, starts: Tensor, max_iter: int, tol: float) -> list[KMeansResult]:
        """Every run's result, with its labels as floats."""
        kernels, finished = self._backend.kernels, []
        centers, (labels, sums, distances) = self._begin(starts)
        scatter = self._ranks.sum(float(kernels.inner(self._points.squared_norms, self._ones)))
        tolerance = tol * scatter / (self._size * self._x.shape[1])
        remaining = np.full(len(centers), min(max_iter, 2**62))
        while True:
            moved, sizes = self._step(centers, labels, sums, distances, remaining, tolerance)
            going = []
            for run, move in enumerate((moved - centers).square_().sum((1, 2)).tolist()):
                if not math.isfinite(move):  # An empty cluster has no mean.
                    empty = (sizes[run] == 0).nonzero()[:, 0]
                    sums[run, empty] = 0.0
                    move = self._refill(empty, moved[run], centers[run], distances[run])
                if remaining[run] and move > tolerance:
                    going.append(run)
                else:
                    inertia = self._ranks.sum(kernels.inner(distances[run, None], self._ones))
                    finished.append(KMeansResult(labels[run], centers[run] + self._mean, inertia))
            if not going:
                return finished
            centers, remaining = moved, remaining[going] - 1
            if len(going) < len(moved):
                centers, labels, sums = moved[going], labels[going], sums[going]
                distances = distances[: len(going)]

    def _begin(self, starts: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor, Tensor]]:
        """The centres, and the labels, sums and distances of points in no cluster yet."""
        backend, (runs, k, width), size = self._backend, starts.shape, len(self._x)
        sums = backend.in_float64().empty(runs, k, width + 1).zero_()
        state = backend.empty(runs, size).fill_(-1), sums, backend.empty(runs, size)
        return (starts - self._mean).contiguous(), state

    def _step(
        self,
        centers: Tensor,
        labels: Tensor,
        sums: Tensor,
        distances: Tensor,
        steps: np.ndarray,
        tolerance: float,
    ) -> tuple[Tensor, Tensor]:
        """The clusters' means and sizes. A kernel that sees only some rows must not go on alone."""
        alone = self._ranks.count == 1
        limits = steps if alone else np.zeros_like(steps), tolerance
        self._backend.kernels.kmeans_assign(self._points, centers, labels, sums, distances, *limits)
        sums = sums if alone else self._ranks.sum(sums.clone())
        return (sums[..., :-1] / sums[..., -1:]).to(centers.dtype), sums[..., -1:]

    def _refill(self, empty: Tensor, moved: Tensor, centers: Tensor, distances: Tensor) -> float:
        """Put the centres of empty clusters on the worst-served points, and return the move."""
        moved[empty] = centers[empty]
        rounding = 16 * torch.finfo(distances.dtype).eps * self._points.squared_norms[0]
        excess, farthest = self._ranks.largest(distances - rounding, len(empty))
        farthest = farthest[excess > 0]
        moved[empty[: len(farthest)]] = self._ranks.take(self._points.rows, farthest)
        return math.inf if len(farthest) else float((moved - centers).square().sum())

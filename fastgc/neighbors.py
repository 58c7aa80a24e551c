"""Link each point to its nearest, by Euclidean distance."""

import math

import numpy as np
import scipy.sparse as sp

from fastgc.matrices import Matrix
from fastgc_kernels.cpu.nearest import Nearest
from fastgc_kernels.cpu.threads import thread_count
from fastgc_kernels.cpu.undirected import group

_MOST_TREE_COLUMNS = 5
# All pairs are compared while that takes a few seconds. A sparse pair costs this many columns.
_MOST_EXACT_WORK, _SPARSE_PAIR_WORK = 1e11, 1000
_MOST_COLUMNS = 128
_CELLS_PER_ROOT, _PROBES = 3, 24
_SAMPLE_PER_CELL, _LLOYD_STEPS = 32, 4
_LARGEST_CELL = 16
"""In mean cells. Only masses of equal points fill one, and a few of those serve as well as all."""


def nearest_neighbors(points: Matrix, count: int = 10) -> sp.coo_array:
    """One-way edges among finite `points`. They are exact unless the points are many and wide."""
    size, width = points.shape
    count, is_dense = min(count, size - 1), isinstance(points, np.ndarray)
    if count < 1:
        return sp.coo_array((size, size), dtype=bool)
    # SciPy's and scikit-learn's searches are slow to import, and seldom needed.
    if is_dense and width <= _MOST_TREE_COLUMNS:
        from scipy.spatial import KDTree

        ids = KDTree(points).query(points, count + 1, workers=thread_count())[1]
    elif size**2 * (width if is_dense else _SPARSE_PAIR_WORK) <= _MOST_EXACT_WORK:
        from sklearn.neighbors import NearestNeighbors

        search = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points)
        ids = search.kneighbors(return_distance=False)
    else:
        ids = _search_cells(_narrow(points), count + 1)
    is_other = (ids != np.arange(size)[:, None]) & (ids >= 0) & (ids < size)
    rows, ranks = np.nonzero(is_other & (is_other.cumsum(1) <= count))
    return sp.coo_array((np.ones(len(rows), bool), (rows, ids[rows, ranks])), (size, size))


def _narrow(points: Matrix) -> np.ndarray:
    """At most 128 principal components, in float32 and of a size that it can square."""
    points = points / (max(points.max(), -points.min()) or 1)
    if points.shape[1] > _MOST_COLUMNS:
        from sklearn.utils.extmath import randomized_svd

        points = points @ randomized_svd(points, _MOST_COLUMNS, n_iter=2, random_state=0)[2].T
    dense = points if isinstance(points, np.ndarray) else points.toarray()
    dense -= dense.mean(0)
    return np.ascontiguousarray(dense, np.float32)


def _search_cells(points: np.ndarray, count: int) -> np.ndarray:
    """An inverted file: each point meets the members of the k-means cells that are nearest it."""
    centers = _cell_centers(points)
    probed = _nearest_centers(points, centers, min(_PROBES, len(centers)))
    # In order of cell, the points that probe one cell lie together in memory.
    order = np.argsort(probed[:, 0], kind="stable").astype(np.int32)
    points, probed = points[order], probed[order]
    bounds = np.searchsorted(probed[:, 0], np.arange(len(centers) + 1))
    asking = np.repeat(np.arange(len(points), dtype=np.int32), probed.shape[1])
    starts, queries, _ = group(probed.ravel(), asking, None, len(centers))
    nearest, most = Nearest(points, count), _LARGEST_CELL * len(points) // len(centers)
    for cell in np.flatnonzero(np.diff(bounds)):
        members = slice(bounds[cell], min(bounds[cell + 1], bounds[cell] + most))
        nearest.offer(queries[starts[cell] : starts[cell + 1]], points[members], order[members])
    return nearest.ids[np.argsort(order)]


def _cell_centers(points: np.ndarray) -> np.ndarray:
    """A few of Lloyd's steps on a sample, from random starts: cells need not be good clusters."""
    n_cells = min(round(_CELLS_PER_ROOT * math.sqrt(len(points))), len(points))
    sample = points[np.random.default_rng(0).permutation(len(points))[: _SAMPLE_PER_CELL * n_cells]]
    centers = sample[:n_cells]
    for _ in range(_LLOYD_STEPS):
        cells = _nearest_centers(sample, centers, 1)[:, 0]
        members = sp.eye_array(len(centers), dtype=np.float32, format="csr")[cells].T
        sizes = members.sum(1)
        centers = (members @ sample)[sizes > 0] / sizes[sizes > 0, None]
    return centers


def _nearest_centers(points: np.ndarray, centers: np.ndarray, count: int) -> np.ndarray:
    nearest = Nearest(points, count)
    queries, ids = (np.arange(len(each), dtype=np.int32) for each in (points, centers))
    nearest.offer(queries, centers, ids)
    return nearest.ids

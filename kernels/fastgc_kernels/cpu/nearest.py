"""Keep, for each point, the nearest of the candidates that it has been offered."""

import numpy as np

from fastgc_kernels.cpu.jit import Array, Constant, Kernel, Scratch, inline, span
from fastgc_kernels.cpu.simd import (
    REGISTER_BYTES,
    entry,
    if_less,
    item,
    load,
    prefetch,
    store,
    total,
    zeros,
)
from fastgc_kernels.cpu.threads import count_tasks

_LANES = REGISTER_BYTES // 2
"""Two registers of float32."""
_TOGETHER = 4


class Nearest:
    """`ids` has each point's `count` nearest candidates so far, in order, and then -1."""

    def __init__(self, points: np.ndarray, count: int) -> None:
        self._points = points
        self.ids = np.full((len(points), count), -1, np.int32)
        self._distances = np.full((len(points), count), np.inf, np.float32)

    def offer(self, queries: np.ndarray, candidates: np.ndarray, ids: np.ndarray) -> None:
        """Offer the rows `candidates` to the distinct points numbered `queries`."""
        n_panels, width = -(-len(ids) // _LANES), candidates.shape[1]
        padded = np.full((n_panels * _LANES, width), np.inf, np.float32)
        padded[: len(ids)] = candidates
        panels = padded.reshape(n_panels, _LANES, width).swapaxes(1, 2).copy().reshape(-1, _LANES)
        n_tasks = count_tasks(len(queries) * padded.size / 100, -(-len(queries) // _TOGETHER))
        found = Scratch(_TOGETHER, _LANES, padded.dtype)
        best = self._distances, self.ids
        _offer(n_tasks, self._points, queries, panels, ids, *best, found, Constant(_LANES))


@inline
def _insert(distances: Array, best: Array, point: int, distance: float, candidate: int) -> None:
    place = best.shape[1] - 1
    while place and entry(distances, point, place - 1) > distance:
        distances[point, place] = entry(distances, point, place - 1)
        best[point, place] = entry(best, point, place - 1)
        place -= 1
    distances[point, place], best[point, place] = distance, candidate


@Kernel
def _offer(
    task: int,
    n_tasks: int,
    points: Array,
    queries: Array,
    panels: Array,
    ids: Array,
    distances: Array,
    best: Array,
    found: Array,
    lanes: int,
) -> None:
    # Differences are squared as they are: expanding them would cancel between close points.
    zero, width, last = zeros(points, lanes), points.shape[1], best.shape[1] - 1
    start, stop = span(task, n_tasks, len(queries), _TOGETHER)
    for first in range(start, stop, _TOGETHER):
        a, b = queries[first], queries[min(first + 1, stop - 1)]
        c, d = queries[min(first + 2, stop - 1)], queries[min(first + 3, stop - 1)]
        for place in range(first + _TOGETHER, min(first + 2 * _TOGETHER, stop)):
            prefetch(zero, distances, queries[place], 0)
            for column in range(0, width, lanes):
                prefetch(zero, points, queries[place], column)
        for panel in range(len(panels) // width):
            sum_a = sum_b = sum_c = sum_d = zero
            for column in range(width):
                values = load(zero, panels, panel * width + column, 0, lanes)
                gap_a, gap_b = values - entry(points, a, column), values - entry(points, b, column)
                gap_c, gap_d = values - entry(points, c, column), values - entry(points, d, column)
                sum_a, sum_b = sum_a + gap_a * gap_a, sum_b + gap_b * gap_b
                sum_c, sum_d = sum_c + gap_c * gap_c, sum_d + gap_d * gap_d
            for row, sums in enumerate((sum_a, sum_b, sum_c, sum_d)):
                point = item(queries, min(first + row, stop - 1))
                limit = zero + entry(distances, point, last)
                if first + row < stop and total(if_less(sums, limit, zero + 1.0, zero)):
                    store(sums, found, row, 0, lanes)
                    for lane in range(lanes):
                        if entry(found, row, lane) < entry(distances, point, last):
                            distance, candidate = entry(found, row, lane), ids[panel * lanes + lane]
                            _insert(distances, best, point, distance, candidate)

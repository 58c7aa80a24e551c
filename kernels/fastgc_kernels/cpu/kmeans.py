"""The steps of k-means++ and of Lloyd's algorithm, for several runs at once.

Points are stored transposed, one to a lane, so a pass wastes no lanes on a small k and all the
runs share each read of the data.
"""

import math

import numpy as np
import torch
from torch import Tensor

from fastgc_kernels.arguments import Points
from fastgc_kernels.cpu.jit import Array, Kernel, Scratch, inline, numpy_type, span
from fastgc_kernels.cpu.simd import (
    Lanes,
    entry,
    if_less,
    keep,
    load,
    store,
    total,
    widen,
    width,
    zeros,
)
from fastgc_kernels.cpu.threads import count_tasks
from fastgc_kernels.cpu.tiles import (
    FLOPS_PER_NS,
    STRIP,
    multiply_strip,
    panel_lanes,
    panel_scratch,
    rows_to_lanes,
)


def kmeans_pack(x: Tensor) -> Points:
    """Lay out the rows of `x`, which should be centred, for the other steps."""
    (rows, columns), lanes = x.shape, panel_lanes(x)
    n_panels = -(-rows // lanes)
    points = Points(x, x.new_empty(n_panels * columns, lanes), x.new_empty(1, rows))
    _pack(count_tasks(x.numel(), n_panels), *points, lanes)
    return points


def kmeans_draw(closest: Tensor, fractions: Tensor) -> Tensor:
    """For each run, the points at these fractions of the running sum of its row of `closest`."""
    drawn = closest.new_empty(fractions.shape, dtype=torch.int64)
    n_tasks = count_tasks(closest.numel() / 4, closest.shape[0])
    lanes = panel_lanes(closest)
    running = Scratch(1, -(-closest.shape[1] // lanes), np.dtype(np.float64))
    _draw(n_tasks, closest, fractions, drawn, lanes, running)
    return drawn


def kmeans_try(points: Points, candidates: Tensor, closest: Tensor, commit: bool) -> Tensor:
    """The inertia that each run would have with each of its candidates (runs × tries × d) added.

    `closest` holds each run's squared distances to its nearest centre. `commit` lowers them.
    """
    centers = candidates.flatten(0, 1)
    parts = np.zeros((_count_tasks(points, centers), len(centers)))
    _try(len(parts), *points[1:], closest, commit, parts, *_products(centers))
    return torch.from_numpy(parts.sum(0).reshape(candidates.shape[:2]))


def kmeans_assign(
    points: Points, centers: Tensor, labels: Tensor, sums: Tensor, distances: Tensor
) -> None:
    """Give each point the nearest of each run's centres (runs × k × d).

    `sums` (runs × k × (d + 1), float64) holds each cluster's sum of points, then its size. Only
    the points whose label changes update it; a label of −1 is in no cluster yet. `labels` has
    the type of the points, and `distances` gets the squared distances to the nearest centres.
    """
    flat = centers.flatten(0, 1)
    # Each task has its own copy of the sums, which must stay small beside the points.
    n_tasks = min(_count_tasks(points, flat), max(2, len(points.rows) // (64 * centers.shape[1])))
    changes = np.zeros((n_tasks, *sums.shape))
    outputs = labels, changes.reshape(-1, sums.shape[2]), distances
    _assign(n_tasks, *points, *outputs, *_products(flat))
    sums.numpy()[:] += changes.sum(0)


def _count_tasks(points: Points, centers: Tensor) -> int:
    rows, columns = points.rows.shape
    per_pair = (columns + 8) * centers.element_size() / (2 * FLOPS_PER_NS)
    return count_tasks(rows * max(len(centers), STRIP) * per_pair, -(-rows // 256))


def _products(centers: Tensor) -> tuple[Tensor, np.ndarray, int, Scratch]:
    lanes, values = panel_lanes(centers), centers.numpy()
    halves = np.einsum("ij,ij->i", values, values) / numpy_type(centers).type(2)
    return centers, halves, lanes, panel_scratch(centers, lanes, STRIP + 1)


@Kernel
def _pack(task: int, n_tasks: int, x: Array, panels: Array, squares: Array, lanes: int) -> None:
    zero, columns = zeros(x, lanes), x.shape[1]
    begin, end = span(task, n_tasks, x.shape[0], lanes)
    for start in range(begin, end, lanes):
        panel, square = panels[start // lanes * columns :], zero
        rows_to_lanes(zero, x, start, min(lanes, end - start), panel)
        for column in range(columns):
            value = load(zero, panel, column, 0, lanes)
            square += value * value
        store(square, squares, 0, start, end - start)


@Kernel
def _draw(
    task: int,
    n_tasks: int,
    closest: Array,
    fractions: Array,
    drawn: Array,
    lanes: int,
    running: Array,
) -> None:
    zero, size = widen(zeros(closest, lanes)), closest.shape[1]
    for run in range(*span(task, n_tasks, closest.shape[0], 1)):
        summed = 0.0
        for block in range(running.shape[1]):
            running[0, block] = summed
            summed += total(load(zero, closest, run, block * lanes, size - block * lanes))
        for draw in range(fractions.shape[1]):
            goal, block = fractions[run, draw] * summed, running.shape[1] - 1
            while running[0, block] > goal:
                block -= 1
            point, reached = block * lanes, running[0, block] + closest[run, block * lanes]
            while reached <= goal and point < size - 1:
                point += 1
                reached += closest[run, point]
            drawn[run, draw] = point


@inline
def _half_distance(
    zero: Lanes, centers: Array, halves: Array, center: int, panel: Array, tile: Array
) -> Lanes:
    """Half the squared distances to a centre, less the points' own share. Centres come in order."""
    if center % STRIP == 0:
        multiply_strip(zero, centers, center, 0, centers.shape[1], panel, tile, 0)
    return halves[center] - load(zero, tile, center % STRIP, 0, width(zero))


@Kernel
def _try(
    task: int,
    n_tasks: int,
    panels: Array,
    squares: Array,
    closest: Array,
    commit: bool,
    parts: Array,
    centers: Array,
    halves: Array,
    lanes: int,
    tile: Array,
) -> None:
    zero, tries = zeros(panels, lanes), centers.shape[0] // closest.shape[0]
    begin, end = span(task, n_tasks, closest.shape[1], lanes)
    for start in range(begin, end, lanes):
        panel, count = panels[start // lanes * centers.shape[1] :], end - start
        square = load(zero, squares, 0, start, count)
        for run in range(closest.shape[0]):
            earlier = load(zero, closest, run, start, count)
            for center in range(run * tries, (run + 1) * tries):
                distance = square + 2.0 * _half_distance(zero, centers, halves, center, panel, tile)
                distance = if_less(
                    distance, earlier, if_less(distance, 0.0, 0.0, distance), earlier
                )
                parts[task, center] += total(keep(distance, count))
                if commit:
                    store(distance, closest, run, start, count)


@inline
def _move(zero: Lanes, x: Array, point: int, sign: float, changes: Array, cluster: int) -> None:
    wide = widen(zero)
    for column in range(0, x.shape[1], width(zero)):
        count = x.shape[1] - column
        value = load(wide, changes, cluster, column, count)
        store(value + sign * load(wide, x, point, column, count), changes, cluster, column, count)
    changes[cluster, x.shape[1]] += sign


@Kernel
def _assign(
    task: int,
    n_tasks: int,
    x: Array,
    panels: Array,
    squares: Array,
    labels: Array,
    changes: Array,
    distances: Array,
    centers: Array,
    halves: Array,
    lanes: int,
    tile: Array,
) -> None:
    zero, k = zeros(x, lanes), centers.shape[0] // labels.shape[0]
    begin, end = span(task, n_tasks, x.shape[0], lanes)
    for start in range(begin, end, lanes):
        panel, count = panels[start // lanes * x.shape[1] :], min(lanes, end - start)
        for run in range(labels.shape[0]):
            least, nearest = zero + math.inf, zero
            for center in range(k):
                half = _half_distance(zero, centers, halves, run * k + center, panel, tile)
                nearest = if_less(half, least, center, nearest)
                least = if_less(half, least, half, least)
            distance = load(zero, squares, 0, start, count) + 2.0 * least
            store(if_less(distance, 0.0, 0.0, distance), distances, run, start, count)

            # Labels are floats, so that one comparison shows whether any has changed.
            moved = keep(nearest - load(zero, labels, run, start, count), count)
            if total(moved * moved) == 0:
                continue
            store(moved, tile, STRIP, 0, lanes)
            first = (task * labels.shape[0] + run) * k
            for lane in range(count):
                if entry(tile, STRIP, lane):
                    old = int(labels[run, start + lane])
                    new = old + int(entry(tile, STRIP, lane))
                    if old >= 0:
                        _move(zero, x, start + lane, -1.0, changes, first + old)
                    _move(zero, x, start + lane, 1.0, changes, first + new)
            store(nearest, labels, run, start, count)

"""k-means++ and Lloyd's algorithm, for several runs at once.

Points are stored transposed, one to a lane, so a pass wastes no lanes on a small k. Where they fit
the cache, a task takes a whole run from start to end. Otherwise all runs share each read of them.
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
    halve,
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

_CACHED_BYTES = 4 << 20
_SHORT_PASS_NS = 100_000


def kmeans_pack(x: Tensor) -> Points:
    """Lay out the rows of `x`, which should be centred, for the other steps."""
    (rows, columns), lanes = x.shape, panel_lanes(x)
    n_panels = -(-rows // lanes)
    points = Points(x, x.new_empty(n_panels * columns, lanes), x.new_empty(1, rows))
    _pack(count_tasks(x.numel(), n_panels), *points, lanes)
    return points


def kmeans_seed(points: Points, fractions: Tensor) -> Tensor:
    """The points that start each run: each is the best of a few drawn by squared distance.

    `fractions` (runs × k × tries, float64) says where in the running sum each draw falls.
    """
    (runs, k, tries), (size, columns), x = fractions.shape, points.rows.shape, points.rows
    chosen, lanes = x.new_empty((runs, k), dtype=torch.int64), panel_lanes(x)
    n_panels, double = -(-size // lanes), np.dtype(np.float64)
    _seed(
        count_tasks(runs * k * _pass_ns(x, tries), runs),
        *points,
        fractions.flatten(0, 1),
        chosen,
        lanes,
        Scratch(2 * tries, n_panels * lanes, numpy_type(x)),
        Scratch(2 * tries, n_panels + 1, double),
        Scratch(1, tries, np.dtype(np.int64)),
        Scratch(tries, columns, numpy_type(x)),
        panel_scratch(x, lanes, STRIP),
    )
    return chosen


def kmeans_assign(
    points: Points,
    centers: Tensor,
    labels: Tensor,
    sums: Tensor,
    distances: Tensor,
    steps: np.ndarray,
    tolerance: float,
) -> None:
    """Give each point the nearest of each run's centres (runs × k × d, contiguous).

    `sums` (runs × k × (d + 1), float64) holds each cluster's sum of points, then its size. Only
    the points whose label changes update it; a label of −1 is in no cluster yet. `labels` has
    the type of the points, and `distances` gets the squared distances to the nearest centres.

    A backend may first take some of a run's `steps` by itself, changing the centres and counting
    down, while no cluster is empty and the squared moves add up to more than `tolerance`.
    """
    x, (runs, k, columns), lanes = points.rows, centers.shape, panel_lanes(centers)
    duration = _pass_ns(x, runs * k)
    whole_runs = x.nbytes <= _CACHED_BYTES and (runs > 1 or duration < _SHORT_PASS_NS)
    if whole_runs:
        n_tasks, changes = runs, sums.numpy()
    else:  # Each task has its own copy of the sums, which must stay small beside the points.
        n_tasks = count_tasks(duration, 1 << (len(x) // (64 * k) | 2).bit_length() >> 1)
        changes = np.zeros((n_tasks, *sums.shape))
    outputs = labels, changes.reshape(-1, columns + 1), distances, centers.view(-1, columns)
    scratch = lanes, panel_scratch(x, lanes, STRIP + 1), Scratch(1, runs * k, numpy_type(x))
    _assign(n_tasks, *points, *outputs, whole_runs, steps, float(tolerance), *scratch)
    if not whole_runs:
        sums.numpy()[:] += changes.sum(0)


def _pass_ns(x: Tensor, n_centers: int) -> float:
    rows, columns = x.shape
    return rows * max(n_centers, STRIP) * (columns + 8) * x.dtype.itemsize / (2 * FLOPS_PER_NS)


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


@inline
def _draw(closest: Array, running: Array, row: int, fraction: float, size: int, lanes: int) -> int:
    """The point at this fraction of a row's sum. `running` has the sum before each panel."""
    goal, block = fraction * running[row, -1], running.shape[1] - 2
    while running[row, block] > goal:
        block -= 1
    point, reached = block * lanes, running[row, block] + closest[row, block * lanes]
    while reached <= goal and point < size - 1:
        point += 1
        reached += closest[row, point]
    return point


@inline
def _product(zero: Lanes, centers: Array, center: int, panel: Array, tile: Array) -> Lanes:
    """A panel of points times a centre. Centres must come in order, from 0."""
    if center % STRIP == 0:
        multiply_strip(zero, centers, center, 0, centers.shape[1], panel, tile, 0)
    return load(zero, tile, center % STRIP, 0, width(zero))


@Kernel
def _seed(
    task: int,
    n_tasks: int,
    x: Array,
    panels: Array,
    squares: Array,
    fractions: Array,
    chosen: Array,
    lanes: int,
    closest: Array,
    running: Array,
    drawn: Array,
    centers: Array,
    tile: Array,
) -> None:
    # Each try keeps the distances that it would leave, so the winner needs no second pass.
    zero, (size, columns), k = zeros(x, lanes), x.shape, chosen.shape[1]
    for run in range(*span(task, n_tasks, chosen.shape[0], 1)):
        best = 0
        for step in range(k):
            tries, first = len(centers) if step else 1, step % 2 * len(centers)
            for each in range(tries):
                fraction = fractions[run * k + step, each]
                point = int(fraction * size)
                if step:
                    point = _draw(closest, running, best, fraction, size, lanes)
                drawn[0, each], running[first + each, 0] = point, 0.0
                for column in range(columns):
                    centers[each, column] = entry(x, point, column)
            for block in range(running.shape[1] - 1):
                start, panel = block * lanes, panels[block * columns :]
                square = load(zero, squares, 0, start, size - start)
                earlier = load(zero, closest, best, start, lanes) if step else zero + math.inf
                for each in range(tries):
                    distance = square + entry(squares, 0, entry(drawn, 0, each))
                    distance -= 2.0 * _product(zero, centers, each, panel, tile)
                    distance = if_less(distance, 0.0, 0.0, distance)
                    distance = keep(if_less(distance, earlier, distance, earlier), size - start)
                    row = first + each
                    store(distance, closest, row, start, lanes)
                    running[row, block + 1] = entry(running, row, block) + total(distance)
            best = first
            for row in range(first, first + tries):
                best = row if running[row, -1] < running[best, -1] else best
            chosen[run, step] = drawn[0, best - first]


@inline
def _move(zero: Lanes, x: Array, point: int, sign: float, changes: Array, cluster: int) -> None:
    """Whole vectors first, as a masked store is slow before AVX-512."""
    wide = widen(halve(halve(zero)))
    whole = x.shape[1] - x.shape[1] % width(wide)
    for column in range(0, whole, width(wide)):
        value = load(wide, changes, cluster, column, width(wide))
        value += sign * load(wide, x, point, column, width(wide))
        store(value, changes, cluster, column, width(wide))
    for column in range(whole, x.shape[1]):
        changes[cluster, column] += sign * entry(x, point, column)
    changes[cluster, x.shape[1]] += sign


@inline
def _go_to_means(centers: Array, sums: Array, tolerance: float) -> bool:
    """Move the centres, unless a cluster is empty or they would hardly move."""
    move = 0.0
    for center in range(len(centers)):
        for column in range(centers.shape[1]):
            mean = centers.dtype.type(entry(sums, center, column) / sums[center, -1])
            move += (mean - entry(centers, center, column)) ** 2
        if sums[center, -1] == 0:
            return False
    for center in range(len(centers) if move > tolerance else 0):
        for column in range(centers.shape[1]):
            centers[center, column] = entry(sums, center, column) / sums[center, -1]
    return move > tolerance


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
    whole_runs: bool,
    steps: Array,
    tolerance: float,
    lanes: int,
    tile: Array,
    halves: Array,
) -> None:
    zero, k = zeros(x, lanes), centers.shape[0] // labels.shape[0]
    begin, end = (0, x.shape[0]) if whole_runs else span(task, n_tasks, x.shape[0], lanes)
    first_run, last_run = (task, task + 1) if whole_runs else (0, labels.shape[0])
    own = centers[first_run * k : last_run * k]
    sums = changes[task * len(own) :]
    while True:
        for center in range(len(own)):
            square = zero
            for column in range(0, own.shape[1], lanes):
                value = load(zero, own, center, column, own.shape[1] - column)
                square += value * value
            halves[0, center] = total(square) / 2
        for start in range(begin, end, lanes):
            panel, count = panels[start // lanes * x.shape[1] :], min(lanes, end - start)
            for run in range(first_run, last_run):
                least, nearest, first = zero + math.inf, zero, (run - first_run) * k
                for center in range(k):
                    # Half the squared distance, less the point's own share.
                    half = entry(halves, 0, first + center)
                    gap = half - _product(zero, own, first + center, panel, tile)
                    nearest = if_less(gap, least, center, nearest)
                    least = if_less(gap, least, gap, least)
                distance = load(zero, squares, 0, start, count) + 2.0 * least
                store(if_less(distance, 0.0, 0.0, distance), distances, run, start, count)

                # Labels are floats, so that one comparison shows whether any has changed.
                moved = keep(nearest - load(zero, labels, run, start, count), count)
                if total(moved * moved) == 0:
                    continue
                store(moved, tile, STRIP, 0, lanes)
                for lane in range(count):
                    if entry(tile, STRIP, lane):
                        old = int(labels[run, start + lane])
                        if old >= 0:
                            _move(zero, x, start + lane, -1.0, sums, first + old)
                        new = old + int(entry(tile, STRIP, lane))
                        _move(zero, x, start + lane, 1.0, sums, first + new)
                store(nearest, labels, run, start, count)
        if not (whole_runs and steps[task] > 0 and _go_to_means(own, sums, tolerance)):
            return
        steps[task] -= 1

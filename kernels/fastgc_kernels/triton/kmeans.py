"""The steps of k-means++ and of Lloyd's algorithm, for several runs at once.

Neighbouring programs take the same points for different runs, so that they share the cache.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fastgc_kernels.arguments import Points
from fastgc_kernels.triton.launch import (
    Matrix,
    add_up,
    blocks,
    doubles,
    launch,
    matrix,
    share_out,
)
from fastgc_kernels.triton.rows import row_dots
from fastgc_kernels.triton.tiles import (
    add_product,
    at_least,
    load_tile,
    own_part,
    span,
    store_tile,
)

GROUPS = 16, 32
"""How many centres a tile holds: the first if that is all of them."""

_POINTS, _COLUMNS = tl.constexpr(64), tl.constexpr(32)
_DRAW_BLOCK = tl.constexpr(512)
"""At least the number of parts that `share_out` makes."""


def kmeans_pack(x: Tensor) -> Points:
    """The rows of `x`, which should be centred, as they are and with their squared norms."""
    points = Points(x, x, x.new_empty(1, len(x)))
    row_dots(x, x, points.squared_norms[0])
    return points


def kmeans_seed(points: Points, fractions: Tensor) -> Tensor:
    """The points that start each run: each is the best of a few drawn by squared distance."""
    x = points.rows
    chosen = [(fractions[:, 0, :1] * len(x)).long()]
    closest = x.new_full((len(fractions), len(x)), torch.inf)
    for step in range(1, fractions.shape[1]):
        kmeans_try(points, x[chosen[-1]], closest, True)
        candidates = kmeans_draw(closest, fractions[:, step].contiguous())
        inertias = kmeans_try(points, x[candidates], closest, False)
        chosen.append(candidates.gather(1, inertias.argmin(1, keepdim=True)))
    return torch.cat(chosen, 1)


def kmeans_draw(closest: Tensor, fractions: Tensor) -> Tensor:
    """For each run, the points at these fractions of the running sum of its row of `closest`."""
    n_parts, length = share_out(closest.shape[1], _DRAW_BLOCK.value)
    parts = doubles(closest, len(closest), n_parts)
    drawn = closest.new_empty(fractions.shape, dtype=torch.int64)
    launch(_sum_weights, (len(closest), n_parts), matrix(closest), parts, length)
    launch(_draw, (drawn.numel(),), *map(matrix, (closest, parts, fractions)), drawn, length)
    return drawn


def kmeans_try(points: Points, candidates: Tensor, closest: Tensor, commit: bool) -> Tensor:
    """The inertia that each run would have with each of its candidates (runs × tries × d) added.

    `closest` holds each run's squared distances to its nearest centre. `commit` lowers them.
    """
    runs, tries, _ = candidates.shape
    n_parts, length = share_out(len(points.rows), _POINTS.value, runs)
    parts = doubles(closest, n_parts, runs, tries)
    matrices = map(matrix, (points.rows, candidates, closest, parts))
    group = max(GROUPS[0], triton.next_power_of_2(tries))
    launch(_try, (runs, n_parts), *matrices, points.squared_norms, int(commit), length, group)
    return add_up(parts)


def kmeans_assign(
    points: Points,
    centers: Tensor,
    labels: Tensor,
    sums: Tensor,
    distances: Tensor,
    *_steps: object,
) -> None:
    """Give each point the nearest of each run's centres (runs × k × d).

    `sums` (runs × k × (d + 1), float64) gets each cluster's sum of points, then its size, afresh.
    `labels` has the type of the points, and `distances` gets the squared distances. It takes no
    steps by itself.
    """
    x, (runs, k, columns) = points.rows, centers.shape
    group = GROUPS[k > GROUPS[0]]
    grid = (runs * blocks(len(x), _POINTS.value),)
    matrices = map(matrix, (x, centers, labels, distances))
    launch(_assign, grid, *matrices, points.squared_norms, group, num_stages=2)

    tiles = runs * blocks(k, group) * blocks(columns + 1, _COLUMNS.value)
    n_parts, length = share_out(len(x), _POINTS.value, tiles)
    parts = sums if n_parts == 1 else doubles(x, n_parts * runs, k, columns + 1)
    matrices = map(matrix, (x, labels, parts))
    launch(_sum_clusters, (tiles, n_parts), *matrices, length, group, num_stages=2)
    if n_parts > 1:
        torch.sum(parts.unflatten(0, (n_parts, runs)), 0, out=sums)


@triton.jit
def _load_row(x: Matrix, run: tl.tensor, points: tl.tensor, outside: tl.constexpr) -> tl.tensor:
    return tl.load(x.data + run * x.row_stride + points, points < x.columns, outside)


@triton.jit
def _store_row(x: Matrix, run: tl.tensor, points: tl.tensor, values: tl.tensor) -> None:
    tl.store(x.data + run * x.row_stride + points, values, points < x.columns)


@triton.jit
def _sum_weights(closest: Matrix, parts: tl.tensor, length: tl.int64) -> None:
    run = tl.program_id(0).to(tl.int64)
    part, start, stop = own_part(length, closest.columns)
    sums = tl.full((_DRAW_BLOCK,), 0, tl.float64)
    for first in range(start, stop, _DRAW_BLOCK):
        sums += _load_row(closest, run, first + tl.arange(0, _DRAW_BLOCK), 0.0).to(tl.float64)
    tl.store(parts + run * tl.num_programs(1) + part, tl.sum(sums))


@triton.jit
def _draw(
    closest: Matrix, parts: Matrix, fractions: Matrix, drawn: tl.tensor, length: tl.int64
) -> None:
    """Find the part that the goal falls in, then count the points of it that fall short."""
    draw, places = tl.program_id(0).to(tl.int64), tl.arange(0, _DRAW_BLOCK)
    run, column = draw // fractions.columns, draw % fractions.columns
    sums = _load_row(parts, run, places, 0.0)
    goal = tl.load(fractions.data + run * fractions.row_stride + column) * tl.sum(sums)
    part = tl.sum((tl.cumsum(sums, 0) <= goal).to(tl.int64))
    reached, point = tl.sum(tl.where(places < part, sums, 0.0)), part * length
    for first in range(part * length, (part + 1) * length, _DRAW_BLOCK):
        weights = _load_row(closest, run, first + places, 0.0).to(tl.float64)
        point += tl.sum((reached + tl.cumsum(weights, 0) <= goal).to(tl.int64))
        reached += tl.sum(weights)
    tl.store(drawn + draw, tl.minimum(point, closest.columns - 1))


@triton.jit
def _partial_distances(
    x: Matrix, centers: Matrix, run: tl.tensor, points: tl.tensor, clusters: tl.tensor
) -> tl.tensor:
    """Squared distances, less the points' own squared norms."""
    dtype: tl.constexpr = x.data.dtype.element_ty
    products = tl.full((_POINTS, clusters.shape[0]), 0, dtype)
    squares = tl.full((clusters.shape[0], _COLUMNS), 0, dtype)
    for first in range(0, x.columns, _COLUMNS):
        columns = first + tl.arange(0, _COLUMNS)
        tile = load_tile(centers, clusters, columns, run)
        products = add_product(load_tile(x, points, columns), tl.trans(tile), products, "full")
        squares += tile * tile
    return tl.sum(squares, 1)[None, :] - 2 * products


@triton.jit(do_not_specialize=["commit"])
def _try(
    x: Matrix,
    candidates: Matrix,
    closest: Matrix,
    parts: Matrix,
    squared_norms: tl.tensor,
    commit: tl.int32,
    length: tl.int64,
    group: tl.constexpr,
) -> None:
    run, tries = tl.program_id(0).to(tl.int64), tl.arange(0, group)
    part, start, stop = own_part(length, x.rows)
    inertias = tl.full((_POINTS, group), 0, tl.float64)
    for first in range(start, stop, _POINTS):
        points = first + tl.arange(0, _POINTS)
        squares = tl.load(squared_norms + points, points < x.rows, 0.0)
        distances = squares[:, None] + _partial_distances(x, candidates, run, points, tries)
        earlier = _load_row(closest, run, points, 0.0)
        lowered = tl.minimum(at_least(distances, 0.0), earlier[:, None])
        inertias += lowered.to(tl.float64)
        if commit != 0:
            tl.debug_barrier()  # Every thread must have read the earlier distances.
            last = tl.where(tries[None, :] == candidates.rows - 1, lowered, 0.0)
            _store_row(closest, run, points, tl.sum(last, 1))
    store_tile(parts, run + tl.arange(0, 1), tries, tl.sum(inertias, 0)[None, :], part)


@triton.jit
def _assign(
    x: Matrix,
    centers: Matrix,
    labels: Matrix,
    distances: Matrix,
    squared_norms: tl.tensor,
    group: tl.constexpr,
) -> None:
    program = tl.program_id(0).to(tl.int64)
    run, points = program % labels.rows, span(program // labels.rows, _POINTS)
    least = tl.full((_POINTS,), float("inf"), x.data.dtype.element_ty)
    nearest = tl.full((_POINTS,), 0, tl.int32)
    for first in range(0, centers.rows, group):
        clusters = first + tl.arange(0, group)
        partial = _partial_distances(x, centers, run, points, clusters)
        # This also passes over a centre that is NaN, as the mean of an empty cluster is.
        known = (clusters[None, :] < centers.rows) & (partial == partial)
        partial = tl.where(known, partial, float("inf"))
        best = tl.min(partial, 1)
        earliest = tl.min(tl.where(partial == best[:, None], clusters[None, :], centers.rows), 1)
        nearest = tl.where(best < least, earliest, nearest)
        least = tl.minimum(best, least)
    squares = tl.load(squared_norms + points, points < x.rows, 0.0)
    _store_row(labels, run, points, nearest.to(least.dtype))
    _store_row(distances, run, points, at_least(squares + least, 0.0))


@triton.jit
def _sum_clusters(
    x: Matrix, labels: Matrix, parts: Matrix, length: tl.int64, group: tl.constexpr
) -> None:
    """The product of the one-hot labels with the points and a column of ones."""
    dtype: tl.constexpr = x.data.dtype.element_ty
    program, across = tl.program_id(0).to(tl.int64), tl.cdiv(parts.columns, _COLUMNS)
    run, tile = program % labels.rows, program // labels.rows
    clusters, columns = span(tile // across, group), span(tile % across, _COLUMNS)
    part, start, stop = own_part(length, x.rows)
    sums = tl.full((group, _COLUMNS), 0, tl.float64)
    for first in range(start, stop, _POINTS):
        points = first + tl.arange(0, _POINTS)
        members = _load_row(labels, run, points, -1.0)[None, :] == clusters.to(dtype)[:, None]
        values = tl.where(columns[None, :] == x.columns, 1.0, load_tile(x, points, columns))
        zeros = tl.full((group, _COLUMNS), 0, dtype)
        sums += add_product(members.to(dtype), values, zeros, "full").to(tl.float64)
    store_tile(parts, clusters, columns, sums, part * labels.rows + run)

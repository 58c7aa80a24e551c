"""Turn one-way entries into the sorted rows of a symmetric matrix.

Nothing is compared to sort: grouping entries by column keeps their order, so a transpose has
sorted rows. The indices must have been checked.
"""

from typing import NamedTuple

import numpy as np

from fastgc_kernels.cpu.jit import Array, Kernel, inline, span
from fastgc_kernels.cpu.simd import item
from fastgc_kernels.cpu.simd_math import absorb
from fastgc_kernels.cpu.threads import count_tasks, thread_count

_NO_VALUES = np.empty(0, np.float32)
_NO_OFFSETS = np.empty(0, np.int64)


class Rows(NamedTuple):
    """CSR arrays of a square matrix, with int64 offsets. No values means that all are 1."""

    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray | None


class Survey(NamedTuple):
    is_sorted: bool
    has_repeats: bool
    """Reliable only if the rows are sorted."""
    is_symmetric: bool


def index_type(size: int) -> type[np.signedinteger]:
    return np.int32 if size <= np.iinfo(np.int32).max else np.int64


def survey(rows: Rows) -> Survey:
    """One pass in storage order.

    Symmetry is judged by a 64-bit hash of each entry, which its mirror image cancels.
    """
    n_tasks = count_tasks(1.5 * len(rows.indices), len(rows.indptr) - 1)
    found = np.empty((n_tasks, 3), np.uint64)
    _survey(n_tasks, *_arrays(rows), found)
    falls, repeats, imbalance = found.sum(0).tolist()
    return Survey(not falls, repeats > 0, not imbalance)


def group(keys: np.ndarray, items: np.ndarray, values: np.ndarray | None, size: int) -> Rows:
    """The rows in which `items[e]` stands in row `keys[e]`."""
    return _grouped(Rows(_NO_OFFSETS, keys, values), items, size, 0)[0]


def transpose(rows: Rows) -> Rows:
    return _grouped(rows, rows.indices[:0], len(rows.indptr) - 1, 0)[0]


def symmetrize(rows: Rows, mirror: bool) -> tuple[Rows, np.ndarray]:
    """The larger of a matrix with sorted rows and its transpose, and apart from it the diagonal.

    Repeats add up if they have values, and zeros are dropped. Without `mirror`, the matrix is
    taken to be symmetric and free of repeats. With it, each row is merged in the place where its
    transpose was gathered.
    """
    size = len(rows.indptr) - 1
    if mirror:
        out, gathered = _grouped(rows, rows.indices[:0], size, np.diff(rows.indptr))
    else:
        out, gathered = _allocate(rows.indptr, rows.values), None
    n_tasks = count_tasks(2 * len(out.indices), size)
    cuts = _cut_rows(out.indptr, n_tasks)
    indptr, diagonal = np.zeros(size + 1, np.int64), np.zeros(size, _arrays(rows)[2].dtype)
    arguments = n_tasks, cuts, *_arrays(rows), *_arrays(out), indptr[1:], diagonal
    if gathered is None:
        _copy(*arguments)
    else:
        _merge(*arguments, gathered)
    indptr.cumsum(out=indptr)
    if indptr[-1] < len(out.indices):
        moves = np.stack([out.indptr[cuts[:-1]], indptr[cuts[:-1]], indptr[cuts[1:]]], 1).tolist()
        for array in (each for each in out[1:] if each is not None):
            for written, start, stop in moves:
                array[start:stop] = array[written : written + stop - start]
            array.resize(indptr[-1], refcheck=False)
    return out._replace(indptr=indptr), diagonal


def _arrays(rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return rows.indptr, rows.indices, _NO_VALUES if rows.values is None else rows.values


def _allocate(indptr: np.ndarray, like: np.ndarray | None) -> Rows:
    values = None if like is None else np.empty(indptr[-1], like.dtype)
    return Rows(indptr, np.empty(indptr[-1], index_type(len(indptr) - 1)), values)


def _cut_rows(indptr: np.ndarray, n_tasks: int) -> np.ndarray:
    cuts = np.searchsorted(indptr, np.arange(n_tasks + 1) * indptr[-1] // n_tasks)
    cuts[-1] = len(indptr) - 1
    return cuts


def _grouped(
    entries: Rows, items: np.ndarray, size: int, room: np.ndarray | int
) -> tuple[Rows, np.ndarray]:
    """Group by index, with `room` free at the start of each row. Also, where that room ends."""
    keys = entries.indices
    # The result does not depend on the tasks. Each needs a cursor for every row, so they are few.
    n_tasks = min(count_tasks(len(keys), thread_count()), len(keys) // (4 * size + 1) + 1)
    cursors = np.zeros((n_tasks, size), np.int64)
    _count(n_tasks, keys, cursors)
    indptr = np.zeros(size + 1, np.int64)
    np.cumsum(cursors.sum(0) + room, out=indptr[1:])
    starts = indptr[:-1] + room
    free = starts.copy()
    for cursor in cursors:
        cursor[:], free = free, free + cursor
    out = _allocate(indptr, entries.values)
    first_rows = np.searchsorted(entries.indptr, np.arange(n_tasks) * len(keys) // n_tasks, "right")
    _scatter(n_tasks, *_arrays(entries), items, first_rows - 1, cursors, *_arrays(out)[1:])
    return out, starts


@Kernel
def _survey(
    task: int, n_tasks: int, indptr: Array, indices: Array, values: Array, found: Array
) -> None:
    falls = repeats = 0
    imbalance = np.uint64(0)
    for row in range(*span(task, n_tasks, len(indptr) - 1, 1)):
        previous = -1
        for place in range(indptr[row], indptr[row + 1]):
            column = item(indices, place)
            falls += column < previous
            repeats += column == previous
            previous = column
            key = _pair_key(min(row, column), max(row, column))
            if len(values):
                key = absorb(key, 0) ^ np.float64(item(values, place)).view(np.uint64)
            imbalance += absorb(key, 0) * np.uint64((column > row) - (column < row))
    found[task, 0], found[task, 1], found[task, 2] = falls, repeats, imbalance


@inline
def _pair_key(low: int, high: int) -> np.uint64:
    return np.uint64(low) * np.uint64(0xD6E8FEB86659FD93) + np.uint64(high)


@Kernel
def _count(task: int, n_tasks: int, keys: Array, counts: Array) -> None:
    for place in range(*span(task, n_tasks, len(keys), 1)):
        counts[task, np.uint64(item(keys, place))] += 1


@Kernel
def _scatter(
    task: int,
    n_tasks: int,
    indptr: Array,
    keys: Array,
    values: Array,
    items: Array,
    first_rows: Array,
    cursors: Array,
    out_indices: Array,
    out_values: Array,
) -> None:
    """With no `items`, an entry's item is its row in `indptr`."""
    row = first_rows[task]
    for place in range(*span(task, n_tasks, len(keys), 1)):
        if len(items):
            row = item(items, place)
        else:
            while item(indptr, row + 1) <= place:
                row += 1
        key = np.uint64(item(keys, place))
        slot = cursors[task, key]
        cursors[task, key] = slot + 1
        out_indices[np.uint64(slot)] = row
        if len(values):
            out_values[np.uint64(slot)] = item(values, place)


@Kernel
def _copy(
    task: int,
    n_tasks: int,
    cuts: Array,
    indptr: Array,
    indices: Array,
    values: Array,
    out_indptr: Array,
    out_indices: Array,
    out_values: Array,
    lengths: Array,
    diagonal: Array,
) -> None:
    slot = out_indptr[cuts[task]]
    for row in range(cuts[task], cuts[task + 1]):
        first = slot
        for place in range(indptr[row], indptr[row + 1]):
            column, value = item(indices, place), item(values, place) if len(values) else 1.0
            if column == row:
                diagonal[row] = value
            elif value > 0:
                out_indices[np.uint64(slot)] = column
                if len(values):
                    out_values[np.uint64(slot)] = value
                slot += 1
        lengths[row] = slot - first


@Kernel
def _merge(
    task: int,
    n_tasks: int,
    cuts: Array,
    indptr: Array,
    indices: Array,
    values: Array,
    out_indptr: Array,
    out_indices: Array,
    out_values: Array,
    lengths: Array,
    diagonal: Array,
    gathered: Array,
) -> None:
    """A task packs its rows from its first slot on, which never overtakes what it reads."""
    weighted, beyond = len(values) > 0, len(lengths)
    slot = out_indptr[cuts[task]]
    for row in range(cuts[task], cuts[task + 1]):
        first, own, own_stop = slot, item(indptr, row), item(indptr, row + 1)
        other, other_stop = item(gathered, row), item(out_indptr, row + 1)
        while own < own_stop or other < other_stop:
            column = min(
                item(indices, own) if own < own_stop else beyond,
                item(out_indices, other) if other < other_stop else beyond,
            )
            forward = backward = 0.0
            while own < own_stop and item(indices, own) == column:
                forward = forward + item(values, own) if weighted else 1.0
                own += 1
            while other < other_stop and item(out_indices, other) == column:
                backward = backward + item(out_values, other) if weighted else 1.0
                other += 1
            if column == row:
                diagonal[row] = forward
            elif forward > 0 or backward > 0:
                out_indices[np.uint64(slot)] = column
                if weighted:
                    out_values[np.uint64(slot)] = max(forward, backward)
                slot += 1
        lengths[row] = slot - first

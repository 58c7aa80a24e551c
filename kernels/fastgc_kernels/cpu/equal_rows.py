"""Find the nodes whose rows of A + I are equal, as in a union of cliques."""

import numpy as np

from fastgc_kernels.cpu.jit import Array, Kernel, inline, span
from fastgc_kernels.cpu.simd import item
from fastgc_kernels.cpu.simd_math import absorb
from fastgc_kernels.cpu.threads import count_tasks


def equal_rows(indptr: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """For each node of an unweighted graph, the first node with the same row of A + I.

    A has sorted rows and no diagonal.
    """
    hashes = hash_rows(indptr, indices)
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    leaders = firsts[groups]
    _confirm(count_tasks(len(indices), len(hashes)), indptr, indices, leaders)
    return leaders


def hash_rows(indptr: np.ndarray, indices: np.ndarray, first_node: int = 0) -> np.ndarray:
    """A number for each row of A + I, where the first row is that of `first_node`."""
    hashes = np.empty(len(indptr) - 1, np.uint64)
    _hash_rows(count_tasks(len(indices), len(hashes)), indptr, indices, first_node, hashes)
    return hashes


@Kernel
def _hash_rows(
    task: int, n_tasks: int, indptr: Array, indices: Array, first_node: int, hashes: Array
) -> None:
    for row in range(*span(task, n_tasks, len(hashes), 1)):
        summed = absorb(np.uint64(0), first_node + row)
        for place in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            summed += absorb(np.uint64(0), indices[place])
        hashes[row] = summed


@inline
def _differ(indices: Array, first: int, second: int, count: int) -> int:
    """Not 0 if two runs of entries differ."""
    bits = 0
    for place in range(count):
        bits |= item(indices, first + place) ^ item(indices, second + place)
    return bits


@Kernel
def _confirm(task: int, n_tasks: int, indptr: Array, indices: Array, leaders: Array) -> None:
    """Equal hashes are no proof: a row that differs from its leader's stands alone."""
    for row in range(*span(task, n_tasks, len(leaders), 1)):
        leader = leaders[row]
        own, led, length = indptr[row], indptr[leader], indptr[row + 1] - indptr[row]
        if leader == row or length != indptr[leader + 1] - led:
            leaders[row] = row
            continue
        # The leader comes first. Each row holds the other's node, and between the two places
        # the entries are out of step by one.
        low, high = 0, length - 1
        while low < length and item(indices, own + low) < leader:
            low += 1
        while high >= 0 and item(indices, led + high) > row:
            high -= 1
        if (
            low > high
            or (indices[own + low] != leader or indices[led + high] != row)
            or _differ(indices, own, led, low)
            or _differ(indices, own + low + 1, led + low, high - low)
            or _differ(indices, own + high + 1, led + high + 1, length - high - 1)
        ):
            leaders[row] = row

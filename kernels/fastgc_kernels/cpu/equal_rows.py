"""Find the nodes whose rows of A + I are equal, as in a union of cliques."""

import numpy as np

from fastgc_kernels.cpu.jit import Array, Kernel, inline, span
from fastgc_kernels.cpu.simd_math import absorb
from fastgc_kernels.cpu.threads import count_tasks


def equal_rows(indptr: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """For each node of an unweighted graph, the first node with the same row of A + I.

    A has sorted rows and no diagonal.
    """
    n_nodes = len(indptr) - 1
    n_tasks = count_tasks(len(indices), n_nodes)
    hashes = np.empty(n_nodes, np.uint64)
    _hash_rows(n_tasks, indptr, indices, hashes)
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    leaders = firsts[groups]
    _confirm(n_tasks, indptr, indices, leaders)
    return leaders


@Kernel
def _hash_rows(task: int, n_tasks: int, indptr: Array, indices: Array, hashes: Array) -> None:
    for row in range(*span(task, n_tasks, len(hashes), 1)):
        summed = absorb(np.uint64(0), row)
        for place in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            summed += absorb(np.uint64(0), indices[place])
        hashes[row] = summed


@inline
def _with_loop(neighbors: Array, node: int, place: int) -> int:
    """The entry at `place` of a sorted row, once the node itself is inserted."""
    if place < len(neighbors) and neighbors[place] < node:
        return neighbors[place]
    return neighbors[place - 1] if place and neighbors[place - 1] > node else node


@Kernel
def _confirm(task: int, n_tasks: int, indptr: Array, indices: Array, leaders: Array) -> None:
    """Equal hashes are no proof: a row that differs from its leader's stands alone."""
    for row in range(*span(task, n_tasks, len(leaders), 1)):
        leader = leaders[row]
        own, led = (
            indices[indptr[row] : indptr[row + 1]],
            indices[indptr[leader] : indptr[leader + 1]],
        )
        equal = len(own) == len(led)
        for place in range(len(own) + 1 if equal and leader != row else 0):
            equal &= _with_loop(own, row, place) == _with_loop(led, leader, place)
        if not equal:
            leaders[row] = row

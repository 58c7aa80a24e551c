"""Every way of holding edges gives the same arrays, however the work is cut."""

import numpy as np
import pytest
import scipy.sparse as sp

from fastgc.relation import Relation
from fastgc_kernels.cpu import undirected
from tests.support import refuses

SIZE = 60


def entries(weights, symmetric):
    """Shuffled entries with loops, repeats, empty rows and a hub."""
    rng = np.random.default_rng(0)
    source, target = rng.integers(3, SIZE - 3, (2, 900), np.int32)
    source[:100] = 7
    data = {
        "none": np.ones(900, bool),
        "some_false": rng.random(900) < 0.5,
        "ones": np.ones(900, np.float32),
        "counts": rng.integers(0, 200, 900, np.uint8),
    }[weights]
    if symmetric:
        source, target, data = np.r_[source, target], np.r_[target, source], np.r_[data, data]
    return sp.coo_array((data, (source, target)), (SIZE, SIZE))


def by_row(matrix):
    order = np.argsort(matrix.row, kind="stable")
    return sp.coo_array((matrix.data[order], (matrix.row[order], matrix.col[order])), matrix.shape)


def unsorted_csr(matrix):
    matrix = by_row(matrix)
    indptr = np.searchsorted(matrix.row, np.arange(SIZE + 1)).astype(np.int32)
    return sp.csr_array((matrix.data, matrix.col, indptr), matrix.shape)


def widened(matrix):
    dtype = bool if matrix.dtype == bool else np.float32
    return sp.coo_array((matrix.data.astype(dtype), matrix.coords), matrix.shape)


FORMS = {
    "shuffled": lambda matrix: matrix,
    "by_row": by_row,
    "unsorted_csr": unsorted_csr,
    "unsorted_csc": lambda matrix: unsorted_csr(matrix.T).T,
    "canonical": lambda matrix: widened(matrix).tocsr(),
    "dense": lambda matrix: widened(matrix).toarray(),
}


@pytest.mark.parametrize("tasks", [1, 5])
@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("weights", ["none", "some_false", "ones", "counts"])
@pytest.mark.parametrize("form", FORMS)
def test_the_arrays_are_those_of_the_dense_rule(monkeypatch, form, weights, symmetric, tasks):
    monkeypatch.setattr(undirected, "count_tasks", lambda *_: tasks)
    monkeypatch.setattr("fastgc.blocks._BLOCK_VALUES", 2000 // tasks**2)
    matrix = entries(weights, symmetric)
    dense = widened(matrix).toarray()
    expected = sp.csr_array(np.maximum(dense, dense.T) * ~np.eye(SIZE, dtype=bool))

    relation = Relation.from_matrix(FORMS[form](matrix))
    np.testing.assert_array_equal(relation.indptr, expected.indptr)
    np.testing.assert_array_equal(relation.indices, expected.indices, strict=True)
    np.testing.assert_array_equal(relation.diagonal, dense.diagonal())
    np.testing.assert_array_equal(relation.degrees, expected.sum(1))
    if matrix.dtype == bool:
        assert relation.weights is None
    else:
        np.testing.assert_array_equal(relation.weights, expected.data, strict=True)


@pytest.mark.parametrize("changed", [0, np.nextafter(np.float32(2), 3)])
def test_one_entry_is_enough_to_spoil_symmetry(changed):
    dense = np.full((9, 9), 2, np.float32)
    dense[4, 1] = changed
    result = Relation.from_matrix(dense).to_scipy()
    assert result[1, 4] == result[4, 1] == max(2, changed)


def test_a_directed_cycle_is_not_taken_for_symmetric():
    assert Relation.from_matrix(np.roll(np.eye(5, dtype=bool), 1, 1)).n_edges == 5


def test_repeats_that_overflow_are_refused():
    with refuses("add up to inf"):
        Relation.from_matrix(sp.coo_array((np.float32([3e38, 3e38]), ([0, 0], [1, 1])), (2, 2)))


def test_a_symmetric_matrix_is_recognised_and_so_not_mirrored():
    upper = sp.eye_array(5, k=1, format="csr")
    for matrix, is_symmetric in (upper, False), (upper + upper.T, True):
        rows = undirected.Rows(matrix.indptr.astype(np.int64), matrix.indices, None)
        assert undirected.survey(rows).is_symmetric == is_symmetric

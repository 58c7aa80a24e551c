import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from fastgc import neighbors
from fastgc.neighbors import nearest_neighbors


def blobs(size, width):
    rng = np.random.default_rng(0)
    hidden = 3 * rng.standard_normal((8, 12))[np.arange(size) % 8] + rng.standard_normal((size, 12))
    return hidden @ rng.standard_normal((12, width))


def recall(points, found):
    ranks = cdist(points, points).argsort(axis=1).argsort(axis=1)
    assert (found.sum(1) == 10).all()
    assert not found.diagonal().any()
    return (ranks[found.coords] <= 10).mean()


@pytest.fixture
def by_cells(monkeypatch):
    monkeypatch.setattr(neighbors, "_MOST_EXACT_WORK", 0)


@pytest.mark.parametrize("width", [2, 9])
def test_small_or_narrow_searches_are_exact(width):
    points = blobs(203, width)
    assert recall(points, nearest_neighbors(points)) == 1


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e6, 1), (0, 1e25), (0, 1e-25)])
def test_probing_every_cell_is_exact(by_cells, monkeypatch, offset, unit):
    monkeypatch.setattr(neighbors, "_PROBES", 1000)
    points = blobs(203, 19)
    assert recall(points, nearest_neighbors(unit * points + offset)) == 1


@pytest.mark.parametrize(("width", "form"), [(20, np.asarray), (150, sp.csr_array)])
def test_a_few_cells_hold_most_neighbours(by_cells, width, form):
    points = blobs(1001, width)
    assert recall(points, nearest_neighbors(form(points))) > 0.98


@pytest.mark.parametrize("width", [2, 9])
def test_equal_points_link_to_others(by_cells, width):
    found = nearest_neighbors(np.zeros((300, width)))
    assert (found.sum(1) == 10).all()
    assert not found.diagonal().any()

"""A product of factors behaves as its expansion would."""

import pickle
from functools import reduce

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import fastgc
from fastgc import metrics, ops
from fastgc.backends import choose_backend
from fastgc.operators import graph_filter
from fastgc.relation import Relation, meta_path, paths, two_mode
from tests.support import randn, refuses


def step(rows, columns, seed):
    rng = np.random.default_rng(seed)
    matrix = (rng.random((rows, columns)) < 0.12) * rng.integers(1, 4, (rows, columns))
    matrix[:2] = matrix[:, 0] = 0
    matrix[1, 0] = 5  # Row 0 has nothing, and row 1 shares nothing.
    return matrix


AP, PT, PA = step(40, 30, 0), step(30, 25, 1), step(30, 40, 2)
CHAINS = {
    "two_steps": [AP, AP.T],
    "four_steps": [AP, PT, PT.T, AP.T],
    "narrow": [AP, PT[:, :3], PT[:, :3].T, AP.T],
    "one_way": [AP, PA],
    "one_way_of_three": [AP, step(30, 30, 3), AP.T],
    "empty": [0 * AP, AP.T],
}


def relation_and_expansion(kind):
    if kind == "two_mode":
        return two_mode(AP), AP / AP.sum(0).clip(1) @ AP.T * (1 - np.eye(40))
    product = reduce(np.matmul, CHAINS[kind])
    return meta_path(CHAINS[kind]), (product + product.T) / 2 * (1 - np.eye(40))


def purchases(size, seed=0):
    """Three kinds of customer, and a few products that everybody buys."""
    rng = np.random.default_rng(seed)
    kinds = np.arange(size) % 3
    bought = rng.random((size, 90)) < np.where(kinds[:, None] == np.arange(90) % 3, 0.2, 0.005)
    return kinds, sp.csr_array(np.hstack([bought, rng.random((size, 4)) < 0.7]))


@pytest.mark.parametrize("kind", ["two_mode", *CHAINS])
def test_figures_and_products_are_those_of_the_expansion(monkeypatch, kind):
    monkeypatch.setattr(paths, "_BLOCK_ENTRIES", 300)
    relation, dense = relation_and_expansion(kind)
    expanded, labels = Relation.from_matrix(dense), np.arange(40) % 5 - 1
    np.testing.assert_allclose(relation.to_scipy().toarray(), dense, rtol=1e-12)
    np.testing.assert_allclose(relation.degrees, expanded.degrees, rtol=1e-12)
    np.testing.assert_allclose(relation.squared_degrees, expanded.squared_degrees, rtol=1e-12)
    assert (relation.n_edges, relation.is_estimated) == (expanded.n_edges, False)
    for score in metrics.modularity, metrics.conductance:
        assert score(relation, labels) == pytest.approx(score(expanded, labels))
    x, z = (each.float() for each in randn((40, 64), (40, 64)))
    for operation in (
        lambda graph: ops.propagate(graph, x, 2, filter="random_walk"),
        lambda graph: ops.propagate(graph, x, 2),
        lambda graph: ops.neighbor_loss(x, z, graph),
    ):
        torch.testing.assert_close(operation(relation), operation(expanded))


def test_large_products_are_estimated_and_say_so(monkeypatch):
    monkeypatch.setattr(paths, "_SAMPLE_ENTRIES", 0)
    relation = two_mode(purchases(600)[1])
    expanded = Relation.from_matrix(relation.to_scipy())
    assert relation.is_estimated
    assert relation.n_edges == pytest.approx(expanded.n_edges, rel=0.1)
    assert relation.squared_weight == pytest.approx(expanded.squared_weight, rel=0.1)
    assert "about" in repr(fastgc.Graph(relation))


@pytest.mark.parametrize("method", ["FastGC", "SCGC", "BTGF"])
def test_estimators_find_planted_customers_without_expanding(monkeypatch, method):
    monkeypatch.delattr(paths.Paths, "to_scipy")
    kinds, bought = purchases(240)
    found = getattr(fastgc, method)(3, random_state=0).fit_predict(two_mode(bought))
    assert metrics.nmi(kinds, found) > 0.9


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_the_unit_of_the_weights_does_not_matter(unit):
    kinds, bought = purchases(240)
    found = fastgc.cluster(two_mode(bought * unit), 3, random_state=0)
    assert metrics.nmi(kinds, found) > 0.9


@pytest.mark.parametrize("amount", [1e3, 1e9, 1e15])
def test_one_huge_amount_does_not_spoil_the_walk(amount):
    bought = np.array([[amount, 0], [3, 0], [0, 1], [0, 2]])
    relation, ones = two_mode(bought), torch.ones(4, 64)
    walk = graph_filter(
        choose_backend("cpu", ones.device, ones.dtype), relation, "random_walk", "none"
    )
    expected = torch.tensor(relation.degrees > 0)[:, None] * ones
    torch.testing.assert_close(walk @ ones, expected, rtol=1e-3, atol=0)
    assert relation.n_edges == (2 if amount < 1e5 else 1)


def test_it_owns_its_factors():
    matrix = sp.csr_array(AP.astype(float))
    relation = meta_path([matrix, matrix.T])
    before = relation.to_scipy().toarray()
    matrix.data[:] = 0
    for each in relation, pickle.loads(pickle.dumps(relation)):
        np.testing.assert_array_equal(each.to_scipy().toarray(), before)
        assert not each.factors[0].data.flags.writeable


@pytest.mark.parametrize("options", [{"route": "tiled"}, {"kind": "sigmoid"}, {"kind": "infonce"}])
def test_routes_that_visit_each_edge_refuse(options):
    with refuses("never expanded"):
        ops.neighbor_loss(torch.ones(40, 4), torch.ones(40, 4), two_mode(AP), **options)


@pytest.mark.parametrize(
    ("steps", "cause"),
    [([AP], "two or more"), ([AP, PT], "shapes"), ([AP, -AP.T], "step 2 .* negative")],
)
def test_bad_steps(steps, cause):
    with refuses(cause):
        meta_path(steps)

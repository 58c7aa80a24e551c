import numpy as np
import pytest
import torch

import fastgc
from fastgc.backends import choose_backend
from fastgc.operators import graph_filter
from fastgc_kernels.cpu import equal_rows as module
from tests.support import make_graph


def relation_of(kind):
    return fastgc.Graph(make_graph(kind, 300)).relations["edges"]


@pytest.mark.parametrize("kind", ["cliques", "plain", "complete", "star", "edgeless"])
def test_each_row_finds_its_first_equal(kind):
    relation = relation_of(kind)
    looped = relation.to_scipy().toarray() + np.eye(300)
    expected = (looped[:, None] == looped).all(2).argmax(1)
    np.testing.assert_array_equal(module.equal_rows(relation.indptr, relation.indices), expected)


def test_colliding_hashes_merge_nothing(monkeypatch):
    monkeypatch.setattr(module, "_hash_rows", lambda *arguments: arguments[-1].fill(0))
    relation = relation_of("dense")
    assert module.equal_rows(relation.indptr, relation.indices).tolist() == list(range(300))


def test_a_union_of_cliques_is_applied_through_its_groups():
    backend, relation = (
        choose_backend("cpu", torch.device("cpu"), torch.float32),
        relation_of("cliques"),
    )
    assert graph_filter(backend, relation, "normalized").cost < len(relation.indices)


@pytest.mark.parametrize("own", [(0, 1), (3, 4), (7, 8)], ids=["before", "between", "after"])
def test_one_different_neighbour_tells_colliding_rows_apart(monkeypatch, own):
    """Nodes 2 and 6 are linked, share node 5, and each have one neighbour of their own."""
    graph = fastgc.Graph.from_edges([2, 2, 6, 2, 6], [6, 5, 5, *own], n_nodes=9)
    relation, hashes = graph.relations["edges"], np.array([0, 1, 2, 3, 4, 5, 2, 7, 8])
    monkeypatch.setattr(module, "hash_rows", lambda *_: hashes)
    assert module.equal_rows(relation.indptr, relation.indices).tolist() == list(range(9))

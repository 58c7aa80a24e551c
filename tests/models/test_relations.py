import numpy as np
import pytest

import fastgc
from fastgc.models.relations import choose_relations
from tests.planted import planted_classes, planted_edges

CLASSES = planted_classes([40, 40])
A, B = (planted_edges(CLASSES, seed=seed).toarray() for seed in (1, 2))
A, B = A | A.T, B | B.T
SAME_CLASS = CLASSES[:, None] == CLASSES
FULL = np.random.default_rng(0).random((80, 80)) < 0.95


@pytest.mark.parametrize(
    ("extra", "kept"),
    [
        (A | B, False),
        (A * 1 + B, False),
        (A, False),
        (FULL, False),
        (np.eye(80), False),
        (SAME_CLASS, True),
        (SAME_CLASS + 0.01, True),
        (A | B | SAME_CLASS, True),
        (A & B, True),
    ],
)
def test_relations_that_add_nothing_are_left_out(extra, kept):
    graph = fastgc.Graph({"a": A, "b": B, "extra": extra})
    assert list(choose_relations(graph, None)) == ["a", "b"] + ["extra"] * kept


def test_named_relations_are_used_as_they_are():
    graph = fastgc.Graph({"a": A, "full": FULL})
    assert list(choose_relations(graph, ["full", "a"])) == ["full", "a"]
    assert list(choose_relations(graph, "full")) == ["full"]


def test_one_relation_always_remains():
    assert list(choose_relations(fastgc.Graph({"loops": np.eye(80), "full": FULL}), None)) == [
        "full"
    ]

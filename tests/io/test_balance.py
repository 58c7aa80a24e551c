"""Whichever kind of column tells the clusters apart, the others do not swamp it."""

import numpy as np
import polars as pl
import pytest

import fastgc
from tests.planted import planted_classes, planted_edges, planted_features, planted_words

CLASSES = planted_classes([200] * 3)


def planted_table(telling, seed=0):
    rng = np.random.default_rng(seed)
    numbers = planted_features(CLASSES, 3, signal=0, seed=seed)
    numbers += 4 * np.eye(3)[CLASSES] * (telling == "numbers")
    counts = planted_words(CLASSES, 900, 40, 0.5 * (telling == "text"), seed)
    rows = (np.repeat(row.indices, row.data.astype(int)) for row in counts)
    table = pl.DataFrame(numbers * [0.01, 1, 5e4] + [0, 40, 1e5], ["rate", "age", "income"])
    return table.with_columns(
        id=np.arange(len(CLASSES)),
        about=pl.Series([" ".join(f"w{word}" for word in row) for row in rows]),
        region=pl.Series([f"r{n}" for n in rng.integers(12, size=len(CLASSES))]),
    )


def weak_edges(seed=0):
    edges = planted_edges(CLASSES, degree=6, inside=0.25, seed=seed).tocoo()
    return pl.DataFrame({"source": edges.row, "target": edges.col})


@pytest.mark.parametrize("telling", ["numbers", "text"])
def test_the_telling_columns_decide(telling):
    graph = fastgc.read(weak_edges(), planted_table(telling))
    assert [column.kind for column in graph.columns] == ["number"] * 3 + ["category", "text"]
    assert fastgc.metrics.scores(CLASSES, fastgc.cluster(graph, 3, random_state=0))["acc"] > 0.9

import numpy as np
import pytest
import scipy.sparse as sp

import fastgc
from fastgc.columns import Column
from fastgc.plots import cluster_marks

N = 400
LABELS = (np.arange(N) >= 300).astype(int)


def marks_of(features, labels=LABELS, **options):
    return cluster_marks(fastgc.Graph(sp.eye_array(N), features, **options), labels)


@pytest.mark.parametrize("n_words", [2, 60], ids=["dense", "sparse"])
@pytest.mark.parametrize("sample", [20_000, 200])
def test_marks_are_in_the_tables_own_terms_and_count_every_node(monkeypatch, n_words, sample):
    monkeypatch.setattr("fastgc.plots.marks._SAMPLE", sample)
    rng, second = np.random.default_rng(0), LABELS == 1
    age = rng.normal(np.where(second, 30, 50), 5).astype(np.float32)
    empty, south = np.arange(N) % 3 == 0, rng.random(N) < np.where(second, 0.9, 0.2)
    words = np.zeros((N, n_words))
    words[:, 1] = 3 * (rng.random(N) < np.where(second, 0.6, 0.02))
    columns = [
        Column("age", "number", 0, 1, fill=44.5),
        Column("noise", "number", 1, 2),
        Column("region", "category", 2, 4, ("north", "south")),
        Column("bio", "text", 4, 4 + n_words, [f"word{number}" for number in range(n_words)]),
    ]
    table = np.column_stack([np.where(empty, 44.5, age), rng.random(N), ~south, south, words])
    first, last = (
        {mark[:4]: mark[4:] for mark in each} for each in marks_of(table, columns=columns)
    )

    assert set(first) == {
        ("age", "number", None, "median"),
        ("region", "category", "north", "share"),
    }
    assert len(last) == 3
    *medians, strength = last["age", "number", None, "median"]
    assert medians == pytest.approx([np.median(age[side & ~empty]) for side in (second, ~second)])
    assert strength < 0
    for key, has in (
        (("region", "category", "south"), south),
        (("bio", "text", "word1"), words[:, 1] > 0),
    ):
        assert last[*key, "share"][:2] == pytest.approx([has[second].mean(), has[~second].mean()])


def test_strength_is_cliffs_delta_and_equal_medians_give_way_to_means():
    values = np.where(np.arange(N) % 5 < 2 * LABELS, 7.0, 2.0)
    (mark,) = marks_of(values[:, None], feature_names=["visits"])[1]
    delta = np.sign(values[LABELS == 1, None] - values[LABELS == 0]).mean()
    assert mark[:4] == ("visits", "number", None, "mean")
    assert mark[4:] == pytest.approx((4.0, 2.0, delta))


def test_a_bare_binary_matrix_is_read_as_words():
    (mark,) = marks_of(np.column_stack([1 - LABELS, LABELS]))[1]
    assert mark == ("", "text", "feature 1", "share", 1.0, 0.0, 1.0)


def test_noise_one_cluster_and_no_features_give_no_marks():
    noise = np.random.default_rng(0).normal(size=(N, 50))
    assert marks_of(noise) == marks_of(noise > 1) == marks_of(None) == [[], []]
    assert marks_of(noise, np.zeros(N, int)) == [[]]

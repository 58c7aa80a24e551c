"""Every estimator on degenerate graphs, extreme numbers, and data in any layout."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import fastgc
from fastgc.metrics import accuracy, ari
from tests.planted import planted_classes, planted_edges, planted_features, planted_words
from tests.support import SPARSE_FORMS, make_graph, refuses

CLASSES = planted_classes([60, 50, 40])
N = len(CLASSES)
EDGES, FEATURES, WORDS = planted_edges(CLASSES), planted_features(CLASSES), planted_words(CLASSES)
WEIGHTED, NO_EDGES = EDGES.astype(float), sp.csr_array((N, N))
MOST = sp.diags_array((np.arange(N) % 5 > 0) * 1.0)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CLEAR = {
    "no edges": (NO_EDGES, FEATURES),
    "only self loops": (sp.eye_array(N), WORDS),
    "isolated nodes": (MOST @ EDGES @ MOST, FEATURES),
    "a hub": (EDGES + make_graph("star", N), None),
    "complete": (np.ones((N, N)), FEATURES),
    "many components": (planted_edges(CLASSES * 10 + np.arange(N) % 10, 4, 1), FEATURES),
    "zero features": (EDGES, np.zeros((N, 5))),
    "equal features": (EDGES, np.full((N, 5), 0.3)),
    "equal words": (EDGES, WORDS[[0] * N]),
    "some zero rows": (EDGES, MOST @ WORDS),
    "constant and repeated columns": (
        EDGES,
        np.hstack([FEATURES, np.full((N, 2), 1e20), FEATURES]),
    ),
    "far from zero": (EDGES, FEATURES + 1e9),
    "one feature": (EDGES, FEATURES[:, :1]),
    "many features": (EDGES, planted_features(CLASSES, 3000, 0.3)),
    "an empty relation": ([NO_EDGES, EDGES], None),
    "only empty relations": ([NO_EDGES, NO_EDGES], FEATURES),
    "many relations": ([planted_edges(CLASSES, seed=seed) for seed in range(12)], FEATURES),
}
for unit, kind in [(1e20, "f"), (1e-20, "f"), (5e37, "f"), (1e300, "d"), (1e-300, "d")]:
    CLEAR[f"features of {unit}"] = NO_EDGES, (FEATURES * unit).astype(kind)
    CLEAR[f"words of {unit}"] = NO_EDGES, (WORDS * unit).astype(kind)
    CLEAR[f"weights of {unit}"] = [(WEIGHTED * unit).astype(kind), NO_EDGES], None


def fit(method, adjacency, features, k=3, **options):
    model = method(k, random_state=0, **options).fit(adjacency, features=features)
    assert np.isfinite(model.embedding_).all()
    assert set(model.labels_) == set(range(model.labels_.max() + 1)) <= set(range(k))
    return model


@pytest.mark.parametrize("case", CLEAR)
def test_clear_clusters_are_found(method, case):
    assert accuracy(CLASSES, fit(method, *CLEAR[case]).labels_) > 0.95


@pytest.mark.parametrize(
    ("kind", "size", "k"),
    [("edgeless", 40, 3), ("complete", 40, 3), ("star", 40, 3), ("plain", 1, 1)],
)
def test_a_graph_that_says_nothing_still_gets_labels(method, kind, size, k):
    assert len(fit(method, make_graph(kind, size), None, k).labels_) == size


@pytest.mark.parametrize("k", [1, 11, 12])
def test_any_number_of_clusters(method, k):
    assert fit(method, make_graph("plain", 12), FEATURES[:12], k).labels_.max() == k - 1


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def mapped(x):
    np.save("x.npy", x)
    return np.load("x.npy", mmap_mode="r")


WHOLE = FEATURES.round()
LAYOUTS = [
    *(np.asfortranarray, read_only, mapped, np.int8, np.float16, np.float32, sp.csc_array),
    lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    lambda x: x[::-1].copy()[::-1],
    lambda x: x.astype(">f8"),
    lambda x: torch.tensor(x).bfloat16(),
]


def test_the_answer_does_not_depend_on_how_data_is_held(method, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = fit(method, EDGES, WHOLE)
    for layout in LAYOUTS:
        np.testing.assert_array_equal(fit(method, EDGES, layout(WHOLE)).labels_, expected.labels_)
    zeros = WEIGHTED + make_graph("plain", N).multiply(EDGES.toarray() == 0) * 2
    zeros.data[zeros.data == 2] = 0
    forms = [form(WEIGHTED) for form in SPARSE_FORMS.values()]
    for adjacency in *forms, zeros, WEIGHTED + sp.eye_array(N):
        np.testing.assert_array_equal(fit(method, adjacency, WHOLE).embedding_, expected.embedding_)


def test_a_second_fit_sees_changed_arrays_and_changes_none(method):
    adjacency, features = WEIGHTED.copy(), FEATURES.copy()
    model = fit(method, adjacency, features)
    assert (adjacency != WEIGHTED).nnz == (features != FEATURES).sum() == 0
    adjacency.data[::2] = 3
    features[::3] *= -1
    fresh = fit(method, adjacency.copy(), features.copy())
    np.testing.assert_array_equal(
        model.fit_transform(adjacency, features=features), fresh.embedding_
    )


def test_renumbering_the_nodes_keeps_the_clusters(method):
    order = np.random.default_rng(0).permutation(N)
    renumbered = fit(method, EDGES[order][:, order], FEATURES[order])
    assert ari(fit(method, EDGES, FEATURES).labels_[order], renumbered.labels_) > 0.99


@pytest.mark.parametrize("name", ["SCGC", "BTGF"])
@pytest.mark.parametrize("rate", [10.0, 1e12, 1e30])
def test_a_high_learning_rate_gives_the_start_or_an_error(name, rate):
    try:
        model = fit(getattr(fastgc, name), EDGES, FEATURES, learning_rate=rate)
    except ValueError as error:
        if "Lower learning_rate" not in str(error):
            raise
    else:
        assert accuracy(CLASSES, model.labels_) > 0.95


@pytest.mark.parametrize(
    ("adjacency", "features", "cause"),
    [
        (EDGES, np.where(np.arange(20) == 7, np.nan, FEATURES), "features.*NaN at row 0, column 7"),
        (WEIGHTED * np.inf, None, "adjacency.*inf at row"),
        (-WEIGHTED, None, "adjacency.*negative"),
        (EDGES[:, 1:], None, "square"),
        (EDGES, FEATURES[1:], "149 rows.*150 nodes"),
        ([EDGES, EDGES[1:, 1:]], None, "same nodes"),
        (np.zeros((0, 0)), None, "no nodes"),
        (sp.csr_array(([1.0], [9], [0, 1, 1, 1]), (3, 3)), None, "index 9"),
    ],
)
def test_bad_graphs(method, adjacency, features, cause):
    with refuses(cause):
        fit(method, adjacency, features)

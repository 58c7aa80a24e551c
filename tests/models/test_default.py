"""FastGC on planted graphs that set a trap for one part of the method or another."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import kneighbors_graph

import fastgc
from fastgc.metrics import accuracy
from tests.planted import planted_classes, planted_edges, planted_features, planted_words
from tests.support import refuses

CLASSES = planted_classes([400, 350, 300, 250])
EDGES, RANDOM_EDGES = planted_edges(CLASSES, 12, 0.75), planted_edges(CLASSES, 12, 0, seed=9)
FEATURES = planted_features(CLASSES)
SEEDS = pytest.mark.parametrize("seed", range(2))


def fit(adjacency, features, k=4, seed=0, **options):
    return fastgc.FastGC(k, random_state=seed, **options).fit(adjacency, features=features)


def useless(kind):
    if kind == "words":
        return planted_words(CLASSES, topical=0)
    return planted_features(CLASSES, {"dense": 50, "one column": 1}[kind], signal=0)


@SEEDS
@pytest.mark.parametrize("kind", ["dense", "words", "one column"])
def test_useless_features_do_not_spoil_a_clear_graph(kind, seed):
    model = fit(EDGES, useless(kind), seed=seed)
    assert accuracy(CLASSES, model.labels_) > 0.97
    assert model.has_structure_
    assert not model.used_features_


@pytest.mark.parametrize(("columns", "signal"), [(1, 0.5), (2, 0.5), (20, 0.1), (200, 0.05)])
def test_weak_features_do_not_spoil_a_clear_graph(columns, signal):
    assert accuracy(CLASSES, fit(EDGES, planted_features(CLASSES, columns, signal)).labels_) > 0.97


@SEEDS
@pytest.mark.parametrize("inside", [0, 0.05, 0.15])
@pytest.mark.parametrize("features", [FEATURES, planted_words(CLASSES)], ids=["dense", "words"])
def test_a_random_graph_does_not_spoil_clear_features(features, inside, seed):
    model = fit(planted_edges(CLASSES, 6, inside, seed=9), features, seed=seed)
    assert accuracy(CLASSES, model.labels_) > 0.97
    assert model.has_structure_
    assert inside or (model.relations_, model.depth_) == ([], 0)


@SEEDS
@pytest.mark.parametrize("features", [planted_features(CLASSES, signal=0.3), None], ids=type)
def test_noise_relations_do_not_spoil_a_clear_one(features, seed):
    noise = {"noise": RANDOM_EDGES, "thick": planted_edges(CLASSES, 80, 0, seed=8)}
    model = fit({"clear": EDGES} | noise, features, seed=seed)
    assert accuracy(CLASSES, model.labels_) > 0.97
    assert model.relation_weights_ == {"clear": 1, "noise": 0, "thick": 0}


def test_weak_features_and_a_weak_graph_add_up():
    edges, features = planted_edges(CLASSES, 8, 0.4), planted_features(CLASSES, signal=0.35)
    alone = fit(edges, None), fit(sp.csr_array(edges.shape), features)
    together = accuracy(CLASSES, fit(edges, features).labels_)
    assert together > max(accuracy(CLASSES, each.labels_) for each in alone) + 0.05


def test_many_small_components():
    components = np.arange(1200) // 6
    classes = components % 4
    model = fit(planted_edges(components, 4, 1), planted_features(classes, signal=0.5))
    assert accuracy(classes, model.labels_) > 0.97


@SEEDS
@pytest.mark.parametrize("with_features", [True, False])
def test_very_unequal_clusters(with_features, seed):
    classes = planted_classes([2000, 300, 100, 40])
    features = planted_features(classes, signal=0.5) if with_features else None
    model = fit(planted_edges(classes, 12), features, seed=seed)
    assert fastgc.metrics.f1(classes, model.labels_) > 0.95


@SEEDS
@pytest.mark.parametrize(("columns", "signal"), [(30, 0.25), (4, 1.0)])
def test_layers_that_recur_in_separate_regions_beat_tiles(columns, signal, seed):
    places = np.random.default_rng(seed).random((4000, 2))
    layers = (places[:, 0] * 12).astype(int) % 4
    model = fit(kneighbors_graph(places, 8), planted_features(layers, columns, signal), seed=seed)
    assert accuracy(layers, model.labels_) > 0.9


@pytest.mark.parametrize("columns", [1, 2])
def test_clusters_along_a_line_keep_their_middle(columns):
    features = np.random.default_rng(0).standard_normal((len(CLASSES), columns))
    features[:, 0] += 7 * CLASSES
    assert accuracy(CLASSES, fit(planted_edges(CLASSES, 6, 0.4), features).labels_) > 0.97


def test_table_columns_on_very_different_scales():
    table = planted_features(CLASSES, 8, 1.5) * np.logspace(-4, 6, 8) + np.logspace(-4, 6, 8) * 500
    assert accuracy(CLASSES, fit(RANDOM_EDGES, table).labels_) > 0.95


def test_the_unit_of_the_weights_does_not_matter():
    weighted = EDGES.astype(float)
    weighted.data = np.random.default_rng(0).uniform(1, 2, weighted.nnz)
    tiny, huge = (fit(weighted * unit, None).labels_ for unit in (1e-200, 1e100))
    assert accuracy(CLASSES, tiny) > 0.97
    assert accuracy(tiny, huge) > 0.999


@SEEDS
@pytest.mark.parametrize("k", [2, 5, "auto"])
@pytest.mark.parametrize("kind", ["dense", "words", None])
def test_noise_is_reported_as_having_no_structure(kind, k, seed):
    assert not fit(RANDOM_EDGES, kind and useless(kind), k, seed).has_structure_


@pytest.mark.parametrize("view", ["edges", "features", "both"])
@pytest.mark.parametrize("k", [2, 5, 11, 13])
def test_auto_finds_the_number_of_clusters(k, view):
    classes = planted_classes([150] * k)
    edges = planted_edges(classes, 14, 0 if view == "features" else 0.8)
    model = fit(edges, None if view == "edges" else planted_features(classes, 30), "auto")
    assert model.n_clusters_ == max(model.scores_, key=model.scores_.get) == k
    assert accuracy(classes, model.labels_) > 0.97


def test_confidence_is_lower_where_the_cluster_is_wrong():
    model = fit(planted_edges(CLASSES, 6, 0.5), planted_features(CLASSES, signal=0.3))
    named = np.array([np.bincount(CLASSES[model.labels_ == c]).argmax() for c in range(4)])
    assert roc_auc_score(named[model.labels_] == CLASSES, model.confidence_) > 0.8
    assert 0 < model.confidence_.min() < model.confidence_.max() <= 1 + 1e-6


@pytest.mark.parametrize("words", [300, 20], ids=["sparse", "dense"])
def test_markers_are_each_clusters_own_words(words):
    features = planted_words(CLASSES, words)
    model = fit(EDGES, features)
    for number, markers in enumerate(model.markers_):
        inside, (column, correlation) = model.labels_ == number, markers[0]
        assert {c // (words // 4) for c, _ in markers} == {np.bincount(CLASSES[inside]).argmax()}
        assert correlation == pytest.approx(
            np.corrcoef(features.toarray()[:, column], inside)[0, 1]
        )


def test_depth_and_weights_can_be_set_by_hand():
    other = planted_classes([400, 350, 300, 250], seed=5)
    graph = fastgc.Graph({"one": EDGES, "other": planted_edges(other, 12)})
    for truth, weights in (CLASSES, {"one": 9, "other": 1}), (other, {"other": 2}):
        model = fit(graph, None, depth=3, relation_weights=weights)
        assert accuracy(truth, model.labels_) > 0.97
        assert model.depth_ == 3
        assert model.relation_weights_ == {n: w / sum(weights.values()) for n, w in weights.items()}


def test_cluster_is_the_estimator():
    labels = fastgc.cluster(EDGES, 4, features=FEATURES, random_state=0)
    np.testing.assert_array_equal(labels, fit(EDGES, FEATURES).labels_)


@pytest.mark.parametrize(
    "options",
    [{"depth": -1}, {"relation_weights": {"edges": -1}}, {"relation_weights": [1]}],
    ids=str,
)
def test_bad_settings(options):
    with refuses(next(iter(options))):
        fit(EDGES, FEATURES, **options)


def test_a_node_with_vanishing_weights_spoils_nothing():
    points = np.random.default_rng(0).standard_normal((len(CLASSES), 2))
    points[:, 0] += 8 * CLASSES
    points[0] = -12.5, 0
    kernel = rbf_kernel(points, gamma=1)
    assert 0 < kernel[0, 1:].sum() < 1e-39
    assert accuracy(CLASSES, fit(kernel, None).labels_) > 0.97
    assert fit(kernel, points).relations_ == ["edges"]


@SEEDS
@pytest.mark.parametrize("k", [3, "auto"])
@pytest.mark.parametrize("columns", [1, 2, 5])
@pytest.mark.parametrize("law", ["normal", "uniform"])
def test_a_cloud_of_few_columns_has_no_structure(law, columns, k, seed):
    cloud = getattr(np.random.default_rng(seed), law)(size=(len(CLASSES), columns))
    assert not fit(RANDOM_EDGES, cloud, k, seed).has_structure_


def test_a_narrow_table_with_many_zeros_keeps_its_magnitudes():
    classes = np.array([0, 0, 1, 2])[CLASSES]
    spread = np.random.default_rng(0).uniform(0.9, 1.1, (len(classes), 3))
    model = fit(RANDOM_EDGES, np.array([0, 30, 100])[classes, None] * spread, 3)
    assert accuracy(classes, model.labels_) > 0.99


def test_weights_by_hand_go_by_the_relations_keys_and_spare_clear_features():
    model = fit({0: RANDOM_EDGES}, FEATURES, relation_weights={0: 1})
    assert accuracy(CLASSES, model.labels_) > 0.97
    with refuses("all 0"):
        fit(EDGES, None, relation_weights={"edges": 0})

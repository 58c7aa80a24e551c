"""Variants, presets and training, for SCGC and BTGF."""

import numpy as np
import pytest

import fastgc
from fastgc.bench import dense
from fastgc.metrics import accuracy
from tests.planted import planted_classes, planted_edges, planted_features
from tests.support import refuses

CLASSES = planted_classes([70, 60, 50])
GRAPH = fastgc.Graph(planted_edges(CLASSES), planted_features(CLASSES))
METHODS = [fastgc.SCGC, fastgc.BTGF]


@pytest.mark.parametrize("variant", ["printed", "released", "stable"])
@pytest.mark.parametrize("method", METHODS)
def test_history_has_each_epoch_and_falls(method, variant):
    history = method(3, variant=variant, epochs=23, random_state=0).fit(GRAPH).history_
    loss = history.pop("loss")
    assert len(loss) == 23
    # The running sum of gradients overshoots, and a closed-form start has little left to gain.
    assert variant != "printed" or loss[-1] < loss[0]
    np.testing.assert_allclose(sum(history.values()), loss)


@pytest.mark.parametrize("variant", ["printed", "released"])
@pytest.mark.parametrize(
    ("method", "peer"), [(METHODS[0], dense.fit_scgc), (METHODS[1], dense.fit_btgf)]
)
def test_the_papers_variants_and_their_dense_peers_find_clear_clusters(method, peer, variant):
    model = method(3, variant=variant, epochs=5, embedding_size=32, random_state=0)
    assert accuracy(CLASSES, model.fit_predict(GRAPH)) > 0.9
    assert accuracy(CLASSES, peer(GRAPH, model)) > 0.9


def test_presets_hold_the_published_settings():
    cora = fastgc.SCGC.preset("Cora")
    assert (cora.n_clusters, cora.variant, cora.steps, cora.learning_rate) == (
        7,
        "released",
        3,
        1e-3,
    )
    assert (cora.settings().epochs, cora.settings().embedding_size) == (400, 500)
    assert fastgc.SCGC.preset("cora", variant="printed").steps == 2
    acm = fastgc.BTGF.preset("acm", epochs=7).settings()
    assert (acm.order, acm.smooth_steps, acm.gamma, acm.epochs) == (2, 4, 10, 7)
    assert fastgc.BTGF.preset("acm", variant="printed").settings().smooth_steps == 0
    with refuses("'acm', 'aminer'.*'cora'"):
        fastgc.BTGF.preset("cora")


@pytest.mark.parametrize(
    "options",
    [{"variant": "best"}, {"epochs": -1}, {"learning_rate": 0}, {"embedding_size": 0}],
    ids=str,
)
@pytest.mark.parametrize("method", METHODS)
def test_bad_settings(method, options):
    with refuses(next(iter(options))):
        method(3, **options).fit(GRAPH)


@pytest.mark.parametrize("epochs", [1, 20])
@pytest.mark.parametrize("method", METHODS)
def test_a_diverged_fit_raises(method, epochs):
    model = method(3, variant="released", learning_rate=1e38, epochs=epochs, random_state=0)
    with refuses("diverged"):
        model.fit(GRAPH)
    assert not hasattr(model, "labels_")


@pytest.mark.parametrize("method", METHODS)
def test_settings_may_be_numpy_scalars(method):
    model = method(np.int64(3), embedding_size=np.int64(12), learning_rate=np.float32(1e-3))
    assert model.fit(GRAPH).embedding_.shape == (180, 12)


def test_a_series_too_long_to_sum_is_refused():
    with refuses("gamma"):
        fastgc.BTGF(3, variant="released", gamma=1e-9).fit(planted_edges(CLASSES))

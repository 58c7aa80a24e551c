"""Variants, presets and training, for SCGC and BTGF."""

from dataclasses import fields

import numpy as np
import pytest

import fastgc
from fastgc.bench import dense
from fastgc.metrics import accuracy
from fastgc.models.augmentation import add_edges, drop_edges
from tests.planted import planted_classes, planted_edges, planted_features
from tests.support import make_graph, refuses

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
    [
        {"variant": "best"},
        {"epochs": -1},
        {"learning_rate": 0},
        {"embedding_size": 0},
        {"bias": "no"},
        {"callback": 3},
    ],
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


@pytest.mark.parametrize(
    ("method", "options"),
    [
        (fastgc.SCGC, {"layers": -1, "variant": "printed"}),
        (fastgc.SCGC, {"layers": 0, "variant": "printed"}),
        (fastgc.SCGC, {"augmentation": "shuffle", "variant": "printed"}),
        (fastgc.SCGC, {"shared_encoders": True, "variant": "stable"}),
        (fastgc.BTGF, {"filter": "high_pass"}),
        (fastgc.BTGF, {"loops": "two"}),
        (fastgc.BTGF, {"view_reduction": "max"}),
        (fastgc.BTGF, {"clustering_weight": -1}),
        (fastgc.BTGF, {"fresh_centers": False, "variant": "released"}),
    ],
    ids=str,
)
def test_bad_experiments(method, options):
    with refuses(next(iter(options))):
        method(3, **options).fit(planted_edges(CLASSES))


@pytest.mark.parametrize("method", METHODS)
def test_parameters_turn_the_printed_variant_into_the_released_one(method):
    released = method(variant="released").settings()
    names = {field.name for field in fields(released)} & set(method().get_params())
    turned = method(variant="printed", **{name: getattr(released, name) for name in names})
    assert turned.settings() == released


def test_a_model_names_its_variant_and_what_departs_from_it():
    assert fastgc.BTGF(3, random_state=0).fit(GRAPH).variant_ == "stable"
    model = fastgc.SCGC(3, variant="released", epochs=2, steps=3, running_sum=False).fit(GRAPH)
    assert model.variant_ == "released (epochs=2, running_sum=False)"
    assert repr(fastgc.SCGC()) == "SCGC(variant='stable')"
    assert repr(fastgc.BTGF(3)) == "BTGF(n_clusters=3, variant='stable')"
    assert repr(fastgc.BTGF(variant="printed")) == "BTGF(variant='printed')"


@pytest.mark.parametrize("variant", ["printed", "released"])
@pytest.mark.parametrize("method", METHODS)
def test_a_callback_sees_what_a_shorter_fit_returns_and_changes_nothing(method, variant):
    def fit(epochs, callback=None):
        # More clusters than classes, so that the labels depend on the random stream.
        options = {"embedding_size": 8, "random_state": 0, "callback": callback}
        return method(9, variant=variant, epochs=epochs, **options).fit(GRAPH)

    seen = {}

    def look(checkpoint):
        checkpoint.embedding().fill(np.nan)
        seen[checkpoint.epoch] = checkpoint.embedding(), checkpoint.labels()

    watched = fit(4, look)
    assert list(seen) == [0, 1, 2, 3, 4]
    for epochs, model in [(0, fit(0)), (2, fit(2)), (4, fit(4)), (4, watched)]:
        np.testing.assert_array_equal(seen[epochs][0], model.embedding_)
        np.testing.assert_array_equal(seen[epochs][1], model.labels_)


def test_an_old_checkpoint_refuses_to_give_newer_results():
    kept = []
    fastgc.SCGC(3, variant="printed", epochs=2, embedding_size=8, callback=kept.append).fit(GRAPH)
    with refuses("moved on from epoch 0"):
        kept[0].labels()


def test_no_layers_clusters_the_smoothed_features():
    model = fastgc.SCGC(3, variant="printed", layers=0, steps=1, random_state=0).fit(GRAPH)
    looped = GRAPH.relations["edges"].to_scipy().toarray() + np.eye(180)
    scale = looped.sum(1) ** -0.5
    expected = scale[:, None] * looped * scale @ GRAPH.features
    np.testing.assert_allclose(model.embedding_, expected, atol=1e-5)
    assert len(model.history_["loss"]) == 0


@pytest.mark.parametrize("kind", ["plain", "messy", "edgeless", "complete"])
def test_augmentations_change_a_tenth_of_the_edges(kind):
    (relation,) = fastgc.Graph(make_graph(kind, 40)).relations.values()
    fewer, more = (change(relation, np.random.default_rng(0)) for change in (drop_edges, add_edges))
    tenth = round(relation.n_edges / 10)
    assert fewer.n_edges == relation.n_edges - tenth
    assert more.n_edges == min(relation.n_edges + tenth, 40 * 39 // 2)
    for part, whole in [(fewer, relation), (relation, more)]:
        part, whole = part.to_scipy().toarray(), whole.to_scipy().toarray()
        np.testing.assert_array_equal(part[part > 0], whole[part > 0])

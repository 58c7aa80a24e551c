import numpy as np
import pytest

import fastgc
from tests.planted import planted_classes, planted_edges, planted_features
from tests.support import refuses

CLASSES = planted_classes([40, 30, 30])
EDGES, FEATURES = planted_edges(CLASSES), planted_features(CLASSES)
GRAPH = fastgc.Graph(EDGES, FEATURES, labels=CLASSES)
SHORT = {"variant": "released", "epochs": 2, "embedding_size": 8}


def test_scores_are_those_of_plain_fits_with_each_seed():
    results = fastgc.evaluate(GRAPH, ["scgc", "btgf"], seeds=3, n_clusters=7, **SHORT)
    for result, method in zip(results, [fastgc.SCGC, fastgc.BTGF], strict=True):
        fits = [method(7, random_state=seed, **SHORT).fit_predict(GRAPH) for seed in range(3)]
        expected = [fastgc.metrics.nmi(CLASSES, labels) for labels in fits]
        assert [run.scores["nmi"] for run in result.runs] == expected
        assert result.mean["nmi"] == pytest.approx(np.mean(expected))
        assert result.deviation["nmi"] == pytest.approx(np.std(expected))
        assert result.deviation["nmi"] > 0
        assert str(result).startswith(f"{method.__name__}, variant released (epochs=2, embedding")


def test_a_parameter_goes_to_the_methods_that_have_it_and_k_to_all():
    partly = fastgc.Graph(EDGES, FEATURES, labels=np.where(np.arange(100) % 4, CLASSES, -1))
    own, scgc, btgf = fastgc.evaluate(partly, seeds=[5], steps=1, **SHORT)
    assert (own.method, own.settings) == ("FastGC", {"n_clusters": 3})
    assert (scgc.settings["steps"], btgf.settings["n_clusters"]) == (1, 3)
    assert btgf.runs[0].seed == 5


def test_a_preset_follows_the_variant():
    (result,) = fastgc.evaluate(
        GRAPH, "btgf", seeds=1, preset="aminer", variant="printed", epochs=0
    )
    assert [result.settings[name] for name in ("n_clusters", "order", "smooth_steps")] == [4, 3, 0]


def test_an_estimator_is_left_as_it_was_and_its_callback_is_heard():
    seen = []
    model = fastgc.SCGC(3, callback=seen.append, **SHORT)
    fastgc.evaluate(GRAPH, model, seeds=2)
    assert [checkpoint.epoch for checkpoint in seen] == [0, 1, 2] * 2
    assert model.random_state is None
    assert not hasattr(model, "labels_")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"graph": EDGES}, "must be a fastgc.Graph"),
        ({"graph": fastgc.Graph(EDGES)}, "no true classes"),
        ({"methods": ["scgc", "louvain"]}, "louvain"),
        ({"methods": []}, "at least one"),
        ({"seeds": 0}, "seeds"),
        ({"seeds": [-1]}, "seeds"),
        ({"random_state": 1}, "with seeds"),
        ({"methods": "fastgc", "variant": "released"}, "variant is no parameter of FastGC"),
        ({"methods": "fastgc", "preset": "cora"}, "preset needs"),
        ({"gamma": -1, "callback": lambda _: pytest.fail("A fit began.")}, "gamma"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input(options, cause):
    with refuses(cause):
        fastgc.evaluate(**{"graph": GRAPH} | options)

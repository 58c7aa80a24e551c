"""A few epochs on Triton's kernels follow the same epochs on the CPU's."""

import numpy as np
import pytest

import fastgc
from tests.planted import planted_classes, planted_edges, planted_features
from tests.support import INTERPRETED, TRITON_DEVICE, on_triton

pytestmark = on_triton

# A GPU captures the second epoch and replays it from then on.
EPOCHS = 2 if INTERPRETED else 12
CLASSES = planted_classes([19, 15])


def fit_both(estimator, variant, dtype):
    relations = [planted_edges(CLASSES, 6, seed=seed) for seed in range(2)]
    graph = fastgc.Graph(relations, planted_features(CLASSES, 9, signal=2))
    settings = {"variant": variant, "epochs": EPOCHS, "embedding_size": 4, "random_state": 0}
    return [
        estimator(2, device=device, backend=backend, dtype=dtype, **settings).fit(graph)
        for device, backend in [(TRITON_DEVICE, "triton"), ("cpu", "cpu")]
    ]


@pytest.mark.parametrize("variant", ["printed", "released", "stable"])
@pytest.mark.parametrize("estimator", [fastgc.SCGC, fastgc.BTGF])
def test_training_follows_the_cpu(estimator, variant):
    actual, expected = fit_both(estimator, variant, "float64")
    for name, losses in expected.history_.items():
        np.testing.assert_allclose(actual.history_[name], losses, rtol=1e-7, err_msg=name)
    np.testing.assert_allclose(actual.embedding_, expected.embedding_, atol=1e-7)
    np.testing.assert_array_equal(actual.labels_, expected.labels_)


@pytest.mark.big
@pytest.mark.parametrize("variant", ["printed", "released", "stable"])
@pytest.mark.parametrize("estimator", [fastgc.SCGC, fastgc.BTGF])
def test_training_in_float32(estimator, variant):
    actual, expected = fit_both(estimator, variant, "float32")
    np.testing.assert_allclose(actual.history_["loss"], expected.history_["loss"], rtol=1e-3)


def test_fastgc_follows_the_cpu():
    graph = fastgc.Graph(planted_edges(CLASSES, 8, 1), planted_features(CLASSES, 9, signal=2))
    actual, expected = (
        fastgc.FastGC(
            2, depth=1, device=device, backend=backend, dtype="float64", random_state=0
        ).fit(graph)
        for device, backend in [(TRITON_DEVICE, "triton"), ("cpu", "cpu")]
    )
    assert (actual.used_features_, actual.relations_) == (True, ["edges"])
    np.testing.assert_array_equal(actual.labels_, expected.labels_)
    np.testing.assert_allclose(actual.confidence_, expected.confidence_, atol=1e-7)

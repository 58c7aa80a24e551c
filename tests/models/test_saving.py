from pathlib import Path

import numpy as np
import pytest

import fastgc
from fastgc.io.archive import read_archive, write_archive
from tests.planted import planted_classes, planted_edges, planted_features

CLASSES = planted_classes([20, 20])
EDGES, FEATURES = planted_edges(CLASSES), planted_features(CLASSES, 4, 2)
NAMES = [f"={number}" for number in range(40)]
WHOLE = fastgc.Graph(EDGES, FEATURES, node_names=NAMES)
PART = fastgc.Graph(EDGES[:30, :30], FEATURES[:30], node_names=NAMES[:30])
SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("method", ["FastGC", "SCGC", "BTGF"])
def test_a_model_comes_back_whole(tmp_path, method):
    model = getattr(fastgc, method)(2, random_state=np.int64(1), relations=("edges",)).fit(PART)
    model.save(tmp_path / "model.npz")
    loaded = fastgc.load(tmp_path / "model.npz")
    assert type(loaded) is type(model)
    public = [{k: v for k, v in vars(each).items() if k[0] != "_"} for each in (loaded, model)]
    np.testing.assert_equal(*public)
    assert (loaded.transform(WHOLE) == model.transform(WHOLE)).all()


@pytest.mark.parametrize("method", ["FastGC", "SCGC", "BTGF"])
def test_version_1_opens(method):
    model = getattr(fastgc, method).load(SAVED / f"{method.lower()}-1.npz")
    assert (model.n_clusters, model.random_state) == (2, 0)
    assert fastgc.metrics.accuracy(CLASSES[:30], model.labels_) == 1
    assert fastgc.metrics.accuracy(CLASSES, model.predict(WHOLE)) == 1


def test_functions_generators_and_the_gpu_stay_behind(tmp_path):
    model = fastgc.SCGC(2, callback=id, random_state=np.random.default_rng(0)).fit(PART)
    model.set_params(device="cuda").save(tmp_path / "model.npz")
    loaded = fastgc.load(tmp_path / "model.npz")
    assert (loaded.callback, loaded.random_state, loaded.device) == (None, None, "auto")
    assert len(loaded.predict(WHOLE)) == 40


@pytest.mark.parametrize(
    ("version", "change", "message"),
    [
        (2, {}, "Upgrade fastgc"),
        (1, {"estimator": "cluster"}, "damaged"),
        (1, {"results": 3}, "damaged"),
    ],
)
def test_a_later_or_damaged_file_is_refused(tmp_path, version, change, message):
    _, metadata, arrays = read_archive(SAVED / "scgc-1.npz", "model")
    write_archive(tmp_path / "model.npz", "model", version, metadata | change, arrays)
    with pytest.raises(ValueError, match=message):
        fastgc.load(tmp_path / "model.npz")


def test_another_class_is_refused():
    with pytest.raises(ValueError, match="holds a SCGC"):
        fastgc.BTGF.load(SAVED / "scgc-1.npz")

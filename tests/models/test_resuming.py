"""A fit that is interrupted resumes from its checkpoint to the same result."""

import numpy as np
import pytest

import fastgc
from fastgc.io.archive import read_archive
from fastgc.models import resuming
from fastgc.models.training import Trainer
from tests.planted import planted_classes, planted_edges, planted_features
from tests.support import refuses

CLASSES = planted_classes([70, 60, 50])
EDGES, FEATURES = planted_edges(CLASSES), planted_features(CLASSES)
GRAPH = fastgc.Graph(EDGES, FEATURES)
# More clusters than classes, so that the result depends on every random draw.
OPTIONS = {"n_clusters": 7, "epochs": 25, "embedding_size": 12, "random_state": 0}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.npz"


@pytest.fixture
def epochs_run(monkeypatch):
    """The epochs that have been trained. Ctrl-C comes once, before the 24th has been counted."""
    seen, train = [], Trainer._epoch

    def epoch(trainer):
        seen.append(int(trainer.network.epoch))
        train(trainer)
        if len(seen) == 24:
            raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "_epoch", epoch)
    return seen


@pytest.mark.parametrize(
    "options",
    [
        {"variant": "printed"},
        {"variant": "released"},
        {"patience": 9},
        {"batch_size": 90, "patience": 9},
    ],
    ids=str,
)
@pytest.mark.parametrize("method", [fastgc.SCGC, fastgc.BTGF])
def test_an_interrupted_fit_resumes_to_the_same_result(method, options, path, epochs_run):
    model = method(checkpoint=path, **OPTIONS, **options)
    with pytest.raises(KeyboardInterrupt, match="resume from"):
        model.fit(GRAPH)
    assert not hasattr(model, "labels_")
    model.fit(fastgc.Graph(EDGES, FEATURES))
    assert epochs_run[24:] == [20, 21, 22, 23, 24]
    finished = method(checkpoint=path, **OPTIONS, **options).fit(GRAPH)
    assert len(epochs_run) == 29
    expected = method(**OPTIONS, **options).fit(GRAPH)
    for each in model, finished:
        np.testing.assert_array_equal(each.embedding_, expected.embedding_)
        np.testing.assert_array_equal(each.labels_, expected.labels_)
        np.testing.assert_array_equal(each.history_["loss"], expected.history_["loss"])
        assert each.choices_ == expected.choices_


def test_a_fit_with_no_seed_takes_the_checkpoints(path):
    first, second = (fastgc.SCGC(7, epochs=3, checkpoint=path).fit(GRAPH) for _ in range(2))
    np.testing.assert_array_equal(first.labels_, second.labels_)


def test_the_file_is_written_during_training_in_case_the_process_is_killed(path, monkeypatch):
    monkeypatch.setattr(resuming, "_SECONDS_BETWEEN_WRITES", 0)
    stored = []

    def look(_):
        stored.append(len(read_archive(path, "checkpoint")[2]["losses"]))

    fastgc.SCGC(3, epochs=2, checkpoint=path, callback=look).fit(GRAPH)
    assert stored == [0, 1, 2]


@pytest.mark.parametrize(
    ("model", "graph", "cause"),
    [
        (fastgc.SCGC(3), fastgc.Graph(planted_edges(CLASSES, seed=5), FEATURES), "another graph"),
        (fastgc.SCGC(3), fastgc.Graph(EDGES, FEATURES[::-1]), "another graph"),
        (fastgc.SCGC(4), GRAPH, "n_clusters=3, not 4"),
        (fastgc.SCGC(3, noise=0.5), GRAPH, "noise=0.01, not 0.5"),
        (fastgc.SCGC(3, random_state=1), GRAPH, "another random_state"),
        (fastgc.BTGF(3), GRAPH, "method='SCGC'"),
    ],
)
def test_another_fits_checkpoint_is_refused_and_kept(model, graph, cause, path):
    fastgc.SCGC(3, epochs=1, random_state=0, checkpoint=path).fit(GRAPH)
    before = path.read_bytes()
    with refuses(cause):
        model.set_params(epochs=1, checkpoint=path).fit(graph)
    assert path.read_bytes() == before


def test_a_file_that_is_no_checkpoint_is_refused_and_kept(path):
    path.write_text("source,target")
    with refuses("run.npz"):
        fastgc.SCGC(3, checkpoint=path).fit(GRAPH)
    assert path.read_text() == "source,target"
    with refuses("folder"):
        fastgc.SCGC(3, checkpoint=path.parent / "absent" / "run.npz").fit(GRAPH)
    with refuses("checkpoint must be a path"):
        fastgc.SCGC(3, checkpoint=True).fit(GRAPH)

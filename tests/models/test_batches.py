"""Training block by block, and in mini-batches."""

import numpy as np
import pytest
import torch

import fastgc
from fastgc.backends import choose_backend
from fastgc.metrics import accuracy
from fastgc.models import batches, settings
from fastgc.models.problem import Problem
from tests.planted import planted_classes, planted_edges, planted_features, planted_words
from tests.support import assert_close, make_graph, refuses

CLASSES = planted_classes([90, 70, 51])
RELATIONS = [planted_edges(CLASSES), make_graph("cliques", 211)]
GRAPH = fastgc.Graph(RELATIONS, planted_features(CLASSES, 11))
METHODS = [fastgc.SCGC, fastgc.BTGF]
CPU = choose_backend("cpu", torch.device("cpu"), torch.float64)


def network_of(model):
    relations, generator = [*GRAPH.relations.values()], np.random.default_rng(0)
    problem = Problem(relations, GRAPH.features, 3, CPU, generator)
    network = model._prepare(problem, model.settings())[0].network
    main = next(iter(network.weights.values()))
    main += torch.from_numpy(np.random.default_rng(1).normal(0, 0.05, main.shape))
    return network


@pytest.mark.parametrize(
    "model",
    [
        fastgc.SCGC(3, noise=0.1),
        fastgc.SCGC(3, variant="printed", embedding_size=7),
        fastgc.BTGF(3),
        fastgc.BTGF(3, variant="printed", cluster_each_view=True),
    ],
    ids=repr,
)
def test_blocks_give_the_loss_and_the_gradients_of_the_whole(model, monkeypatch):
    whole = network_of(model)
    monkeypatch.setattr(batches, "_WHOLE_BYTES", 1)
    streamed = network_of(model)
    assert (len(whole.blocks), len(streamed.blocks)) == (1, 4)
    for network in whole, streamed:
        network.epoch += 3
        network.flat_gradients.copy_(torch.where(network.flat_weights == 0, 0, 7))
    assert_close(torch.stack(streamed.step()), torch.stack(whole.step()))
    scale = whole.flat_gradients.abs().max()
    assert_close(streamed.flat_gradients / scale, whole.flat_gradients / scale)
    assert_close(streamed.embed(), whole.embed())


@pytest.mark.parametrize("variant", ["printed", "stable"])
@pytest.mark.parametrize("method", METHODS)
def test_mini_batches_estimate_the_whole_gradient(method, variant):
    whole, mini = (
        network_of(method(3, variant=variant, embedding_size=4, batch_size=size))
        for size in ("full", 106)
    )
    whole.step()
    mean = torch.zeros_like(mini.flat_gradients)
    for batch in range(2):
        mini.step(batch)
        mean += mini.flat_gradients / 2
    assert 0 < (mean - whole.flat_gradients).norm() < 0.2 * whole.flat_gradients.norm()


@pytest.mark.parametrize("batch_size", [1, 7, 300, 5000, 9000])
def test_batches_cover_each_row_once_whatever_the_memory(batch_size, monkeypatch):
    def rows():
        cut = batches.cut_rows(CPU, 5000, 10, batch_size)
        return [np.concatenate([np.arange(5000)[rows] for rows in batch]) for batch in cut]

    roomy = rows()
    assert len(roomy) == -(-5000 // batch_size)
    np.testing.assert_array_equal(np.sort(np.concatenate(roomy)), np.arange(5000))
    monkeypatch.setattr(batches, "_WHOLE_BYTES", 1)
    np.testing.assert_array_equal(np.concatenate(rows()), np.concatenate(roomy))


def test_a_batch_is_spread_over_sorted_nodes():
    for batch in batches.cut_rows(CPU, 5000, 10, 500):
        assert batch[0].start < 500
        assert batch[-1].stop > 4500


@pytest.mark.parametrize("method", METHODS)
def test_only_the_stable_variant_turns_to_mini_batches_by_size(method, monkeypatch):
    assert len(network_of(method(3)).batches) == 1
    monkeypatch.setattr(settings, "_AUTOMATIC_BATCH", 60)
    assert len(network_of(method(3)).batches) == 4
    assert len(network_of(method(3, variant="printed", embedding_size=4)).batches) == 1


@pytest.mark.parametrize("method", METHODS)
def test_mini_batches_get_further_in_an_epoch(method):
    graph = fastgc.Graph(RELATIONS[0], planted_words(CLASSES))
    options = {"variant": "printed", "epochs": 4, "embedding_size": 12, "random_state": 0}
    whole, mini = (method(3, batch_size=size, **options).fit(graph) for size in ("full", 53))
    assert mini.history_["loss"][-1] < whole.history_["loss"][-1]
    assert accuracy(CLASSES, method(3, batch_size=53, random_state=0).fit_predict(graph)) > 0.95


@pytest.mark.parametrize(
    "model",
    [
        fastgc.SCGC(3, batch_size=0),
        fastgc.SCGC(3, batch_size="half"),
        fastgc.SCGC(3, batch_size=50, variant="printed", layers=2),
        fastgc.BTGF(3, batch_size=50, variant="printed"),
        fastgc.BTGF(3, batch_size=50, variant="released"),
    ],
    ids=repr,
)
def test_batches_that_cannot_be_had(model):
    with refuses("batch_size"):
        model.fit(RELATIONS[0])

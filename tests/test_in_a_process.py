"""Living beside other code: forks, torch's compiler and autocast, and pandas."""

import multiprocessing

import numpy as np
import pandas as pd
import torch

import fastgc
from tests.planted import planted_classes, planted_edges, planted_features
from tests.support import assert_identical, make_graph, related_views

CLASSES = planted_classes([300, 300])


def test_a_fit_that_threads_torch_runs_again_after_a_fork():
    torch.set_num_threads(torch.get_num_threads())  # From then on, MKL keeps a count of its own.
    graph = fastgc.Graph(planted_edges(CLASSES), planted_features(CLASSES, 400))
    model = fastgc.BTGF(2, variant="released", epochs=1, device="cpu").fit(graph)
    child = multiprocessing.get_context("fork").Process(target=model.fit, args=[graph], daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_operations_work_inside_torch_compile():
    graph, z = make_graph("plain", 30), related_views(30, 5)[0].requires_grad_()

    def loss(z):
        return fastgc.ops.neighbor_loss(z * 2, z, graph, True) + fastgc.ops.barlow_twins(
            [z, z.sin()]
        )

    eager, compiled = loss(z), torch.compile(loss, backend="aot_eager")(z)
    torch.testing.assert_close(compiled, eager)
    torch.testing.assert_close(torch.autograd.grad(compiled, z), torch.autograd.grad(eager, z))


def test_under_autocast_half_inputs_are_computed_in_float32():
    views = [view.bfloat16() for view in related_views(30, 5)]
    with torch.autocast("cpu"):
        loss = fastgc.ops.barlow_twins(views)
    assert_identical([loss], [fastgc.ops.barlow_twins([view.float() for view in views])])


def test_another_default_device_does_not_reach_a_cpu_fit():
    graph = fastgc.Graph(
        planted_edges(classes := planted_classes([1000] * 2)), planted_features(classes)
    )
    with torch.device("meta"):
        labels = fastgc.cluster(graph, 2, device="cpu")
    assert fastgc.metrics.accuracy(classes, labels) > 0.99


def test_a_pandas_frame_may_mix_numeric_types():
    frame = pd.DataFrame({"a": [0.5, 2.0], "b": [True, False], "c": pd.array([3, 4], "Int64")})
    np.testing.assert_array_equal(fastgc.Graph(np.eye(2), frame).features, [[0.5, 1, 3], [2, 0, 4]])

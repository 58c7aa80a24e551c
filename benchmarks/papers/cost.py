"""SCGC's time and memory (Table V and Fig. 2), beside its dense form on the same machine."""

import time
from collections.abc import Callable

import numpy as np
import torch

import fastgc
from fastgc.bench import dense
from fastgc.bench.memory import watch_peak

_EPOCHS = 10
"""Every epoch does the same work and keeps nothing, so a few show both figures."""


def measure_cost(graph: fastgc.Graph, name: str) -> dict[str, dict[str, float | None]]:
    """For each side, the median seconds of an epoch, and the most bytes that training added."""
    costs = {}
    for side, train in {"fastgc": _train, "dense": _train_dense}.items():
        train(graph, fastgc.SCGC.preset(name, epochs=1, device="cpu"), lambda *_: None)
        peak, times = watch_peak("cpu"), []
        model = fastgc.SCGC.preset(name, epochs=_EPOCHS, device="cpu", random_state=0)
        train(graph, model, lambda *_, times=times: times.append(time.perf_counter()))
        costs[side] = {"seconds": float(np.median(np.diff(times))), "bytes": peak()}
    return costs


def _train(graph: fastgc.Graph, model: fastgc.SCGC, tick: Callable[..., None]) -> None:
    model.set_params(callback=tick).fit(graph)


def _train_dense(graph: fastgc.Graph, model: fastgc.SCGC, tick: Callable[..., None]) -> None:
    settings, (relation,) = model.settings(), graph.relations.values()
    looped = dense.looped_adjacency(relation, torch.float32, "cpu")
    features = dense.dense_features(graph, torch.float32, "cpu")
    smoothed = dense.scgc_features(looped, features, settings.steps)
    network = dense.DenseSCGC(smoothed, looped, settings.embedding_size, settings)
    network.register_forward_pre_hook(tick)
    dense.train(network, settings)

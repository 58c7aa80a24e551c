"""Whole fits, from SciPy matrices to labels, beside the papers' dense forms and PyAGC."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any
from unittest.mock import patch

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.base import clone

from fastgc import metrics
from fastgc.bench import clusterers, dense
from fastgc.bench.autograd import compile_anew
from fastgc.bench.case import Call, Contest, Setup
from fastgc.bench.graphs import describe_graph
from fastgc.bench.memory import check_room
from fastgc.bench.timing import clock
from fastgc.graph import Graph
from fastgc.models import SCGC

NMI_TOLERANCE = 0.1
"""The two sides draw different random numbers, so their scores are compared, not their labels."""
_TRIAL_EPOCHS = 10


def paper_contest(setup: Setup, graph: Graph, model: Any) -> Contest:
    """SCGC or BTGF in a published variant, beside dense PyTorch with the same settings."""
    model = configured(setup, model)
    if isinstance(model, SCGC) and len(graph.relations) > 1:
        raise ValueError("The paper's SCGC takes one relation. Choose it with --relations.")
    settings = model.settings()
    facts = {"epochs": settings.epochs, "width": settings.width(model.n_clusters)}
    scores, choices = _scorer(graph), dict[str, str]()

    def shortfall(ours: np.ndarray, theirs: np.ndarray) -> float:
        assert scores
        return scores(theirs)["nmi"] - scores(ours)["nmi"]

    return Contest(
        {"fastgc": partial(prepare_fit, graph, model)},
        {"dense PyTorch": partial(_prepare_dense, setup, graph, model, choices)},
        error=shortfall if scores else None,
        tolerance=NMI_TOLERANCE,
        scores=scores,
        facts=describe_graph(graph) | facts,
        choices=choices,
    )


def ms2cag_contest(setup: Setup, graph: Graph, model: Any) -> Contest:
    """Any estimator beside PyAGC's MS2CAG. As the methods differ, both are scored, not checked."""
    model = configured(setup, model)

    def with_ms2cag() -> Call:
        import_module("pyagc.models")
        check_room(setup.device, 6 * graph.n_nodes * (graph.n_features or graph.n_nodes))
        inputs = clusterers.ms2cag_inputs(graph, setup.device)
        return partial(clusterers.ms2cag_labels, *inputs, model.n_clusters, 0)

    epochs = {"epochs": model.settings().epochs} if "epochs" in model.get_params() else {}
    return Contest(
        {"fastgc": partial(prepare_fit, graph, model)},
        {"MS2CAG": with_ms2cag},
        error=None,
        scores=_scorer(graph),
        facts=describe_graph(graph) | {"clusters": model.n_clusters} | epochs,
    )


def configured(setup: Setup, model: Any) -> Any:
    """A seeded copy, on the run's device and with its epochs."""
    model = clone(model).set_params(device=setup.device, random_state=0)
    trains = "epochs" in model.get_params()
    return model.set_params(epochs=setup.epochs) if trains and setup.epochs is not None else model


def prepare_fit(graph: Graph, model: Any) -> Call:
    """A fit that builds its own `Graph`, so that it finds nothing cached and sees no classes."""
    matrices = _matrices(graph)
    model = clone(model).set_params(relations=model.relations or _papers_relations(graph, model))
    return lambda: model.fit_predict(Graph(matrices, graph.features))


def _papers_relations(graph: Graph, model: Any) -> list[str] | None:
    """The dense forms use every relation, so ours must not drop one."""
    return list(graph.relations) if getattr(model, "variant", "stable") != "stable" else None


def _prepare_dense(setup: Setup, graph: Graph, model: Any, choices: dict[str, str]) -> Call:
    """The faster of eager and compiled over a few epochs, which also warm it up."""
    check_room(setup.device, 6 * graph.n_nodes**2)
    is_scgc = isinstance(model, SCGC)
    fit: Any = dense.fit_scgc if is_scgc else dense.fit_btgf
    network = dense.DenseSCGC if is_scgc else dense.DenseBTGF
    unlabelled = Graph(graph.relations, graph.features)

    def run(forward: Callable[..., Any], epochs: int) -> np.ndarray:
        torch.manual_seed(0)
        with patch.object(network, "forward", forward):
            return fit(unlabelled, clone(model).set_params(epochs=epochs), setup.device)

    forms: dict[str, Callable[..., Any]] = {"eager": network.forward}
    if setup.compiled:
        forms["compiled"] = compile_anew(setup, network.forward)
    for forward in forms.values():
        run(forward, 1)

    def trial(name: str) -> float:
        return clock(setup.device, partial(run, forms[name], _TRIAL_EPOCHS))[0]

    choices["dense PyTorch"] = best = min(forms, key=trial) if setup.compiled else "eager"
    return partial(run, forms[best], model.settings().epochs)


def _matrices(graph: Graph) -> dict[str, sp.csr_array]:
    return {
        name: (relation.to_scipy() + sp.diags_array(relation.diagonal)).tocsr()
        for name, relation in graph.relations.items()
    }


def _scorer(graph: Graph) -> Callable[[np.ndarray], dict[str, float]] | None:
    truth = graph.labels
    if truth is None:
        return None
    return lambda labels: {key: metrics.scores(truth, labels)[key] for key in ("acc", "nmi")}

"""Every picture that suits a fitted model."""

from typing import Any

from fastgc.graph import Graph
from fastgc.io.arguments import check_graph
from fastgc.metrics import count_labelled
from fastgc.plots.adjacency import adjacency
from fastgc.plots.canvas import Figure
from fastgc.plots.confusion import confusion
from fastgc.plots.curves import score_by_k, training
from fastgc.plots.embedding import embedding


def pictures(graph: Graph, model: Any) -> dict[str, Figure]:
    """The embedding and the adjacency, and each other picture for which there is data, by name."""
    check_graph(graph)
    drawn = {"adjacency": adjacency(graph, model)}  # First, as it checks that the two belong.
    drawn = {"embedding": embedding(model)} | drawn
    if hasattr(model, "history_") and len(model.history_["loss"]):
        drawn["training"] = training(model)
    if len(getattr(model, "scores_", ())) > 1:
        drawn["score_by_k"] = score_by_k(model)
    if graph.labels is not None and count_labelled(graph.labels):
        drawn["confusion"] = confusion(graph.labels, model)
    return drawn

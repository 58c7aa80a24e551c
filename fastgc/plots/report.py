"""One HTML page with the summary, the pictures and what marks each cluster."""

import base64
import os
from collections.abc import Iterable, Iterator
from importlib.resources import files
from typing import Any

import numpy as np

from fastgc import __version__
from fastgc.cli.summary import describe_fit
from fastgc.extras import require
from fastgc.graph import Graph
from fastgc.io.atomic import replacing
from fastgc.plots.canvas import as_svg, color_of, shorten
from fastgc.plots.gallery import pictures
from fastgc.plots.marks import cluster_marks
from fastgc.text import printable

_MOST_CLUSTERS = 100
_EXAMPLES = 5
_CAPTIONS = {
    "embedding": "Each dot is a node, and similar nodes lie together. The sizes of the islands "
    "and the gaps between them mean little.",
    "adjacency": "Dark squares on the diagonal are clusters whose nodes link to each other. Dark "
    "patches elsewhere are links between two clusters.",
    "training": "The loss at the start of each epoch.",
    "score_by_k": "Higher is better. Another peak is another number of clusters worth trying.",
    "confusion": "The true classes took no part in the clustering.",
}


def write_report(
    path: str | os.PathLike[str],
    graph: Graph,
    model: Any,
    *,
    title: str = "Clusters",
    more: Iterable[tuple[str, str]] = (),
) -> None:
    """Write a page that needs no other file, no network and no script.

    `model` was fitted on `graph`. `more` adds (heading, text) rows to the summary.
    """
    jinja = require("jinja2", "plots")
    environment = jinja.Environment(
        autoescape=True,
        undefined=jinja.StrictUndefined,
        finalize=lambda value: printable(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": _number, "percent": _percent}
    template = files("fastgc.plots").joinpath("report.html").read_text(encoding="utf-8")
    with replacing(path) as draft:
        drawn = [
            {
                "name": name.replace("_", " "),
                "svg": base64.b64encode(as_svg(figure)).decode(),
                "wide": figure.get_figwidth() > 8,
                "caption": _CAPTIONS[name],
            }
            for name, figure in pictures(graph, model).items()
        ]
        page = environment.from_string(template).render(
            title=title,
            version=__version__,
            summary=[*describe_fit(graph, model), *more],
            pictures=sorted(drawn, key=lambda each: each["wide"]),
            clusters=list(_describe_clusters(graph, model)),
            n_clusters=int(model.labels_.max()) + 1,
            has_features=graph.n_features > 0,
        )
        draft.write_text(page, encoding="utf-8")


def _describe_clusters(graph: Graph, model: Any) -> Iterator[dict[str, Any]]:
    relations = [graph.relations[name] for name in model.relations_ or graph.relations]
    degrees = np.sum([each.degrees / (each.degrees.sum() or 1) for each in relations], axis=0)
    for cluster, marks in enumerate(cluster_marks(graph, model, _MOST_CLUSTERS)):
        nodes = np.flatnonzero(model.labels_ == cluster)
        hubs = nodes[np.argsort(-degrees[nodes], kind="stable")[:_EXAMPLES]]
        yield {
            "color": color_of(cluster),
            "size": f"{len(nodes):,} node{'s' * (len(nodes) != 1)}",
            "share": len(nodes) / graph.n_nodes,
            "confidence": model.confidence_[nodes].mean()
            if hasattr(model, "confidence_")
            else None,
            "columns": [mark for mark in marks if mark.kind != "text"],
            "words": [mark for mark in marks if mark.kind == "text"],
            "hubs": [shorten(name, 80) for name in graph.node_names[hubs]],
        }


def _number(value: float) -> str:
    """Four digits, or all that stand before the point. A year gets no comma."""
    if 1e4 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.1f}".removesuffix(".0") if 1e3 <= abs(value) < 1e4 else f"{value:.4g}"


def _percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"

"""The rows of the summary that a clustering run prints."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import fastgc

if TYPE_CHECKING:
    from fastgc.graph import Graph

_MOST_SIZES = 50


def describe_graph(graph: "Graph", used: Sequence[str]) -> Iterator[tuple[str, str]]:
    def with_sizes(names: Sequence[str]) -> str:
        return ", ".join(f"{name} ({graph.relations[name].n_edges:,} edges)" for name in names)

    features = f"{graph.n_features:,}" if graph.n_features else "no"
    yield "Graph", f"{graph.n_nodes:,} nodes, {features} features"
    yield "Relations", with_sizes(used)
    if left_out := [name for name in graph.relations if name not in used]:
        why = "almost complete, or a union of others; --relations chooses"
        yield "Left out", f"{with_sizes(left_out)}: {why}"


def describe_clusters(
    graph: "Graph", used: Sequence[str], clusters: Any
) -> Iterator[tuple[str, str]]:
    counts = Counter(clusters.tolist())
    sizes = [f"{counts[cluster]:,}" for cluster in range(max(counts) + 1)]
    more = f"  and {len(sizes) - _MOST_SIZES:,} more" if len(sizes) > _MOST_SIZES else ""
    yield "Cluster sizes", "  ".join(sizes[:_MOST_SIZES]) + more

    metrics = fastgc.metrics
    fitted = fastgc.Graph({name: graph.relations[name] for name in used})
    modularity = metrics.modularity(fitted, clusters)
    conductance = metrics.conductance(fitted, clusters)
    yield "Structure", f"modularity {modularity:.3f}  conductance {conductance:.3f}"

    if graph.labels is not None and (labelled := metrics.count_labelled(graph.labels)):
        scores = metrics.scores(graph.labels, clusters)
        percentages = "  ".join(f"{name.upper()} {100 * each:.1f}" for name, each in scores.items())
        share = f"  (on {labelled:,} labelled nodes)" if labelled < graph.n_nodes else ""
        yield "Scores (%)", percentages + share

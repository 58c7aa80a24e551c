"""The rows of the summary that a clustering run prints."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import fastgc

if TYPE_CHECKING:
    from fastgc.graph import Graph

_MOST_SIZES = 50
_MOST_MARKED = 20
_MARKERS = 4
_DOUBTFUL = 0.6


def describe_fit(graph: "Graph", model: Any) -> Iterator[tuple[str, str]]:
    yield from describe_graph(graph, model.relations_)
    yield describe_method(model)
    yield from describe_clusters(graph, model.relations_, model.labels_)
    if isinstance(model, fastgc.FastGC):
        yield from describe_findings(graph, model)


def describe_method(model: Any) -> tuple[str, str]:
    variant = f", variant {model.variant_}" if hasattr(model, "variant_") else ""
    seed = f", seed {model.random_state}" if isinstance(model.random_state, int) else ""
    return "Method", f"{type(model).__name__.lower()}{variant}{seed}"


def describe_graph(graph: "Graph", used: Sequence[str]) -> Iterator[tuple[str, str]]:
    def with_sizes(names: Sequence[str]) -> str:
        return ", ".join(f"{name} ({graph.relations[name].edge_count} edges)" for name in names)

    features = f"{graph.n_features:,}" if graph.n_features else "no"
    yield "Graph", f"{graph.n_nodes:,} nodes, {features} features"
    yield "Relations", with_sizes(used) or "none used"
    if left_out := [name for name in graph.relations if name not in used]:
        why = "almost complete, a union of others, or no better than noise"
        yield "Left out", f"{with_sizes(left_out)}: {why}"


def describe_clusters(
    graph: "Graph", used: Sequence[str], clusters: Any
) -> Iterator[tuple[str, str]]:
    counts = Counter(clusters.tolist())
    sizes = [f"{counts[cluster]:,}" for cluster in range(max(counts) + 1)]
    more = f"  and {len(sizes) - _MOST_SIZES:,} more" if len(sizes) > _MOST_SIZES else ""
    yield "Cluster sizes", "  ".join(sizes[:_MOST_SIZES]) + more

    metrics = fastgc.metrics
    fitted = graph.with_relations(used or graph.relations)
    modularity = metrics.modularity(fitted, clusters)
    conductance = metrics.conductance(fitted, clusters)
    yield "Structure", f"modularity {modularity:.3f}  conductance {conductance:.3f}"

    if graph.labels is not None and (labelled := metrics.count_labelled(graph.labels)):
        scores = metrics.scores(graph.labels, clusters)
        percentages = "  ".join(f"{name.upper()} {100 * each:.1f}" for name, each in scores.items())
        share = f"  (on {labelled:,} labelled nodes)" if labelled < graph.n_nodes else ""
        yield "Scores (%)", percentages + share


def describe_findings(graph: "Graph", model: Any) -> Iterator[tuple[str, str]]:
    """What FastGC chose, and how far its result can be trusted."""
    if not model.has_structure_ and model.n_clusters != 1:
        yield "Warning", "This graph shows no cluster structure: noise would split as well."
    weights = ", ".join(f"{name} {model.relation_weights_[name]:.2f}" for name in model.relations_)
    chosen = [f"depth {model.depth_:g}"]
    chosen += [f"weights {weights}"] if len(model.relations_) > 1 else []
    if graph.n_features and not model.used_features_:
        chosen.append("the edges alone, as the features add nothing to them")
    yield "Chosen", "; ".join(chosen)
    if model.n_clusters == "auto":
        scores = "  ".join(f"{k}: {score:.3f}" for k, score in model.scores_.items())
        yield "Score by k", f"{scores}  (took {model.n_clusters_}; -k chooses)"
    doubtful = (model.confidence_ < _DOUBTFUL).sum()
    yield "Confidence", f"mean {model.confidence_.mean():.2f}; {doubtful:,} nodes under {_DOUBTFUL}"


def describe_markers(graph: "Graph", model: Any) -> Iterator[tuple[str, str]]:
    names = graph.feature_names
    named = names.dtype.kind != "i"  # Bare column numbers would say little.
    if named and isinstance(model, fastgc.FastGC):
        for cluster, markers in enumerate(model.markers_[:_MOST_MARKED]):
            listed = ", ".join(f"{names[column]} ({r:.2f})" for column, r in markers[:_MARKERS])
            yield f"Marks cluster {cluster}", listed or "nothing"

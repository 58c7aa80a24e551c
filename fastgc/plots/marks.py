"""What sets each cluster apart, in the terms of the user's table.

Features compete on one scale, Cliff's delta: the chance that a node of the cluster has the higher
value, less the chance that another node has. For a category it is the difference of two shares.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastgc.columns import Column
from fastgc.graph import Graph
from fastgc.io.arguments import check_graph
from fastgc.plots.clusters import as_clusters, sample_nodes

_SAMPLE = 20_000
_BLOCK_COLUMNS = 256
_MOST_WORDS, _MOST_OTHERS = 10, 6
_WEAKEST = 0.05


class Mark(NamedTuple):
    column: str
    kind: str
    """"number", "category" or "text"."""
    value: str | None
    """The category or the word."""
    statistic: Literal["median", "mean", "share"]
    """A number has its mean only where the medians are equal."""
    inside: float
    outside: float
    strength: float
    """From −1 to 1. Only a number can mark a cluster by being low."""


def cluster_marks(
    graph: Graph, clusters: Any, most_clusters: int | None = None
) -> list[list[Mark]]:
    """For each cluster or the first few, its marks, the strongest first.

    They are chosen on a sample of a large graph, but their figures are those of all nodes.
    """
    check_graph(graph)
    labels, features = as_clusters(clusters, graph.n_nodes), graph.features
    count = len(np.bincount(labels)[:most_clusters])
    if features is None:
        return [[] for _ in range(count)]
    sample = sample_nodes(labels, _SAMPLE)
    sampled = features[sample]
    owners = {j: c for c in graph.columns or _bare(graph, sampled) for j in range(c.start, c.stop)}
    strengths = np.zeros((count, graph.n_features))
    members = (labels[sample] == np.arange(count)[:, None]).astype(np.float32)
    least_z = np.sqrt(2 * np.log(20 * graph.n_features))  # Beyond the luckiest of so many.
    for places, values, signed in _blocks(sampled, owners):
        found = _strengths(members, values, least_z)
        strengths[:, places] = found if signed else found.clip(min=0)

    words = np.isin(range(graph.n_features), [j for j, c in owners.items() if c.kind == "text"])
    marks: list[list[Mark]] = [[] for _ in range(count)]
    chosen = np.array([_strongest(row, words) for row in strengths])
    places = np.flatnonzero(chosen.any(0))
    gathered = None if isinstance(features, np.ndarray) else features[:, places].tocsc()
    for number, place in enumerate(places.tolist()):
        source, column = (features, place) if gathered is None else (gathered, number)
        owner = owners[place]
        cells = replace(owner, start=column, stop=column + 1).numbers(source)
        value = owner.values[place - owner.start] if owner.values else None
        for cluster in np.flatnonzero(chosen[:, place]):
            figures = _compare(cells, labels == cluster, owner.kind == "number")
            strength = float(strengths[cluster, place])
            marks[cluster].append(Mark(owner.name, owner.kind, value, *figures, strength))
    return [sorted(each, key=lambda mark: -abs(mark.strength)) for each in marks]


def _bare(graph: Graph, sampled: Any) -> list[Column]:
    """A bare matrix holds words if it is sparse or binary, and numbers if not."""
    numbered = graph.feature_names.dtype.kind in "iu"
    names = [f"feature {name}" if numbered else str(name) for name in graph.feature_names]
    if sp.issparse(sampled) or ((sampled == 0) | (sampled == 1)).all():
        return [Column("", "text", 0, len(names), tuple(names))]
    return [Column(name, "number", place, place + 1) for place, name in enumerate(names)]


def _blocks(sampled: Any, owners: dict[int, Column]) -> Iterator[tuple[Any, Any, bool]]:
    """Features' places, values whose means differ by Cliff's delta, and if they are numbers."""
    from scipy.stats import rankdata

    flags = [place for place, owner in owners.items() if owner.kind != "number"]
    yield flags, (sampled[:, flags] != 0).astype(np.float32), False
    numbers = [place for place, owner in owners.items() if owner.kind == "number"]
    for first in range(0, len(numbers), _BLOCK_COLUMNS):
        places = numbers[first : first + _BLOCK_COLUMNS]
        cells = np.array([owners[place].numbers(sampled) for place in places])
        ranks = rankdata(cells, axis=1, nan_policy="omit")
        known = (~np.isnan(cells)).sum(1, keepdims=True)
        yield places, np.nan_to_num((2 * ranks - 1) / known.clip(min=1), nan=1.0).T, True


def _strengths(members: np.ndarray, values: Any, least_z: float) -> np.ndarray:
    """Each cluster's mean less that of the other nodes, or 0 where it may be chance."""
    size, inside = members.shape[1], members.sum(1, keepdims=True)
    sums, totals = members @ values, values.sum(0)
    own, others = inside.clip(min=1), (size - inside).clip(min=1)
    differences = sums / own - (totals - sums) / others
    variances = ((values**2).sum(0) / size - (totals / size) ** 2).clip(min=0)
    bars = np.maximum(least_z * np.sqrt(variances * (1 / own + 1 / others)), _WEAKEST)
    # One node's rare word would pass any test that assumes a normal law.
    repeated = (sums > 2) | (differences < 0)
    return differences * ((abs(differences) > bars) & repeated & (inside > 0) & (inside < size))


def _strongest(strengths: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Words compete apart, so that a text cannot crowd out the other columns."""
    chosen, order = np.zeros(len(words), bool), np.argsort(-abs(strengths), kind="stable")
    chosen[order[words[order]][:_MOST_WORDS]] = chosen[order[~words[order]][:_MOST_OTHERS]] = True
    return chosen & (strengths != 0)


def _compare(cells: np.ndarray, member: np.ndarray, number: bool) -> tuple[Any, float, float]:
    known = ~np.isnan(cells)
    inside, outside = cells[member & known], cells[~member & known]
    if not number:
        return "share", float((inside != 0).mean()), float((outside != 0).mean())
    if (medians := (float(np.median(inside)), float(np.median(outside))))[0] != medians[1]:
        return "median", *medians
    return "mean", float(inside.mean()), float(outside.mean())

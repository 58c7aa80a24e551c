"""NetworkX's graphs, directed or not, with or without parallel edges."""

from itertools import chain
from typing import Any

import numpy as np

from fastgc.interop.attributes import Attributes, as_names, attributed_contents
from fastgc.io.contents import Contents


def unpack(graph: Any, features: Any, labels: Any, weight: str | None = "weight") -> Contents:
    places = {node: place for place, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    ends = (places[node] for edge in edges for node in edge[:2])
    return attributed_contents(
        as_names(list(graph)),
        np.fromiter(ends, np.int32, 2 * len(edges)),
        _attributes([data for _, data in graph.nodes(data=True)]),
        _attributes([edge[2] for edge in edges]),
        features,
        labels,
        weight,
    )


def _attributes(records: list[dict[str, Any]]) -> Attributes:
    names = list(dict.fromkeys(chain.from_iterable(records)))
    return Attributes(names, lambda name: [record.get(name) for record in records])

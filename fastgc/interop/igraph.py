"""igraph's graphs."""

from itertools import chain
from typing import Any

import numpy as np

from fastgc.interop.attributes import Attributes, as_names, attributed_contents
from fastgc.io.contents import Contents


def unpack(graph: Any, features: Any, labels: Any, weight: str | None = "weight") -> Contents:
    nodes, edges = (
        Attributes(each.attributes(), each.__getitem__) for each in (graph.vs, graph.es)
    )
    # igraph keeps the nodes of a graph from NetworkX under the second name.
    named = [name for name in ("name", "_nx_name") if name in nodes.names]
    names = as_names(graph.vs[named[0]]) if named else np.arange(graph.vcount())
    ends = np.fromiter(chain.from_iterable(graph.get_edgelist()), np.int32, 2 * graph.ecount())
    return attributed_contents(names, ends, nodes, edges, features, labels, weight)

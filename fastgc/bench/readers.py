"""From a file to an undirected graph, beside the format's own library and SciPy."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

import fastgc
from fastgc.bench.case import Contest, ready, relative_error
from fastgc.bench.files import FORMATS, Loaded, new_folder
from fastgc.bench.graphs import describe_graph
from fastgc.graph import Graph


def reader_contest(graph: Graph, form: str) -> Contest:
    saved = FORMATS[form](graph, new_folder())
    return Contest(
        {"fastgc": ready(fastgc.read, saved.path, saved.features)},
        {name: ready(_undirected, load) for name, load in saved.loaders.items()},
        _difference,
        tolerance=0,
        facts=describe_graph(graph),
        bytes=sum(path.stat().st_size for path in (saved.path, saved.features) if path),
    )


def _undirected(load: Callable[[], Loaded]) -> Loaded:
    adjacency, features = load()
    csr = sp.csr_array(adjacency)
    return csr.maximum(csr.T), features


def _difference(graph: Graph, loaded: Loaded) -> float:
    """Readers number nodes in their own ways and may scale columns, so compare what is left."""
    (relation,) = graph.relations.values()

    def outline(adjacency: sp.csr_array, features: Any) -> np.ndarray:
        width = 0 if features is None else features.shape[1]
        return np.append(np.sort(np.diff(adjacency.indptr)), width)

    ours, theirs = outline(relation.to_scipy(), graph.features), outline(*loaded)
    return relative_error(ours, theirs) if len(ours) == len(theirs) else np.inf

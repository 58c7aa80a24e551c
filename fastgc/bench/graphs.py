"""The graphs of the built-in cases: real ones from a folder, and generated ones."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import fastgc
from fastgc.bench.case import Setup, UnavailableError
from fastgc.graph import Graph
from fastgc.planted import planted_graph

QUALITY_SUITE = (
    *("cora", "citeseer", "amap", "wiki", "blogcatalog", "amazon_computers", "citation_dblp"),
    *("coauthor_cs", "coauthor_physics", "acm", "yelp", "dblp4057", "imdb", "aminer", "freebase"),
    "lastfm_asia",
)
POWER_LAW = 2.3
_KINDS: dict[str, dict[str, Any]] = {
    "uniform": {},
    "power_law": {"exponent": POWER_LAW},
    "nearly_dense": {"degree": 800, "inside": 0.1},  # A third full, at 2,000 nodes.
    "multiplex": {"inside": (0.7, 0.4)},
}


def make_graph(name: str, data: Path | None, rehearsal: bool = False) -> Graph:
    """`KIND-NODES` is generated, and any other name is a file. A rehearsal gets a tiny stand-in."""
    kind, _, size = name.partition("-")
    if rehearsal:
        inside = [0.95] * (2 if kind in ("acm", "multiplex") else 1)
        return planted_graph(90, 3, degree=16, inside=inside, n_features=12, signal=3).graph()
    if size:
        return planted_graph(int(size), n_features=100, signal=0.3, **_KINDS[kind]).graph()
    if data is None or not (data / f"{name}.npz").is_file():
        raise UnavailableError("its graph is not in the folder given by --data")
    return fastgc.read(data / f"{name}.npz")


@lru_cache(maxsize=1)
def load_graph(setup: Setup, name: str) -> Graph:
    """Neighbouring cases share their graph."""
    return make_graph(name, setup.data, setup.rehearsal)


def count_classes(graph: Graph) -> int:
    assert graph.labels is not None
    return len(set(graph.labels.tolist()) - {-1})


def describe_graph(graph: Graph) -> dict[str, int]:
    edges = sum(relation.n_edges for relation in graph.relations.values())
    return {"nodes": graph.n_nodes, "edges": edges}

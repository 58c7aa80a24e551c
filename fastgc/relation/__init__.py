"""One relation of a graph, in a checked form that everything else relies on."""

from fastgc.relation.base import Relation
from fastgc.relation.edges import Edges, edge_matrix
from fastgc.relation.paths import Paths, meta_path, two_mode
from fastgc.relation.split import SplitEdges

__all__ = ["Edges", "Paths", "Relation", "SplitEdges", "edge_matrix", "meta_path", "two_mode"]

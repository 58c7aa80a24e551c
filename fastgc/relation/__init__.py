"""One relation of a graph, in a checked form that everything else relies on."""

from fastgc.relation.base import Relation
from fastgc.relation.edges import Edges, edge_matrix
from fastgc.relation.paths import Paths, meta_path, two_mode

__all__ = ["Edges", "Paths", "Relation", "edge_matrix", "meta_path", "two_mode"]

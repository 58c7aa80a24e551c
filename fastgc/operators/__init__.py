"""Matrices that are applied and never built: features, relations and filters."""

from fastgc.operators.base import Dense, Operator
from fastgc.operators.composite import Polynomial, Product, Sum
from fastgc.operators.hops import FILTERS, Hop, graph_filter, power
from fastgc.operators.ridge import Ridge
from fastgc.operators.sparse import Sparse, as_operator

__all__ = [
    "FILTERS",
    "Dense",
    "Hop",
    "Operator",
    "Polynomial",
    "Product",
    "Ridge",
    "Sparse",
    "Sum",
    "as_operator",
    "graph_filter",
    "power",
]

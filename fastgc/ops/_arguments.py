"""Checks of the tensors and graphs that the operations take."""

from typing import Any

import torch
from torch import Tensor

from fastgc.backends import Backend, choose_backend
from fastgc.checks import check_choice
from fastgc.graph import Graph
from fastgc.matrices import is_edge_index
from fastgc.relation import Relation, edge_matrix


def backend_for(
    backend: str, precision: str = "full", may_be_empty: bool = False, /, **matrices: Any
) -> Backend:
    """Check that the named arguments are float matrices of one kind, and choose their backend."""
    for name, matrix in matrices.items():
        if not isinstance(matrix, Tensor) or matrix.layout != torch.strided:
            raise TypeError(f"{name} must be a dense torch tensor, not a {_kind(matrix)}.")
        if matrix.dtype not in (torch.float32, torch.float64):
            raise TypeError(f"{name} must be float32 or float64, not {matrix.dtype}. Use .float().")
        if matrix.ndim != 2 or not (may_be_empty or matrix.numel()):
            raise ValueError(
                f"{name} must be a matrix that is not empty, but has shape {tuple(matrix.shape)}."
            )
    (first_name, first), *others = matrices.items()
    for name, matrix in others:
        if matrix.device != first.device:
            raise ValueError(
                f"{name} is on {matrix.device}, but {first_name} is on {first.device}. "
                "Move them to one device."
            )
        if matrix.dtype != first.dtype:
            raise TypeError(
                f"{name} is {matrix.dtype}, but {first_name} is {first.dtype}. Use one dtype."
            )
    return choose_backend(backend, first.device, first.dtype, precision)


def check_same(what: str, **sizes: Any) -> None:
    """Refuse arguments that disagree on their number of rows, say."""
    if len(set(sizes.values())) > 1:
        listed = ", ".join(f"{name} has {size}" for name, size in sizes.items())
        raise ValueError(f"The {what} must match, but {listed}.")


def check_constant(value: Any, name: str) -> None:
    if isinstance(value, Tensor) and value.requires_grad and torch.is_grad_enabled():
        raise ValueError(f"{name} requires a gradient, which is not computed. Pass it detached.")


def mean_factor(reduction: str, count: int) -> float:
    """What turns a sum of `count` terms into the reduction asked for. An empty mean is 0."""
    return (
        1 / max(count, 1)
        if check_choice(reduction, "reduction", ("mean", "sum")) == "mean"
        else 1.0
    )


def as_relation(adjacency: Any, edge_weight: Any, n_nodes: int | None) -> Relation:
    """A `Graph`'s only relation as it is, or a raw graph, checked and made undirected."""
    check_constant(adjacency, "adjacency")
    check_constant(edge_weight, "edge_weight")
    if is_edge_index(adjacency):
        adjacency = edge_matrix(adjacency[0], adjacency[1], edge_weight, n_nodes)
    elif edge_weight is not None:
        raise ValueError("edge_weight goes with an edge_index. A matrix holds its own weights.")
    if isinstance(adjacency, Graph):
        if len(adjacency.relations) > 1:
            names = list(adjacency.relations)
            raise ValueError(
                f"adjacency has the relations {names}, but an operation takes one. "
                f"Pass graph.relations[{names[0]!r}], say."
            )
        (adjacency,) = adjacency.relations.values()
    relation = adjacency if isinstance(adjacency, Relation) else Relation.from_matrix(adjacency)
    relation.ranks.refuse("An operation", "Give it a whole graph.")
    if n_nodes not in (None, relation.n_nodes):
        raise ValueError(
            f"adjacency has {relation.n_nodes} nodes, but the tensors have {n_nodes} rows. "
            "Give one row for each node."
        )
    return relation


def _kind(value: Any) -> str:
    return "sparse tensor" if isinstance(value, Tensor) else type(value).__name__

"""What a lone matrix stands for: an adjacency, a list of edges, or two kinds of node."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastgc.io.contents import Contents, Options, choose_relations, listing, note, plain
from fastgc.matrices import check_extent
from fastgc.relation import Relation, two_mode

_MOST_IDLE_NODES = 1 << 20


@dataclass(frozen=True)
class Incidence:
    """A rectangular matrix whose rows are the nodes to cluster."""

    matrix: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def as_relation(self, name: str) -> Relation:
        return two_mode(self.matrix, name)


def takes_second_side(options: Options, *sides: tuple[str, ...]) -> bool:
    """Whether --side is one of the second side's names. The first is the default."""
    for is_second, names in enumerate(sides):
        if options.side is None or plain(str(options.side)) in map(plain, names):
            return bool(is_second)
    choices = listing(names[0] for names in sides)
    raise ValueError(f"There is no side {options.side!r}. Choose --side from {choices}.")


def matrix_contents(matrix: Any, path: str, options: Options) -> Contents:
    """One relation or, from an array of three dimensions, several."""
    if matrix.ndim == 3:
        layers = enumerate(unstack(matrix))
        named = {f"relation_{number}": layer for number, layer in layers}
    else:
        named = {"edges": matrix}
    chosen = choose_relations(list(named), options.relations)
    return Contents({name: as_relation(named[name], path, options) for name in chosen})


def unstack(stack: np.ndarray) -> list[np.ndarray]:
    """The square matrices in an array, whether they are stacked first or last."""
    stacked_last = stack.shape[0] == stack.shape[1]
    return list(np.moveaxis(stack, 2, 0) if stacked_last else stack)


def as_relation(matrix: Any, path: str, options: Options) -> Any:
    if matrix.ndim != 2:
        raise ValueError(f"{path} has the shape {matrix.shape}. Give a matrix.")
    if sp.issparse(matrix):
        check_extent(matrix, path)
    if _is_edge_array(matrix):
        note(f"{path}: read as the two ends of each edge, numbered from 0.")
        ends = matrix if matrix.shape[0] == 2 else matrix.T
        if ends.max() > max(ends.size, _MOST_IDLE_NODES):
            raise ValueError(
                f"{path} has only {ends.shape[1]:,} edges, but names the node {ends.max()}. "
                "Number the nodes from 0, or save the edges as CSV, where ids may be anything."
            )
        sizes = ends.max(1).astype(int) + 1
        shape = tuple(sizes) if options.bipartite else (sizes.max(),) * 2
        matrix = sp.coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape)
    if options.bipartite:
        return Incidence(
            matrix.T if takes_second_side(options, ("rows",), ("columns",)) else matrix
        )
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"{path} is not square, but has the shape {matrix.shape}. Add --bipartite to cluster "
            "its rows by the columns that they share, or give it as the --features of a graph."
        )
    return matrix


def _is_edge_array(matrix: Any) -> bool:
    """Whether it is two rows or two columns of node numbers."""
    return (
        isinstance(matrix, np.ndarray)
        and matrix.dtype.kind in "iu"
        and min(matrix.shape) == 2 < max(matrix.shape)
        and matrix.min() >= 0
        and matrix.max() > 1
    )

"""Make a split graph of the blocks of rows that the ranks hand in."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from fastgc.distributed.graph import TIMEOUT, SplitGraph
from fastgc.distributed.group import Group
from fastgc.features import SPARSE_SHARE, own_features
from fastgc.graph import name_relations
from fastgc.io.contents import Contents
from fastgc.matrices import Matrix, as_matrix, check_weights, float_type, sparse_from_dense
from fastgc.relation import SplitEdges
from fastgc_kernels.cpu.undirected import Rows


def from_rows(adjacency: Any, features: Any = None, *, timeout: float = TIMEOUT) -> SplitGraph:
    """The graph whose rows are rank 0's, then rank 1's, and so on.

    As in a `Graph`, a one-way edge counts both ways, whichever rank gives it.

    Args:
        adjacency: This rank's rows of a matrix, with a column for every node of the whole graph.
            A list or `{name: matrix}` has several relations.
        features: The same nodes' rows, or None.
        timeout: The seconds to wait for a rank that is alive but silent.
    """
    ranks = Group(timeout)
    with ranks.together():
        blocks = {name: _checked(each, name) for name, each in name_relations(adjacency).items()}
        own = None if features is None else own_features(features)
        heights = {each.shape[0] for each in [*blocks.values(), own] if each is not None}
        if len(heights) != 1 or not blocks:
            raise ValueError(
                "Give at least one relation, with the same rows in each and in features. "
                f"Rank {ranks.rank} has {sorted(heights)} rows."
            )
        ranks.check_alike(f"{list(blocks)} {'without' if own is None else 'with'} features", "data")
        ranks.hold(heights.pop())
        if (widths := {each.shape[1] for each in blocks.values()}) != {ranks.total(0)}:
            raise ValueError(
                f"The ranks have {ranks.total(0):,} rows in all, but adjacency has "
                f"{sorted(widths)} columns. Give a column for every node of the whole graph."
            )
        relations = {name: _undirected(ranks, blocks.pop(name)) for name in list(blocks)}
        return SplitGraph(ranks, Contents(relations, None if own is None else _alike(ranks, own)))


def _checked(block: Any, name: str) -> sp.csr_array:
    matrix = as_matrix(block, name)
    matrix = sparse_from_dense(matrix) if isinstance(matrix, np.ndarray) else matrix
    check_weights(matrix, name)
    own = matrix.astype(bool if matrix.dtype == bool else float_type(matrix.dtype))
    own.sum_duplicates()
    check_weights(own, name)
    return own


def _undirected(ranks: Group, block: sp.csr_array) -> SplitEdges:
    block = block.astype(np.float64 if ranks.max(int(block.dtype == np.float64)) else np.float32)
    mirrors = {}
    for step in range(ranks.count):
        sent = block[:, ranks.ranges[(ranks.rank + step) % ranks.count]].T.tocsr()
        arrays = sent.data, sent.indices.astype(np.int64), sent.indptr.astype(np.int64)
        source = (ranks.rank - step) % ranks.count
        shape = block.shape[0], int(np.diff(ranks.bounds)[source])
        mirrors[source] = sp.csr_array(tuple(ranks.trade(step, each) for each in arrays), shape)
    both = block.maximum(sp.hstack([mirrors.pop(rank) for rank in range(ranks.count)], "csr"))
    diagonal = both.diagonal(ranks.first)
    both = both - sp.diags_array(diagonal, offsets=ranks.first, shape=both.shape, format="csr")
    weights = both.data if ranks.max(int((both.data != 1).any())) else None
    return SplitEdges.of(ranks, Rows(both.indptr.astype(np.int64), both.indices, weights), diagonal)


def _alike(ranks: Group, own: Matrix) -> Matrix:
    """Sparse or dense as the whole would be, though one rank's rows are fuller than another's."""
    filled = ranks.sum(int(np.count_nonzero(own) if isinstance(own, np.ndarray) else own.nnz))
    if filled >= SPARSE_SHARE * ranks.total(0) * own.shape[1]:
        return own if isinstance(own, np.ndarray) else own.toarray()
    return sparse_from_dense(own) if isinstance(own, np.ndarray) else own

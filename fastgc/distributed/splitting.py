"""Give each rank a range of the nodes of a graph that is whole, in a file or in memory."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from fastgc.blocks import map_blocks
from fastgc.distributed.graph import TIMEOUT, SplitGraph
from fastgc.distributed.group import Group
from fastgc.features import is_mapped
from fastgc.graph import Graph
from fastgc.io.archive import damaged, is_archive
from fastgc.io.contents import Contents, Options
from fastgc.io.files import check_readable
from fastgc.io.saved_graph import read_saved_graph
from fastgc.matrices import Matrix, check_finite, check_structure, check_weights
from fastgc.relation import Edges, SplitEdges
from fastgc.relation.edges import as_scipy
from fastgc_kernels.cpu.undirected import Rows

_NODE_COST = 64
"""What a node's dense rows cost in time and memory, counted in entries of a relation."""


def read(
    path: str | PathLike[str],
    *,
    relations: str | Sequence[str] | None = None,
    timeout: float = TIMEOUT,
) -> SplitGraph:
    """Load this rank's rows of a graph that `Graph.save` or `fastgc convert` wrote.

    Args:
        path: The file, or a copy of it on this machine.
        relations: The names of the relations to read. By default, all.
        timeout: The seconds to wait for a rank that is alive but silent.
    """
    ranks = Group(timeout)
    with ranks.together():
        check_readable(path := Path(path))
        if not is_archive(path):
            raise ValueError(
                f"{path} is not a saved graph, and ranks can load their own rows of nothing else. "
                "Save it first, by Graph.save or `fastgc convert`."
            )
        names = [relations] if isinstance(relations, str) else relations
        share = slice(ranks.place_on_machine, None, ranks.on_this_machine)
        whole = read_saved_graph(path, Options(names), share)
        _share_out(ranks, whole)
        try:
            return _own_part(ranks, whole, check=True)
        except ValueError as error:
            raise damaged(path, error) from error


def split(graph: Graph, *, timeout: float = TIMEOUT) -> SplitGraph:
    """Keep this rank's rows of a graph that every rank has. `timeout` is as for `read`."""
    ranks = Group(timeout)
    with ranks.together():
        if not isinstance(graph, Graph) or isinstance(graph, SplitGraph):
            raise TypeError(f"graph must be a whole fastgc.Graph, not a {type(graph).__name__}.")
        names = graph.labels, graph._node_names, graph.feature_names, graph.columns
        whole = Contents(dict(graph.relations), graph.features, *names)
        _share_out(ranks, whole)
        return _own_part(ranks, whole, check=False)


def _share_out(ranks: Group, whole: Contents) -> None:
    """Cut the nodes into ranges of about the same cost."""
    for name, relation in whole.relations.items():
        if not isinstance(relation, Edges):
            raise ValueError(
                f"The relation {name!r} is a product of factors, which cannot be split among "
                "ranks. Leave it out, or expand it with relation.to_scipy()."
            )
    sizes = {name: (each.n_nodes, each.n_edges) for name, each in whole.relations.items()}
    ranks.check_alike(repr(sizes), "graph, as (nodes, edges)")
    offsets = [each.indptr for each in whole.relations.values()]
    offsets += [whole.features.indptr] if sp.issparse(whole.features) else []
    size = min(map(len, offsets)) - 1

    def cost(node: int) -> int:
        return _NODE_COST * node + sum(int(each[node]) for each in offsets)

    goals = (cost(size) * each // ranks.count for each in (ranks.rank, ranks.rank + 1))
    first, last = (bisect_left(range(size), goal, key=cost) for goal in goals)
    ranks.hold(last - first)


def _own_part(ranks: Group, whole: Contents, check: bool) -> SplitGraph:
    size, relations = ranks.total(0), {}
    vectors = [whole.labels, whole.node_names, *(e.diagonal for e in whole.relations.values())]
    if any(
        np.shape(each)[:1] != (size,) for each in [*vectors, whole.features] if each is not None
    ):
        raise ValueError("its arrays differ in length")
    for name, edges in whole.relations.items():
        rows = _own_rows(ranks, Rows(edges.indptr, edges.indices, edges.weights), size, name)
        if check:
            _check_edges(ranks, rows, name)
        relations[name] = SplitEdges.of(ranks, rows, ranks.own(edges.diagonal))
    features = None if whole.features is None else _own_features(ranks, whole.features)
    return SplitGraph(ranks, replace(whole, relations=relations, features=features))


def _own_rows(ranks: Group, whole: Rows, n_columns: int, name: str) -> Rows:
    here = ranks.ranges[ranks.rank]
    bounds = whole.indptr[here.start : here.stop + 1]
    entries = slice(bounds[0], bounds[-1])
    rows = Rows(bounds - bounds[0], whole.indices[entries], None)
    check_structure(rows.indptr, rows.indices, (len(bounds) - 1, n_columns), name)
    return rows if whole.values is None else rows._replace(values=whole.values[entries])


def _own_features(ranks: Group, whole: Matrix) -> Matrix:
    """Rows of a file stay in it. Others are copied, so that the whole can be freed."""
    if isinstance(whole, np.ndarray):
        own = ranks.own(whole) if is_mapped(whole) else ranks.own(whole).copy()
    else:
        arrays, width = Rows(whole.indptr, whole.indices, whole.data), whole.shape[1]
        own = as_scipy(_own_rows(ranks, arrays, width, "features"), width).copy()
    check_finite(own, "features", "")
    return own


def _check_edges(ranks: Group, rows: Rows, name: str) -> None:
    """A sum to which an edge and its mirror image add opposite terms is 0 if all have one."""
    matrix = as_scipy(rows, ranks.total(0), bool)
    if rows.values is not None:
        check_weights(matrix, name)

    def asymmetry(block: slice) -> int:
        bounds = rows.indptr[block.start : block.stop + 1]
        i = np.arange(ranks.first + block.start, ranks.first + block.stop).repeat(np.diff(bounds))
        j, values = (each[bounds[0] : bounds[-1]] for each in (rows.indices, matrix.data))
        return int(((i - j) * (i * j + 1) * values.view(f"i{values.itemsize}")).sum())

    total = np.sum(map_blocks(asymmetry, matrix.shape[0], matrix.nnz), dtype=np.int64)
    if np.sum(ranks.each(int(total)), dtype=np.int64) or not matrix.has_canonical_format:
        raise ValueError(f"the rows of {name} are not sorted and symmetric")

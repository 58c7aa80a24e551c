"""Bring files that name the same nodes into one order."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from fastgc.io.classes import spread
from fastgc.io.contents import Contents, listing, note
from fastgc.io.matrix import Incidence
from fastgc.io.tables.names import composed, is_among, loosely, numbered, positions
from fastgc.matrices import as_matrix
from fastgc.relation import Paths, Relation


def linked_names(graph: Contents, ids: pl.Series | None = None) -> pl.Series:
    """The graph's names. Rows that have none count from 0, or from 1 if these `ids` do."""
    if graph.node_names is not None:
        return pl.Series(np.asarray(graph.node_names).tolist(), strict=False).cast(pl.String)
    size = next(iter(graph.relations.values())).shape[0]
    from_one = ids is not None and "0" not in ids and str(size) in ids
    if from_one:
        note("The ids run from 1, so the matrix's rows are numbered from 1.")
    return numbered(size, from_one)


def check_ids(ids: pl.Series, linked: pl.Series, origin: str) -> None:
    """Refuse a join that mostly fails, or that fails by a slip of spelling."""
    without_row = linked.filter(~is_among(linked, ids))
    isolated = ids.filter(~is_among(ids, linked))
    twins = positions(loosely(isolated), loosely(without_row))
    if (twins >= 0).any():
        first = int(np.argmax(twins >= 0))
        raise ValueError(
            f"{origin} has {isolated[first]!r}, which differs from the graph's "
            f"{without_row[int(twins[first])]!r} only in case, zeros or typography. "
            "Spell both alike."
        )
    if 2 * len(without_row) > len(linked):
        raise ValueError(
            f"{origin} names only {len(linked) - len(without_row):,} of the graph's "
            f"{len(linked):,} nodes, and not {listing(without_row.head(3))}. Use the same ids in "
            "both files. --id chooses a table's column of ids, and --id none numbers its rows."
        )


def join(graph: Contents, linked: pl.Series, nodes: Contents, ids: pl.Series) -> Contents:
    """Put the nodes in the order of `ids`, followed by those that have no row.

    `nodes` has the features, which replace the graph's, and perhaps the classes.
    """
    without_row = linked.filter(~is_among(linked, ids))
    if len(isolated := ids.filter(~is_among(ids, linked))):
        note(f"Nodes with a row but no edges: {len(isolated):,}, such as {isolated[0]!r}.")
    if len(without_row):
        note(f"Nodes with edges but no row: {len(without_row):,}, such as {without_row[0]!r}.")
    names = pl.concat([ids, without_row])
    rows = np.arange(len(ids))
    graph = _moved(replace(graph, features=None), positions(linked, names), names)
    features = nodes.features
    if features is not None and features.shape[0] < len(names):
        features = _moved_rows(features, rows, len(names))
    labels = graph.labels if nodes.labels is None else spread(nodes.labels, rows, len(names))
    return replace(
        graph,
        features=features,
        labels=labels,
        feature_names=nodes.feature_names,
        columns=nodes.columns,
    )


def join_by_name(graph: Contents, nodes: Contents, origin: str) -> Contents:
    ids = linked_names(nodes)
    linked = linked_names(graph, ids)
    check_ids(ids, linked, origin)
    return join(graph, linked, nodes, ids)


def join_by_row(graph: Contents, features: Any, origin: str) -> Contents:
    features = as_matrix(features.reshape(-1, 1) if features.ndim == 1 else features, origin)
    ids = row_ids(graph, features.shape[0], origin)
    joined = join(graph, linked_names(graph), Contents({}, features), ids)
    return joined if graph.node_names is not None else replace(joined, node_names=None)


def row_ids(graph: Contents, n_rows: int, origin: str) -> pl.Series:
    """The ids of a matrix's rows: the graph's own if it is a matrix too, and else numbers."""
    linked = linked_names(graph)
    has_own_order = graph.node_names is None or graph.features is not None
    if has_own_order and n_rows == len(linked):
        return linked
    if not has_own_order:
        for first in (0, 1):
            if is_among(linked, ids := numbered(n_rows, first)).all():
                note(f"{origin}: its rows belong to the nodes {first} to {n_rows - 1 + first}.")
                return ids
    raise ValueError(
        f"{origin} has {n_rows:,} rows and no ids, but the graph has {len(linked):,} nodes, such "
        f"as {listing(linked.head(3))}. Give a row for each node number, or a table with ids."
    )


def merge(parts: Mapping[str, Contents]) -> Contents:
    """One graph from a file for each relation, over all the nodes that any of them has."""
    if any(part.node_names is not None for part in parts.values()):
        own = [linked_names(part) for part in parts.values()]
        every = pl.concat(own)
        names = every.filter(composed(every).is_first_distinct())
        parts = {
            title: _moved(part, positions(linked, names), names)
            for (title, part), linked in zip(parts.items(), own, strict=True)
        }
    relations = {
        title if len(part.relations) == 1 else f"{title}.{name}": relation
        for title, part in parts.items()
        for name, relation in part.relations.items()
    }
    every_part = list(parts.values())
    described = next((part for part in every_part if part.features is not None), every_part[0])
    labels = next((part.labels for part in every_part if part.labels is not None), None)
    return replace(described, relations=relations, labels=labels)


def _moved(graph: Contents, places: np.ndarray, names: pl.Series) -> Contents:
    size = len(names)
    if len(places) == size and (places == np.arange(size)).all():
        return replace(graph, node_names=names.to_numpy())
    return replace(
        graph,
        relations={
            name: _moved_edges(each, places, size) for name, each in graph.relations.items()
        },
        features=None if graph.features is None else _moved_rows(graph.features, places, size),
        labels=None if graph.labels is None else spread(np.asarray(graph.labels), places, size),
        node_names=names.to_numpy(),
    )


def _entries(matrix: Any) -> sp.coo_array:
    return matrix if isinstance(matrix, sp.coo_array) else sp.coo_array(as_matrix(matrix, "graph"))


def _moved_edges(relation: Any, places: np.ndarray, size: int) -> Any:
    if isinstance(relation, Incidence):
        return Incidence(_moved_rows(relation.matrix, places, size))
    if isinstance(relation, Paths):
        first, *inner, last = relation.factors
        outer = _moved_rows(first, places, size), _moved_rows(last.T, places, size).T
        diagonal = _moved_rows(relation.diagonal[:, None], places, size).ravel()
        return Paths((outer[0].tocsr(), *inner, outer[1].tocsr()), diagonal)
    if isinstance(relation, Relation):
        relation = relation.to_scipy() + sp.diags_array(relation.diagonal)
    if relation.shape[0] != relation.shape[1] or relation.shape[0] != len(places):
        raise ValueError(f"All relations must cover the same {len(places):,} nodes.")
    edges = _entries(relation)
    return sp.coo_array((edges.data, (places[edges.row], places[edges.col])), (size, size))


def _moved_rows(matrix: Any, places: np.ndarray, size: int) -> Any:
    if isinstance(matrix, np.ndarray):
        moved = np.zeros((size, matrix.shape[1]), matrix.dtype)
        moved[places] = matrix
        return moved
    entries = _entries(matrix)
    return sp.coo_array((entries.data, (places[entries.row], entries.col)), (size, matrix.shape[1]))

"""A whole `Graph` in one archive, in the form that the kernels read."""

from dataclasses import asdict
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from fastgc.columns import Column
from fastgc.io.archive import damaged, read_archive, write_archive
from fastgc.io.contents import Contents, Options, choose_relations
from fastgc.matrices import check_structure
from fastgc.relation import Edges, Paths, Relation
from fastgc_kernels.cpu.undirected import Rows, survey

if TYPE_CHECKING:
    from fastgc.graph import Graph

VERSION = 1

_KIND = "graph"
_NAMES = ("node_names", "feature_names", "labels")
_CSR = ("data", "indices", "indptr")
_FLOATS, _INTEGERS = (np.float32, np.float64), (np.int32, np.int64)

Arrays = dict[str, Any]


def check_ending(path: str | PathLike[str]) -> None:
    if Path(path).suffix.lower() != ".npz":
        raise ValueError(f"A saved graph is known by its ending, so {path} must end in .npz.")


def save_graph(
    graph: "Graph", path: str | PathLike[str], relations: dict[str, Arrays] | None = None
) -> None:
    """`relations` has arrays to write in place of the graph's, by the names of their fields."""
    check_ending(path)
    relations = relations or {
        name: _relation_arrays(each) for name, each in graph.relations.items()
    }
    arrays = {name: each for name in _NAMES if (each := getattr(graph, name)) is not None}
    for name in _NAMES[:2]:
        if arrays[name].dtype.kind == "i" and (arrays[name] == np.arange(len(arrays[name]))).all():
            del arrays[name]
    if isinstance(graph.features, np.ndarray):
        arrays["features"] = graph.features
    elif graph.features is not None:
        arrays |= _csr_arrays(graph.features, "features/")
    columns = graph.columns and list(map(asdict, graph.columns))
    for number, fields in enumerate(relations.values()):
        arrays |= {f"relations/{number}/{name}": each for name, each in fields.items()}
    write_archive(path, _KIND, VERSION, {"relations": list(relations), "columns": columns}, arrays)


def read_saved_graph(path: Path, options: Options, share: slice | None = None) -> Contents:
    """With a `share` of the checksums, the caller checks the entries of the rows that it uses."""
    (version, metadata, arrays), whole = read_archive(path, _KIND, share), share is None
    if version > VERSION:
        raise ValueError(
            f"{path} has version {version} of the format, and this fastgc reads up to {VERSION}. "
            "Upgrade fastgc."
        )
    available = [str(name) for name in metadata.get("relations") or ()]
    chosen = choose_relations(available, options.relations)
    try:
        relations = {
            name: _read_relation(arrays, f"relations/{available.index(name)}/", whole)
            for name in chosen
        }
        is_sparse = "features/shape" in arrays
        features = _read_csr(arrays, "features/", whole) if is_sparse else arrays.get("features")
        columns = metadata["columns"] and tuple(Column(**each) for each in metadata["columns"])
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(path, error) from error
    names = {name: arrays.get(name) for name in _NAMES}
    return Contents(relations, features, columns=columns, **names)


def _relation_arrays(relation: Relation) -> Arrays:
    arrays = {"diagonal": relation.diagonal}
    if isinstance(relation, Paths):
        for number, factor in enumerate(relation.factors):
            arrays |= _csr_arrays(factor, f"factors/{number}/")
        return arrays
    assert isinstance(relation, Edges)
    arrays |= {"indptr": relation.indptr, "indices": relation.indices}
    return arrays if relation.weights is None else arrays | {"weights": relation.weights}


def _csr_arrays(matrix: sp.csr_array, prefix: str) -> Arrays:
    return {prefix + name: np.asarray(getattr(matrix, name)) for name in (*_CSR, "shape")}


def _read_relation(arrays: Arrays, prefix: str, whole: bool) -> Relation:
    diagonal = _weights(arrays, prefix + "diagonal")
    if prefix + "indptr" in arrays:
        return _read_edges(arrays, prefix, diagonal, whole)
    factors: list[sp.csr_array] = []
    while (inner := f"{prefix}factors/{len(factors)}/") + "shape" in arrays:
        factors.append(_read_csr(arrays, inner, whole))
        _weights(arrays, inner + "data")
    ends = (len(diagonal),) * 2
    shapes = [ends, *(each.shape for each in factors), ends]
    if len(factors) < 2 or any(a[1] != b[0] for a, b in pairwise(shapes)):
        raise ValueError(f"the factors of {prefix} do not multiply to a square")
    return Paths(tuple(factors), diagonal)


def _read_edges(arrays: Arrays, prefix: str, diagonal: np.ndarray, whole: bool) -> Edges:
    indptr = _vector(arrays, prefix + "indptr", (np.int64,))
    indices = _vector(arrays, prefix + "indices", _INTEGERS)
    weights = _weights(arrays, prefix + "weights", whole) if prefix + "weights" in arrays else None
    if whole:
        check_structure(indptr, indices, (len(diagonal),) * 2, prefix)
    if (
        len(indptr) != len(diagonal) + 1
        or (indptr[0], indptr[-1]) != (0, len(indices))
        or (weights is not None and len(weights) != len(indices))
    ):
        raise ValueError(f"the arrays of {prefix} differ in length")
    if whole:
        found = survey(Rows(indptr, indices, weights))
        if not (found.is_sorted and found.is_symmetric) or found.has_repeats:
            raise ValueError(f"the rows of {prefix} are not sorted and symmetric")
    return Edges(indptr, indices, weights, diagonal)


def _read_csr(arrays: Arrays, prefix: str, whole: bool) -> sp.csr_array:
    data = _vector(arrays, prefix + "data", _FLOATS)
    indices, indptr, shape = (
        _vector(arrays, prefix + name, _INTEGERS) for name in ("indices", "indptr", "shape")
    )
    if whole:
        check_structure(indptr, indices, shape, prefix)
    return sp.csr_array((data, indices, indptr), tuple(shape.tolist()))


def _weights(arrays: Arrays, name: str, check: bool = True) -> np.ndarray:
    values = _vector(arrays, name, _FLOATS)
    if check and not 0 <= values.min(initial=0) <= values.max(initial=0) < np.inf:
        raise ValueError(f"{name} holds values that are negative or not finite")
    return values


def _vector(arrays: Arrays, name: str, types: tuple[type, ...]) -> np.ndarray:
    if arrays[name].ndim != 1 or arrays[name].dtype not in types:
        raise ValueError(f"{name} has the type {arrays[name].dtype} and shape {arrays[name].shape}")
    return arrays[name]

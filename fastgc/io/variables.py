"""Tell relations, features and classes apart among named arrays, by name and by shape."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastgc.io.classes import classes_from_array
from fastgc.io.contents import Contents, Options, choose_relations, listing, note, plain
from fastgc.io.matrix import as_relation, unstack
from fastgc.matrices import as_matrix
from fastgc.relation import edge_matrix

_FEATURES = re.compile(r"(node)?(x|fea|feats?|features?|attrs?|attributes?|content)(matrix)?\d*")
_LABELS = re.compile(
    r"(node|true)?(y|gnd|gt|labels?|class|classes|classlabels?|groups?|(ground)?truth)\d*"
)
_INDEX = re.compile(r"idx|index|indices|mask|split|train|test|(^|[_.])(val|valid|ids?)($|_)", re.I)
_EDGE_LISTS = re.compile(r"edges?(index|list)?\d*")
_NAMES = re.compile(r"(node)?(names|ids)")


def interpret(path: Path, arrays: dict[str, Any], options: Options, first_node: int) -> Contents:
    """`first_node` is the number of the first node in a list of edges."""
    variables = dict(each for name, value in arrays.items() for each in _matrices(name, value))
    try:
        return _interpret(variables | _edge_lists(variables, first_node), options)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _matrices(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A vector becomes a column, a stack becomes `A_1`, `A_2` and so on, and a scalar nothing."""
    if sp.issparse(value):
        yield name, value
    elif value.ndim == 3:
        for number, layer in enumerate(unstack(value), start=1):
            yield f"{name}_{number}", layer
    elif value.ndim <= 2 and value.size > 1:
        yield name, value.reshape(len(value), -1)


def _edge_lists(variables: dict[str, Any], first_node: int) -> dict[str, sp.coo_array]:
    """Square matrices in place of such variables as `edge_index`."""
    lists = {
        name: (value if len(value) == 2 else value.T) - np.int64(first_node * (value.min() > 0))
        for name, value in variables.items()
        if _is_called(name, _EDGE_LISTS) and isinstance(value, np.ndarray) and _is_numeric(value)
        if min(value.shape) == 2 < max(value.shape) and (value % 1 == 0).all()
    }
    least = max((int(ends.max()) + 1 for ends in lists.values()), default=0)
    described = [
        variables[n] for n in variables if _is_called(n, _FEATURES) or _is_called(n, _LABELS)
    ]
    size = next((side for each in described for side in each.shape if side >= least), least)
    weights = next((variables[n].ravel() for n in variables if plain(n) == "edgeweight"), None)
    return {
        name: edge_matrix(
            np.int64(ends[0]), np.int64(ends[1]), weights if len(lists) == 1 else None, size
        )
        for name, ends in lists.items()
    }


def _interpret(variables: dict[str, Any], options: Options) -> Contents:
    chosen_features, chosen_labels = options.feature_variable, options.labels
    wanted = options.relations or ()
    for name in (chosen_features, chosen_labels):
        if name not in (None, "none", *variables):
            raise ValueError(f"there is no variable {name!r}. Choose from {listing(variables)}.")
    free = {
        name: value
        for name, value in variables.items()
        if name not in (chosen_features, chosen_labels, *wanted)
        and (_is_called(name, _EDGE_LISTS) or not _INDEX.search(name))
    }
    feature_names = [name for name in free if _is_called(name, _FEATURES)]
    label_names = [name for name in free if _is_called(name, _LABELS)]
    others = [name for name in free if name not in feature_names + label_names]
    if options.bipartite and not (others or wanted):  # The only matrix, whatever its name.
        others, feature_names = feature_names, []
    described = [variables[name] for name in feature_names + label_names]
    available = _find_relations(variables, (*others, *wanted), described, options)
    chosen = choose_relations(available, options.relations)
    relations = {name: as_relation(variables[name], repr(name), options) for name in chosen}
    n_nodes = next(iter(relations.values())).shape[0]

    unnamed = [
        name
        for name in others
        if name not in available and n_nodes in free[name].shape and min(free[name].shape) > 1
    ]
    # Classes must never be taken for features, so a one-hot matrix is not guessed to be either.
    one_hot = [name for name in unnamed if _is_one_hot(_by_node(variables, name, n_nodes))]
    if one_hot and not (chosen_features or feature_names or chosen_labels or label_names):
        raise ValueError(
            f"{listing(one_hot)} could hold classes or features. "
            "Name it with --labels or with --feature-variable."
        )
    feature_names = feature_names or [name for name in unnamed if name not in one_hot]
    roles = {
        "features": chosen_features or _only(feature_names, "features", "--feature-variable"),
        "true classes": chosen_labels or _only(label_names, "true classes", "--labels"),
        "names": next((n for n in variables if _holds_names(n, variables[n], n_nodes)), "none"),
    }
    if found := [f"{role} {name!r}" for role, name in roles.items() if name != "none"]:
        note(f"Variables: {', '.join(found)}.")
    if unused := [name for name in variables if name not in (*available, *roles.values())]:
        note(f"Variables not used: {listing(unused)}.")
    features, classes, names = (
        None if name == "none" else _by_node(variables, name, n_nodes) for name in roles.values()
    )
    labels = None if classes is None else classes_from_array(classes)
    return Contents(relations, features, labels, None if names is None else names.ravel())


def _find_relations(
    variables: dict[str, Any], candidates: tuple[str, ...], described: list[Any], options: Options
) -> list[str]:
    found = [
        name
        for name, value in variables.items()
        if name in candidates and _is_numeric(value) and min(value.shape) > 1
        if options.bipartite or value.shape[0] == value.shape[1]
    ]
    if not found:
        shapes = (f"{name} {value.shape}" for name, value in variables.items())
        raise ValueError(
            f"found no relation among {listing(shapes)}. Save each as a square matrix, or name "
            "them with --relations. For two kinds of node, add --bipartite."
        )
    return found if options.relations else _of_one_size(found, variables, described)


def _holds_names(name: str, value: Any, n_nodes: int) -> bool:
    is_text = value.dtype.kind == "U" and value.shape == (n_nodes, 1)
    return _is_called(name, _NAMES) and is_text and len(np.unique(value)) == n_nodes


def _is_called(name: str, pattern: re.Pattern[str]) -> bool:
    return bool(pattern.fullmatch(plain(name.rpartition(".")[2])))


def _is_numeric(value: Any) -> bool:
    return value.dtype.kind in "biufc"


def _is_one_hot(matrix: Any) -> bool:
    return _is_numeric(matrix) and ((matrix != 0).sum(axis=1) <= 1).all() and matrix.max() == 1


def _of_one_size(square: list[str], variables: dict[str, Any], described: list[Any]) -> list[str]:
    """Where square matrices differ in size, the features and labels say which are relations."""
    sizes = {variables[name].shape[0] for name in square}
    if len(sizes) > 1:
        sizes = {size for size in sizes if all(size in each.shape for each in described)}
    if len(sizes) != 1:
        shapes = (f"{name} {variables[name].shape}" for name in square)
        raise ValueError(f"{listing(shapes)} differ in size. Choose with --relations.")
    return [name for name in square if variables[name].shape[0] in sizes]


def _only(candidates: list[str], role: str, option: str) -> str:
    if len(candidates) > 1:
        raise ValueError(f"any of {listing(candidates)} could be the {role}. Choose with {option}.")
    return candidates[0] if candidates else "none"


def _by_node(variables: dict[str, Any], name: str, n_nodes: int) -> Any:
    """The variable with one row for each node, whichever way round it was saved."""
    value = variables[name]
    if n_nodes not in value.shape:
        raise ValueError(
            f"{name!r} has shape {value.shape}, but the relations have {n_nodes} nodes. "
            "Give it one row for each node."
        )
    value = as_matrix(value, name) if sp.issparse(value) else value
    return value if value.shape[0] == n_nodes else value.T

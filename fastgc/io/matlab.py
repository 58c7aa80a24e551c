"""MATLAB files up to version 7, whose variables are told apart by name and by shape."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse as sp

from fastgc.io.contents import Contents, Options, choose_relations, listing, note, plain
from fastgc.matrices import as_matrix

_FEATURES = re.compile(r"(node)?(x|fea|feats?|features?|attrs?|attributes?|content)(matrix)?\d*")
_LABELS = re.compile(
    r"(node|true)?(y|gnd|gt|labels?|class|classes|classlabels?|groups?|(ground)?truth)\d*"
)
_INDEX = re.compile(r"idx|index|indices|mask|split|train|test|(^|[_.])(val|valid|ids?)($|_)", re.I)


def read_matlab(path: Path, options: Options, has_node_table: bool) -> Contents:
    variables = _load(path)
    try:
        return _interpret(variables, options, has_node_table)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _load(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        try:
            stored = scipy.io.loadmat(file, spmatrix=False)
        except NotImplementedError as error:
            raise ValueError(
                f"{path} is a MATLAB v7.3 file, which fastgc does not read. "
                "Save it again in MATLAB with save(..., '-v7')."
            ) from error
        except Exception as error:  # SciPy raises many kinds of error on a damaged file.
            raise ValueError(
                f"{path} is not a whole MATLAB file ({error}). Save it again with '-v7'."
            ) from error
    named = (pair for pair in stored.items() if not pair[0].startswith("__"))
    return dict(leaf for name, value in named for leaf in _flatten(name, value))


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Unpack structs, cell arrays and stacks into matrices, named like `data.A` and `A_1`."""
    if sp.issparse(value):
        yield name, value
        return
    if not isinstance(value, np.ndarray) or value.size == 0:
        return
    parts = []
    if value.dtype.names:
        for field in value.dtype.names:
            yield from _flatten(f"{name}.{field}", value[field])
    elif value.dtype == object:
        parts = list(value.ravel("F"))
        if all(isinstance(part, np.ndarray) and part.dtype.kind == "U" for part in parts):
            yield name, np.array([["".join(part.ravel())] for part in parts])
            return
    elif value.ndim == 3:
        stacked_last = value.shape[0] == value.shape[1]
        parts = list(np.moveaxis(value, 2, 0) if stacked_last else value)
    elif value.ndim <= 2 and value.size > 1:
        yield name, value.reshape(len(value), -1)
    for number, part in enumerate(parts, start=1):
        yield from _flatten(name if len(parts) == 1 else f"{name}_{number}", part)


def _interpret(variables: dict[str, Any], options: Options, has_node_table: bool) -> Contents:
    # A node table brings its own features, and --labels then names one of its columns.
    chosen_features = "none" if has_node_table else options.feature_variable
    chosen_labels = None if has_node_table else options.labels
    wanted = options.relations or ()
    for name in (chosen_features, chosen_labels):
        if name not in (None, "none", *variables):
            raise ValueError(f"there is no variable {name!r}. Choose from {listing(variables)}.")
    free = {
        name: value
        for name, value in variables.items()
        if name not in (chosen_features, chosen_labels, *wanted) and not _INDEX.search(name)
    }
    feature_names = [name for name in free if _is_called(name, _FEATURES)]
    label_names = [name for name in free if _is_called(name, _LABELS)]
    others = [name for name in free if name not in feature_names + label_names]
    square = [
        name
        for name, value in variables.items()
        if name in (*others, *wanted) and value.shape[0] == value.shape[1] and _is_numeric(value)
    ]
    if not square:
        shapes = (f"{name} {value.shape}" for name, value in variables.items())
        raise ValueError(
            f"found no relation among {listing(shapes)}. "
            "Save each as a square matrix, or name them with --relations."
        )
    if not wanted:
        described = [variables[name] for name in feature_names + label_names]
        square = _of_one_size(square, variables, described)
    relations = {name: variables[name] for name in choose_relations(square, options.relations)}
    n_nodes = next(iter(relations.values())).shape[0]

    unnamed = [
        name
        for name in others
        if name not in square and n_nodes in free[name].shape and min(free[name].shape) > 1
    ]
    # Classes must never be taken for features, so a one-hot matrix is not guessed to be either.
    one_hot = [name for name in unnamed if _is_one_hot(_by_node(variables, name, n_nodes))]
    if one_hot and not (chosen_features or feature_names or chosen_labels or label_names):
        raise ValueError(
            f"{listing(one_hot)} could hold classes or features. "
            "Name it with --labels or with --feature-variable."
        )
    feature_names = feature_names or [name for name in unnamed if name not in one_hot]
    feature_name = chosen_features or _only(feature_names, "features", "--feature-variable")
    label_name = chosen_labels or _only(label_names, "true classes", "--labels")
    if unused := [name for name in variables if name not in (*square, feature_name, label_name)]:
        note(f"Variables not used: {listing(unused)}.")
    return Contents(
        relations,
        None if feature_name == "none" else _by_node(variables, feature_name, n_nodes),
        None if label_name == "none" else _classes(_by_node(variables, label_name, n_nodes)),
    )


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


def _classes(matrix: Any) -> np.ndarray:
    """Classes from 0 and -1 for the unlabelled, or text as it is."""
    values = matrix.toarray() if sp.issparse(matrix) else matrix
    if not _is_numeric(values):
        return np.array([text.strip() or None for text in values[:, 0]], object)
    if values.shape[1] > 1:
        counts = (values > 0).sum(axis=1)
        if several := np.count_nonzero(counts > 1):
            note(f"Nodes with several classes, which count as unlabelled: {several:,}.")
        return np.where(counts == 1, values.argmax(axis=1), -1)
    values = values[:, 0]
    known = (values >= 0) | np.isin(values, (-1, 1)).all()  # Two classes are often -1 and +1.
    classes = np.full(len(values), -1)
    classes[known] = np.unique(values[known], return_inverse=True)[1]
    return classes

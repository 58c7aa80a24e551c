"""PyTorch Geometric's `HeteroData`: one type of node, linked through the others."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from fastgc.interop.pyg import edges_of, features_and_labels
from fastgc.io.contents import Contents, listing
from fastgc.relation import meta_path, two_mode

EdgeType = tuple[str, str, str]


def unpack(
    data: Any,
    features: Any,
    labels: Any,
    node_type: str | None = None,
    meta_paths: Sequence[Any] | Mapping[str, Any] | None = None,
    weight: str | None = "edge_weight",
) -> Contents:
    def matrix(kind: EdgeType) -> Any:
        sizes = (data[end].num_nodes for end in kind[::2])
        if (found := edges_of(data[kind], weight, *sizes)) is None:
            raise ValueError(f"The edge type {kind} has no edge_index. Add one, or delete it.")
        return found

    if meta_paths is None:
        node_type = _choose_type(data, node_type)
        relations = _direct_relations(data, node_type, matrix)
    else:
        relations = {}
        for name, path in _named_paths(meta_paths).items():
            node_type = _choose_type(data, node_type or path[0][0])
            if path[0][0] != node_type or any(a[-1] != b[0] for a, b in pairwise([*path, path[0]])):
                raise ValueError(
                    f"The meta-path {name!r} must lead from {node_type!r} back to it, "
                    "with each step starting where the one before ends."
                )
            found = (_find(data, step) for step in path)
            steps = [matrix(kind).T if backwards else matrix(kind) for kind, backwards in found]
            relations[name] = steps[0] if len(steps) == 1 else meta_path(steps, name)
    if not relations:
        raise ValueError(f"No edges or meta_paths reach the nodes {node_type!r}. Give some.")
    return Contents(relations, *features_and_labels(data[node_type], features, labels))


def _choose_type(data: Any, wanted: str | None) -> str:
    """The one that is wanted, or the only one, or the only one with classes or with features."""
    types = data.node_types
    if wanted in types:
        return str(wanted)
    if wanted is None:
        for candidates in types, *([each for each in types if key in data[each]] for key in "yx"):
            if len(candidates) == 1:
                return candidates[0]
    cause = "Any type of node could be clustered" if wanted is None else f"There is no {wanted!r}"
    raise ValueError(f"{cause}. Choose with Graph(data, node_type=...) from {listing(types)}.")


def _direct_relations(data: Any, node_type: str, matrix: Any) -> dict[str, Any]:
    """The edges among these nodes, and a two-mode relation for each other edge type they have."""
    relations: dict[str, Any] = {}
    incidences: list[tuple[str, Any]] = []
    for kind in (each for each in data.edge_types if node_type in each[::2]):
        source, _, target = kind
        name = "-".join(kind)
        if source == target:
            relations[name] = matrix(kind)
            continue
        other, incidence = (
            (target, matrix(kind)) if source == node_type else (source, matrix(kind).T)
        )
        # Most data sets hold each type of edge in both directions.
        if all(other != seen or (incidence != known).nnz for seen, known in incidences):
            incidences.append((other, incidence))
            relations[name] = two_mode(incidence, name)
    return relations


def _named_paths(meta_paths: Any) -> dict[str, list[tuple[str, ...]]]:
    """Each path as its steps, which are pairs of node types or whole edge types."""
    named = meta_paths.items() if isinstance(meta_paths, Mapping) else enumerate(meta_paths)
    paths: dict[str, list[tuple[str, ...]]] = {}
    for key, path in named:
        by_nodes = all(isinstance(each, str) for each in path)
        steps = list(map(tuple, pairwise(path) if by_nodes else path))
        if isinstance(path, str) or not steps:
            raise ValueError(
                f"meta_paths holds {path!r}. Give a list of paths, such as "
                '[["author", "paper", "author"]].'
            )
        name = "-".join([steps[0][0], *(step[-1] for step in steps)])
        if isinstance(meta_paths, Mapping):
            name = str(key)
        paths[f"{name} ({key})" if name in paths else name] = steps
    return paths


def _find(data: Any, step: tuple[str, ...]) -> tuple[EdgeType, bool]:
    """The edge type of a step, and whether the step walks it backwards."""
    for backwards, wanted in (False, step), (True, step[::-1]):
        kinds = [kind for kind in data.edge_types if wanted in (kind, kind[::2])]
        if len(kinds) == 1:
            return kinds[0], backwards
        if kinds:
            raise ValueError(f"The step {step} could be any of {kinds}. Name one in meta_paths.")
    raise ValueError(f"No edges make the step {step}. The edge types are {data.edge_types}.")

"""Read a graph from files or frames."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

from fastgc.io.contents import Options
from fastgc.io.files import check_readable, stem

if TYPE_CHECKING:
    from fastgc.graph import Graph


def read(
    path: Any,
    features: Any = None,
    *,
    relations: str | Sequence[str] | None = None,
    labels: str | PathLike[str] | None = None,
    label_column: str | None = None,
    header: bool | None = None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    relation: str | None = None,
    bipartite: bool | None = None,
    side: str | None = None,
    id: str | None = None,
    drop: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    text: str | Sequence[str] = (),
    feature_variable: str | None = None,
    use_rep: str | None = None,
    layer: str | None = None,
    obsp: str | None = None,
    spatial_key: str | None = None,
    library_key: str | None = None,
) -> "Graph":
    """Read a graph. A file's ending tells its format, and any unknown ending means an edge list.

    A column is chosen by its name, or by its number from 1. Nothing is ever unpickled.

    Args:
        path: A file, or a pandas or Polars frame of edges. A list of them, or `{name: file}`,
            has one for each relation.
        features: A file or frame with a row for each node. Its rows give the node order.
        relations: The names of the relations to read. By default, all.
        labels: True classes: a column of `features`, a variable in `path`, or a file.
        label_column: The column of classes, where `labels` is a file with several.
        header: Whether the edge list has a header. By default its contents decide.
        source, target: The edge list's columns of node names.
        weight, relation: Its columns of weights and of relation names, or "none".
        bipartite: Whether the edges link two kinds of node, of which one is to be clustered.
        side: That kind: one of the edge list's two columns, or a matrix's "rows" or "columns".
        id: The column of `features` that names the nodes, or "none" to number its rows from 0.
        drop: Columns of `features` to leave out.
        categorical, text: Columns of `features` to read as categories, and as words.
        feature_variable: The variable or array in `path` that holds the features, or "none".
        use_rep, layer, obsp, spatial_key, library_key: For an h5ad, as in `cluster_anndata`.

    Raises:
        ValueError: A file is missing, broken or ambiguous. The message names cause and remedy.
    """
    given = {name: value for name, value in locals().items() if name not in ("path", "features")}
    for name in ("relations", "drop", "categorical", "text"):
        if given[name] is not None:
            given[name] = [given[name]] if isinstance(given[name], str) else list(given[name])
    options = Options(**given)
    files = check_inputs(path, features, labels)
    graphs, features = _name_inputs(path, features)
    if _is_label_file(labels):
        options = replace(options, labels=Path(labels))

    from fastgc.graph import Graph
    from fastgc.io.assembly import assemble

    try:
        contents = dict(vars(assemble(graphs, features, options)))
        return Graph(contents.pop("relations"), **contents)
    except MemoryError as error:
        raise ValueError(
            f"{', '.join(map(str, files)) or 'The input'} does not fit in memory ({error}). Check "
            "the sizes that it declares, or stream a long edge list through `fastgc convert`."
        ) from error


def check_inputs(path: Any, features: Any = None, labels: Any = None) -> list[Path]:
    """The files that `read` would open. It refuses the plainly unreadable, and loads no library."""
    graphs, features = _name_inputs(path, features)
    every = (*graphs.values(), features, Path(labels) if _is_label_file(labels) else None)
    files = [each for each in every if isinstance(each, Path)]
    for file in files:
        check_readable(file)
    return files


def _is_label_file(labels: Any) -> TypeGuard[str | PathLike[str]]:
    """A bare word is a column's name, even if some file has that name too."""
    if isinstance(labels, str):
        return labels != Path(labels).stem and Path(labels).is_file()
    return isinstance(labels, PathLike)


def _as_input(value: Any, role: str) -> Any:
    if isinstance(value, str | PathLike):
        return Path(value)
    if type(value).__module__.partition(".")[0] in ("pandas", "polars") and hasattr(value, "head"):
        return value.to_frame() if hasattr(value, "to_frame") else value
    raise TypeError(
        f"{role} must be a file's name, or a pandas or Polars frame, but is a "
        f"{type(value).__name__}. Give matrices and other objects to fastgc.Graph."
    )


def _name_inputs(path: Any, features: Any) -> tuple[dict[str, Any], Any]:
    """The graph's inputs by the names of their relations, and the input of features."""
    features = None if features is None else _as_input(features, "features")
    if isinstance(path, Mapping):
        graphs = {str(name): _as_input(each, "path") for name, each in path.items()}
    else:
        inputs = [
            _as_input(e, "path") for e in (path if isinstance(path, list | tuple) else [path])
        ]
        names = [stem(e) if isinstance(e, Path) else f"relation_{n}" for n, e in enumerate(inputs)]
        if len(set(names)) < len(names):
            names = [str(each) for each in inputs]
        graphs = {"": inputs[0]} if len(inputs) == 1 else dict(zip(names, inputs, strict=True))
    if not graphs:
        raise ValueError("path is empty. Give at least one file.")
    # The two files of a LINQS data set find each other.
    if isinstance(only := graphs.get(""), Path) and features is None:
        if only.suffix == ".content":
            return {"": only.with_suffix(".cites")}, only
        if only.suffix == ".cites" and only.with_suffix(".content").is_file():
            return graphs, only.with_suffix(".content")
    return graphs, features

"""Other libraries' graphs, as the arguments of a `Graph`.

An object is known by the names of its classes, so no library is imported to ask.
"""

from dataclasses import replace
from importlib import import_module
from inspect import signature
from os import PathLike
from typing import Any

from fastgc.io.contents import Contents, listing

# (library, class): the module here whose `unpack(value, features, labels, ...)` reads it.
_READERS = {
    ("anndata", "AnnData"): "anndata",
    ("igraph", "Graph"): "igraph",
    ("networkx", "Graph"): "networkx",
    ("pandas", "DataFrame"): "frames",
    ("polars", "DataFrame"): "frames",
    ("torch_geometric", "Data"): "pyg",
    ("torch_geometric", "HeteroData"): "pyg_hetero",
}


def reader_name(value: Any) -> str | None:
    classes = ((each.__module__.partition(".")[0], each.__name__) for each in type(value).__mro__)
    return next(filter(None, map(_READERS.get, classes)), None)


def unpack(value: Any, features: Any, labels: Any, names: Any, options: dict[str, Any]) -> Contents:
    """What `Graph` was given. `features` and `labels` replace an object's own, or name its parts.

    Relations that are not another library's object are passed on as they are.
    """
    if isinstance(value, str | PathLike):
        raise TypeError(f"{str(value)!r} is a name, not a graph. Open the file with fastgc.read.")
    if module := reader_name(value):
        read = import_module(f"fastgc.interop.{module}").unpack
        parameters = signature(read).parameters.values()
        if all(each.kind != each.VAR_KEYWORD for each in parameters):
            check_options(value, options, [each.name for each in parameters][3:])
        contents = read(value, features, labels, **options)
    else:
        check_options(value, options, [])
        contents = Contents(value, features, labels)
    contents = contents if names is None else replace(contents, node_names=names)
    if reader_name(contents.features) == "frames":
        return import_module("fastgc.interop.frames").with_feature_frame(contents)
    return contents


def check_options(value: Any, options: dict[str, Any], known: list[str]) -> None:
    if unknown := [name for name in options if name not in known]:
        others = f" It takes {listing(known)}." if known else ""
        raise TypeError(
            f"A Graph from a {type(value).__name__} has no option {listing(unknown)}.{others}"
        )

"""Fitted models as files: their parameters and their results, with nothing pickled."""

from collections.abc import Mapping
from importlib import import_module
from os import PathLike
from typing import Any

import numpy as np

from fastgc.io.archive import damaged, read_archive, write_archive
from fastgc.models.known_nodes import KnownNodes

VERSION = 1
_ESTIMATORS = ("FastGC", "SCGC", "BTGF")


def save_model(model: Any, path: str | PathLike[str]) -> None:
    arrays = {"known_nodes": model._known.marks}

    def encode(value: Any) -> Any:
        """JSON has no arrays, no tuples and no keys but text."""
        if isinstance(value, np.ndarray):
            name = f"array_{len(arrays)}"
            arrays[name] = value
            return {"array": name}
        if isinstance(value, Mapping):
            return {"pairs": [[key, encode(each)] for key, each in value.items()]}
        if isinstance(value, list | tuple):
            items = list(map(encode, value))
            return items if isinstance(value, list) else {"tuple": items}
        return value

    # A function or a generator's state is no part of the result.
    dropped = "callback", "random_state"
    parameters = {
        name: None if name in dropped and not isinstance(value, int | np.integer) else value
        for name, value in model.get_params().items()
    }
    metadata = {
        "estimator": next(
            each.__name__ for each in type(model).mro() if each.__name__ in _ESTIMATORS
        ),
        "parameters": encode(parameters),
        "results": encode({name: value for name, value in vars(model).items() if _is_result(name)}),
        "known_by": model._known.kind,
    }
    write_archive(path, "model", VERSION, metadata, arrays)


def load_model(path: str | PathLike[str]) -> Any:
    """Open a model that `save` wrote. One that was fitted on a GPU opens on any machine."""
    version, metadata, arrays = read_archive(path, "model")
    if version != VERSION:
        raise ValueError(f"{path} is a model of format {version}. Upgrade fastgc to open it.")

    def decode(value: Any) -> Any:
        if not isinstance(value, dict):
            return list(map(decode, value)) if isinstance(value, list) else value
        if "array" in value:
            return arrays[value["array"]].copy()
        if "tuple" in value:
            return tuple(decode(value["tuple"]))
        return {key: decode(each) for key, each in value["pairs"]}

    try:
        estimators = {name: getattr(import_module("fastgc.models"), name) for name in _ESTIMATORS}
        model = estimators[metadata["estimator"]](**decode(metadata["parameters"]))
        results = decode(metadata["results"])
        vars(model).update({name: value for name, value in results.items() if _is_result(name)})
        model._known = KnownNodes(metadata["known_by"], arrays["known_nodes"].copy())
        if not len(model.labels_) == len(model.embedding_) == len(model._known.marks):
            raise ValueError("its arrays differ in length")
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise damaged(path, error) from error
    if model.device == "cuda" or model.backend == "triton":
        model.set_params(device="auto", backend="auto")
    return model


def _is_result(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")

"""MUSAE's JSON features: for each node's id, the list of the features that it has."""

import json
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from fastgc.io.contents import Contents, note
from fastgc.io.files import open_bytes

_LAYOUT = 'Save it as {"id": [3, 17, ...], ...}, with a list for each node'


def read_musae(path: Path) -> Contents:
    """Nodes and their features, with no relations."""
    with open_bytes(path) as file:
        try:
            lists = json.load(file, object_pairs_hook=_without_repeats)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is not usable JSON ({error}). {_LAYOUT}.") from error
    if not isinstance(lists, dict) or not all(isinstance(each, list) for each in lists.values()):
        raise ValueError(f"{path} does not hold features. {_LAYOUT}.")
    entries = list(chain.from_iterable(lists.values()))
    lengths, kinds = list(map(len, lists.values())), set(map(type, entries))
    names = np.array(list(lists), object)
    if kinds and kinds <= {int, float} and len(set(lengths)) == 1:
        rows = np.array(entries, float).reshape(len(lists), -1)
        # A list of the features that a node has would seldom name one twice.
        has_repeat = (np.diff(np.sort(rows)) == 0).any(1)
        if float in kinds or rows.min() < 0 or has_repeat.mean() > 0.5:
            note(f"{path}: each list is read as a vector of {lengths[0]:,} numbers.")
            return Contents({}, rows, node_names=names)
    if kinds not in ({int}, {str}):
        raise ValueError(f"{path} must list whole numbers or words alone. {_LAYOUT}.")
    words, columns = _number(pl.Series(entries, strict=False))
    nodes = np.repeat(np.arange(len(lists)), lengths)
    features = sp.csr_array((np.ones(len(nodes), bool), (nodes, columns)), (len(lists), len(words)))
    return Contents({}, features, node_names=names, feature_names=words)


def _number(entries: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The features' names and each entry's column. Small numbers are columns as they stand."""
    values = entries.to_numpy()
    if values.dtype.kind == "i" and values.min() >= 0 and values.max() < max(len(values), 1 << 16):
        return np.arange(values.max() + 1), values
    return np.unique(values, return_inverse=True)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError(
            f"it has the id {Counter(k for k, _ in pairs).most_common(1)[0][0]!r} twice"
        )
    return found

"""Notice an edge list that may link two kinds of node, such as customers and products."""

import re

import numpy as np
import polars as pl

from fastgc.io.contents import listing, note, plain
from fastgc.io.tables.names import lookalikes

_CHOOSERS = (
    "user|customer|client|person|member|author|actor|student|buyer|viewer|patient|doc(ument)?"
)
_CHOSEN = (
    "item|product|sku|movie|film|book|song|track|artist|game|paper|article|page|tag|term|word"
    "|venue|store|shop|business|merchant|group|course|event|club|project|company"
)
_KINDS = [re.compile(f"({nouns})s?(id|name|no|code|title)?") for nouns in (_CHOOSERS, _CHOSEN)]
_LEAST_RANGE = 5
_SIMILAR_RANGES = 0.8
_REMEDY = (
    "For two kinds of node, add --bipartite, which clusters the first; --side chooses the other. "
    "For one kind, add --no-bipartite."
)


def names_two_kinds(first: str, second: str) -> bool:
    """Whether two column names are such as `customer` and `product_id`."""
    return any(
        _KINDS[0].fullmatch(plain(one)) and _KINDS[1].fullmatch(plain(other))
        for one, other in ((first, second), (second, first))
    )


def refuse_two_kinds(path: str, evidence: str) -> None:
    raise ValueError(f"{path} could hold one kind of node or two, as {evidence}. {_REMEDY}")


def check_one_kind(path: str, names: pl.Series, ends: list[np.ndarray], named: bool) -> None:
    """Refuse edges whose two columns seem to hold different kinds of node."""
    seen = np.zeros((2, len(names)), bool)
    for side, numbers in zip(seen, ends, strict=True):
        side[numbers] = True
    sizes = seen.sum(1)
    if sizes.sum() == len(names) and sizes.min() > 1:
        if sizes.max() < len(ends[0]):
            alike = lookalikes(names)
            slip = f", though {listing(alike)} differ only in case or zeros" if alike else ""
            refuse_two_kinds(path, f"no name is in both columns{slip}")
        note(f"{path}: no name is in both columns. --bipartite would cluster one of them.")
    elif not named and _LEAST_RANGE <= sizes.min() < _SIMILAR_RANGES * sizes.max():
        ids = names.cast(pl.Int64, strict=False)
        # In a tree, the parents are the first nodes too, but there are no more edges than nodes.
        if len(ends[0]) > len(names) and all(_is_range(ids.filter(side)) for side in seen):
            refuse_two_kinds(path, f"its columns count up to {sizes[0]:,} and {sizes[1]:,} ids")


def _is_range(ids: pl.Series) -> bool:
    if ids.has_nulls():
        return False
    numbers = ids.to_numpy()
    return numbers.min() in (0, 1) and np.ptp(numbers) == len(ids) - 1

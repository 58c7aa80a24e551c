"""What every reader is given and what it returns."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

note = logging.getLogger("fastgc.io").info


@dataclass(frozen=True)
class Options:
    """The user's choices of columns and variables. `read` describes them."""

    relations: Sequence[str] | None = None
    labels: Any = None
    label_column: str | None = None
    header: bool | None = None
    source: str | None = None
    target: str | None = None
    weight: str | None = None
    relation: str | None = None
    bipartite: bool | None = None
    side: str | None = None
    id: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    text: Sequence[str] = ()
    feature_variable: str | None = None
    use_rep: str | None = None
    layer: str | None = None
    obsp: str | None = None
    spatial_key: str | None = None
    library_key: str | None = None


@dataclass(frozen=True)
class Contents:
    """The arguments of a `Graph`, not yet checked."""

    relations: dict[str, Any]
    features: Any = None
    labels: Any = None
    node_names: Any = None
    feature_names: Any = None
    columns: Any = None


def choose_relations(available: Sequence[str], wanted: Sequence[str] | None) -> list[str]:
    """The names of the relations to read: those wanted, in that order, or else all."""
    if wanted is None:
        return list(available)
    for name in wanted:
        if name not in available:
            raise ValueError(
                f"There is no relation {name!r}. Choose --relations from {listing(available)}."
            )
    if others := [name for name in available if name not in wanted]:
        note(f"Relations left out by choice: {listing(others)}.")
    return list(wanted)


def listing(names: Iterable[str], limit: int = 12) -> str:
    """Names for a message, cut short so that it stays one readable line."""
    every = list(names)
    rest = f" and {len(every) - limit:,} more" if len(every) > limit else ""
    return ", ".join(map(repr, every[:limit])) + rest if every else "nothing"


def plain(name: str | None) -> str:
    """A column's or variable's name without case, spaces or punctuation."""
    return "".join(filter(str.isalnum, (name or "").lower()))

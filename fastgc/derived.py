"""A cache for what is computed from data that never changes."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import issparse

Value = TypeVar("Value")


class Derives:
    def lock(self) -> None:
        """Make this object's arrays read-only, so that the cache cannot go stale."""
        _lock(tuple(self.__dict__.values()))

    def derive(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """The result of `compute`, which runs only the first time that `key` is asked for."""
        cache = self.__dict__.setdefault("_derived", {})
        if key not in cache:
            cache[key] = compute()
        return cache[key]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_derived"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.lock()


def _lock(value: Any) -> None:
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif issparse(value):
        _lock((value.data, value.indices, value.indptr))
    elif isinstance(value, tuple):
        for each in value:
            _lock(each)

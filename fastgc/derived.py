"""A cache for what is computed from data that never changes."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")


class Derives:
    def derive(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """The result of `compute`, which runs only the first time that `key` is asked for."""
        cache = self.__dict__.setdefault("_derived", {})
        if key not in cache:
            cache[key] = compute()
        return cache[key]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_derived"}

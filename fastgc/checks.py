"""Checks of scalar settings, shared by the operations and the estimators."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_count(value: Any, name: str, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    return int(value)


def check_real(value: Any, name: str) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a plain number, not {value!r}.")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value}.")
    return float(value)


def check_positive(value: Any, name: str, or_zero: bool = False) -> float:
    number = check_real(value, name)
    if number < 0 or (number == 0 and not or_zero):
        raise ValueError(f"{name} must be {'at least' if or_zero else 'above'} 0, not {value}.")
    return number


def check_choice(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def check_n_clusters(n_clusters: Any, n_nodes: int) -> int:
    if check_count(n_clusters, "n_clusters") > n_nodes:
        raise ValueError(
            f"n_clusters is {n_clusters}, but there are only {n_nodes} nodes. Ask for fewer."
        )
    return int(n_clusters)


def make_generator(random_state: Any) -> np.random.Generator:
    """A private generator from None, a seed, or a NumPy generator of either kind."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    if random_state is None or isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state)
    return np.random.default_rng(check_count(random_state, "random_state", 0))

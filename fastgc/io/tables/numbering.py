"""Number the names of a long edge list in the order of their first appearance."""

import numpy as np
import polars as pl

from fastgc.io.tables.names import composed, number, positions
from fastgc_kernels.cpu.number_keys import KeyNumbers


class Numbering:
    """Takes the rows a block at a time, and keeps each name once."""

    def __init__(self) -> None:
        self._keys = KeyNumbers()
        self._names: list[pl.Series] = []
        self._numbers: list[np.ndarray] = []

    def add(self, *columns: pl.Series) -> None:
        numbers, firsts = number(self._keys, *columns)
        rows, sides = np.divmod(firsts, len(columns))
        # Adding nothing makes a copy, which lets go of the block's text.
        self._names.append(pl.concat(columns).gather(sides * len(columns[0]) + rows) + "")
        self._numbers.append(numbers.reshape(-1, len(columns)))

    def finish(self) -> tuple[pl.Series, list[np.ndarray]]:
        """The distinct names, and the numbers of each column that was added."""
        names = pl.concat(self._names, rechunk=True)
        sides = range(self._numbers[0].shape[1])
        numbers = [np.concatenate([block[:, side] for block in self._numbers]) for side in sides]
        self._names, self._numbers = [], []
        if composed(names).equals(names):
            return names, numbers
        distinct = names.filter(composed(names).is_first_distinct())
        merged = positions(names, distinct)
        return distinct, [merged[each] for each in numbers]

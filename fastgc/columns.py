"""What the columns of a user's table became in the matrix of features."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True)
class Column:
    """One column of a table. `Column(**asdict(column))` survives a trip through JSON.

    A number is one feature, in its original units. A category has a feature of 0 or 1 for each of
    its `values`. A text has a feature for each word in `values`, which counts that word.
    """

    name: str
    kind: Literal["number", "category", "text"]
    start: int
    stop: int
    values: tuple[str, ...] = ()
    fill: float | None = None
    """What stands in a number's empty cells, if it has any. No real cell has this value."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", tuple(self.values))

    @property
    def span(self) -> slice:
        """Its columns among the features."""
        return slice(self.start, self.stop)

    def numbers(self, features: Any) -> np.ndarray:
        """A number's cells as the table had them, with NaN for the empty ones."""
        cells = features[:, self.span]
        cells = (cells if isinstance(cells, np.ndarray) else cells.toarray())[:, 0].astype(float)
        return cells if self.fill is None else np.where(cells == self.fill, np.nan, cells)

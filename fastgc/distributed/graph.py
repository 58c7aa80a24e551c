"""The part of a graph that one rank holds."""

from typing import Any

import numpy as np

from fastgc.distributed.group import Group
from fastgc.graph import Graph
from fastgc.io.contents import Contents
from fastgc.matrices import as_numbers

TIMEOUT = 1800.0


class SplitGraph(Graph):
    """A graph of which this process holds the nodes in `rows`: their edges and their features.

    `n_nodes`, `node_names` and `labels` are those of the whole graph. `features`, and whatever a
    fit finds for each node, have only this rank's rows.
    """

    def __init__(self, ranks: Group, own: Contents) -> None:
        """Use `read`, `split` or `from_rows`."""
        self._ranks, self._relations, self._features = ranks, own.relations, own.features
        self._node_names, self._labels = own.node_names, own.labels
        self._feature_names, self._columns = own.feature_names, own.columns
        kind = None if own.features is None else (own.features.shape[1], str(own.features.dtype))
        ranks.check_alike(repr(kind), "number and type of features")
        self.lock()

    @property
    def rank(self) -> int:
        return self._ranks.rank

    @property
    def rows(self) -> slice:
        """The nodes of this rank."""
        return self._ranks.ranges[self.rank]

    def gather(self, values: Any, to: int | None = None) -> np.ndarray:
        """Every node's row of a result, such as `model.labels_`. All ranks must call it.

        With `to`, only that rank gets the rows, and the others get none.
        """
        with self._ranks.together():
            own, size = as_numbers(values, "values"), self.rows.stop - self.rows.start
            if own.shape[:1] != (size,):
                raise ValueError(
                    f"values has shape {own.shape}, but rank {self.rank} holds {size:,} nodes. "
                    "Give one row for each of them."
                )
            if to is not None and to not in range(self._ranks.count):
                raise ValueError(f"to must be a rank below {self._ranks.count}, not {to!r}.")
            self._ranks.check_alike(f"{own.dtype} {own.shape[1:]} to {to}", "kind of values")
            # As bytes, since gloo lacks some types of integer.
            rows = np.ascontiguousarray(own).reshape(size, -1).view(np.uint8)
            return self._ranks.join(rows, to).view(own.dtype).reshape(-1, *own.shape[1:])

    def __repr__(self) -> str:
        held = f"rank {self.rank} holds {self.rows.start:,} to {self.rows.stop - 1:,}"
        return f"Split{super().__repr__()[:-1]}; {held})"

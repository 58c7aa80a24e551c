"""What a model asks of the processes that share its graph, and the answers for one process.

A matrix over the nodes holds only this rank's rows. Everything else is the same on every rank.
All ranks make the same calls, in the same order. `fastgc.distributed` has the case of several.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from torch import Tensor

Value = TypeVar("Value")
"""A tensor, an array or a number. Rows may also be those of a CSR matrix."""


class Ranks:
    count, rank = 1, 0
    first = 0
    """The number of the first node here."""
    on_this_machine = 1

    def total(self, n_rows: int) -> int:
        """The number of nodes, of which `n_rows` are here."""
        return n_rows

    def own(self, whole: Value) -> Value:
        """This rank's rows of something that has a row for every node."""
        return whole

    def find(self, nodes: Any) -> tuple[Any, Any]:
        """An index into `nodes` of those that are here, and their rows."""
        return slice(None), nodes

    def sum(self, part: Value) -> Value:
        """The sum over ranks. A tensor is overwritten with it."""
        return part

    def sum_each(self, *parts: Any) -> None:
        """Overwrite several tensors with their sums, in one message."""

    def max(self, part: Value) -> Value:
        return part

    def min(self, part: Value) -> Value:
        return part

    def agreed(self, value: Value) -> Value:
        """The first rank's. A tensor is overwritten with it."""
        return value

    def join(self, rows: Value) -> Value:
        """The rows of all ranks, one after another."""
        return rows

    def take(self, rows: Any, nodes: Any) -> Any:
        """The rows of these nodes, wherever they are."""
        return rows.index_select(0, nodes) if isinstance(nodes, Tensor) else rows[nodes]

    def largest(self, values: Any, count: int) -> tuple[Any, Any]:
        """The largest values of a tensor over the nodes, and those nodes."""
        return values.topk(count)

    def texts(self, text: str) -> list[str]:
        """Each rank's."""
        return [text]

    def together(self) -> AbstractContextManager[None]:
        """If one rank raises within this, all do."""
        return nullcontext()

    def check_alike(self, text: str, what: str) -> None:
        """Raise unless every rank has the same text."""
        first, *others = self.texts(text)
        for rank, other in enumerate(others, 1):
            if other != first:
                raise ValueError(
                    f"All ranks need the same {what}, but rank 0 has {first}, "
                    f"and rank {rank} has {other}."
                )

    def refuse(self, what: str, remedy: str = "Run it in one process.") -> None:
        """Raise if there are several."""
        if self.count > 1:
            raise ValueError(f"{what} cannot run on a graph that is split among ranks. {remedy}")


ALONE = Ranks()

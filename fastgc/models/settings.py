"""The settings that SCGC and BTGF share."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

from fastgc.checks import check_choice, check_count, check_positive
from fastgc.models.batches import Batches, cut_rows, whole
from fastgc.models.problem import Problem
from fastgc.operators import Dense, Operator

_AUTOMATIC_BATCH = 1 << 16
_MOST_SPARE_COLUMNS = 32


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A variant's values. An estimator's parameter of the same name overrides one, unless None."""

    epochs: int
    embedding_size: int | None
    """None is four times the number of clusters, but at most 32 more than it."""
    learning_rate: float
    weight_decay: float = 0.0
    bias: bool
    running_sum: bool = False
    closed_form_start: bool = False
    batch_size: int | str = "full"
    patience: int | None = None

    def __post_init__(self) -> None:
        check_count(self.epochs, "epochs", 0)
        if self.embedding_size is not None:
            check_count(self.embedding_size, "embedding_size")
        check_positive(self.learning_rate, "learning_rate")
        check_positive(self.weight_decay, "weight_decay", or_zero=True)
        if isinstance(self.batch_size, str):
            check_choice(self.batch_size, "batch_size, unless it is a number,", ("auto", "full"))
        else:
            check_count(self.batch_size, "batch_size")
        if self.patience is not None:
            check_count(self.patience, "patience")
            if not self.closed_form_start:
                raise ValueError("patience needs variant='stable'. Leave it out.")
        for field in fields(self):
            if field.type is bool and not isinstance(value := getattr(self, field.name), bool):
                raise TypeError(f"{field.name} must be True or False, not {value!r}.")

    def width(self, n_clusters: int) -> int:
        return self.embedding_size or n_clusters + min(3 * n_clusters, _MOST_SPARE_COLUMNS)

    def plan(
        self, problem: Problem, inputs: Sequence[Operator], row_values: int
    ) -> tuple[Sequence[Operator], Batches]:
        """A network's inputs and batches. Rows can be taken apart only where the input is dense."""
        size = problem.n_nodes
        named = {"full": size, "auto": size if size <= 2 * _AUTOMATIC_BATCH else _AUTOMATIC_BATCH}
        is_named = isinstance(self.batch_size, str)
        batch_size = named[str(self.batch_size)] if is_named else int(self.batch_size)
        if not all(isinstance(each, Dense) for each in inputs):
            if is_named or batch_size >= size:
                return inputs, whole(problem.n_rows)
            if problem.features is None:
                raise ValueError(
                    "With no features, the papers' variants would need an n × n matrix for "
                    "mini-batches. Leave batch_size out, or use variant='stable'."
                )
            inputs = [each.to_dense() for each in inputs]
        return inputs, cut_rows(problem.backend, problem.n_rows, row_values, batch_size)

"""What a benchmark is made of."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

Call = Callable[[], Any]
Prepare = Callable[[], Call]
"""Does what a side can do ahead, which is timed apart, and returns the call to time."""
Record = dict[str, Any]


class UnavailableError(Exception):
    """A case or a peer cannot run here, through no fault of its own."""


@dataclass(frozen=True)
class Setup:
    device: str = "cpu"
    data: Path | None = None
    """The folder of real graphs."""
    epochs: int | None = None
    """For both sides of every fit, in place of the estimator's own."""
    compiled: bool = False
    """Whether PyTorch's forms also run under `torch.compile`."""
    with_peers: bool = True
    rehearsal: bool = False
    """Tiny inputs and one call a side, to try the harness itself."""

    def settings(self) -> Record:
        """What a record must share with this run to stand in for it."""
        return {k: v for k, v in asdict(self).items() if k not in ("device", "data")}

    def size(self, wanted: int) -> int:
        return min(wanted, 90) if self.rehearsal else wanted

    def random(self, *shapes: tuple[int, ...]) -> list[Tensor]:
        generator = torch.Generator().manual_seed(0)
        return [torch.randn(shape, generator=generator).to(self.device) for shape in shapes]


@torch.no_grad()
def relative_error(actual: Any, expected: Any) -> float:
    """The norm of the difference over that of `expected`. Of several results, the largest."""
    if isinstance(actual, tuple):
        errors = [relative_error(*pair) for pair in zip(actual, expected, strict=True)]
        return float(torch.tensor(errors).max())  # Unlike Python's max, this keeps a NaN.
    expected = torch.as_tensor(expected)
    expected = expected if expected.is_floating_point() else expected.double()
    actual = torch.as_tensor(actual, device=expected.device).reshape(expected.shape)
    return float((actual - expected).norm() / expected.norm().clamp(min=1e-30))


@dataclass
class Contest:
    """The same work done in several ways. The slowest of `ours` meets the fastest of `peers`."""

    ours: Mapping[str, Prepare]
    peers: Mapping[str, Prepare]
    error: Callable[[Any, Any], float] | None = relative_error
    """Between one side's result and another's. None where they have no answer in common."""
    tolerance: float = 1e-3
    scores: Callable[[Any], dict[str, float]] | None = None
    """Figures of a result's quality, to record beside its time."""
    facts: dict[str, Any] = field(default_factory=dict)
    """The size of the work. Runs are comparable only if their facts are equal."""
    choices: dict[str, str] = field(default_factory=dict)
    """By side, the form that it picked for itself while preparing."""
    bytes: float | None = None
    """The least that must be read and written: each input and result, once."""
    flops: float | None = None
    conditions: Mapping[str, Callable[[], AbstractContextManager[Any]]] = field(
        default_factory=dict
    )
    """By side, what to enter around its turns."""
    in_process: bool = True
    """False if the work runs in a child process, whose memory is not seen."""


class Case(NamedTuple):
    name: str
    build: Callable[[Setup], Contest]


def ready(function: Callable[..., Any], *arguments: Any, **options: Any) -> Prepare:
    """A side with nothing to prepare."""
    return lambda: lambda: function(*arguments, **options)

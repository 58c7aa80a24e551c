"""The heat kernel at some depths: walks whose lengths are Poisson with that mean.

The hops are formed once, for all depths. A large graph goes a slab of columns at a time, and a slab
stops hopping once further hops would only shrink it.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from fastgc.models import large
from fastgc.operators import Operator
from fastgc.ranks import Ranks

_SETTLED_TURN = 0.1
"""In radians: how far a typical row may still be expected to turn."""
_LEAST_HOPS = 3


def heat(
    walk: Operator, x: Tensor, depths: Sequence[float], nodes: Tensor | None, scale: Tensor
) -> list[Tensor]:
    """The rows of `nodes`, or all for None. The columns matter as far as `scale` raises them."""
    backend = walk.backend
    sums = [backend.aligned(len(x if nodes is None else nodes), x.shape[1]) for _ in depths]
    settling = None if nodes is None else _Settling(backend.ranks, nodes, _length(max(depths)))
    for columns, slab in large.slabs(backend, x):
        decay = None if settling is None else settling.watch(scale[columns])
        for step, (hop, shares) in enumerate(_terms(walk, slab, depths, decay)):
            rows = hop if nodes is None else backend.ranks.take(hop, nodes)
            rows = rows[:, : len(scale[columns])]
            for whole, share in zip(sums, shares, strict=True):
                if share or not step:
                    total = whole[:, columns]
                    backend.kernels.combine(rows, total, share, total if step else None)
    backend.free_buffers()
    return sums


def heat_in_place(walk: Operator, x: Tensor, depth: float, watched: Tensor) -> None:
    """All rows, at one depth. Those of the `watched` nodes tell when to stop."""
    backend, settling = walk.backend, _Settling(walk.backend.ranks, watched, _length(depth))
    for columns, slab in large.slabs(backend, x):
        decay = settling.watch(x.new_ones(columns.stop - columns.start))
        with backend.borrow(*slab.shape) as total:
            for step, (hop, (share,)) in enumerate(_terms(walk, slab, [depth], decay)):
                backend.kernels.combine(hop, total, share, total if step else None)
            large.put_slab(x, columns, total)
    backend.free_buffers()


def _length(depth: float) -> int:
    return math.ceil(depth + 2 * math.sqrt(depth))


def _share(depth: float, step: int) -> float:
    log_share = step * math.log(depth or 1) - depth - math.lgamma(step + 1)
    return math.exp(log_share) if step <= _length(depth) else 0.0


def _terms(
    walk: Operator,
    x: Tensor,
    depths: Sequence[float],
    decay: Callable[[Tensor], float | None] | None,
) -> Iterator[tuple[Tensor, list[float]]]:
    """Each hop, and its share at each depth. With `decay`, `x` is a slab, which is overwritten."""
    backend, last = walk.backend, _length(max(depths))
    with backend.borrow(*x.shape) as target:
        spare = x if decay else backend.aligned(*x.shape)
        for step in range(last + 1):
            if step:
                walk.apply(x, target)
                x, target, spare = target, spare, target
            if decay and (rate := decay(x)) is not None:  # This hop stands for all that follow.
                tail = range(step, last + 1)
                yield x, [sum(_share(d, t) * rate ** (t - step) for t in tail) for d in depths]
                return
            yield x, [_share(depth, step) for depth in depths]


class _Settling:
    """Follows the direction of some rows from hop to hop, through one slab after another."""

    def __init__(self, ranks: Ranks, nodes: Tensor, last: int) -> None:
        self._ranks, self._nodes, self._last = ranks, nodes, last
        self._squares = torch.zeros(last + 1, len(nodes), dtype=torch.float64, device=nodes.device)
        """Of each row at each hop, over the slabs so far. A slab far below them matters little."""

    def watch(self, scale: Tensor) -> Callable[[Tensor], float | None]:
        """A function to show each hop of the next slab, which tells its rate of decay at last."""
        turns: list[float] = []
        before: Tensor | None = None

        def decay(hop: Tensor) -> float | None:
            nonlocal before
            rows = (self._ranks.take(hop, self._nodes)[:, : len(scale)] * scale).double()
            step, squares = len(turns), rows.square().sum(1)
            self._squares[step] += squares
            earlier, before = rows if before is None else before, rows
            lengths = self._squares[step, :, None].sqrt().clamp(min=1e-30)
            new, old = rows / lengths, earlier / lengths
            rate = float(((new * old).sum() / old.square().sum().clamp(min=1e-30)).clamp(0, 1))
            turns.append(float((new - rate * old).square().sum(1).mean().sqrt()))
            if step < _LEAST_HOPS or _still_to_turn(turns, self._last - step) > _SETTLED_TURN:
                return None
            for later in range(step + 1, self._last + 1):
                self._squares[later] += squares * rate ** (2 * (later - step))
            return rate

        return decay


def _still_to_turn(turns: list[float], hops_left: int) -> float:
    """If the turns keep shrinking as the last one did, and at least that one again."""
    ratio = turns[-1] / max(turns[-2], 1e-30)
    return turns[-1] * max(1.0, min(ratio / max(1 - ratio, 1e-6), hops_left))

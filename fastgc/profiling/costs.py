"""The bytes and the floating-point operations of a kernel call, from shapes alone.

Both are the least that the call needs: each array is moved once, and only the leading term of the
arithmetic counts. A kernel that is not in the table is timed all the same.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastgc_kernels.arguments import Points


class Work(NamedTuple):
    bytes: int
    flops: int
    double: bool
    """Whether the arithmetic is in float64."""


class _Cost(NamedTuple):
    flops: Callable[..., int]
    """A function of the positional arguments."""
    outputs: tuple[int, ...] = ()
    """The positions of the arguments that are only written, and may be inputs under other names."""
    updated: tuple[int, ...] = ()
    """The positions of those that are always both read and written."""


def _each(flops: int) -> Callable[..., int]:
    return lambda x, *_: flops * x.numel()


def _products(number: int) -> Callable[..., int]:
    """This many multiply-adds for each entry of the first matrix and each row of the second."""
    return lambda x, y, *_: 2 * number * x.numel() * len(y)


def _sweep(_function: Any, own: Tensor, other: Tensor, _sums: Any, pull: Any, *_: Any) -> int:
    return _products(1 if pull is None else 2)(own, other)


def _distances(points: Points, centers: Tensor, *_: Any) -> int:
    """Of the last step. Those that a CPU takes by itself before it are not counted."""
    return 2 * len(points.rows) * centers.numel()


COSTS = {
    "adam": _Cost(_each(12), updated=(0, 2, 3, 4)),
    "cholesky_ex": _Cost(lambda a: len(a) ** 3 // 3),
    "cluster_kl": _Cost(
        lambda z, c, _f, _s, out, *_: _products(1 if out is None else 2)(z, c), (4,)
    ),
    "column_sums": _Cost(_each(1)),
    "combine": _Cost(_each(2), (1,)),
    "cosine_error": _Cost(_each(10), (5,), updated=(1, 2)),
    "cross_moments": _Cost(lambda z1, z2, *_: 2 * z1.numel() * z2.shape[1]),
    "cross_moments_backward": _Cost(lambda a, b, *_: 2 * a.numel() * b.shape[1], updated=(6,)),
    "gram": _Cost(lambda x, *_: x.numel() * (x.shape[1] + 1), (1,)),
    "inner": _Cost(_each(2)),
    "kmeans_assign": _Cost(_distances, (4,), updated=(2, 3)),
    "kmeans_pack": _Cost(_each(2)),
    "kmeans_seed": _Cost(lambda points, fractions: 2 * points.rows.numel() * fractions.numel()),
    "matmul": _Cost(lambda a, b, *_: 2 * a.numel() * b.shape[1], (2,)),
    "normalize_rows": _Cost(_each(3), (1, 2)),
    "normalize_rows_backward": _Cost(_each(5), (3,)),
    "pair_sweep": _Cost(_sweep, (3, 4)),
    "row_dots": _Cost(_each(2), (2,)),
    "soft_assign": _Cost(_products(1), (2,)),
    "soft_assign_backward": _Cost(_products(2), (3,)),
    "solve_triangular": _Cost(lambda a, b: len(a) * b.numel()),
    "spmm": _Cost(lambda matrix, x, *_: 2 * len(matrix.indices) * x.shape[1], (2,)),
}


def count(name: str, args: tuple[Any, ...], options: dict[str, Any], result: Any) -> Work | None:
    if (cost := COSTS.get(name)) is None:
        return None
    inputs = [each for position, each in enumerate(args) if position not in cost.outputs]
    read = list(_tensors([*inputs, *options.values()]))
    written = _tensors([result, *(args[position] for position in cost.outputs + cost.updated)])
    largest = max((each for each in read if each.is_floating_point()), key=Tensor.numel)
    return Work(_bytes(read) + _bytes(written), cost.flops(*args), largest.element_size() == 8)


def _tensors(values: Iterable[Any]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, np.ndarray):
            yield torch.from_dlpack(value)
        elif isinstance(value, Points):  # It holds the same values twice, and one copy is used.
            yield from (value.packed, value.squared_norms)
        elif isinstance(value, tuple | list):
            yield from _tensors(value)


def _bytes(tensors: Iterable[Tensor]) -> int:
    """A tensor that is passed twice is moved once."""
    return sum(size for _, size in {(each.data_ptr(), each.nbytes) for each in tensors})

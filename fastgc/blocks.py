"""Run NumPy's loops over blocks of rows, in parallel and with small temporaries."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from fastgc_kernels.cpu.threads import share_out

Result = TypeVar("Result")

_BLOCK_VALUES = 1 << 18


def row_blocks(n_rows: int, n_values: int) -> list[slice]:
    """Even blocks of rows that fit the cache, for `n_values` values in all."""
    count = max(1, min(n_values // _BLOCK_VALUES, n_rows))
    return [slice(n_rows * each // count, n_rows * (each + 1) // count) for each in range(count)]


def map_blocks(function: Callable[[slice], Result], n_rows: int, n_values: int) -> list[Result]:
    blocks, results = row_blocks(n_rows, n_values), {}

    def work(tasks: Iterator[int]) -> None:
        for task in tasks:
            results[task] = function(blocks[task])

    share_out(len(blocks), work)
    return [results[task] for task in range(len(blocks))]

"""BTGF's learned filter itself, cut into blocks of rows."""

from collections.abc import Iterator

from torch import Tensor

from fastgc_kernels.reference.learned_filter import filter_matrix


def learned_filter_tiles(
    adjacency: Tensor,
    x: Tensor | None,
    order: int,
    gamma: float,
    *,
    smooth_steps: int = 0,
    rows: int | None = None,
) -> Iterator[Tensor]:
    matrix = filter_matrix(adjacency, x, order, gamma, smooth_steps=smooth_steps).detach()
    return iter(matrix.split(rows or len(matrix)))

"""The sparse product, with the matrix written out."""

from torch import Tensor


def spmm(matrix: Tensor, x: Tensor) -> Tensor:
    return matrix @ x

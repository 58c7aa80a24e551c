"""BTGF's learned filter (Eq. 8, 9 and 11), and the form in the authors' program."""

import torch
from torch import Tensor

from fastgc_kernels.reference.common import identity
from fastgc_kernels.reference.propagate import one_hop


def filter_matrix(
    adjacency: Tensor, x: Tensor | None, order: int, gamma: float, *, smooth_steps: int = 0
) -> Tensor:
    """K, as an n × n matrix. None stands for X = I."""
    eye = identity(len(adjacency), adjacency)
    x = eye if x is None else x
    low_pass = one_hop(adjacency, "low_pass")
    phi = torch.linalg.matrix_power(low_pass, order)
    if smooth_steps == 0:
        return torch.linalg.solve(x @ x.T + gamma * eye, gamma * phi + x @ x.T)
    b = torch.linalg.matrix_power(low_pass, smooth_steps) @ x
    ridge = b.T @ b + gamma * identity(b.shape[1], b)
    return phi + b @ torch.linalg.solve(ridge, b.T @ (eye - phi))


def learned_filter(
    adjacency: Tensor, x: Tensor, order: int, gamma: float, *, smooth_steps: int = 0
) -> Tensor:
    return filter_matrix(adjacency, x, order, gamma, smooth_steps=smooth_steps) @ x

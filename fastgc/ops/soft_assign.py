"""Student-t soft assignments of rows to centres."""

from torch import Tensor

from fastgc.ops._arguments import backend_for, check_same
from fastgc.ops._autograd import Backward, differentiable
from fastgc.ops._boundary import operation


@operation
def soft_assign(z: Tensor, centers: Tensor, *, backend: str = "auto") -> Tensor:
    """Q, with q_ij ∝ 1 / (1 + ‖z_i − c_j‖²) and rows that sum to 1."""
    chosen = backend_for(backend, z=z, centers=centers)
    check_same("columns", z=z.shape[1], centers=centers.shape[1])

    def forward(z: Tensor, centers: Tensor) -> tuple[Tensor, Backward]:
        q = chosen.empty(len(z), len(centers))
        chosen.kernels.soft_assign(z, centers, q)

        def backward(upstream: Tensor) -> list[Tensor]:
            for_z, for_centers = chosen.empty(*z.shape), chosen.empty(*centers.shape)
            chosen.kernels.soft_assign_backward(z, centers, upstream, for_z, None, for_centers)
            return [for_z, for_centers]

        return q, backward

    return differentiable(forward, z, centers)

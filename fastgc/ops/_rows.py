"""Row passes that several operations are built from."""

from torch import Tensor

from fastgc.backends import Backend
from fastgc.ops._autograd import Backward, differentiable
from fastgc_kernels.arguments import Noise


def unit_rows(backend: Backend, x: Tensor, noise: Noise | None = None) -> Tensor:
    """The rows of `x` scaled to length 1, plus the noise."""

    def forward(x: Tensor) -> tuple[Tensor, Backward]:
        unit, norms = backend.empty(*x.shape), backend.empty(len(x))
        backend.kernels.normalize_rows(x, unit, norms, noise)

        def backward(upstream: Tensor) -> list[Tensor]:
            gradient = backend.empty(*x.shape)
            backend.kernels.normalize_rows_backward(x, norms, upstream, gradient)
            return [gradient]

        return unit, backward

    return differentiable(forward, x)


def center(backend: Backend, x: Tensor, out: Tensor) -> Tensor:
    """Write `x` less its mean row to `out`, which may be `x`, and return that row. No gradient."""
    sums = backend.ranks.sum(backend.kernels.column_sums(x))
    mean = (sums / backend.ranks.total(len(x))).to(x.dtype)
    backend.kernels.combine(x, out, 1.0, mean.expand(x.shape), -1.0)
    return mean


def inner(backend: Backend, a: Tensor, b: Tensor) -> Tensor:
    """⟨a, b⟩ over all entries, in float64."""

    def forward(a: Tensor, b: Tensor) -> tuple[Tensor, Backward]:
        return backend.kernels.inner(a, b), lambda upstream: [upstream * b, upstream * a]

    return differentiable(forward, a, b)

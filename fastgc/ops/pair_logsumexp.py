"""The logsumexp over all pairs of rows, which contrastive losses are made of."""

from torch import Tensor

from fastgc.checks import check_positive
from fastgc.ops._arguments import backend_for, check_same
from fastgc.ops._autograd import Backward, differentiable, needs_gradient
from fastgc.ops._boundary import operation
from fastgc_kernels.arguments import PairFunction


@operation
def pair_logsumexp(
    a: Tensor,
    b: Tensor,
    temperature: float,
    exclude_diagonal: bool = False,
    *,
    precision: str = "full",
    backend: str = "auto",
) -> Tensor:
    """logsumexp_j(⟨a_i, b_j⟩ / temperature) for each row i of `a`, in tiles."""
    chosen = backend_for(backend, precision, a=a, b=b)
    check_same("columns", a=a.shape[1], b=b.shape[1])
    scale = 1 / check_positive(temperature, "temperature")
    if exclude_diagonal:
        check_same("rows, with exclude_diagonal,", a=len(a), b=len(b))
        if len(a) == 1:
            raise ValueError("exclude_diagonal leaves nothing of a single row. Give at least two.")
    sweep, skip = chosen.kernels.pair_sweep, bool(exclude_diagonal)
    for_a, for_b = needs_gradient(a), needs_gradient(b)

    def forward(a: Tensor, b: Tensor) -> tuple[Tensor, Backward]:
        values, pull = chosen.empty(len(a)), chosen.empty(*a.shape) if for_a else None
        sweep(PairFunction.LOGSUMEXP, a, b, values, pull, scale, diagonal=skip)

        def backward(upstream: Tensor) -> list[Tensor | None]:
            weights, pushed = upstream * scale, None
            if for_b:
                pushed, function = chosen.empty(*b.shape), PairFunction.SOFTMAX_TRANSPOSED
                known = {"logsumexps": values, "weights": weights}
                sweep(function, b, a, None, pushed, scale, diagonal=skip, **known)
            return [None if pull is None else weights[:, None] * pull, pushed]

        return values.clone(), backward

    return differentiable(forward, a, b)

"""The scaled cosine error of a linear decoder, without the n × f reconstruction."""

from typing import Any

import scipy.sparse as sp
import torch
from torch import Tensor

from fastgc.backends import Backend
from fastgc.matrices import as_matrix
from fastgc.operators import Dense, Operator, Sparse
from fastgc.operators.sparse import checked_csr
from fastgc.ops._arguments import backend_for, check_constant, check_same, mean_factor
from fastgc.ops._autograd import adjacent, differentiable_loss, needs_gradient
from fastgc.ops._boundary import operation


@operation
def cosine_error(
    x: Any,
    z: Tensor,
    decoder: Tensor,
    bias: Tensor | None = None,
    *,
    reduction: str = "mean",
    backend: str = "auto",
) -> Tensor:
    """The mean over nodes of (1 − cos)² between `z @ decoder + bias` and `x`.

    `x` is a dense tensor, or a SciPy or torch sparse matrix, which gets no gradient.
    """
    sparse = sp.issparse(x) or (isinstance(x, Tensor) and x.layout != torch.strided)
    chosen = backend_for(backend, z=z, decoder=decoder, **({} if sparse else {"x": x}))
    check_same("columns of z and the rows of decoder", z=z.shape[1], decoder=len(decoder))
    check_same("shapes", **{"x": tuple(x.shape), "z @ decoder": (len(z), decoder.shape[1])})
    if bias is not None:
        backend_for(backend, decoder=decoder, bias=bias[None] if isinstance(bias, Tensor) else bias)
        check_same("lengths of bias and of a row of decoder", bias=len(bias), decoder=x.shape[1])
        z, decoder = torch.cat([z, z.new_ones(len(z), 1)], 1), torch.cat([decoder, bias[None]])
    if sparse:
        check_constant(x, "A sparse x")
        x = _without_repeats(x)
    features: Operator = (
        Sparse(chosen, checked_csr(chosen, x, "x")) if sparse else Dense(chosen, adjacent(x))
    )
    weight, kernels = mean_factor(reduction, len(z)), chosen.kernels

    inputs = [z, decoder, x] if not sparse and needs_gradient(x) else [z, decoder]

    def evaluate(*tensors: Tensor) -> Tensor:
        (z, decoder, *x), (z_out, decoder_out, *x_out) = (
            tensors[: len(inputs)],
            tensors[len(inputs) :],
        )
        error = CosineError(chosen, decoder.T.contiguous(), weight)
        projected, x_scale = features @ error.decoder, chosen.empty(len(z)) if x else None
        z_gradient = chosen.empty(*z.shape) if z_out is None else z_out
        loss = error.add_rows(z, projected, features.row_norms(), z_gradient, x_scale)
        if decoder_out is not None:
            transposed = features.transposed() @ projected
            error.finish_gradient(transposed)
            decoder_out.copy_(transposed.T)
        if x:
            kernels.combine(x[0], x_out[0], row_scale=x_scale)
            kernels.matmul(projected, decoder, x_out[0], 1.0, x_out[0])
        return loss

    return differentiable_loss(evaluate, *inputs)


def _without_repeats(x: Any) -> Any:
    """Repeated entries add up before they are squared for a row's norm."""
    if isinstance(x, Tensor) and not x.is_cpu:
        return x.to_sparse_coo().coalesce()
    merged = sp.csr_array(as_matrix(x, "x", any_extent=True), copy=True)
    merged.sum_duplicates()
    return merged


class CosineError:
    """The error of one decoder, held transposed (f × d), over any number of blocks of rows."""

    def __init__(self, backend: Backend, decoder: Tensor, weight: float) -> None:
        self._backend, self.decoder, self._weight = backend, decoder, weight
        self._gram = Dense(backend.alone(), decoder).gram()
        self._mix = torch.zeros_like(self._gram)

    def add_rows(
        self,
        z: Tensor,
        projected: Tensor,
        x_norms: Tensor,
        z_gradient: Tensor,
        x_scale: Tensor | None = None,
    ) -> Tensor:
        """Return these rows' loss in float64, and write their gradient to `z_gradient`.

        `projected` comes in as X @ decoder, and leaves as its own gradient.
        """
        kernels = self._backend.kernels
        with self._backend.borrow(*z.shape) as spread:
            kernels.matmul(z, self._gram, spread)
            gradients = self._weight, z_gradient, x_scale
            loss = kernels.cosine_error(z, projected, spread, x_norms, *gradients)
            kernels.matmul(spread.T, z, self._mix, 1.0, self._mix)
        return self._weight * loss

    def finish_gradient(self, gradient: Tensor) -> None:
        """To the decoder's gradient through `projected`, add that through the norms."""
        self._backend.kernels.matmul(self.decoder, self._mix, gradient, 1.0, gradient)

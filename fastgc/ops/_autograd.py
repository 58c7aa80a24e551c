"""The bridges from kernels with hand-derived gradients to torch's autograd."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from fastgc.operators import Operator

Gradients = Sequence[Tensor | None]
Backward = Callable[..., Gradients]


def adjacent(x: Tensor) -> Tensor:
    """`x` without its history, copied if the kernels cannot walk along its rows."""
    x = x.detach().resolve_neg() if x.requires_grad or x.is_neg() else x
    return x if x.ndim == 0 or x.stride(-1) == 1 or x.shape[-1] == 1 else x.contiguous()


def needs_gradient(x: Tensor) -> bool:
    return x.requires_grad and torch.is_grad_enabled()


def differentiable(forward: Callable[..., tuple[Any, Backward]], *inputs: Tensor) -> Any:
    """Record `forward`, which returns its result and the function that gives its gradients."""
    if any(map(needs_gradient, inputs)):
        return _FirstOrder.apply(forward, *inputs)
    return forward(*map(adjacent, inputs))[0]


def differentiable_loss(evaluate: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    """Record `evaluate(*inputs, *gradients)`, which returns a loss and fills in its gradients.

    The gradients are None if no input needs one. Finding them with the value saves a second look
    at the data, and leaves nothing else to keep for the backward pass.
    """
    wanted = any(map(needs_gradient, inputs))

    def forward(*tensors: Tensor) -> tuple[Tensor, Backward]:
        gradients: list[Any] = [each.new_empty(each.shape) if wanted else None for each in tensors]
        loss = evaluate(*tensors, *gradients).to(tensors[0].dtype)
        return loss, lambda upstream: [gradient * upstream for gradient in gradients]

    return differentiable(forward, *inputs)


def apply_operator(operator: Operator, x: Tensor) -> Tensor:
    """`operator @ x`, differentiable to any order."""
    return _Linear.apply(operator, x) if needs_gradient(x) else _multiply(operator, x)


def _multiply(operator: Operator, x: Tensor) -> Tensor:
    result = operator @ adjacent(x)
    operator.backend.free_buffers()
    return result


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, operator: Operator, x: Tensor) -> Tensor:
        ctx.operator = operator
        return _multiply(operator, x)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Gradients:
        return None, apply_operator(ctx.operator.transposed(), upstream[0])


class _FirstOrder(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, forward: Callable[..., tuple[Any, Backward]], *inputs: Tensor) -> Any:
        ctx.save_for_backward(*inputs)
        result, ctx.find_gradients = forward(*map(adjacent, inputs))
        return result

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Gradients:
        if torch.is_grad_enabled():
            raise RuntimeError(
                "This fastgc operation has no second derivative. Drop create_graph=True."
            )
        _ = ctx.saved_tensors  # Raises if an input has been changed in place since.
        return None, *ctx.find_gradients(*map(adjacent, upstream))

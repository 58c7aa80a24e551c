"""Contests between functions of tensors, forward alone or with their gradients."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

import torch
from torch import Tensor

from fastgc.bench.case import Call, Contest, Prepare, Setup

Function = Callable[..., Tensor]
MakeFunction = Callable[[], Function]


def tensor_contest(
    setup: Setup,
    backward: bool,
    shapes: Sequence[tuple[int, int]],
    ours: Function,
    peers: Mapping[str, MakeFunction],
    *,
    flops: tuple[float, float],
    other_bytes: float = 0,
) -> Contest:
    """On random inputs of these shapes.

    Args:
        flops: The operations of the forward pass, and of both passes together.
        other_bytes: What is read and written besides the inputs and their gradients.
    """
    inputs = [each.requires_grad_(backward) for each in setup.random(*shapes)]

    @cache
    def pull(shape: torch.Size) -> Tensor:
        return setup.random(shape)[0].flip(tuple(range(len(shape))))  # Unlike the first input.

    def run(function: Function) -> tuple[Tensor, ...]:
        result = function(*inputs)
        gradients = torch.autograd.grad(result, inputs, pull(result.shape)) if backward else ()
        return result.detach(), *gradients

    def side(make: MakeFunction, warm: bool = False) -> Call:
        call = partial(run, make())
        if warm:
            call()
        return call

    sides: dict[str, Prepare] = {
        name: partial(side, make, name.endswith("compiled")) for name, make in peers.items()
    }
    return Contest(
        {"fastgc": partial(side, lambda: ours)},
        sides,
        facts={"shapes": [list(shape) for shape in shapes], "backward": backward},
        bytes=other_bytes + (1 + backward) * sum(each.nbytes for each in inputs),
        flops=flops[backward],
    )


def eager_and_compiled(setup: Setup, name: str, make: MakeFunction) -> dict[str, MakeFunction]:
    compiled = {f"{name}, compiled": lambda: compile_anew(setup, make())}
    return {name: make} | (compiled if setup.compiled else {})


def compile_anew(setup: Setup, function: Function) -> Function:
    torch.compiler.reset()  # Or else a limit on recompiling could leave the peer eager.
    backend = "aot_eager" if setup.rehearsal else "inductor"
    return torch.compile(function, dynamic=False, backend=backend)

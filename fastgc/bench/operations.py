"""The operations of `fastgc.ops` that take a graph or only dense matrices, each with its peers."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from fastgc import ops
from fastgc.bench import plain
from fastgc.bench.autograd import Function, MakeFunction, eager_and_compiled, tensor_contest
from fastgc.bench.case import Contest, Setup
from fastgc.bench.memory import check_room
from fastgc.bench.spmm import scipy_csr, torch_csr
from fastgc.graph import Graph

_STEPS, _ORDER, _GAMMA = 4, 2, 10.0
_CENTERS, _VIEWS, _DECODED = 10, 3, 1000
_SQUARES = 6
"""About how many n × n matrices a dense peer holds at once."""


def propagate(setup: Setup, graph: Graph, width: int, backward: bool) -> Contest:
    size, hop = graph.n_nodes, _hop(graph)
    contest = tensor_contest(
        setup,
        backward,
        [(size, width)],
        lambda x: ops.propagate(graph, x, _STEPS),
        _sparse_peers(setup, partial(plain.propagate, steps=_STEPS), hop),
        flops=(2 * _STEPS * hop.nnz * width, 4 * _STEPS * hop.nnz * width),
        other_bytes=(1 + backward) * (_STEPS * 4 * hop.nnz + (2 * _STEPS - 1) * 4 * size * width),
    )
    if setup.device == "cpu" and not backward:
        matrix, (x,) = scipy_csr(hop), setup.random((size, width))

        def with_scipy() -> tuple[np.ndarray]:
            result = x.numpy()
            for _ in range(_STEPS):
                result = matrix @ result
            return (result,)

        contest.peers = {**contest.peers, "SciPy": lambda: with_scipy}
    return contest


def learned_filter(setup: Setup, graph: Graph, width: int, backward: bool) -> Contest:
    size, low_pass = graph.n_nodes, _low_pass(graph)
    flops = 2 * _ORDER * low_pass.nnz * width + 5 * size * width**2
    return tensor_contest(
        setup,
        backward,
        [(size, width)],
        lambda x: ops.learned_filter(graph, x, _ORDER, _GAMMA),
        _sparse_peers(setup, partial(plain.learned_filter, order=_ORDER, gamma=_GAMMA), low_pass),
        flops=(flops, 3 * flops),
        other_bytes=(1 + backward) * 4 * (low_pass.nnz + size * width),
    )


def learned_filter_tiles(setup: Setup, graph: Graph, width: int, backward: bool) -> Contest:
    """Each side reads all of K once, by summing its rows. It has no gradient."""
    size, low_pass = graph.n_nodes, _low_pass(graph)
    flops = 2 * size * (size * width + (_ORDER - 1) * low_pass.nnz)

    def ours(x: Tensor) -> Tensor:
        return torch.cat([k.sum(1) for k in ops.learned_filter_tiles(graph, x, _ORDER, _GAMMA)])

    def peer(matrix: Tensor, x: Tensor, reduce: bool) -> Tensor:
        check_room(setup.device, 3 * size**2)
        return plain.filter_rows(matrix, x, _ORDER, _GAMMA, reduce).sum(1)

    peers = _sparse_peers(setup, peer, low_pass)
    return tensor_contest(
        setup, False, [(size, width)], ours, peers, flops=(flops, flops), other_bytes=4 * size**2
    )


def factored_loss(setup: Setup, graph: Graph, width: int, backward: bool) -> Contest:
    size, looped = graph.n_nodes, _looped(graph)
    products, grams = 2 * looped.nnz * width, 2 * size * width**2
    return tensor_contest(
        setup,
        backward,
        [(size, width)] * 2,
        lambda z1, z2: ops.neighbor_loss(z1, z2, graph, True, route="factored"),
        _sparse_peers(setup, plain.factored_mse, looped),
        flops=(products + grams, 2 * products + 3 * grams),
        other_bytes=4 * looped.nnz,
    )


def tiled_loss(kind: str, setup: Setup, graph: Graph, width: int, backward: bool) -> Contest:
    size, edges = graph.n_nodes, _edges(graph)

    def make_peer() -> Function:
        check_room(setup.device, _SQUARES * size**2)
        if kind == "mse":
            return partial(plain.dense_mse, torch_csr(_looped(graph), setup.device).to_dense())
        ends = torch.stack([torch.from_numpy(each) for each in edges.tocoo().coords])
        function = plain.dense_sigmoid if kind == "sigmoid" else plain.dense_infonce
        return partial(function, ends.to(setup.device, torch.int64))

    return tensor_contest(
        setup,
        backward,
        [(size, width)] * 2,
        lambda z1, z2: ops.neighbor_loss(z1, z2, graph, True, kind=kind, route="tiled"),
        eager_and_compiled(setup, "dense PyTorch", make_peer),
        flops=(2 * size**2 * width, 6 * size**2 * width),
        other_bytes=4 * edges.nnz,
    )


def dense_operation(name: str, setup: Setup, size: int, width: int, backward: bool) -> Contest:
    """An operation that needs no graph, on `size` rows."""
    rows, centers, pairs = (size, width), (_CENTERS, width), _VIEWS * (_VIEWS - 1) // 2
    target = setup.random((size, _DECODED))[0] if name == "cosine_error" else torch.empty(0)
    table: dict[str, tuple[list[tuple[int, int]], Callable[..., Tensor], int]] = {
        # Name: (shapes of the inputs, the call, multiply-adds for each value of the first input).
        "pair_logsumexp": ([rows] * 2, lambda f, a, b: f(a, b, width**0.5), size),
        "info_nce": ([rows] * 2, lambda f, *z: f(*z), 2 * size),
        "cross_correlation": ([rows] * 2, lambda f, *z: f(*z), width),
        "barlow_twins": ([rows] * _VIEWS, lambda f, *z: f(z), pairs * width),
        "cosine_error": ([rows, (width, _DECODED)], lambda f, *z: f(target, *z), _DECODED),
        "soft_assign": ([rows, centers], lambda f, *z: f(*z), _CENTERS),
        "cluster_kl": ([rows, centers], lambda f, *z: f(*z), _CENTERS),
    }
    shapes, call, multiply_adds = table[name]
    flops = 2 * size * width * multiply_adds

    def make_peer() -> Function:
        check_room(setup.device, _SQUARES * size * multiply_adds)
        return partial(call, getattr(plain, name))

    return tensor_contest(
        setup,
        backward,
        shapes,
        partial(call, getattr(ops, name)),
        eager_and_compiled(setup, "PyTorch", make_peer),
        flops=(flops, 3 * flops),
        other_bytes=target.nbytes,
    )


ON_GRAPHS: dict[str, Callable[[Setup, Graph, int, bool], Contest]] = {
    "propagate": propagate,
    "learned_filter": learned_filter,
    "learned_filter_tiles": learned_filter_tiles,
    "neighbor_loss-factored": factored_loss,
    **{f"neighbor_loss-{k}": partial(tiled_loss, k) for k in ("mse", "sigmoid", "infonce")},
}


def _sparse_peers(setup: Setup, function: Function, matrix: sp.sparray) -> dict[str, MakeFunction]:
    """`function` on each of torch's sparse products. `torch.compile` takes no sparse tensors."""

    def make(reduce: bool) -> Function:
        return partial(function, torch_csr(matrix, setup.device), reduce=reduce)

    on_cpu = {"torch.sparse.mm": partial(make, True)} if setup.device == "cpu" else {}
    return {"torch @": partial(make, False), **on_cpu}


def _edges(graph: Graph) -> sp.csr_array:
    if len(graph.relations) > 1:
        names = ", ".join(graph.relations)
        raise ValueError(f"An operation takes one relation. Choose from {names} with --relations.")
    return next(iter(graph.relations.values())).to_scipy()


def _looped(graph: Graph) -> sp.csr_array:
    return _edges(graph) + sp.eye_array(graph.n_nodes)


def _hop(graph: Graph) -> sp.csr_array:
    looped = _looped(graph)
    scale = sp.diags_array(looped.sum(1) ** -0.5)
    return scale @ looped @ scale


def _low_pass(graph: Graph) -> sp.csr_array:
    return (_hop(graph) + sp.eye_array(graph.n_nodes)) / 2

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import (
    GRAPH_KINDS,
    SHAPES,
    Call,
    assert_outcome,
    big,
    check_with_zeros,
    graph_kinds,
    make_graph,
    refuses,
    related_views,
    row_counts,
    widths,
)

ON_COSINES = {
    "factored_cosines": {"route": "factored", "normalize": True},
    "tiled_cosines": {"route": "tiled", "normalize": True},
    "sigmoid": {"kind": "sigmoid"},
    "infonce": {"kind": "infonce"},
}
PATHS = {"factored": {"route": "factored"}, "tiled": {"route": "tiled"}, **ON_COSINES}


def loss_call(graph_kind, n, d, **options):
    return Call("neighbor_loss", *related_views(n, d), make_graph(graph_kind, n), **options)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(("n", "d"), [*SHAPES, big(1301, 64)])
def test_shapes(ops, dtype, n, d, path):
    loss_call("messy", n, d, **PATHS[path]).check(ops, dtype)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("graph_kind", GRAPH_KINDS)
@pytest.mark.parametrize("n", [45, big(301)])
def test_graphs(ops, dtype, n, graph_kind, path):
    loss_call(graph_kind, n, 17, **PATHS[path]).check(ops, dtype)


@given(graph_kind=graph_kinds, n=row_counts, d=widths, normalize=st.booleans())
def test_the_routes_agree(ops, graph_kind, n, d, normalize):
    call = loss_call(graph_kind, n, d, normalize=normalize)
    for route in ("factored", "auto"):
        assert_outcome(call.but(route=route).outcome(ops), call.but(route="tiled").outcome(ops))


@given(graph_kind=graph_kinds, n=row_counts, d=widths, path=st.sampled_from(list(PATHS)))
def test_renumbering_the_nodes_keeps_the_loss(ops, graph_kind, n, d, path):
    call, order = (
        loss_call(graph_kind, n, d, **PATHS[path]),
        np.random.default_rng(0).permutation(n),
    )
    renumbered = call.with_matrix(make_graph(graph_kind, n)[order][:, order])
    value, *gradients = call.expected()
    actual = renumbered.outcome(ops, [z[order] for z in call.leaves(ops)])
    assert_outcome(actual, [value, *(gradient[order] for gradient in gradients)])


@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize(
    "options",
    [
        {"kind": "sigmoid", "threshold": -0.2, "neighbor_weight": 0.3, "negative_weight": 2.5},
        {"kind": "sigmoid", "neighbor_weight": 0, "negative_weight": 0, "normalize": True},
        {"kind": "sigmoid", "temperature": 2, "route": "tiled"},
        {"kind": "infonce", "temperature": 2, "route": "tiled"},
    ],
    ids=str,
)
def test_options(ops, options, reduction):
    loss_call("messy", 45, 10, reduction=reduction, **options).check(ops)


@pytest.mark.parametrize("kind", ["sigmoid", "infonce"])
@pytest.mark.parametrize("temperature", [0.01, 0.001])
def test_small_temperatures(ops, dtype, kind, temperature):
    call = loss_call("plain", 130, 10, kind=kind, temperature=temperature)
    call.check(ops, dtype, condition=0.1 / temperature)


@pytest.mark.parametrize("route", ["factored", "tiled"])
def test_a_close_fit_keeps_its_digits(ops, route):
    # The three terms of the factored form are each thousands of times the loss.
    members = torch.eye(5, dtype=torch.float64)[torch.arange(130) % 5]
    graph = sp.csr_array(members @ members.T)
    z1, z2 = (members + z / 500 for z in related_views(130, 5))
    Call("neighbor_loss", z1, z2, graph, route=route).check(ops)


@pytest.mark.parametrize("path", ON_COSINES)
@pytest.mark.sampled
def test_zero_rows(ops, dtype, path):
    call = loss_call("plain", 45, 10, **PATHS[path])
    call.inputs[0][[0, 7]] = call.inputs[1][[7, 44]] = 0
    check_with_zeros(call, ops, dtype)


@pytest.mark.parametrize("path", ON_COSINES)
@pytest.mark.parametrize("scale", [1e-14, 1e-10, 1e10])
def test_norms_are_clamped_and_never_offset(ops, dtype, path, scale):
    call = loss_call("plain", 45, 10, **PATHS[path])
    first, second = call.leaves(ops, dtype)
    call.check(ops, inputs=[first * scale, second])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kind": "hinge"}, "hinge"),
        ({"route": "scenic"}, "scenic"),
        ({"kind": "sigmoid", "route": "factored"}, "factor"),
        ({"kind": "infonce", "route": "factored"}, "factor"),
        ({"kind": "sigmoid", "temperature": 0}, "temperature"),
        ({"kind": "infonce", "temperature": -1}, "temperature"),
        ({"kind": "sigmoid", "threshold": np.nan}, "threshold"),
        ({"noise": 0.1}, "noise"),
        ({"noise": -0.1, "normalize": True}, "noise"),
        ({"noise": 0.1, "normalize": True, "kind": "infonce"}, "noise"),
    ],
)
def test_bad_options(ops, options, cause):
    with refuses(cause):
        loss_call("plain", 9, 3, **options).run(ops)


@pytest.mark.parametrize("shape", [(8, 3), (9, 4)])
def test_mismatched_views(ops, shape):
    with refuses("z2"):
        ops.neighbor_loss(*ops.randn((9, 3), shape), make_graph("plain", 9))


@pytest.mark.big
def test_the_factored_loss_does_not_cancel_at_a_million_nodes(ops):
    """The views are equal unit rows and the graph is a ring, so the loss has a closed form."""
    n, nodes = 1_000_000, torch.arange(1_000_000)
    ring = ops.place(torch.stack([nodes, nodes.roll(1)]))
    z = ops.place(torch.full((n, 3), 3**-0.5))
    similarity = z[0].double().square().sum().item()
    exact = (n * n * similarity**2 - 2 * 3 * n * similarity + 3 * n) / n**2
    assert ops.neighbor_loss(z, z, ring).item() == pytest.approx(exact, rel=1e-5)

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import (
    GRAPH_KINDS,
    SHAPES,
    Call,
    assert_close,
    big,
    graph_kinds,
    make_graph,
    randn,
    refuses,
    row_counts,
    widths,
)

FILTERS = ["normalized", "low_pass", "random_walk", "mix_pass"]


@pytest.mark.parametrize(("n", "d"), SHAPES)
@pytest.mark.parametrize("kind", ["messy", "cliques"])
def test_shapes(ops, dtype, kind, n, d):
    Call("propagate", make_graph(kind, n), *randn((n, d)), 2).check(ops, dtype)


@pytest.mark.big
@pytest.mark.parametrize("kind", ["weighted", "cliques", "dense"])
def test_large_graphs(ops, kind):
    Call("propagate", make_graph(kind, 2003, degree=60), *randn((2003, 131)), 2).check(ops)


@pytest.mark.parametrize("filter", FILTERS)
@pytest.mark.parametrize("kind", GRAPH_KINDS)
@pytest.mark.parametrize("n", [45, big(301)])
def test_filters(ops, dtype, n, kind, filter):
    for steps in (0, 1, 2, 5):
        call = Call("propagate", make_graph(kind, n), *randn((n, 17)), steps, filter=filter)
        call.check(ops, dtype)


@pytest.mark.parametrize("filter", FILTERS[:3])
@pytest.mark.parametrize("kind", ["messy", "cliques", "dense"])
def test_polynomials(ops, dtype, kind, filter):
    call = Call("propagate", make_graph(kind, 130), *randn((130, 10)), filter=filter)
    for coefficients in ([0], [-2.5], [0, 1], [1, 0, 0], [0.5, 0, -2, 3], 0.85 ** np.arange(17)):
        call.but(coefficients=list(coefficients)).check(ops, dtype)


def test_a_deep_mix_pass_filter_keeps_its_digits(ops, dtype):
    call = Call("propagate", make_graph("messy", 45), *randn((45, 3)), 40, filter="mix_pass")
    call.check(ops, dtype)


@given(kind=graph_kinds, n=row_counts, d=widths, filter=st.sampled_from(FILTERS))
def test_renumbering_the_nodes_renumbers_the_result(ops, kind, n, d, filter):
    graph, order = make_graph(kind, n), np.random.default_rng(0).permutation(n)
    call = Call("propagate", graph, *randn((n, d)), 3, filter=filter)
    renumbered = call.with_matrix(graph[order][:, order]).run(ops, [call.leaves(ops)[0][order]])
    assert_close(renumbered, call.expected()[0][order])


def test_no_steps_give_a_copy(ops):
    (x,) = ops.randn((9, 3))
    ops.propagate(make_graph("plain", 9), x, 0).fill_(torch.nan)
    assert x.isfinite().all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "steps"),
        ({"steps": -1}, "steps"),
        ({"steps": 1.5}, "steps"),
        ({"steps": 1, "coefficients": [1, 2]}, "coefficients"),
        ({"coefficients": []}, "coefficients"),
        ({"coefficients": [1, np.nan]}, "coefficients"),
        ({"coefficients": [1, 2], "filter": "mix_pass"}, "mix_pass"),
        ({"steps": 1, "filter": "band_pass"}, "band_pass"),
    ],
)
def test_bad_options(ops, options, cause):
    with refuses(cause):
        ops.propagate(make_graph("plain", 9), *ops.randn((9, 3)), **options)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import (
    GRAPH_KINDS,
    SHAPES,
    Call,
    big,
    graph_kinds,
    make_graph,
    randn,
    refuses,
    row_counts,
    widths,
)

both_forms = pytest.mark.parametrize("smooth_steps", [0, 2], ids=["printed", "released"])


def filter_call(kind, x, order=2, gamma=10.0, smooth_steps=0):
    graph = make_graph(kind, len(x))
    return Call("learned_filter", graph, x, order, gamma, smooth_steps=smooth_steps)


@both_forms
@pytest.mark.parametrize(("n", "f"), [*SHAPES, big(1031, 300)])
def test_shapes(ops, dtype, n, f, smooth_steps):
    filter_call("messy", *randn((n, f)), smooth_steps=smooth_steps).check(ops, dtype)


@both_forms
@pytest.mark.parametrize("kind", GRAPH_KINDS)
@pytest.mark.parametrize("f", [17, 131])
def test_graphs(ops, f, kind, smooth_steps):
    filter_call(kind, *randn((101, f)), smooth_steps=smooth_steps).check(ops)


@given(
    kind=graph_kinds,
    n=row_counts,
    f=widths,
    order=st.integers(1, 5),
    gamma=st.sampled_from([0.1, 1, 1000]),
    smooth_steps=st.integers(0, 5),
)
def test_random_settings(ops, kind, n, f, order, gamma, smooth_steps):
    filter_call(kind, *randn((n, f)), order, gamma, smooth_steps).check(ops)


@both_forms
@pytest.mark.parametrize("f", [10, 64])
def test_features_of_low_rank(ops, dtype, f, smooth_steps):
    (x,) = randn((33, f))
    x[3], x[:, 2], x[:, 4], x[8] = 0, 0, x[:, 5], x[9]
    filter_call("weighted", x, smooth_steps=smooth_steps).check(ops, dtype)


@both_forms
def test_word_counts_with_the_smallest_published_gamma(ops, dtype, smooth_steps):
    x = (randn((130, 100))[0] > 1).double()
    condition = np.linalg.cond(x.numpy())
    filter_call("plain", x, 2, 0.1, smooth_steps).check(ops, dtype, condition=condition)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("order", -1),
        ("order", 1.5),
        ("gamma", 0),
        ("gamma", -1),
        ("gamma", np.nan),
        ("smooth_steps", -1),
    ],
)
@pytest.mark.parametrize("operation", ["learned_filter", "learned_filter_tiles"])
def test_bad_options(ops, operation, name, value):
    options = {"order": 2, "gamma": 1.0, name: value}
    with refuses(name):
        getattr(ops, operation)(make_graph("plain", 9), *ops.randn((9, 3)), **options)

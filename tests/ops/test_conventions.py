"""What every operation promises alike: autograd, memory layouts, graph forms and repeatability."""

from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import fastgc
from tests.support import (
    SPARSE_FORMS,
    Backend,
    Call,
    assert_close,
    assert_identical,
    assert_outcome,
    edge_index,
    make_graph,
    randn,
    refuses,
    related_views,
    with_gradients,
)


@cache
def sample_calls(n=37, d=10, degree=6):
    """One call for each path through the operations."""
    graph = make_graph("messy", n, degree)
    z1, z2, z3 = related_views(n, d, 3)
    x, decoder, bias, centers = randn((n, 3 * d), (d, 3 * d), (3 * d,), (5, d), seed=2)
    return {
        "spmm": Call("spmm", graph, z1),
        "propagate": Call("propagate", graph, z1, 3),
        "polynomial": Call("propagate", graph, z1, filter="random_walk", coefficients=[1, -2, 3]),
        "learned_filter": Call("learned_filter", graph, x, 2, 10.0, smooth_steps=1),
        "factored": Call("neighbor_loss", z1, z2, graph, True, route="factored"),
        "tiled": Call("neighbor_loss", z1, z2, graph, route="tiled"),
        "sigmoid": Call("neighbor_loss", z1, z2, graph, kind="sigmoid"),
        "infonce": Call("neighbor_loss", z1, z2, graph, kind="infonce"),
        "pair_logsumexp": Call("pair_logsumexp", z1 / d**0.5, z2 / d**0.5, 0.7, True),
        "info_nce": Call("info_nce", z1, z2),
        "cross_correlation": Call("cross_correlation", z1, z2, True),
        "barlow_twins": Call("barlow_twins", [z1, z2, z3]),
        "cosine_error": Call("cosine_error", x, z1, decoder, bias),
        "sparse_cosine_error": Call("cosine_error", sp.csr_array(x.relu()), z1, decoder, bias),
        "soft_assign": Call("soft_assign", z1, centers),
        "cluster_kl": Call("cluster_kl", z1, centers),
    }


def calls_of(*operations):
    """Parametrise `call` with the samples of these operations, or of all."""
    chosen = {
        name: call
        for name, call in sample_calls().items()
        if not operations or call.operation in operations
    }
    return pytest.mark.parametrize("call", chosen.values(), ids=list(chosen))


LINEAR = ["spmm", "propagate"]
ON_GRAPHS = ["propagate", "learned_filter", "neighbor_loss"]
LOSSES = ["neighbor_loss", "info_nce", "barlow_twins", "cosine_error", "cluster_kl"]
OF_SEVERAL_TENSORS = [*LOSSES, "pair_logsumexp", "cross_correlation", "soft_assign"]

LAYOUTS = {
    "transposed": lambda x: x.t().contiguous().t(),
    "strided": lambda x: torch.stack([x, x * torch.nan], dim=-1)[..., 0],
    "column_slice": lambda x: torch.cat([x * torch.nan, x], dim=-1)[..., x.shape[-1] :],
    "unaligned": lambda x: torch.cat([x.new_zeros(1), x.flatten()])[1:].view(x.shape),
}


@pytest.mark.sampled
@calls_of()
def test_values_and_gradients(ops, dtype, call):
    call.check(ops, dtype)


@calls_of()
@pytest.mark.parametrize("layout", LAYOUTS)
def test_memory_layouts(ops, call, layout):
    inputs = [LAYOUTS[layout](each.detach()).requires_grad_() for each in call.leaves(ops)]
    call.check(ops, inputs=inputs)


@pytest.mark.parametrize("name", sample_calls())
@settings(max_examples=5)
@given(n=st.integers(6, 70), d=st.integers(3, 40), data=st.data())
def test_random_shapes_and_layouts(ops, name, n, d, data):
    call, layouts = sample_calls(n, d)[name], st.sampled_from(list(LAYOUTS))
    inputs = [LAYOUTS[data.draw(layouts)](x.detach()).requires_grad_() for x in call.leaves(ops)]
    call.check(ops, inputs=inputs)


@calls_of()
def test_an_expanded_input(ops, call):
    first, *others = call.leaves(ops)
    call.check(ops, inputs=[first.detach()[:, :1].expand_as(first).requires_grad_(), *others])


@calls_of(*LINEAR, "learned_filter", "pair_logsumexp", "cross_correlation", "soft_assign")
def test_an_expanded_upstream_gradient(ops, call):
    inputs = call.leaves(ops)
    value = call.run(ops, inputs)
    upstream = ops.randn(value.shape[1:])[0].expand_as(value)
    actual = torch.autograd.grad(value, inputs, upstream)
    assert_outcome(
        actual, torch.autograd.grad(call.run(ops, inputs), inputs, upstream.contiguous())
    )


@calls_of()
def test_inputs_and_upstream_gradients_are_left_unchanged(ops, dtype, call):
    inputs = call.leaves(ops, dtype)
    value = call.run(ops, inputs)
    upstream, returned = torch.full_like(value, 3), value.detach().clone()
    value.backward(upstream)
    assert_identical([*inputs, value], [*call.leaves(ops, dtype), returned])
    assert (upstream == 3).all()


@calls_of(*OF_SEVERAL_TENSORS)
def test_only_one_input_needs_a_gradient(ops, call):
    for wanted in range(len(call.inputs)):
        inputs = [x.requires_grad_(place == wanted) for place, x in enumerate(call.leaves(ops))]
        call.check(ops, inputs=inputs)


@calls_of("neighbor_loss", "pair_logsumexp", "info_nce", "cross_correlation", "barlow_twins")
def test_one_tensor_as_every_input(ops, call):
    shared = call.leaves(ops)[0]
    value, *parts = call.expected([shared] * len(call.inputs))
    actual = with_gradients(call.run(ops, [shared] * len(call.inputs)), [shared])
    assert_outcome(actual, [value, sum(parts)])


@calls_of()
def test_backward_twice_after_another_call(ops, call):
    inputs = call.leaves(ops)
    value = call.run(ops, inputs)
    # Neither another call nor an edit of the first gradients may reach what was saved.
    call.outcome(ops, [each.detach().flip(0).requires_grad_() for each in inputs])
    for _ in range(2):
        outcome = with_gradients(value, inputs, retain_graph=True)
        assert_outcome(outcome, call.expected())
        for gradient in outcome[1:]:
            gradient.fill_(torch.nan)


@calls_of()
def test_an_edit_before_backward_never_gives_a_wrong_gradient(ops, call):
    inputs = call.leaves(ops)
    value = call.run(ops, inputs)
    with torch.no_grad():
        for each in inputs:
            each.add_(1)
    try:
        outcome = with_gradients(value, inputs)
    except RuntimeError as error:
        if "modified by an inplace operation" not in str(error):
            raise
    else:
        assert_outcome(outcome, call.expected())


@calls_of()
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_without_gradients(ops, call, mode):
    with mode():
        value = call.run(ops)
    assert not value.requires_grad
    assert_close(value, call.expected()[0])


# cluster_kl holds its target P fixed, which finite differences cannot do.
@pytest.mark.parametrize("name", [name for name in sample_calls() if name != "cluster_kl"])
def test_gradcheck(ops, name):
    call = sample_calls(7, 3, 2)[name]
    assert torch.autograd.gradcheck(
        lambda *inputs: call.run(ops, inputs), call.leaves(ops), fast_mode=True
    )


@calls_of()
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_value_that_is_not_finite_is_never_lost(ops, dtype, call, value):
    """Operations do not search their tensors. As in torch, it shows in the result."""
    for place in range(len(call.inputs)):
        inputs = call.leaves(ops, dtype)
        inputs[place].detach().view(-1)[-2] = value
        if call.operation == "learned_filter":
            with refuses("not finite"):
                call.run(ops, inputs)
        else:
            assert not all(each.isfinite().all() for each in call.outcome(ops, inputs))


@calls_of()
def test_under_autocast_half_inputs_are_computed_in_float32(ops, call):
    halves = call.leaves(ops, torch.bfloat16)
    with torch.autocast(ops.device):
        actual = call.outcome(ops, halves)
    value, *gradients = call.outcome(ops, [x.detach().float().requires_grad_() for x in halves])
    assert_identical(actual, [value, *(each.bfloat16() for each in gradients)])


@calls_of()
def test_inside_torch_compile(ops, call):
    def shifted(*inputs):
        return call.run(ops, [each + 1 for each in inputs]) * 2

    torch.compiler.reset()
    inputs, compiled = call.leaves(ops), torch.compile(shifted, backend="aot_eager")
    assert_identical(*(with_gradients(each(*inputs), inputs) for each in (compiled, shifted)))


@calls_of(*OF_SEVERAL_TENSORS)
def test_tensors_on_different_devices_are_refused(ops, call):
    *others, last = call.leaves(ops)
    with refuses("one device"):
        call.run(ops, [*others, last.to("meta")])


@calls_of(*LINEAR)
def test_second_derivatives_of_linear_operations(ops, call):
    (x,) = call.leaves(ops)
    (gradient,) = torch.autograd.grad(call.run(ops, [x]).square().sum() / 2, x, create_graph=True)
    # The gradient of ‖Mx‖²/2 is MᵀMx, so its product with x has that same gradient.
    assert_close(torch.autograd.grad(gradient, x, x.detach())[0], gradient)


@calls_of(*OF_SEVERAL_TENSORS, "learned_filter")
def test_other_operations_refuse_second_derivatives(ops, call):
    inputs = call.leaves(ops)
    value = call.run(ops, inputs)
    with pytest.raises(RuntimeError, match=r"create_graph|second"):
        with_gradients(value, inputs, create_graph=True)


@pytest.mark.big
@pytest.mark.parametrize("name", sample_calls())
def test_the_thread_count_changes_nothing(ops, set_threads, name):
    call, outcomes = sample_calls(2503, 131, 60)[name], []
    for threads in (1, 2):
        set_threads(threads)
        outcomes.append(call.outcome(ops, call.leaves(ops, torch.float32)))
        assert torch.get_num_threads() == threads
    if name == "learned_filter":  # Its factorisation is LAPACK's, which sums in its own order.
        assert_outcome(outcomes[0], [each.double() for each in outcomes[1]])
    else:
        assert_identical(*outcomes)


@calls_of("spmm", *ON_GRAPHS)
@pytest.mark.parametrize("form", SPARSE_FORMS)
def test_sparse_forms(ops, call, form):
    matrix = SPARSE_FORMS[form](make_graph("messy", 37))
    assert_outcome(call.with_matrix(matrix).outcome(ops), call.expected())


@calls_of("spmm", *ON_GRAPHS)
@pytest.mark.parametrize("weight_type", [bool, np.uint8, np.int64, np.float32])
def test_weight_types(ops, call, weight_type):
    call.with_matrix((make_graph("messy", 37) * 80).astype(weight_type)).check(ops)


@calls_of("spmm", *ON_GRAPHS)
def test_a_raw_matrix_is_neither_changed_nor_cached(ops, call):
    matrix, original = (SPARSE_FORMS["csr_repeats"](make_graph("messy", 37)) for _ in range(2))
    call = call.with_matrix(matrix)
    call.outcome(ops)
    for name in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(matrix, name), getattr(original, name))
    matrix.data[::3] = 0
    matrix.indices[1] = 0
    call.check(ops)


@calls_of(*ON_GRAPHS)
@pytest.mark.parametrize("kind", ["messy", "edgeless"])
def test_edge_lists(ops, call, kind):
    # The last two nodes are in no edge, so n must come from the tensors.
    matrix = make_graph(kind, 35)
    matrix.resize(37, 37)
    edges = ops.place(edge_index(matrix).repeat(1, 2))
    halves = ops.place(torch.tensor(matrix.data).repeat(2) / 2)
    weighted = call.with_matrix(edges, edge_weight=halves)
    assert_outcome(weighted.outcome(ops), call.with_matrix(matrix).expected())
    assert_outcome(call.with_matrix(edges).outcome(ops), call.with_matrix(matrix > 0).expected())


@pytest.mark.parametrize("kind", ["messy", "cliques"])
def test_one_graph_serves_every_operation_in_both_precisions(ops, kind):
    matrix = make_graph(kind, 130)
    graph = fastgc.Graph(matrix)
    calls = [call for call in sample_calls(130).values() if call.operation in ON_GRAPHS]
    for dtype in (torch.float32, torch.float64):
        for call in calls:
            inputs = call.leaves(ops, dtype)
            actual = call.with_matrix(graph).outcome(ops, inputs)
            assert_outcome(actual, call.with_matrix(matrix).expected(inputs))


@calls_of(*ON_GRAPHS)
def test_bad_graphs(ops, call):
    matrix = make_graph("weighted", 37)
    edges, weights = ops.place(edge_index(matrix)), ops.place(torch.tensor(matrix.data))
    for adjacency, edge_weight, cause in [
        (matrix[:, :36], None, "square"),
        (make_graph("plain", 36), None, "36"),
        (fastgc.Graph(make_graph("plain", 38)), None, "38"),
        (fastgc.Graph([matrix, matrix]), None, "relation"),
        (-matrix, None, "negative"),
        (matrix * np.nan, None, "NaN"),
        (edges + 1, None, "37"),
        (edges - 1, None, "-1"),
        (edges, weights[1:], "weight"),
        (edges, -weights, "negative"),
        (matrix, weights, "edge_weight"),
        (None, None, "adjacency"),
    ]:
        with refuses(cause):
            call.with_matrix(adjacency, edge_weight=edge_weight).run(ops)


@calls_of()
def test_bad_tensors(ops, call):
    for spoil, cause in [
        (torch.Tensor.half, "float16"),
        (torch.Tensor.long, "int64"),
        (lambda x: x[None, None], "shape|dimension"),
        (lambda x: "text", "str"),
    ]:
        *others, last = call.leaves(ops)
        with refuses(cause):
            call.run(ops, [*others, spoil(last)])


@calls_of(*OF_SEVERAL_TENSORS)
def test_mixed_precisions_are_refused(ops, call):
    *others, last = call.leaves(ops)
    with refuses("float32"):
        call.run(ops, [*others, last.float()])


@calls_of(*LOSSES)
def test_reductions(ops, call):
    call.but(reduction="sum").check(ops)
    with refuses("reduction"):
        call.but(reduction="median").run(ops)


@calls_of()
def test_the_choice_of_backend(ops, call):
    call.check(Backend("auto", ops.device))
    with refuses("backend"):
        call.run(Backend("abacus", ops.device))

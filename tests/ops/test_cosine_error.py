import pytest
import scipy.sparse as sp
from hypothesis import given

from tests.support import (
    SHAPES,
    SPARSE_FORMS,
    Call,
    assert_outcome,
    big,
    check_with_zeros,
    randn,
    refuses,
    row_counts,
    widths,
)

dense_or_sparse = pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])


def error_call(n, f, d, sparse=False, bias=True):
    x, *others = randn((n, f), (n, d), (d, f), *[(f,)] * bias)
    return Call("cosine_error", sp.csr_array(x * (x.abs() > 1)) if sparse else x, *others)


@dense_or_sparse
@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize(("n", "f"), [*SHAPES, big(5003, 300)])
def test_shapes(ops, dtype, n, f, bias, sparse):
    # With one feature a cosine is ±1, and its zero gradient is what is left of a cancellation.
    error_call(n, max(f, 3), 10, sparse, bias).check(ops, dtype)


@dense_or_sparse
@pytest.mark.parametrize("d", [1, 3, 64, 131])
def test_embedding_widths(ops, dtype, d, sparse):
    error_call(65, 17, d, sparse).check(ops, dtype)


@dense_or_sparse
@given(n=row_counts, f=widths, d=widths)
def test_random_shapes(ops, n, f, d, sparse):
    error_call(n, f, d, sparse).check(ops)


@pytest.mark.parametrize("form", SPARSE_FORMS)
def test_sparse_forms(ops, form):
    call = error_call(33, 17, 3, sparse=True)
    matrix = SPARSE_FORMS[form](call.arguments[0])
    assert_outcome(call.with_matrix(matrix).outcome(ops), call.expected())


@pytest.mark.sampled
def test_zero_rows(ops, dtype):
    call = error_call(45, 17, 10, bias=False)
    call.inputs[0][[0, 7]] = call.inputs[1][[7, 44]] = 0
    check_with_zeros(call, ops, dtype)


@pytest.mark.parametrize("scale", [1e-14, 1e-10, 1e10])
@pytest.mark.sampled
def test_norms_are_clamped_and_never_offset(ops, dtype, scale):
    x, z, decoder = randn((45, 17), (45, 10), (10, 17))
    Call("cosine_error", x * scale, z, decoder).check(ops, dtype)
    Call("cosine_error", x, z * scale, decoder).check(ops, dtype)


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        ([(9, 5), (8, 3), (3, 5)], "8"),
        ([(9, 5), (9, 3), (4, 5)], "decoder"),
        ([(9, 5), (9, 3), (3, 6)], "decoder"),
        ([(9, 5), (9, 3), (3, 5), (3,)], "bias"),
    ],
)
def test_mismatched_shapes(ops, shapes, cause):
    with refuses(cause):
        ops.cosine_error(*ops.randn(*shapes))

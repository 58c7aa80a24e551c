import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given

import fastgc
from tests.support import SHAPES, Call, assert_close, big, randn, refuses, row_counts, widths


def signed_matrix(rows, columns, density=0.2):
    rng = np.random.default_rng(0)
    return sp.random_array(
        (rows, columns), density=density, format="csr", rng=rng, data_sampler=rng.standard_normal
    )


@pytest.mark.parametrize(("n", "d"), [*SHAPES, big(2503, 131)])
def test_shapes(ops, dtype, n, d):
    Call("spmm", signed_matrix(n + 7, n), *randn((n, d))).check(ops, dtype)


@given(rows=row_counts, columns=row_counts, d=widths)
def test_random_shapes(ops, rows, columns, d):
    Call("spmm", signed_matrix(rows, columns), *randn((columns, d))).check(ops)


@pytest.mark.parametrize(("rows", "columns", "d"), [(0, 5, 3), (5, 0, 3), (5, 4, 0)])
def test_empty_shapes(ops, rows, columns, d):
    Call("spmm", sp.csr_array((rows, columns)), *randn((columns, d))).check(ops)


def test_a_vector(ops, dtype):
    Call("spmm", signed_matrix(19, 33), *randn((33,))).check(ops, dtype)


def test_nan_reaches_only_the_rows_that_read_it(ops):
    (x,) = ops.randn((3, 17))
    x[1] = torch.nan
    product = ops.spmm(sp.csr_array([[1.0, 0, 2], [0, 3, 0], [0, 0, 0]]), x)
    assert product.isnan().sum(dim=1).tolist() == [0, 17, 0]


@pytest.mark.parametrize("density", [0, 0.03])
@pytest.mark.parametrize("d", [1, 17, 64, 131])
@pytest.mark.parametrize("place", [np.s_[1:-1], np.s_[1:-1, 1:-1], np.s_[1:-1, ::2]], ids=str)
def test_out_is_filled_and_nothing_around_it(ops, dtype, density, d, place):
    buffer = torch.full((42, d + 2), torch.nan, dtype=dtype, device=ops.device)
    out = buffer[place]
    call = Call("spmm", signed_matrix(40, 33, density), *randn((33, out.shape[1])))
    assert call.but(out=out).run(ops, [ops.place(call.inputs[0], dtype)]) is out
    assert_close(out, call.expected()[0])
    assert buffer.isfinite().sum() == out.numel()


def test_out_for_a_vector(ops):
    call = Call("spmm", signed_matrix(19, 33), *randn((33,)))
    out = ops.place(torch.full((19,), torch.nan), torch.float64)
    call.but(out=out).run(ops, [ops.place(call.inputs[0])])
    assert_close(out, call.expected()[0])


def test_autograd_notices_that_out_was_overwritten(ops):
    x, out, weight = ops.randn((6, 3), (6, 3), (6, 3))
    loss = (out * weight.requires_grad_()).sum()
    ops.spmm(signed_matrix(6, 6), x, out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_bad_out(ops):
    matrix, (buffer, out) = signed_matrix(6, 6), ops.randn((9, 3), (6, 3))
    x = buffer[:6]
    for bad in (x, buffer[3:], out[:5], out[:, :2], out.float(), out[:1].expand(6, 3)):
        with refuses("out"):
            ops.spmm(matrix, x, out=bad)
    with refuses("grad"):
        ops.spmm(matrix, x.clone().requires_grad_(), out=out)


def test_mismatched_rows(ops):
    with refuses("5.*7|7.*5"):
        ops.spmm(signed_matrix(6, 5), *ops.randn((7, 3)))


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize(
    ("array", "value"), [("indices", 9), ("indices", -1), ("indptr", 1000), ("indptr", -1)]
)
def test_a_broken_structure_is_refused(ops, form, array, value):
    matrix = signed_matrix(9, 9, 0.5).asformat(form)
    getattr(matrix, array)[4] = value
    with refuses("index|indices|indptr"):
        ops.spmm(matrix, *ops.randn((9, 3)))


@pytest.mark.parametrize("as_torch", [False, True])
def test_a_repeated_call_sees_every_change_to_its_arrays(as_torch):
    matrix = sp.random_array((300, 200), density=0.2, format="csr", dtype=np.float32, rng=0)
    arrays = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    given = torch.sparse_csr_tensor(*arrays, matrix.shape) if as_torch else matrix
    x, out = torch.ones(200, 10), torch.empty(300, 10)
    for _ in range(3):
        matrix.data *= 2
        matrix.indices[:] = matrix.indices[::-1].copy()
        x[::2] += 1
        assert np.allclose(fastgc.ops.spmm(given, x, out=out), matrix @ x.numpy(), rtol=1e-5)
    with pytest.raises(ValueError, match="records no gradient"):
        fastgc.ops.spmm(given, x.detach().requires_grad_(), out=out)
    for array, place, value, message in [
        (matrix.indices, -1, 200, "outside 0 to 199"),
        (matrix.indices, 5000, -1, "outside 0 to 199"),
        (matrix.indptr, 0, 1, "broken indptr"),
        (matrix.indptr, 150, 2**30, "broken indptr"),
        (matrix.indptr, 151, -(2**30), "broken indptr"),
        (matrix.indptr, -1, matrix.nnz + 1, "broken indptr"),
    ]:
        earlier, array[place] = array[place], value
        with pytest.raises(ValueError, match=message):
            fastgc.ops.spmm(given, x, out=out)
        array[place] = earlier

import pytest
import torch

from fastgc_kernels import triton as kernels
from tests.kernels.triton.frames import exact
from tests.support import big, on_triton

pytestmark = on_triton

SHAPES = [(1, 1, 1), (67, 37, 10), (132, 20, 68), (9, 300, 33), big(2708, 500, 500)]
SHAPES += [big(10, 100003, 131), big(100003, 10, 10)]


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("rows", "inner", "columns"), SHAPES)
def test_products_and_addends(frames, rows, inner, columns, transposed):
    a, b, bias = frames.randn((rows, inner), (inner, columns), (1, columns))
    if transposed:
        a, b = frames.copy(a.T).T, frames.copy(b.T).T
    (left, right, row), out = exact(a, b, bias), frames.nan(rows, columns)
    kernels.matmul(a, b, out, 0.1, bias.expand(rows, columns), 0.7)
    expected = 0.1 * left @ right + 0.7 * row
    frames.assert_close(out, expected)
    kernels.matmul(a, b, out, 1 / 3, out, -1.0)
    frames.assert_close(out, left @ right / 3 - expected)


@pytest.mark.parametrize(("n", "d"), [(1, 1), (150, 10), (9, 141), big(2708, 500), big(100003, 10)])
def test_gram_is_exactly_symmetric(frames, n, d):
    (x,), out = frames.randn((n, d)), frames.nan(d, d)
    kernels.gram(x, out)
    (wide,) = exact(x)
    frames.assert_close(out, wide.T @ wide)
    assert torch.equal(out, out.T)


@pytest.mark.parametrize("precision", ["tf32", "bfloat16"])
@pytest.mark.parametrize("d", [10, 36, big(500)])
def test_lower_precisions_apply_to_float32_alone(frames, d, precision):
    (x, b), out, square = frames.randn((70, d), (d, d)), frames.nan(70, d), frames.nan(d, d)
    left, right = exact(x, b)
    kernels.matmul(x, b, out, precision=precision)
    kernels.gram(x, square, precision=precision)
    frames.assert_close(out, left @ right, precision)
    frames.assert_close(square, left.T @ left, precision)

import pytest
import torch

from fastgc_kernels import triton as kernels
from tests.kernels.triton.frames import exact
from tests.support import big, on_triton

pytestmark = on_triton

cases = pytest.mark.parametrize(
    ("n", "left", "right", "precision"),
    [
        (1, 1, 1, "full"),
        (150, 10, 3, "full"),
        (9, 131, 68, "full"),
        (37, 36, 10, "tf32"),
        (37, 10, 36, "bfloat16"),
        *(big(20011, 300, 132, precision) for precision in ("full", "tf32", "bfloat16")),
    ],
)


@cases
def test_cross_moments(frames, n, left, right, precision):
    z1, z2, shifts = frames.randn((n, left), (n, right), (left + right,))
    product, moments = kernels.cross_moments(z1, z2, shifts, precision=precision)
    z = torch.cat(exact(z1, z2), 1) - exact(shifts)[0]
    assert product.dtype == moments.dtype == torch.float64
    frames.assert_close(product, z[:, :left].T @ z[:, left:], precision)
    frames.assert_close(moments, torch.stack([z.sum(0), z.square().sum(0)]))


@cases
def test_cross_moments_backward(frames, n, left, right, precision):
    shapes = (n, left), (n, right), (left,), (right,), (left, right), (left,), (n, left)
    arguments = frames.randn(*shapes)
    arguments[4] = arguments[4].T
    own, other, own_mean, other_mean, mix, shrink, before = exact(*arguments)
    kernels.cross_moments_backward(*arguments, precision=precision)
    expected = before + (other - other_mean) @ mix - (own - own_mean) * shrink
    frames.assert_close(arguments[-1], expected, precision)

import pytest
import torch
import torch.nn.functional as F

from fastgc_kernels import cpu
from fastgc_kernels import triton as kernels
from fastgc_kernels.arguments import Noise
from tests.kernels.triton.frames import exact
from tests.support import TRITON_DEVICE, assert_close, big, on_triton

pytestmark = on_triton
shapes = pytest.mark.parametrize(("n", "d"), [(1, 1), (67, 10), (19, 36), (5, 301), big(9001, 500)])


@shapes
def test_combine(frames, n, d):
    x, addend, scales = frames.randn((n, d), (1, d), (n,))
    (wide, row, factors), out = exact(x, addend, scales), frames.nan(n, d)
    kernels.combine(x, out, 0.1, addend.expand(n, d), -0.7, row_scale=scales)
    expected = 0.1 * factors[:, None] * wide - 0.7 * row
    frames.assert_close(out, expected)
    kernels.combine(x, out, 1 / 3, out)
    kernels.combine(out, out, 2.0)
    frames.assert_close(out, 2 * (wide / 3 + expected))


def test_factors_keep_every_digit(frames):
    x, out = frames.copy(torch.ones(3, 2)), frames.nan(3, 2)
    kernels.combine(x, out, 0.1)
    assert (out == 0.1).all()


@shapes
def test_sums_are_in_float64(frames, n, d):
    a, b = frames.randn((n, d), (n, d))
    (left, right), dots = exact(a, b), frames.nan(n, dtype=torch.float64)
    kernels.row_dots(a, b, dots)
    assert_close(dots, (left * right).sum(1))
    for actual, expected in [
        (kernels.inner(a, b), (left * right).sum()),
        (kernels.column_sums(a), left.sum(0)),
    ]:
        assert actual.dtype == torch.float64
        assert_close(actual, expected)


def test_sums_of_one_long_column(frames):
    (x,) = frames.randn((700,))
    assert_close(kernels.column_sums(x[:, None]), exact(x)[0].sum(0, keepdim=True))


@pytest.mark.parametrize("scale", [1e-14, 1, 1e20])
@pytest.mark.parametrize(("n", "d"), [(67, 10), (5, 301), big(9001, 500)])
def test_normalize_rows_and_its_gradient_in_place(frames, n, d, scale):
    x, gradient = frames.randn((n, d), (n, d))
    (wide, upstream), out, norms = exact(x.mul_(scale), gradient), frames.nan(n, d), frames.nan(n)
    unit = F.normalize(wide.requires_grad_())
    kernels.normalize_rows(x, out, norms)
    frames.assert_close(out, unit)
    frames.assert_close(norms / scale, wide.norm(dim=1) / scale)
    kernels.normalize_rows_backward(x, norms, gradient, x)
    frames.assert_close(x * scale, torch.autograd.grad(unit, wide, upstream)[0] * scale)


@pytest.mark.parametrize(
    ("n", "d", "seed", "epoch", "first_node"),
    [(67, 10, 0, 0, 0), (19, 36, 1, 1, 1), (5, 301, 2**63 - 1, 399, 2**33), (3, 3, 2**31, 2, 5)],
)
def test_the_noise_is_that_of_the_cpu(frames, n, d, seed, epoch, first_node):
    x, out = frames.copy(torch.zeros(n, d)), frames.nan(n, d)
    noise = Noise(0.3, seed, torch.tensor(epoch), first_node)
    expected = torch.empty(n, d, dtype=torch.float64)
    cpu.normalize_rows(torch.zeros_like(expected), expected, expected.new_empty(n), noise)
    noise = noise._replace(epoch=noise.epoch.to(TRITON_DEVICE))
    kernels.normalize_rows(x, out, frames.nan(n), noise)
    frames.assert_close(out, expected)


@pytest.mark.gpu
def test_offsets_beyond_32_bits():
    x = torch.empty(2**31 + 16, device="cuda").as_strided((3, 16), (2**30, 1))
    x.copy_(torch.arange(48.0).view(3, 16))
    kernels.combine(x, x, 2.0)
    assert kernels.column_sums(x).tolist() == [96 + 6 * column for column in range(16)]

import pytest
import torch

from fastgc_kernels import reference
from fastgc_kernels import triton as kernels
from tests.kernels.triton.frames import exact
from tests.support import big, on_triton, randn

pytestmark = on_triton


@pytest.mark.parametrize(("n", "d"), [(67, 10), (5, 301), big(9001, 70)])
def test_the_loss_and_the_factors_of_every_gradient(frames, n, d):
    x, z, decoder = inputs = [each.requires_grad_() for each in randn((n, 7), (n, d), (d, 7))]
    expected = n * reference.cosine_error(x, z, decoder)
    for_x, for_z, for_decoder = torch.autograd.grad(0.3 * expected, inputs)
    x, z, decoder = (each.detach() for each in inputs)
    code, projected, spread, norms = map(
        frames.copy, (z, x @ decoder.T, z @ decoder @ decoder.T, x.norm(dim=1))
    )
    out, x_scale = frames.nan(n, d), frames.nan(n)
    loss = kernels.cosine_error(code, projected, spread, norms, 0.3, out, x_scale)
    projected, spread, x_scale = exact(projected, spread, x_scale)
    frames.assert_close(loss, expected)
    frames.assert_close(out, for_z)
    frames.assert_close(projected.T @ x + spread.T @ z @ decoder, for_decoder)
    frames.assert_close(projected @ decoder + x_scale[:, None] * x, for_x)

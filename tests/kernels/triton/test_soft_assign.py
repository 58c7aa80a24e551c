import pytest
import torch

from fastgc_kernels import reference
from fastgc_kernels import triton as kernels
from tests.kernels.triton.frames import exact
from tests.support import big, on_triton, randn

pytestmark = [on_triton, pytest.mark.usefixtures("few_programs")]
shapes = pytest.mark.parametrize(("n", "d", "k"), [(5, 1, 2), (67, 17, 9), big(20011, 131, 70)])


def clustered(frames, n, d, k):
    noise, centers = randn((n, d), (k, d))
    return frames.copy(centers[torch.arange(n) % k] + noise / 4), frames.copy(centers)


@shapes
def test_soft_assign_and_its_gradients(frames, n, d, k):
    z, centers = clustered(frames, n, d, k)
    q, out, for_centers = frames.nan(n, k), frames.nan(n, d), frames.nan(k, d)
    upstream = frames.randn((k, n))[0].T
    inputs = [each.requires_grad_() for each in exact(z, centers)]
    expected = reference.soft_assign(*inputs)
    frames.assert_close(kernels.soft_assign(z, centers, q), expected.sum(0))
    frames.assert_close(q, expected)
    kernels.soft_assign_backward(z, centers, upstream, out, None, for_centers)
    gradients = torch.autograd.grad(expected, inputs, *exact(upstream))
    frames.assert_close(out, gradients[0])
    frames.assert_close(for_centers, gradients[1])


@shapes
def test_cluster_kl_adds_its_gradient_in_place(frames, n, d, k):
    z, centers = clustered(frames, n, d, k)
    out, for_centers = frames.randn((n, d))[0].div_(100), frames.nan(k, d)
    inputs, (before,) = [each.requires_grad_() for each in exact(z, centers)], exact(out)
    frequencies = frames.copy(reference.soft_assign(*inputs).sum(0).detach(), torch.float64)
    loss = kernels.cluster_kl(z, centers, frequencies, 0.3, out, out, for_centers)
    expected = n * reference.cluster_kl(*inputs)
    gradients = torch.autograd.grad(0.3 * expected, inputs)
    frames.assert_close(loss, expected)
    frames.assert_close(out, before + gradients[0])
    frames.assert_close(for_centers, gradients[1])

import pytest
import torch

from fastgc_kernels import triton as kernels
from fastgc_kernels.arguments import AdamSettings
from tests.kernels.triton.frames import exact
from tests.support import TRITON_DEVICE, on_triton

pytestmark = on_triton


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize("size", [1, 1031])
def test_steps_are_those_of_torch(frames, size, accumulate):
    weights, *gradients = frames.randn(*[(size,)] * 4)
    mean, square, running_sum = (frames.nan(size).zero_() for _ in range(3))
    (expected,), epoch = exact(weights), torch.zeros((), dtype=torch.int64, device=TRITON_DEVICE)
    optimizer = torch.optim.Adam([expected], 0.3, (0.8, 0.99), 0.01, weight_decay=0.1)
    settings, expected.grad = AdamSettings(0.3, 0.1, 0.8, 0.99, 0.01), torch.zeros_like(expected)
    for gradient in gradients:
        state = mean, square, running_sum if accumulate else None, epoch
        kernels.adam(weights, gradient, *state, settings)
        epoch += 1
        expected.grad.mul_(accumulate).add_(*exact(gradient))
        optimizer.step()
        frames.assert_close(weights, expected)

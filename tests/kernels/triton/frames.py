"""Tensors with NaN all around them, so that a stray read or write shows."""

import torch

from tests.support import TRITON_DEVICE, assert_close, randn

_MARGIN = 4

# How many times the float32 tolerance a precision may be off: 4 and 2 units in its last place.
ROUNDING = {"full": 1, "tf32": 200, "bfloat16": 800}


class Frames:
    def __init__(self, dtype):
        self.dtype, self._made = dtype, []

    def nan(self, *shape, dtype=None):
        padded = [size + 2 * _MARGIN for size in shape]
        frame = torch.full(padded, torch.nan, dtype=dtype or self.dtype, device=TRITON_DEVICE)
        middle = (slice(_MARGIN, -_MARGIN),) * len(shape)
        self._made.append((frame, middle))
        return frame[middle]

    def copy(self, values, dtype=None):
        return self.nan(*values.shape, dtype=dtype).copy_(values)

    def randn(self, *shapes):
        return [self.copy(each) for each in randn(*shapes)]

    def assert_close(self, actual, expected, precision="full"):
        """With this float type's tolerance, even for a sum that is returned in float64."""
        assert_close(actual.to(self.dtype), expected, ROUNDING[precision])

    def assert_intact(self):
        for frame, middle in self._made:
            frame[middle] = torch.nan
            assert frame.isnan().all(), "a kernel wrote outside its output"


def exact(*tensors):
    """Copies in float64 on the CPU."""
    return [each.to("cpu", torch.float64, copy=True) for each in tensors]

"""Where the operations run, and in which precision."""

import pytest
import torch

from tests.support import TRITON_DEVICE, Backend, on_triton

BACKENDS = [Backend("cpu", "cpu"), pytest.param(Backend("triton", TRITON_DEVICE), marks=on_triton)]


@pytest.fixture(scope="session", params=BACKENDS, ids=lambda each: each.name)
def ops(request):
    """The operations on one backend. Another parameter here runs every test on another."""
    return request.param


@pytest.fixture(params=[torch.float64, torch.float32], ids=["float64", "float32"])
def dtype(request):
    return request.param

import pytest
import torch

from tests.kernels.triton.frames import Frames


@pytest.fixture(params=[torch.float64, torch.float32], ids=["float64", "float32"])
def dtype(request):
    return request.param


@pytest.fixture
def frames(dtype):
    made = Frames(dtype)
    yield made
    made.assert_intact()


@pytest.fixture
def few_programs(monkeypatch, request):
    """So that even in a small case a program takes several blocks of rows."""
    if not request.node.get_closest_marker("big"):
        monkeypatch.setattr("fastgc_kernels.triton.launch.PROGRAMS", 2)

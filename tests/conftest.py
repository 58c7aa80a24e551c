"""Fixtures and settings for the whole suite."""

import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import fastgc

# The same examples on every run, and no deadline, because a first call may compile a kernel.
settings.register_profile("quick", max_examples=20, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


# Triton reads this when it is imported.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

MARKERS = [
    "emulated: checks GPU code with no GPU, by interpreting it or by compiling it",
    "gpu: runs on a real GPU, and is left out where there is none",
    "big: too large for an interpreted backend",
    "sampled: one of the few tests of the `ops` fixture that Triton's interpreter runs too",
]


def pytest_addoption(parser):
    parser.addoption(
        "--exhaustive",
        action="store_true",
        help="interpret every test that is not big, and compile every combination of options",
    )


def pytest_configure(config):
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)


def pytest_collection_modifyitems(config, items):
    def can_run(item):
        marks = {mark.name for mark in item.iter_markers()}
        if "gpu" in marks:
            return torch.cuda.is_available()
        if "emulated" in marks and "ops" in item.fixturenames:
            return "big" not in marks and ("sampled" in marks or config.getoption("exhaustive"))
        return not {"emulated", "big"} <= marks

    config.hook.pytest_deselected(items=[item for item in items if not can_run(item)])
    items[:] = filter(can_run, items)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets that lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the data sets in ../shared/data, beside the checkout")
    return folder


@pytest.fixture(params=["SCGC", "BTGF", "FastGC"])
def method(request):
    return getattr(fastgc, request.param)


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)

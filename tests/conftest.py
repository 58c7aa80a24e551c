"""Fixtures and settings for the whole suite."""

from pathlib import Path

import pytest
from hypothesis import settings

# The same examples on every run, and no deadline, because a first call may compile a kernel.
settings.register_profile("quick", max_examples=20, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    config.addinivalue_line("markers", "big: too large for an interpreted backend")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets that lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the data sets in ../shared/data, beside the checkout")
    return folder

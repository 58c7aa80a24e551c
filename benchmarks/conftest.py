"""Runs the cases of `fastgc bench suite` under pytest-benchmark."""

from pathlib import Path

import pytest

from fastgc.backends import choose_device
from fastgc.bench import suite
from fastgc.bench.results import new_results

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="every case, whole fits, compiled peers")
    parser.addoption("--data", type=Path, default=SHARED_DATA, help="the folder of real graphs")
    parser.addoption("--epochs", type=int, help="train both sides of a fit for this long")
    parser.addoption("--device", default="auto", choices=["auto", "cpu", "cuda"])
    parser.addoption("--results", type=Path, help="add to this JSON file of 'fastgc bench'")


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        cases = suite.select(metafunc.config.getoption("full"))
        metafunc.parametrize("case", cases, ids=[case.name for case in cases])


@pytest.fixture(scope="session")
def setup(pytestconfig):
    option = pytestconfig.getoption
    device = choose_device(option("device")).device.type
    return suite.setup_for(
        option("full"), device=device, data=option("data"), epochs=option("epochs")
    )


@pytest.fixture(scope="session")
def results(pytestconfig, setup):
    return new_results(setup.device, pytestconfig.getoption("results"))

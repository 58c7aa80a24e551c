"""The peak memory of a whole process that fits the largest real graph with features."""

import subprocess
import sys

import pytest

PEAK = """
import resource, sys, fastgc
path, method, variant = sys.argv[1:]
getattr(fastgc, method)(5, variant=variant, epochs=3, device="cpu").fit(fastgc.read(path))
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)
"""
# A child's peak starts at its parent's size, so a small process stands between.
RELAY = "import subprocess, sys; subprocess.run([sys.executable, '-c', *sys.argv[1:]], check=True)"


@pytest.mark.parametrize("variant", ["stable", "released"])
@pytest.mark.parametrize("method", ["SCGC", "BTGF"])
def test_peak_memory(pytestconfig, setup, method, variant):
    """An epoch allocates nothing that lasts, so three show the peak."""
    path = setup.data / "coauthor_physics.npz"
    if not (pytestconfig.getoption("full") and path.is_file()):
        pytest.skip(f"needs --full, and {path.name} in --data")
    command = [sys.executable, "-c", RELAY, PEAK, path, method, variant]
    gibibytes = float(subprocess.run(command, capture_output=True, check=True).stdout)
    print(f"{method} {variant}: {gibibytes:.2f} GiB")
    assert gibibytes < 4

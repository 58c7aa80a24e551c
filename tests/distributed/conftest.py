import os
import socket
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def on_loopback():
    """Options for a subprocess that imports this checkout, and whose ranks stay on loopback."""
    root = Path(__file__).resolve().parents[2]
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    variables = {
        "GLOO_SOCKET_IFNAME": loopback,
        "OMP_NUM_THREADS": "1",
        "CUDA_VISIBLE_DEVICES": "",
        "PYTHONPATH": os.pathsep.join(map(str, (root, root / "kernels"))),
    }
    return {"env": os.environ | variables, "capture_output": True, "text": True, "timeout": 1200}

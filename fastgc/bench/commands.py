"""The command line from a cold start, each time in a new process."""

import os
import subprocess
import sys
from pathlib import Path

from fastgc.backends import thread_count
from fastgc.bench.case import Contest, Setup, ready
from fastgc.bench.files import FORMATS, new_folder
from fastgc.bench.graphs import count_classes, describe_graph
from fastgc.graph import Graph


def instant_contest(*arguments: str) -> Contest:
    """Python with these arguments, beside Python doing nothing."""
    folder = new_folder()
    ours, peer = ready(_python, folder, *arguments), ready(_python, folder, "-c", "")
    return Contest({"fastgc": ours}, {"bare Python": peer}, error=None, in_process=False)


def cluster_contest(setup: Setup, graph: Graph, cached: bool) -> Contest:
    """`fastgc cluster`, beside the imports that it cannot do without."""
    folder = new_folder()
    command = ["-m", "fastgc", "cluster", str(FORMATS["npz"](graph, folder).path)]
    command += ["-k", str(count_classes(graph)), "-o", "labels.csv", "--device", setup.device]

    def ours() -> str:
        caches = () if cached else ("NUMBA_CACHE_DIR", "TRITON_CACHE_DIR", "CUPY_CACHE_DIR")
        return _python(folder, *command, **{name: str(new_folder()) for name in caches})

    return Contest(
        {"fastgc": ready(ours)},
        {"import torch, numba": ready(_python, folder, "-c", "import torch, numba")},
        error=None,
        scores=None if cached else lambda text: {"says_compiling": "compiling" in text.lower()},
        facts=describe_graph(graph),
        in_process=False,
    )


def _python(folder: Path, *arguments: str, **variables: str) -> str:
    """What the process wrote to standard error."""
    environment = os.environ | {"OMP_NUM_THREADS": str(thread_count())} | variables
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr[-250:])
    return done.stderr

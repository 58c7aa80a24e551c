"""Living beside other code: threads, forks, workers, torch's modes and a hostile disk."""

import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import torch

import fastgc
from fastgc.metrics import accuracy, ari
from tests.planted import planted_classes, planted_edges, planted_features
from tests.support import make_graph, related_views

ROOT = Path(__file__).resolve().parents[1]
CLASSES = planted_classes([500, 400, 300])
# So weak that the labels show any change in the arithmetic.
GRAPH = fastgc.Graph(planted_edges(CLASSES, 6, 0.4), planted_features(CLASSES, 200, 0.08))
MODELS = [
    each(3, random_state=0, device="cpu") for each in (fastgc.FastGC, fastgc.SCGC, fastgc.BTGF)
]


@pytest.fixture(scope="module")
def expected():
    return [model.fit_predict(GRAPH) for model in MODELS]


def labels_of(model):
    return type(model)(**model.get_params()).fit_predict(GRAPH)


def test_any_number_of_threads_gives_the_same_clusters(expected, set_threads):
    for count in 1, 3:
        set_threads(count)
        assert min(map(ari, map(labels_of, MODELS), expected)) >= 0.99


def test_fits_in_several_threads_share_a_graph(expected):
    with ThreadPoolExecutor(6) as pool:
        np.testing.assert_array_equal(list(pool.map(labels_of, MODELS * 2)), expected * 2)


def test_fits_in_a_data_loaders_forked_worker(expected):
    options = {"num_workers": 1, "multiprocessing_context": "fork", "timeout": 120}
    found = torch.utils.data.DataLoader(MODELS, None, collate_fn=labels_of, **options)
    assert min(map(ari, found, expected)) >= 0.99


def test_fits_in_joblibs_new_processes(expected):
    jobs = (joblib.delayed(model.fit_predict)(GRAPH) for model in MODELS)
    assert min(map(ari, joblib.Parallel(2, max_nbytes=0)(jobs), expected)) >= 0.99


def test_a_fit_that_threads_torch_runs_again_after_a_fork():
    torch.set_num_threads(torch.get_num_threads())  # From then on, MKL keeps a count of its own.
    graph = fastgc.Graph(GRAPH.relations, planted_features(CLASSES, 400))
    model = fastgc.BTGF(2, variant="released", epochs=1, device="cpu").fit(graph)
    child = multiprocessing.get_context("fork").Process(target=model.fit, args=[graph], daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("mode", [lambda: torch.autocast("cpu"), torch.inference_mode])
def test_the_callers_mode_does_not_reach_a_fit(expected, mode):
    graph = fastgc.Graph(GRAPH.relations["edges"].to_scipy(), GRAPH.features)
    with mode():
        np.testing.assert_array_equal([each.fit_predict(graph) for each in MODELS], expected)
    # Nor does it stay in what the graph has cached.
    np.testing.assert_array_equal([each.fit_predict(graph) for each in MODELS], expected)


def test_another_default_dtype_does_not_reach_a_fit(expected):
    torch.set_default_dtype(torch.float64)
    try:
        np.testing.assert_array_equal(list(map(labels_of, MODELS)), expected)
    finally:
        torch.set_default_dtype(torch.float32)


def test_another_default_device_does_not_reach_a_cpu_fit(method):
    with torch.device("meta"):
        labels = method(3, device="cpu").fit_predict(planted_edges(CLASSES))
    assert accuracy(CLASSES, labels) > 0.95


def test_ctrl_c_stops_a_long_kernel_and_leaves_the_pool_sound():
    graph, small = make_graph("plain", 30), related_views(30, 5)
    before = fastgc.ops.neighbor_loss(*small, graph, route="tiled")
    x = torch.ones(100_000, 64)
    fastgc.ops.pair_logsumexp(x[:9], x[:9], 1.0)
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        fastgc.ops.pair_logsumexp(x, x, 1.0)
    assert fastgc.ops.neighbor_loss(*small, graph, route="tiled") == before


def start_a_product(environment, before=""):
    code = (
        "import fastgc, torch\nx = torch.ones(3, 3)\nprint(fastgc.ops.spmm(x.to_sparse(), x).sum())"
    )
    variables = os.environ | {"CUDA_VISIBLE_DEVICES": ""} | environment
    command = [sys.executable, "-P", "-c", before + code]
    return subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True)


def test_two_first_runs_share_the_kernel_cache(tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path)}
    for runs in 2, 1:
        for process in [start_a_product(cache) for _ in range(runs)]:
            assert process.communicate()[0] == "tensor(27.)\n"
        assert list(tmp_path.rglob("*.nbc"))


def test_nowhere_to_keep_the_kernel_cache(tmp_path):
    """Files stand where the folders would be made, which stops even root."""
    copy = tmp_path / "fastgc_kernels"
    shutil.copytree(
        ROOT / "kernels" / copy.name, copy, ignore=shutil.ignore_patterns("__pycache__")
    )
    (blocked := copy / "cpu" / "__pycache__").touch()
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    process = start_a_product(places | {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, ROOT)))})
    assert process.communicate()[0] == "tensor(27.)\n"


def test_a_full_disk_under_the_kernel_cache(tmp_path):
    limit = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))\n"
    process = start_a_product({"NUMBA_CACHE_DIR": str(tmp_path)}, limit)
    assert process.communicate()[0] == "tensor(27.)\n"


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.npy", "model.npz", "graph.npz"])
def test_a_full_disk_leaves_the_earlier_file(tmp_path, expected, name):
    (path := tmp_path / name).write_text("earlier")
    writers = {"model.npz": MODELS[0].save, "graph.npz": GRAPH.save}
    write = writers.get(name, lambda path: fastgc.io.write_results(path, GRAPH, expected[0]))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, limits[1]))
    try:
        with pytest.raises(OSError, match=name):
            write(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {name: "earlier"}


def test_a_closed_pipe_ends_the_command_quietly(tmp_path):
    GRAPH.save(tmp_path / "graph.npz")
    command = [sys.executable, "-m", "fastgc", "cluster", "graph.npz", "-k", "3", "-q", "-o", "-"]
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(command, cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (result.returncode, result.stderr) == (1, "")


def test_a_pandas_frame_may_mix_numeric_types():
    frame = pd.DataFrame({"a": [0.5, 2.0], "b": [True, False], "c": pd.array([3, 4], "Int64")})
    np.testing.assert_array_equal(fastgc.Graph(np.eye(2), frame).features, [[0.5, 1, 3], [2, 0, 4]])

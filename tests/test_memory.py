"""The memory limit, and sparse products that stream."""

import shutil
import sys
import tempfile
import time
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import scipy.sparse as sp
import torch

import fastgc
from fastgc import backends, memory, streaming
from fastgc.models import estimator
from fastgc.models.problem import Problem
from fastgc.operators.sparse import to_csr
from fastgc_kernels import cpu
from fastgc_kernels.cuda import torch_spmm
from tests.planted import planted_classes, planted_edges, planted_features
from tests.support import refuses

CPU = torch.device("cpu")
CLASSES = planted_classes([200, 200, 200])
GRAPH = fastgc.Graph(planted_edges(CLASSES), planted_features(CLASSES))
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it counts Linux's resident pages")


def resident():
    return psutil.Process().memory_info().rss


def test_sizes():
    texts = "4GiB", "4 gb", "1.5k", "512MiB", "100", 4e9, 7, None
    sizes = 4 << 30, 4 * 10**9, 1500, 512 << 20, 100, 4 * 10**9, 7, None
    assert tuple(map(memory.parse_limit, texts)) == sizes
    for wrong in "lots", "-1GB", "0", 0, "4 iB":
        with refuses("memory_limit"):
            fastgc.FastGC(memory_limit=wrong).fit(GRAPH)
    with pytest.raises(TypeError, match="memory_limit"):
        memory.parse_limit(0.5)


@pytest.mark.parametrize("controller", ["", "memory"])
def test_a_container_around_the_process_limits_what_is_free(controller, tmp_path, monkeypatch):
    limit, used, cached = memory._GROUP_FILES[controller]
    outer = tmp_path / controller / "pod"
    (outer / "job").mkdir(parents=True)
    for group, most in (outer, "9000"), (outer / "job", str(2**62) if controller else "max"):
        (group / limit).write_text(most + "\n")
        (group / used).write_text("5000\n")
        (group / "memory.stat").write_text(f"anon 1\n{cached} 700\n")
    (tmp_path / "own").write_text(f"3:cpu:/\n0:{controller}:/pod/job\n")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    assert memory.free_bytes() == 4700


@pytest.mark.parametrize("name", ["FastGC", "SCGC", "BTGF"])
def test_a_job_that_cannot_fit_is_refused_before_it_starts(name, monkeypatch):
    monkeypatch.setattr(getattr(fastgc, name), "_cluster", None)
    with refuses(r"needs about [\d.,]+ [MG]iB.*limit is 50 MiB.*Raise memory_limit"):
        getattr(fastgc, name)(3, memory_limit="50MiB").fit(GRAPH)
    monkeypatch.setattr(memory, "free_bytes", lambda: 1000)
    with refuses("needs about"):
        getattr(fastgc, name)(3).fit(GRAPH)


def test_a_job_that_would_fill_the_disk_is_refused(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1 << 30))
    with refuses("temporary files.*1.00 GiB free.*TMPDIR"):
        memory.Memory(resident() + (1 << 30), 1000).check(0, 5 << 30)


@on_linux
def test_buffers_beyond_the_limit_keep_their_values_but_not_their_pages(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(memory, "_WORKSPACE_BYTES", 0)
    limited = memory.Memory(resident() + (40 << 20), 0)
    with limited.enforced():
        backend = backends.choose_backend("cpu", CPU, torch.float32)
        assert backend.memory_limit == limited.limit
        buffers = [backend.empty(size << 18) for size in (24, 24, 64)]
        assert [limited.is_spilled(each.data_ptr()) for each in buffers] == [False, True, True]
        buffers[2].fill_(3)
        for _ in range(2000):  # The pages are given back by another thread.
            if within := resident() < limited.limit:
                break
            time.sleep(0.005)
        assert within
        assert buffers[2].min() == 3
        del buffers
        assert not limited.is_spilled(backend.empty(24 << 18).data_ptr())
    assert not any(tmp_path.iterdir())


@on_linux
def test_only_read_only_mappings_lose_their_pages(tmp_path):
    np.save(tmp_path / "x.npy", np.ones(8 << 20, np.float32))
    shared, private = (np.load(tmp_path / "x.npy", mmap_mode=mode) for mode in "rc")
    private[0] = shared.sum()
    before = resident()
    memory.Memory(None, 0, [shared[5:], private])
    assert resident() < before - (24 << 20)
    assert private[0] == 8 << 20


@pytest.mark.parametrize("name", ["FastGC", "SCGC", "BTGF"])
def test_a_fit_whose_buffers_all_spill_finds_the_same(name, monkeypatch):
    model = getattr(fastgc, name)(3, random_state=0, device="cpu")
    model.set_params(**{} if name == "FastGC" else {"epochs": 2})
    labels, embedding, streamed = model.fit_predict(GRAPH), model.embedding_, []
    for module in memory, backends:
        monkeypatch.setattr(module, "HUGE_BYTES", 16 << 10)
    monkeypatch.setattr(memory.Memory, "room", lambda _: 0)
    monkeypatch.setattr(
        backends, "streamed_spmm", lambda *a, **k: streamed.append(streaming.streamed_spmm(*a, **k))
    )
    np.testing.assert_array_equal(model.fit_predict(GRAPH), labels)
    np.testing.assert_allclose(model.embedding_, embedding, atol=1e-3)
    assert streamed


def test_a_streamed_product_is_exact_and_holds_only_pieces(monkeypatch):
    monkeypatch.setattr(streaming, "_BLOCK_BYTES", 4096)
    backend, rng = backends.choose_backend("cpu", CPU, torch.float32), np.random.default_rng(0)
    matrix = to_csr(backend, sp.random_array((400, 400), density=0.05, format="csr", rng=rng))
    x, addend = (backend.tensor(rng.standard_normal((400, 37))) for _ in range(2))
    scales = {f"{side}_scale": backend.tensor(rng.random(400)) for side in ("row", "column", "own")}
    staged = {}

    def place(tensor):
        staged[tensor.untyped_storage().data_ptr()] = tensor
        return tensor

    def spmm(block, *args, **options):
        tensors = [each for each in (*block, *args, *options.values()) if torch.is_tensor(each)]
        assert all(each.untyped_storage().data_ptr() in staged for each in tensors)
        torch_spmm.spmm(block, *args, **options)

    empty = lambda *shape: place(torch.full(shape[:2], torch.nan))  # noqa: E731
    stage = streaming.Stage(spmm, empty, lambda each: place(each.clone()), lambda: 400 * 64)
    expected, out = torch.empty(400, 37), addend.clone()
    cpu.spmm(matrix, x, expected, 0.5, addend, 2.0, own=x, **scales)
    streaming.streamed_spmm(stage, matrix, x, out, 0.5, out, 2.0, own=x, **scales)
    torch.testing.assert_close(out, expected)
    slab, *others = sorted((each.nbytes for each in staged.values()), reverse=True)
    assert slab == 400 * 64
    assert max(others) <= 4096


def test_a_job_larger_than_the_gpu_streams_its_hops_or_is_refused(monkeypatch):
    """The card is played by the CPU, with the sparse product that a GPU without CuPy runs."""
    calls, free = [], streaming.BLOCKS_BYTES + GRAPH.n_nodes * 3 * 64
    kernels = SimpleNamespace(spmm=lambda *a, **k: calls.append(torch_spmm.spmm(*a, **k)))
    monkeypatch.setattr(backends, "_free_on", lambda _: free)
    monkeypatch.setattr(backends.Backend, "memory_limit", property(lambda _: free))
    card = backends.Backend(kernels, CPU, torch.float32)
    problem = Problem(
        [*GRAPH.relations.values()], GRAPH.features, 3, card, np.random.default_rng(0)
    )
    assert estimator._fitted_to_gpu(problem, 1000) is problem
    model = fastgc.FastGC(3, random_state=0, device="cpu")
    labels, _ = model._cluster(estimator._fitted_to_gpu(problem, free))
    assert calls
    assert fastgc.metrics.ari(model.fit_predict(GRAPH), labels) == 1
    free -= 1
    with pytest.raises(torch.OutOfMemoryError, match=r"at least 512 MiB.*device='cpu'"):
        estimator._fitted_to_gpu(problem, free)

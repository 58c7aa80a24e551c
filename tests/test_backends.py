"""The choice of device, and the GPU-only paths of `fastgc` that a CPU can exercise."""

import sys
from types import ModuleType, SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch.overrides import TorchFunctionMode

import fastgc
from fastgc import backends
from fastgc.models import training
from fastgc.models.problem import Problem
from fastgc.operators.sparse import device_csr, transpose_on_device
from fastgc_kernels import cpu
from tests.planted import planted_classes, planted_edges, planted_features
from tests.support import SPARSE_FORMS, assert_close, make_graph, randn, refuses

CLASSES = planted_classes([20, 20])
GRAPH = fastgc.Graph([planted_edges(CLASSES, seed=s) for s in range(2)], planted_features(CLASSES))
CPU = torch.device("cpu")


@pytest.fixture
def pretend_gpu(monkeypatch):
    def pretend(*installed, present=True):
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
        answers = {"is_available": present, "current_device": 0, "get_device_name": "Card"}
        for name, answer in (answers | {"get_device_capability": (9, 0)}).items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
        monkeypatch.setattr(backends, "find_spec", lambda name: name in installed)

    return pretend


def test_auto_takes_the_gpu_and_says_what_multiplies(pretend_gpu):
    pretend_gpu("triton", "cupy")
    assert backends.choose_device()[:2] == (torch.device("cuda", 0), "triton")
    assert backends.choose_device("cpu")[:2] == (CPU, "cpu")
    pretend_gpu("triton")
    assert "CuPy is absent" in backends.choose_device().reason


@pytest.mark.parametrize(("present", "reason"), [(False, "finds no GPU"), (True, "Triton is not")])
def test_cuda_runs_or_raises_with_the_reason(pretend_gpu, present, reason):
    pretend_gpu(present=present)
    assert backends.choose_device().device == CPU
    assert reason in backends.choose_device().reason
    with refuses(reason):
        fastgc.SCGC(2, device="cuda").fit(GRAPH)


def test_triton_refuses_cpu_tensors_outside_the_interpreter(monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    with refuses("triton.*runs on cuda"):
        fastgc.ops.soft_assign(*randn((3, 2), (2, 2)), backend="triton")


def test_a_full_gpu_gives_the_size_and_the_remedy(monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 1.50 GiB. GPU 0 has")

    monkeypatch.setattr(cpu, "normalize_rows", full)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda: 2**30)
    with pytest.raises(torch.OutOfMemoryError, match=r"at least 2\.50 GiB.*to the CPU"):
        fastgc.ops.info_nce(*randn((3, 2), (3, 2)))
    with pytest.raises(torch.OutOfMemoryError, match=r"about 2\.53 GiB.*device='cpu'"):
        fastgc.SCGC(2, variant="printed", embedding_size=10**6, device="cpu").fit(GRAPH)


def test_sparse_tensors_are_checked_and_transposed_without_scipy():
    matrix = make_graph("messy", 30)[:, :17]
    backend = backends.choose_backend("cpu", CPU, torch.float64)
    flipped = transpose_on_device(device_csr(backend, SPARSE_FORMS["torch_coo"](matrix), "matrix"))
    rebuilt = sp.csr_array((flipped.values, flipped.indices, flipped.indptr), (17, 30))
    np.testing.assert_array_equal(rebuilt.toarray(), matrix.toarray().T)
    broken = SPARSE_FORMS["torch_csr"](matrix)
    broken.col_indices()[3] = 17
    with refuses("index 17"):
        device_csr(backend, broken, "matrix")


@pytest.fixture
def cupy(monkeypatch):
    """CuPy on a GPU. Elsewhere, a stand-in that hands over NumPy's memory in the same way."""
    if torch.cuda.is_available():
        from cupy import asarray
        from cupyx.scipy.sparse import csr_matrix

        return SimpleNamespace(array=asarray, sparse=csr_matrix)
    array = type("ndarray", (np.ndarray,), {"__module__": "cupy", "get": np.ndarray.__array__})
    module = ModuleType("cupy")
    module.from_dlpack = lambda tensor: np.from_dlpack(tensor).view(array)
    monkeypatch.setitem(sys.modules, "cupy", module)
    sparse = type("csr_matrix", (sp.csr_matrix,), {"__module__": "cupyx.scipy.sparse"})
    return SimpleNamespace(array=lambda values: values.view(array), sparse=sparse)


@pytest.mark.parametrize("_", [pytest.param(0, marks=pytest.mark.gpu), 1], ids=["gpu", "anywhere"])
def test_cupy_arrays_go_in_and_come_out(cupy, _):
    matrix, (x,) = make_graph("weighted", 30), randn((30, 4))
    given, out = cupy.array(x.numpy()), cupy.array(np.zeros((30, 4)))
    product = fastgc.ops.spmm(cupy.sparse(matrix), given, out=out)
    assert type(product) is type(given)
    assert_close(torch.tensor(np.asarray(out.get())), torch.tensor(matrix @ x.numpy()))
    assert type(fastgc.ops.kmeans(given, 3).labels) is type(given)
    assert float(fastgc.ops.barlow_twins([given, given], 0)) == pytest.approx(0)


class HostWatch(TorchFunctionMode):
    """Records the calls that would make the host wait for a GPU, or send it data."""

    WAITS = ("item", "tolist", "numpy", "cpu", "nonzero", "bincount", "equal", "tensor")

    def __init__(self):
        super().__init__()
        self.seen, self.paused = [], False

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = function.__name__
        if getattr(getattr(function, "__self__", None), "__name__", "") == "is_cpu":
            return self.paused  # Outside the kernels, pass for a GPU.
        if not self.paused and name in (*self.WAITS, "__bool__", "__float__", "__int__"):
            self.seen.append(name)
        return function(*args, **kwargs or {})

    def unwatched(self, kernel):
        def run(*args, **kwargs):
            self.paused = True
            result = kernel(*args, **kwargs)
            self.paused = False
            return result

        return run


@pytest.mark.parametrize("variant", ["printed", "released", "stable"])
@pytest.mark.parametrize("method", [fastgc.SCGC, fastgc.BTGF])
def test_an_epoch_never_waits_for_the_device(method, variant):
    watch, model = HostWatch(), method(2, variant=variant, embedding_size=4)
    kernels = SimpleNamespace(**{name: watch.unwatched(getattr(cpu, name)) for name in cpu.__all__})
    backend = backends.Backend(kernels, CPU, torch.float32)
    problem = Problem(
        [*GRAPH.relations.values()], GRAPH.features, 2, backend, np.random.default_rng(0)
    )
    trainer, _ = model._prepare(problem, model.settings())
    with watch:
        trainer._epoch()
        assert watch.seen == []
        trainer.embed()
    assert watch.seen == ["__bool__"]


def test_a_gpu_runs_one_epoch_captures_one_and_replays_the_rest(monkeypatch):
    cuda = MagicMock()
    monkeypatch.setattr(torch, "cuda", cuda)
    cuda.mem_get_info.return_value = 3, 4
    graph = cuda.CUDAGraph.return_value
    epochs = training._repeat(graph.epoch, torch.device("cuda"))
    for _ in range(3):
        next(epochs)
    calls = [name for name, _, _ in graph.method_calls]
    assert calls == ["epoch", "capture_begin", "epoch", "capture_end", "replay", "replay"]

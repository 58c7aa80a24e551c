import json
import os
import re
import threading
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numba
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from click.testing import CliRunner

import fastgc
from fastgc import ops
from fastgc.backends import Backend, choose_backend
from fastgc.bench.ceilings import Ceilings, measure_ceilings
from fastgc.cli import main
from fastgc.cli.display import _say_compiling, compile_notice
from fastgc.compilation import watch_compilers
from fastgc.profiling import costs, hook
from fastgc_kernels import cpu

CEILINGS = Ceilings(1e10, 1e11)
CPU, GPU = torch.device("cpu"), torch.device("cuda", 0)
N, D = 40, 16
RING = sp.csr_array(sp.eye(N, k=1, dtype=np.float32) + sp.eye(N, k=-1, dtype=np.float32))


def randn(rows=N, columns=D, seed=0):
    return torch.randn(rows, columns, generator=torch.Generator().manual_seed(seed))


def stand_in(device, **kernels):
    for kernel in kernels.values():
        kernel.__module__ = "fastgc_kernels.triton.rows"
    return Backend(SimpleNamespace(**kernels), device, torch.float32).kernels


def only(profile, kernel):
    (row,) = (row for row in profile.rows if row.kernel == kernel)
    return row


def test_a_product_is_counted_exactly():
    with fastgc.profile(CEILINGS) as profile:
        for _ in range(3):
            ops.spmm(RING, randn())
    (row,) = profile.rows
    moved = 4 * (N + 1) + (4 + 4) * RING.nnz + 2 * 4 * N * D
    assert row[:5] == ("spmm", "cpu", "spmm", None, 3)
    assert (row.bytes, row.flops) == (3 * moved, 3 * 2 * RING.nnz * D)
    assert row.roofline == pytest.approx(row.bytes / 1e10 / row.seconds)
    assert row.share == pytest.approx(row.seconds / profile.seconds)


def test_an_array_moves_once_each_way_and_float64_halves_the_ceiling():
    x, kernels = randn(), choose_backend("cpu", CPU, torch.float32).kernels
    with fastgc.profile(Ceilings(1e30, 1e9)) as profile:
        kernels.inner(x, x)
        kernels.combine(x, x, 2.0)
        Backend(cpu, CPU, torch.float64).linalg.cholesky_ex(torch.eye(6, dtype=torch.float64))
    assert only(profile, "inner").bytes == x.nbytes + 8
    assert only(profile, "combine").bytes == 2 * x.nbytes
    cholesky = only(profile, "cholesky_ex")
    assert cholesky.roofline * cholesky.seconds == pytest.approx(2 * 72 / 1e9)


@pytest.mark.parametrize(("route", "kernel"), [("tiled", "pair_sweep"), ("factored", "gram")])
def test_the_route_is_named(route, kernel):
    with fastgc.profile(CEILINGS) as profile:
        ops.neighbor_loss(randn(), randn(seed=1), RING, route=route)
    assert only(profile, kernel)[1:4] == ("cpu", "neighbor_loss", route)


@pytest.mark.parametrize(("columns", "route"), [(D, "feature side"), (48, "node side")])
def test_the_cholesky_factorisation_is_shown(columns, route):
    with fastgc.profile(CEILINGS) as profile:
        ops.learned_filter(RING, randn(N, columns).double(), 2, 1.0)
    assert only(profile, "cholesky_ex")[1:5] == ("torch", "learned_filter", route, 1)


def test_a_backward_pass_alone_and_on_another_thread_keeps_its_operation():
    loss = ops.info_nce(randn().requires_grad_(), randn(seed=1))
    with fastgc.profile(CEILINGS) as profile:
        thread = threading.Thread(target=loss.backward)
        thread.start()
        thread.join()
    assert "pair_sweep" in {row.kernel for row in profile.rows}
    assert {row.operation for row in profile.rows} == {"info_nce backward"}


def test_nothing_is_recorded_after_the_block_even_if_it_raised(monkeypatch):
    def fail():
        with fastgc.profile(CEILINGS) as profile:
            raise KeyError(profile, ops.spmm(RING, randn().requires_grad_()))

    with pytest.raises(KeyError) as caught:
        fail()
    profile, product = caught.value.args
    monkeypatch.setattr(hook._Watched, "_record", None)
    product.sum().backward()
    assert [(row.operation, row.calls) for row in profile.rows] == [("spmm", 1)]


def test_profiles_nest_and_cannot_be_read_early():
    with fastgc.profile(CEILINGS) as outer:
        ops.spmm(RING, randn())
        with fastgc.profile(CEILINGS) as inner:
            ops.spmm(RING, randn())
        with pytest.raises(RuntimeError, match="still recording"):
            str(outer)
    assert (outer.rows[0].calls, inner.rows[0].calls) == (2, 1)


@pytest.mark.parametrize(
    "model",
    [fastgc.FastGC(2), fastgc.SCGC(2, epochs=2, embedding_size=D), fastgc.BTGF(2, epochs=2)],
    ids=lambda model: type(model).__name__,
)
def test_a_fit_is_unchanged_and_its_times_add_up(model):
    graph = fastgc.Graph(RING, randn().numpy())
    model.set_params(random_state=0, device="cpu")
    with fastgc.profile(CEILINGS) as profile:
        watched = model.fit(graph).embedding_
    np.testing.assert_array_equal(watched, model.fit(graph).embedding_)
    parts = [getattr(profile, f"{kind}_seconds") for kind in ("outside", "compile", "load", "own")]
    assert sum(parts) + sum(row.seconds for row in profile.rows) == pytest.approx(profile.seconds)
    assert {"spmm", "matmul"} <= {row.kernel for row in profile.rows}
    assert all(row.bytes and row.flops for row in profile.rows if row.kernel in costs.COSTS)


def test_the_other_operations_are_counted_in_both_directions():
    z, other = randn().requires_grad_(), randn(seed=1).requires_grad_()
    with fastgc.profile(CEILINGS) as profile:
        loss = ops.barlow_twins([z, other]) + ops.cosine_error(other, z, randn(D, D))
        (
            loss + ops.soft_assign(z, other[:3]).square().sum() + ops.cluster_kl(z, other[:3])
        ).backward()
    assert only(profile, "soft_assign_backward").operation == "soft_assign backward"
    assert only(profile, "cross_moments").flops == 2 * N * D * D


def test_the_table_names_only_kernels_that_exist():
    assert all(hasattr(cpu, name) or hasattr(torch.linalg, name) for name in costs.COSTS)


def test_a_kernel_with_no_entry_is_timed_and_its_compilation_is_kept_apart():
    kernels = stand_in(CPU, novel=lambda: numba.njit(lambda: 1)())
    with fastgc.profile(CEILINGS) as profile:
        assert kernels.novel() == 1
    (row,), (span,) = profile.rows, profile.timeline.spans
    assert (row.calls, row.bytes, row.flops, row.roofline) == (1, None, None, None)
    assert profile.compile_seconds > 0
    compilation = profile.compile_seconds + profile.load_seconds
    assert row.seconds == pytest.approx(span.stop - span.start - compilation)
    assert re.search(r"^novel +triton +model +- +1 .*%( +-){5}$", str(profile), re.MULTILINE)


def test_kernels_have_names_in_torchs_profiler():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as recording:
        ops.spmm(RING, randn().requires_grad_()).sum().backward()
    assert [event.name for event in recording.events()].count("fastgc::spmm") == 2


@pytest.fixture
def cuda(monkeypatch):
    """A card on whose clock each event comes 2 ms after the last."""
    card, clock = MagicMock(), iter(range(0, 100, 2))
    card.is_available.return_value = card.is_current_stream_capturing.return_value = False

    def event(enable_timing):
        now = next(clock)
        return MagicMock(now=now, elapsed_time=lambda other: other.now - now)

    card.Event.side_effect = event
    monkeypatch.setattr(torch, "cuda", card)
    return card


def test_a_gpu_is_timed_by_events_and_its_kernels_are_named_for_nvtx(cuda):
    kernels = stand_in(GPU, novel=lambda: None)
    with fastgc.profile(CEILINGS) as profile:
        kernels.novel()
        kernels.novel()
        cuda.synchronize.assert_not_called()
    assert (profile.rows[0].calls, profile.rows[0].seconds) == (2, pytest.approx(0.004))
    cuda.nvtx.range.assert_called_with("fastgc::novel")


def test_no_event_joins_a_cuda_graph(cuda):
    cuda.is_current_stream_capturing.return_value = True
    with fastgc.profile(CEILINGS) as profile:
        stand_in(GPU, novel=lambda: None).novel()
    cuda.Event.assert_not_called()
    assert "CUDA graph" in str(profile)


@pytest.mark.gpu
def test_a_real_gpu_is_timed():
    with fastgc.profile() as profile:
        ops.spmm(RING, randn().cuda())
    assert profile.device.type == "cuda"
    assert only(profile, "spmm").flops == 2 * RING.nnz * D


def test_tritons_compilations_are_heard():
    knobs, heard = pytest.importorskip("triton").knobs, []
    with watch_compilers(lambda: heard.append("compiling"), lambda done: heard.append(done[1:3])):
        for hit in (True, False):
            knobs.compilation.listener(times=knobs.CompileTimes(2_000_000, [], 0), cache_hit=hit)
    assert heard == [(2.0, True), "compiling", (2.0, False)]
    assert knobs.compilation.listener is None


@pytest.mark.parametrize("quiet", [False, True])
def test_compiling_is_announced_once_and_loading_never(tmp_path, capsys, quiet):
    source = tmp_path / "kernel.py"
    source.write_text("def add(x):\n    return x + 1\n")
    module = {"__name__": "builtins"}
    exec(compile(source.read_text(), source, "exec"), module)
    for lines in (0 if quiet else 1, 0):  # The second time, it is in the cache.
        _say_compiling.cache_clear()
        with compile_notice(quiet):
            add = numba.njit(cache=True)(module["add"])
            assert (add(1), add(1.5)) == (2, 2.5)
        assert capsys.readouterr().err.count("Compiling") == lines


def test_ceilings_are_positive_and_finite():
    assert all(0 < each < np.inf for each in measure_ceilings())


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fastgc.profiling.results._measured", lambda *_: CEILINGS)
    Path("edges.csv").write_text("".join(f"{i},{(i + 1) % N}\n" for i in range(N)))
    return lambda *more: CliRunner().invoke(main, ["profile", "edges.csv", "-k", "2", *more])


def test_the_command_prints_the_table_and_writes_a_trace_and_a_roofline(run):
    result = run("--warm-up", "--trace", "trace.json", "--roofline", "roofline.png")
    calls = int(
        re.search(r"^spmm +cpu +model +- +([\d,]+)", result.stdout, re.MULTILINE)[1].replace(
            ",", ""
        )
    )
    assert re.search(r"^Compiling +0.00 ms", result.stdout, re.MULTILINE)
    assert "Outside kernels" in result.stdout
    whole, *events = json.loads(Path("trace.json").read_text())["traceEvents"]
    products = [event for event in events if event["name"] == "spmm"]
    assert len(products) == calls
    assert all(0 <= event["ts"] <= whole["dur"] - event["dur"] for event in products)
    assert Path("roofline.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--trace edges.csv", "is an input"),
        ("--roofline absent/roofline.png", "does not exist"),
        ("--roofline roofline.doc", ".png"),
        ("--trace same.png --roofline ./same.png", "twice"),
    ],
)
def test_the_command_checks_its_outputs_first(run, monkeypatch, arguments, message):
    monkeypatch.setattr("fastgc.cli.job.Job.prepare", None)
    assert message in run(*arguments.split()).stderr
    assert os.listdir() == ["edges.csv"]

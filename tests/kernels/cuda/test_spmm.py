"""The CUDA product and torch's stand-in for it, against the dense formula."""

import itertools
import mmap

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from fastgc_kernels.arguments import Csr
from fastgc_kernels.cuda import spmm as launcher
from fastgc_kernels.cuda.launch import Card
from fastgc_kernels.cuda.spmm_plan import THREADS, TILE_TERMS, ceil_div, plan
from tests.kernels.cuda.host_card import KERNELS, KernelFault
from tests.support import assert_close

OPTIONS = ("values", "row_scale", "column_scale", "own", "addend")
H100 = Card(multiprocessors=132, cache_bytes=50 << 20)

_rng = np.random.default_rng(0)
_POWER_LAW = np.minimum(_rng.zipf(1.7, 150) - 1, 400)
# Name: (the length of each row, the columns). Above 4,096 columns, rows are cut between blocks.
MATRICES = {
    "one_entry": ([1], 1),
    "no_entries": ([0] * 40, 7),
    "no_columns": ([0] * 3, 0),
    "no_rows": ([], 5),
    "more_entries_than_cells": ([9, 0, 30], 2),
    "mostly_empty": ([0] * 1500 + [3] + [0] * 1100 + [2, 0], 50),
    "power_law": (_POWER_LAW, 150),
    "whole_hub": ([2, 3500, 0, 1], 3500),
    "cut_hubs": ([4200, 0, 0, 5, 2100, 1, 1100], 4200),
    "cut_power_law": (np.tile(_POWER_LAW, 3), 5000),
    "rows_that_fill_tiles": ([TILE_TERMS - 1, TILE_TERMS - 2, TILE_TERMS] * 2, 5000),
    "rows_that_fill_two_shares": ([2 * TILE_TERMS - 1] * 3, 5000),
}


class Case:
    """Random operands. Each matrix is a view, `offset` values into a buffer that is else NaN."""

    def __init__(
        self,
        device,
        matrix,
        width,
        real=torch.float32,
        index=torch.int32,
        options=OPTIONS,
        **layout,
    ):
        self.device, self.real, self.width = device, real, width
        self.rng = np.random.default_rng(width)
        lengths, n_columns = MATRICES[matrix] if isinstance(matrix, str) else matrix
        n_rows, n_entries = len(lengths), int(np.sum(lengths))
        indptr = torch.tensor(np.cumsum([0, *lengths]), device=device)
        indices = torch.tensor(self.rng.integers(max(n_columns, 1), size=n_entries)).to(
            device, index
        )
        values = self.random(n_entries) if "values" in options else None
        self.matrix = Csr(indptr, indices, values, n_columns)
        self.x, self.out = self.view(n_columns, **layout), self.view(n_rows, **layout)
        self.out.fill_(torch.nan)
        self.addend = self.view(n_rows, **layout) if "addend" in options else None
        sizes = {"row_scale": n_rows, "column_scale": n_columns}
        self.scales = {name: self.random(size) for name, size in sizes.items() if name in options}
        if "own" in options:
            self.scales |= {"own": self.view(n_rows, **layout), "own_scale": self.random(n_rows)}

    def random(self, *shape):
        return torch.tensor(self.rng.standard_normal(shape)).to(self.device, self.real)

    def view(self, n_rows, stride=None, offset=0, padded_end=True):
        stride = ceil_div(self.width, 4) * 4 if stride is None else stride
        size = offset + n_rows * stride - (0 if padded_end else stride - self.width)
        buffer = torch.full((size,), torch.nan, dtype=self.real, device=self.device)
        view = buffer.as_strided((n_rows, self.width), (stride, 1), offset)
        return view.copy_(self.random(n_rows, self.width))

    def run(self, spmm):
        spmm(self.matrix, self.x, self.out, 0.7, self.addend, -1.3, **self.scales)

    def expected(self):
        def wide(tensor):
            return tensor.cpu().double()

        indptr, indices, values, n_columns = self.matrix
        data = np.ones(len(indices)) if values is None else wide(values).numpy()
        arrays = data, indices.cpu().numpy(), indptr.cpu().numpy()
        matrix = sp.csr_array(arrays, (self.matrix.n_rows, n_columns))
        scales = {name: wide(each)[:, None] for name, each in self.scales.items() if each.ndim == 1}
        x = scales.get("column_scale", 1) * wide(self.x)
        result = scales.get("row_scale", 1) * torch.tensor(matrix @ x.numpy())
        if "own_scale" in scales:
            result += scales["own_scale"] * wide(self.scales["own"])
        return 0.7 * result - (0 if self.addend is None else 1.3 * wide(self.addend))

    def check(self, runner):
        expected = self.expected()
        self.run(runner.spmm)
        assert_close(self.out, expected)
        buffer = self.out.new_empty(0).set_(self.out.untyped_storage())
        assert (~buffer.isnan()).sum() == self.out.numel(), "the padding of out was written"


@pytest.mark.parametrize("options", [(), OPTIONS], ids=["plain", "filter_step"])
@pytest.mark.parametrize("width", [1, 10, 128])
@pytest.mark.parametrize("matrix", MATRICES)
def test_matrices(runner, matrix, width, options):
    Case(runner.device, matrix, width, options=options).check(runner)


@pytest.mark.parametrize("real", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("width", [0, 2, 3, 5, 7, 16, 33, 65, 129, 500, 1001])
def test_widths(runner, width, real):
    Case(runner.device, (_POWER_LAW[:25], 60), width, real).check(runner)


@pytest.mark.parametrize("width", [3, 131, 300])
def test_widths_of_cut_rows(runner, width):
    Case(runner.device, ([3, 4200, 0, 40], 4200), width).check(runner)


def test_every_set_of_options(runner):
    for count in range(len(OPTIONS) + 1):
        for options in itertools.combinations(OPTIONS, count):
            Case(runner.device, "power_law", 6, options=options).check(runner)


@pytest.mark.parametrize("index", [torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("real", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize(
    "layout",
    [
        {"stride": 16},
        {"stride": 10},
        {"stride": 11},
        {"stride": 16, "offset": 1},
        {"stride": 16, "offset": 2},
        {"stride": 16, "padded_end": False},
    ],
    ids=str,
)
def test_layouts(runner, layout, real, index):
    Case(runner.device, "cut_hubs", 10, real, index, **layout).check(runner)


@pytest.mark.parametrize("misaligned", ["x", "out", "addend", "own"])
def test_one_misaligned_operand(runner, misaligned):
    case = Case(runner.device, "power_law", 8)
    operands = case.scales if misaligned == "own" else vars(case)
    operands[misaligned] = case.view(150, stride=9, offset=1)
    case.check(runner)


@pytest.mark.parametrize("width", [10, 64])
@pytest.mark.parametrize("matrix", ["power_law", "whole_hub", "cut_hubs"])
def test_addend_may_be_out(runner, matrix, width):
    case = Case(runner.device, matrix, width)
    case.out = case.addend
    case.check(runner)


@pytest.mark.parametrize("padded_end", [True, False])
def test_addend_may_be_one_row(runner, padded_end):
    case = Case(runner.device, "power_law", 10)
    case.addend = case.view(1, padded_end=padded_end).expand(150, -1)
    case.check(runner)


def test_scales_may_be_strided(runner):
    case = Case(runner.device, "power_law", 4)
    case.scales |= {name: case.random(150, 2)[:, 0] for name in ("row_scale", "own_scale")}
    case.check(runner)


def test_own_needs_its_scale(runner):
    case = Case(runner.device, "power_law", 4)
    del case.scales["own_scale"]
    case.check(runner)


def test_a_nan_reaches_only_the_rows_that_use_it(runner):
    case = Case(runner.device, "cut_power_law", 4)
    case.x[::97] = torch.nan
    expected = case.expected().isnan()
    assert 0 < expected.sum() < expected.numel()
    case.run(runner.spmm)
    assert torch.equal(case.out.isnan().cpu(), expected)


def test_shares_of_several_tiles(runner):
    lengths = [30_000, *np.tile(_POWER_LAW, 20), 9000]
    Case(runner.device, (lengths, 300), 4).check(runner)


def _unbacked(size, dtype):
    """A tensor that takes memory only where it is touched."""
    no_reserve = 0x4000
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | no_reserve
    return torch.frombuffer(mmap.mmap(-1, size * dtype.itemsize, flags), dtype=dtype)


@pytest.mark.parametrize("runner", ["host"], indirect=True)
@pytest.mark.emulated
def test_entries_past_32_bits(runner):
    case = Case("cpu", "cut_hubs", 4, options=())
    expected, (indptr, indices, _, n_columns) = case.expected(), case.matrix
    skipped = 2**32 - 100
    far = _unbacked(skipped + len(indices), torch.int32)
    far[skipped:] = indices
    case.matrix = Csr(indptr + skipped, far, None, n_columns)
    case.run(runner.spmm)
    assert_close(case.out, expected)


def test_rows_past_32_bits(runner):
    case, stride = Case(runner.device, ([2, 5, 3], 3), 4), 2**30 + 16
    size = 3 * stride
    far = _unbacked(size, case.real) if runner.device == "cpu" else case.x.new_empty(size)
    x, case.out, case.addend, own = far.view(3, stride)[:, :16].split(4, 1)
    case.x, case.scales["own"] = x.copy_(case.x), own.copy_(case.scales["own"])
    case.addend.copy_(case.random(3, 4))
    expected = case.expected()
    case.run(runner.spmm)
    assert_close(case.out, expected)


@pytest.mark.emulated
def test_every_kernel_is_reached_by_some_layout(host):
    launched = set()
    types = itertools.product(launcher.REAL_TYPES, launcher.INDEX_TYPES, (12, 10, 11))
    for real, index, stride in types:
        Case("cpu", "cut_hubs", 10, real, index, stride=stride).check(host)
        launched.update(host.launched)
    assert launched == set(KERNELS)


@pytest.mark.emulated
@pytest.mark.parametrize("width", [10, 500])
def test_a_small_graph_is_one_launch_with_wide_loads(host, width):
    host.card = H100
    Case("cpu", "power_law", width).check(host)
    assert [kernel.name for kernel in host.launched] == ["sum_shares<float, int, 4>"]


@pytest.mark.emulated
@pytest.mark.parametrize("n_terms", [1, 5000, 10**6, 10**11])
@pytest.mark.parametrize("x_shape", [(10, 1), (10**4, 10), (10**5, 512), (10**9, 130), (9, 10**8)])
def test_plans_cover_the_work_within_the_grid(n_terms, x_shape):
    cut, width = plan(H100, n_terms, x_shape, 4, 1), x_shape[1]
    assert (cut.n_shares - 1) * cut.share_terms < n_terms <= cut.n_shares * cut.share_terms
    assert (cut.n_panels - 1) * cut.lanes < width <= cut.n_panels * cut.lanes
    assert max(cut.n_shares * cut.n_panels, ceil_div(cut.n_shares * width, THREADS)) < 2**31


@pytest.mark.emulated
def test_the_host_catches_a_stray_read(host):
    case = Case("cpu", "power_law", 4, options=())
    case.matrix.indices[5] = 2**30
    with pytest.raises(KernelFault, match="read is out of bounds"):
        case.run(host.spmm)


@pytest.mark.emulated
def test_the_host_catches_a_misaligned_load(host, monkeypatch):
    monkeypatch.setattr(launcher, "_vector_size", lambda sources: 4)
    with pytest.raises(KernelFault, match="misaligned"):
        Case("cpu", "power_law", 4, offset=1).run(host.spmm)


def _large_case(width):
    lengths = np.minimum(np.random.default_rng(1).zipf(1.9, 200_000), 100_000)
    return Case("cuda", (lengths, 200_000), width)


@pytest.mark.gpu
@pytest.mark.parametrize("width", [10, 200])
def test_a_large_product_is_right_and_repeats(width):
    case = _large_case(width)
    case.run(launcher.spmm)
    first = case.out.clone()
    assert_close(first, case.expected())
    for _ in range(5):
        case.out.fill_(torch.nan)
        case.run(launcher.spmm)
        assert torch.equal(case.out, first)


@pytest.mark.gpu
@pytest.mark.parametrize("runner", ["cupy-cuda", "torch-cuda"], indirect=True)
@pytest.mark.parametrize("matrix", ["power_law", "cut_hubs"])
def test_a_captured_product_replays_on_new_values(runner, matrix):
    case, graph = Case("cuda", matrix, 10), torch.cuda.CUDAGraph()
    case.run(runner.spmm)
    # Capture fails on a wait for the device, and misses a launch on another stream.
    with torch.cuda.graph(graph):
        case.run(runner.spmm)
    case.x.copy_(case.random(*case.x.shape))
    case.out.fill_(torch.nan)
    graph.replay()
    assert_close(case.out, case.expected())

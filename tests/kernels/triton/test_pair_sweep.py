import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch.nn.functional as F

from fastgc_kernels import triton as kernels
from fastgc_kernels.arguments import Csr, PairFunction
from tests.kernels.triton.frames import ROUNDING, exact
from tests.support import TRITON_DEVICE, on_triton, randn

pytestmark = on_triton
functions = pytest.mark.parametrize("function", PairFunction, ids=lambda each: each.name)
in_float32 = pytest.mark.parametrize("dtype", [torch.float32], ids=["float32"])
SCALE, SHIFT = 2.1, 0.3


def marked_pairs(n, m):
    """Weights off the diagonal, with an empty row and one that is almost full."""
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 9, (n, m)) / 4 * (rng.random((n, m)) < 0.1)
    weights[0], weights[-1, 1:] = 0, 0.5
    np.fill_diagonal(weights, 0)
    return torch.tensor(weights)


def as_csr(frames, weights, weighted):
    matrix = sp.csr_array(weights.numpy())
    structure = torch.tensor(matrix.indptr).long(), torch.tensor(matrix.indices)
    values = frames.copy(torch.tensor(matrix.data)) if weighted else None
    return Csr(*(each.to(TRITON_DEVICE) for each in structure), values, matrix.shape[1])


def dense_sums(function, logits, targets, logsumexps, weights):
    if function == PairFunction.SQUARE:
        return (logits - targets).square().sum(1)
    logits = logits.masked_fill(targets != 0, -torch.inf)
    if function == PairFunction.SIGMOID:
        return logits.sigmoid().sum(1)
    if function == PairFunction.LOGSUMEXP:
        return logits.logsumexp(1)
    return (weights * (logits - logsumexps).exp()).sum(1)


def check(frames, function, n, m, d, marks="weights", precision="full", wanted=("sums", "pull")):
    *views, peaks, factors = randn((n, d), (m, d), (m,), (m,))
    own, other = (frames.copy(F.normalize(each)) for each in views)
    known = frames.copy(SCALE + peaks.abs()), frames.copy(factors)
    options, targets = {"precision": precision, "diagonal": bool(marks)}, torch.zeros(n, m).double()
    if marks in ("edges", "weights"):
        targets = marked_pairs(n, m)
        options["edges"] = as_csr(frames, targets, marks == "weights")
        targets = targets if marks == "weights" else targets.sign()
    targets.diagonal().fill_(bool(marks))
    if function == PairFunction.SOFTMAX_TRANSPOSED:
        options["logsumexps"], options["weights"] = known
        wanted = ("pull",)
    sums = frames.nan(n) if "sums" in wanted else None
    pull = frames.nan(n, d) if "pull" in wanted else None
    kernels.pair_sweep(function, own, other, sums, pull, SCALE, SHIFT, **options)

    left, right = exact(own, other)
    logits = SCALE * left.requires_grad_() @ right.T - SHIFT
    expected = dense_sums(function, logits, targets, *exact(*known))
    if sums is not None:
        frames.assert_close(sums, expected, precision)
    if pull is not None:
        frames.assert_close(pull, torch.autograd.grad(expected.sum(), left)[0] / SCALE, precision)


@functions
@pytest.mark.parametrize(("n", "m", "d"), [(67, 133, 10), (9, 70, 36)])
def test_ragged_tiles_and_several_parts(frames, function, n, m, d):
    check(frames, function, n, m, d)


@in_float32
@pytest.mark.parametrize("precision", ROUNDING)
@pytest.mark.parametrize(
    ("function", "d", "marks"),
    [
        (PairFunction.SQUARE, 3, "edges"),
        (PairFunction.SOFTMAX_TRANSPOSED, 100, "diagonal"),
        (PairFunction.LOGSUMEXP, 131, None),
    ],
)
def test_every_tiling(frames, function, d, marks, precision):
    check(frames, function, 70, 66, d, marks, precision)


@pytest.mark.parametrize("wanted", ["sums", "pull"])
@pytest.mark.parametrize("function", [PairFunction.SQUARE, PairFunction.LOGSUMEXP])
def test_one_result_alone(frames, function, wanted):
    check(frames, function, 5, 3, 2, "diagonal", wanted=(wanted,))


@in_float32
def test_a_close_fit_keeps_its_digits(frames):
    # The marked pairs' squares are 10⁷ times the sums, so a later correction would leave nothing.
    members = torch.eye(2, dtype=torch.float64)[torch.arange(70) % 2]
    targets, sums = members @ members.T, frames.nan(70)
    edges = as_csr(frames, targets.clone().fill_diagonal_(0), False)
    own, other = frames.copy(members * (1 + 2**-12)), frames.copy(members)
    kernels.pair_sweep(PairFunction.SQUARE, own, other, sums, None, diagonal=True, edges=edges)
    frames.assert_close(sums, targets.sum(1) * 2**-24)


@pytest.mark.big
@functions
@pytest.mark.parametrize(
    ("dtype", "precision"), [(torch.float64, "full"), *((torch.float32, each) for each in ROUNDING)]
)
@pytest.mark.parametrize(
    ("n", "m", "d"), [(1301, 2003, 10), (20011, 517, 64), (517, 20011, 128), (1301, 1301, 500)]
)
def test_large(frames, function, n, m, d, precision):
    check(frames, function, n, m, d, "edges", precision)


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ROUNDING)
def test_memory_is_linear_and_results_repeat(precision):
    x = F.normalize(*randn((50_000, 128))).float().cuda()
    results = [(x.new_empty(len(x)), torch.empty_like(x)) for _ in range(2)]
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    for outputs in results:
        kernels.pair_sweep(PairFunction.LOGSUMEXP, x, x, *outputs, precision=precision)
    assert torch.cuda.max_memory_allocated() - before < 1.5 * x.nbytes
    torch.testing.assert_close(*results, rtol=0, atol=0)

"""Check the CPU kernels past 2³¹ values and entries, which is too large for the tests."""

import numpy as np
import scipy.sparse as sp
import torch

from fastgc import ops
from fastgc.backends import choose_backend
from fastgc_kernels.arguments import Csr

ROWS, COLUMNS = (1 << 24) + 1000, 128


def report(name, actual, expected):
    torch.testing.assert_close(actual.double(), expected.double(), rtol=1e-4, atol=1e-5)
    print(f"{name}: right", flush=True)


def many_values():
    """All rows but the last few are zero, so small inputs give the expected results."""
    kernels = choose_backend("cpu", torch.device("cpu"), torch.float32).kernels
    x, tail = torch.zeros(ROWS, COLUMNS), torch.rand(9, COLUMNS)
    x[-9:] = tail
    last = sp.eye_array(9, ROWS, k=ROWS - 9, dtype=np.float32, format="csr")
    report("spmm from the last rows", ops.spmm(last, x), tail)
    report("cross_correlation", ops.cross_correlation(x, x), ops.cross_correlation(tail, tail))
    report("soft_assign", ops.soft_assign(x, tail[:2])[-9:], ops.soft_assign(tail, tail[:2]))
    report("pair_logsumexp", ops.pair_logsumexp(x, tail, 9)[-9:], ops.pair_logsumexp(tail, tail, 9))
    gradients = []
    for each in x, tail:
        code = each[:, :2].clone().requires_grad_()
        ops.cosine_error(each, code, tail[:2], reduction="sum").backward()
        gradients.append(code.grad[-9:])
    report("cosine_error's gradient", *gradients)
    kernels.gram(x, gram := torch.empty(COLUMNS, COLUMNS))
    report("gram", gram, tail.T @ tail)
    report("column_sums", kernels.column_sums(x), tail.sum(0))
    report("k-means' layout", kernels.kmeans_pack(x).squared_norms[0, -9:], tail.square().sum(1))
    kernels.normalize_rows(x, x, torch.empty(ROWS))
    report("normalize_rows", x[-9:], torch.nn.functional.normalize(tail))
    report("spmm to the last rows", ops.spmm(last.T.tocsr(), tail, out=x)[-9:], tail)


def many_entries():
    kernels = choose_backend("cpu", torch.device("cpu"), torch.float32).kernels
    indices = torch.zeros(ROWS * COLUMNS, dtype=torch.int32)
    indices[-COLUMNS:] = 1
    matrix, out = Csr(torch.arange(ROWS + 1) * COLUMNS, indices, None, 2), torch.empty(ROWS, 1)
    kernels.spmm(matrix, torch.tensor([[1.0], [3.0]]), out, unchecked=True)
    report("spmm of many entries", out[-2:, 0], torch.tensor([1, 3]) * COLUMNS)


if __name__ == "__main__":
    many_values()
    many_entries()

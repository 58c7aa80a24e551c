import math

import pytest
import torch

from fastgc_kernels import cpu
from tests.support import assert_close, randn

# Past a strip, a panel, a block of rows and a panel's depth, and a long inner dimension.
SHAPES = [(1, 1, 1), (7, 3, 17), (400, 131, 65), (13, 600, 33), (21, 5000, 10), (300, 300, 300)]


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("rows", "inner", "columns"), SHAPES)
def test_matmul(rows, inner, columns, transposed, dtype):
    a, b, addend = randn((rows, inner), (inner, columns), (rows, columns))
    left, right = (x.to(dtype).T.contiguous().T if transposed else x.to(dtype) for x in (a, b))
    wider = torch.full((rows, columns + 2), math.nan, dtype=dtype)
    out = wider[:, 1:-1]
    cpu.matmul(left, right, out)
    assert_close(out, a @ b)
    cpu.matmul(left, right, out.copy_(addend), 0.5, out, -3.0)
    assert_close(out, a @ b / 2 - 3 * addend)
    assert wider[:, [0, -1]].isnan().all()


@pytest.mark.parametrize(("rows", "columns"), [(1, 5), (50, 131), (5000, 21), (900, 500)])
def test_gram(rows, columns):
    (x,) = randn((rows, columns))
    out = torch.full((columns, columns), math.nan)
    cpu.gram(x.float(), out)
    assert_close(out, x.T @ x)
    assert out.equal(out.T)

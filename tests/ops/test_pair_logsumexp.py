import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given

from tests.support import SHAPES, Call, big, randn, refuses, row_counts, widths


def unit_rows(*shapes):
    return [F.normalize(each) for each in randn(*shapes)]


@pytest.mark.parametrize(("n", "d"), [*SHAPES, big(1301, 64)])
def test_shapes(ops, dtype, n, d):
    Call("pair_logsumexp", *unit_rows((n, d), (n // 2 + 3, d)), 0.5).check(ops, dtype)
    Call("pair_logsumexp", *unit_rows((n + 1, d), (n + 1, d)), 0.5, True).check(ops, dtype)


@given(n=row_counts, m=row_counts, d=widths)
def test_random_shapes(ops, n, m, d):
    Call("pair_logsumexp", *randn((n, d), (m, d)), 0.7).check(ops)


@pytest.mark.parametrize("exclude_diagonal", [False, True])
@pytest.mark.parametrize("temperature", [0.01, 0.001])
@pytest.mark.parametrize("n", [33, big(517)])
def test_small_temperatures(ops, dtype, n, temperature, exclude_diagonal):
    # The diagonal dwarfs the rest, so it cannot be taken out of the sum afterwards.
    (a,) = unit_rows((n, 10))
    call = Call("pair_logsumexp", a, a, temperature, exclude_diagonal)
    call.check(ops, dtype, condition=0.1 / temperature)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("m", [67, big(1301)])
@pytest.mark.sampled
def test_logits_that_rise_or_fall_far_beyond_the_range_of_exp(ops, m, sign):
    a, b = randn((5, 3), (m, 3))
    a[:, 0], b[:, 0] = sign, torch.linspace(1000, 3000, m)
    Call("pair_logsumexp", a, b, 1.0).check(ops)


def test_nan_in_a_row_shows_in_that_row_alone(ops):
    a, b = ops.randn((5, 3), (70, 3))
    a[2, 1] = torch.nan
    assert ops.pair_logsumexp(a, b, 1.0).isnan().tolist() == [False, False, True, False, False]


@pytest.mark.parametrize(
    ("shapes", "temperature", "exclude_diagonal", "cause"),
    [
        ([(5, 3), (5, 4)], 1, False, "column|width"),
        ([(5, 3), (0, 3)], 1, False, "row|empty"),
        ([(5, 3), (6, 3)], 1, True, "exclude_diagonal"),
        ([(1, 3), (1, 3)], 1, True, "exclude_diagonal"),
        ([(5, 3), (5, 3)], 0, False, "temperature"),
        ([(5, 3), (5, 3)], np.nan, False, "temperature"),
    ],
)
def test_bad_input(ops, shapes, temperature, exclude_diagonal, cause):
    with refuses(cause):
        ops.pair_logsumexp(*ops.randn(*shapes), temperature, exclude_diagonal)

import pytest
from hypothesis import example, given

from tests.support import SHAPES, Call, big, check_with_zeros, randn, refuses, row_counts, widths

centered_or_not = pytest.mark.parametrize("center", [False, True])


@centered_or_not
@pytest.mark.parametrize(("n", "d"), [*SHAPES, big(20011, 64)])
def test_shapes(ops, dtype, n, d, center):
    # One row, or two centred ones, give cosines of ±1 and a gradient that is all rounding.
    n += 1 + center
    Call("cross_correlation", *randn((n, d), (n, d // 2 + 3)), center).check(ops, dtype)


@centered_or_not
@example(n=1, first=10, second=3)
@given(n=row_counts, first=widths, second=widths)
def test_random_shapes(ops, n, first, second, center):
    Call("cross_correlation", *randn((n, first), (n, second)), center).check(ops)


@pytest.mark.parametrize("n", [65, big(5003)])
def test_centering_survives_large_offsets(ops, dtype, n):
    z1, z2 = randn((n, 10), (n, 3))
    offset = 1e3 if dtype.itemsize == 4 else 1e6
    Call("cross_correlation", z1 + offset, z2 - offset, True).check(ops, dtype)


@centered_or_not
@pytest.mark.sampled
def test_zero_columns(ops, dtype, center):
    z1, z2 = randn((45, 10), (45, 3))
    z1[:, 4] = z2[:, 0] = 0
    check_with_zeros(Call("cross_correlation", z1, z2, center), ops, dtype, axis=1)


def test_a_constant_column_correlates_with_nothing(ops, dtype):
    z1, z2 = (each.to(dtype) for each in ops.randn((45, 10), (45, 3)))
    z1[:, 4] = z2[:, 0] = 0.1
    correlations = ops.cross_correlation(z1, z2, center=True)
    assert correlations[4].abs().max() < 1e-4
    assert correlations[:, 0].abs().max() < 1e-4


@centered_or_not
@pytest.mark.parametrize("scale", [1e-14, 1e-10, 1e10])
def test_norms_are_clamped_and_never_offset(ops, dtype, scale, center):
    z1, z2 = randn((45, 10), (45, 3))
    Call("cross_correlation", z1 * scale, z2, center).check(ops, dtype)


def test_mismatched_rows(ops):
    with refuses("z2"):
        ops.cross_correlation(*ops.randn((9, 3), (8, 3)))

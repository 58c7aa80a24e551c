import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support import (
    SHAPES,
    Call,
    big,
    check_with_zeros,
    randn,
    refuses,
    related_views,
    row_counts,
    widths,
)

centered_or_not = pytest.mark.parametrize("center", [False, True])


@centered_or_not
@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize(("n", "d"), [*SHAPES, big(20011, 17)])
def test_shapes(ops, dtype, n, d, count, center):
    # One row, or two centred ones, give cosines of ±1 and a gradient that is all rounding.
    n += 1 + center
    Call("barlow_twins", related_views(n, d, count), center=center).check(ops, dtype)


@centered_or_not
@example(n=1, d=10, count=2, off_diagonal=0.3)
@given(n=row_counts, d=widths, count=st.integers(2, 5), off_diagonal=st.sampled_from([0, 0.3, 1]))
def test_random_settings(ops, n, d, count, off_diagonal, center):
    Call("barlow_twins", randn(*[(n, d)] * count), off_diagonal, center).check(ops)


@pytest.mark.sampled
def test_centering_survives_large_offsets(ops, dtype):
    z1, z2, z3 = related_views(130, 10, 3)
    offset = 1e3 if dtype.itemsize == 4 else 1e6
    Call("barlow_twins", [z1 + offset, z2 - offset, z3], center=True).check(ops, dtype)


@centered_or_not
def test_zero_columns(ops, dtype, center):
    z1, z2, z3 = related_views(45, 10, 3)
    z1[:, 4] = z2[:, 4] = z3[:, 0] = 0
    check_with_zeros(Call("barlow_twins", [z1, z2, z3], center=center), ops, dtype, axis=1)


@pytest.mark.parametrize(
    ("shapes", "off_diagonal", "cause"),
    [
        ([], 0.1, "views"),
        ([(9, 3)], 0.1, "views"),
        ([(9, 3), (8, 3)], 0.1, "views"),
        ([(9, 3), (9, 3), (9, 4)], 0.1, "views"),
        ([(9, 3), (9, 3)], float("nan"), "off_diagonal"),
    ],
)
def test_bad_input(ops, shapes, off_diagonal, cause):
    with refuses(cause):
        ops.barlow_twins(ops.randn(*shapes), off_diagonal)

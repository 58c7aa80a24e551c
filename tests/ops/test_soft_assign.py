import pytest
from hypothesis import given

from tests.support import SHAPES, Call, big, randn, refuses, row_counts, widths


@pytest.mark.parametrize("k", [1, 3, 70])
@pytest.mark.parametrize(("n", "d"), [*SHAPES, big(5003, 17)])
def test_shapes(ops, dtype, n, d, k):
    Call("soft_assign", *randn((n, d), (k, d))).check(ops, dtype)


@given(n=row_counts, d=widths, k=widths)
def test_random_shapes(ops, n, d, k):
    Call("soft_assign", *randn((n, d), (k, d))).check(ops)


@pytest.mark.sampled
def test_points_on_their_centres_far_from_the_origin(ops, dtype):
    z = randn((45, 10))[0] + (1e3 if dtype.itemsize == 4 else 1e6)
    Call("soft_assign", z, z[:5]).check(ops, dtype)


@pytest.mark.parametrize("shape", [(4, 2), (0, 3)])
def test_bad_centers(ops, shape):
    with refuses("centers"):
        ops.soft_assign(*ops.randn((9, 3), shape))

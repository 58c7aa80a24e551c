import pytest
from hypothesis import given

from tests.support import SHAPES, Call, big, randn, refuses, row_counts, widths


def clustered(n, d, k):
    """Points near their centres: among random ones Q is flat, and the loss all cancellation."""
    noise, centers = randn((n, d), (k, d))
    return centers[[row % k for row in range(n)]] + noise / 4, centers


@pytest.mark.parametrize("k", [1, 3, 70])
@pytest.mark.parametrize(("n", "d"), [*SHAPES, big(5003, 17)])
def test_shapes(ops, dtype, n, d, k):
    Call("cluster_kl", *clustered(n, d, k)).check(ops, dtype)


@given(n=row_counts, d=widths, k=widths)
def test_random_shapes(ops, n, d, k):
    Call("cluster_kl", *randn((n, d), (k, d))).check(ops)


def test_points_on_their_centres_far_from_the_origin(ops, dtype):
    z = clustered(45, 10, 5)[0] + (1e3 if dtype.itemsize == 4 else 1e6)
    Call("cluster_kl", z, z[:5]).check(ops, dtype)


@pytest.mark.sampled
def test_a_centre_that_no_point_is_near(ops, dtype):
    z, centers = clustered(45, 10, 5)
    centers[2] = 1e12  # Its q² underflows in float32.
    Call("cluster_kl", z, centers).check(ops, dtype)


@pytest.mark.parametrize("shape", [(4, 2), (0, 3)])
def test_bad_centers(ops, shape):
    with refuses("centers"):
        ops.cluster_kl(*ops.randn((9, 3), shape))

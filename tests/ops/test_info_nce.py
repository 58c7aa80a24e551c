import pytest
from hypothesis import given

from tests.support import (
    SHAPES,
    Call,
    big,
    check_with_zeros,
    refuses,
    related_views,
    row_counts,
    widths,
)


@pytest.mark.parametrize(("n", "d"), [*SHAPES, big(1301, 64)])
def test_shapes(ops, dtype, n, d):
    Call("info_nce", *related_views(n, d)).check(ops, dtype)


@given(n=row_counts, d=widths)
def test_random_shapes(ops, n, d):
    Call("info_nce", *related_views(n, d), 0.8, reduction="sum").check(ops)


@pytest.mark.parametrize("temperature", [0.01, 0.001])
def test_small_temperatures(ops, dtype, temperature):
    call = Call("info_nce", *related_views(130, 10), temperature)
    call.check(ops, dtype, condition=0.1 / temperature)


def test_zero_rows(ops, dtype):
    z1, z2 = related_views(45, 10)
    z1[[0, 7]] = z2[[7, 44]] = 0
    check_with_zeros(Call("info_nce", z1, z2), ops, dtype)


def test_norms_are_never_offset(ops, dtype):
    z1, z2 = related_views(45, 10)
    Call("info_nce", z1 * 1e-10, z2 * 1e10).check(ops, dtype)


@pytest.mark.parametrize(
    ("shape", "temperature", "cause"),
    [((8, 3), 1, "z2"), ((9, 4), 1, "z2"), ((9, 3), 0, "temperature")],
)
def test_bad_input(ops, shape, temperature, cause):
    with refuses(cause):
        ops.info_nce(*ops.randn((9, 3), shape), temperature)

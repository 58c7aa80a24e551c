"""BTGF's Propositions 1 and 2, on any inputs that meet their conditions."""

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.papers.bounds import loss_and_bounds, lower_bound, upper_bound
from fastgc import ops

SHAPES = {
    "seed": st.integers(0, 2**32),
    "inputs": st.integers(1, 12),
    "rank": st.integers(0, 12),
    "width": st.integers(1, 6),
}


def embeddings(sign, seed, inputs, rank, width):
    """X₁W and X₂W, where X₁ᵀX₂ = sign·RRᵀ and X₂ also has a part that is orthogonal to X₁."""
    draw = np.random.default_rng(seed).normal
    x1, stray, root = (draw(size=shape) for shape in [(30, inputs), (30, inputs), (inputs, rank)])
    x2 = stray + np.linalg.pinv(x1).T @ (sign * 100 * root @ root.T - x1.T @ stray)
    weights = draw(size=(inputs, width))
    return [torch.tensor(x @ weights, dtype=torch.float32) for x in (x1, x2)]


@given(**SHAPES)
def test_a_negative_inner_product_bounds_the_loss_from_below(**shape):
    views = embeddings(-1, **shape)
    assert ops.barlow_twins(views) >= lower_bound(*views) * (1 - 1e-5) > 0


@given(**SHAPES)
def test_a_positive_inner_product_bounds_the_loss_from_above(**shape):
    views = embeddings(1, **shape)
    assert ops.barlow_twins(views) <= upper_bound(*views) * (1 + 1e-5)


def test_each_bound_fails_without_its_condition():
    positive, negative = (embeddings(sign, 0, 4, 12, 3) for sign in (1, -1))
    assert ops.barlow_twins(positive) < lower_bound(*positive)
    assert ops.barlow_twins(negative) > upper_bound(*negative)


def test_the_bounds_by_hand():
    z = torch.tensor([[2.0, 0.0], [0.0, 1.0]])
    # Against its own swapped columns: a diagonal of zeros, and ones off it.
    expected = [0.5**2 + 0.5**2, 2 + 2 * 0.0051, 2 + 2 * 0.0051]
    actual = loss_and_bounds(torch.cat([z, z.flip(1)], 1), 2, center=False)
    np.testing.assert_allclose(actual, expected, rtol=1e-6)

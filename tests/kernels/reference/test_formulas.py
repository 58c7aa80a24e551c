"""The oracle itself, against cases worked out on paper and against other libraries."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, rel_entr
from sklearn.cluster import KMeans

from fastgc_kernels import reference
from tests.support import assert_close, dense_adjacency, make_graph, randn


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


# The path 0 - 1 - 2, whose degrees with self loops are 2, 3 and 2.
PATH = tensor([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
EYE = torch.eye(3, dtype=torch.float64)
H = tensor([[1 / 2, 6**-0.5, 0], [6**-0.5, 1 / 3, 6**-0.5], [0, 6**-0.5, 1 / 2]])
WALK = tensor([[1 / 2, 1 / 2, 0], [1 / 3, 1 / 3, 1 / 3], [0, 1 / 2, 1 / 2]])
# Rows of different lengths, with cosines 1 between nodes 0 and 1, and 0 with node 2.
Z = tensor([[2, 0], [3, 0], [0, 5]])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"steps": 0}, EYE),
        ({"steps": 2}, H @ H),
        ({"steps": 1, "filter": "low_pass"}, (EYE + H) / 2),
        ({"steps": 2, "filter": "mix_pass"}, (EYE + H @ H) / 2),
        ({"coefficients": [2, 0, -3], "filter": "random_walk"}, 2 * EYE - 3 * WALK @ WALK),
    ],
)
def test_filters_of_a_path(options, expected):
    assert_close(reference.propagate(PATH, EYE, **options), expected)


@pytest.mark.parametrize("smooth_steps", [0, 3])
@pytest.mark.parametrize("n_features", [4, 30])
def test_the_transposed_filter_minimises_equation_7(n_features, smooth_steps):
    adjacency, (x,) = dense_adjacency(make_graph("weighted", 12)), randn((12, n_features))
    phi = reference.propagate(adjacency, torch.eye(12).double(), 2, filter="low_pass")
    smooth = reference.propagate(adjacency, x, smooth_steps, filter="low_pass")
    k = reference.filter_matrix(adjacency, x, 2, 0.7, smooth_steps=smooth_steps).T
    assert_close((smooth - k @ smooth) @ smooth.T, 0.7 * (k - phi))


def test_the_filter_without_features():
    tiles = list(reference.learned_filter_tiles(PATH, None, 1, 3.0, rows=2))
    assert [len(tile) for tile in tiles] == [2, 1]
    assert_close(torch.cat(tiles), (3 * (EYE + H) / 2 + EYE) / 4)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (3**2 + 8**2 + 24**2 + 2 * 5**2 + 2) / 9),
        ({"normalize": True, "reduction": "sum"}, 2),
        ({"normalize": True, "noise": -F.normalize(Z)}, 7 / 9),
        ({"kind": "sigmoid"}, -1 - 1 / 2 + 1 / (1 + math.exp(6))),
        (
            {"kind": "infonce", "reduction": "sum"},
            2 * math.log(2 * math.e**2 + 1) + math.log(math.e**2 + 2) - (2 + 4 / 3 + 1),
        ),
    ],
)
def test_neighbor_losses_of_a_path(options, expected):
    assert_close(reference.neighbor_loss(Z, Z, PATH, **options), tensor(expected))


def test_pair_logsumexp_agrees_with_scipy():
    a, b = randn((6, 3), (6, 3))
    expected = logsumexp((a @ b.T).numpy() / 0.3, axis=1, b=1 - np.eye(6))
    assert_close(reference.pair_logsumexp(a, b, 0.3, exclude_diagonal=True), tensor(expected))


def test_info_nce_is_a_cross_entropy_over_both_views():
    z1, z2 = randn((6, 3), (6, 3))
    both = F.normalize(torch.cat([z1, z2]))
    logits = (both @ both.T / 0.5).fill_diagonal_(-torch.inf)
    assert_close(reference.info_nce(z1, z2), F.cross_entropy(logits, torch.arange(12).roll(6)))


def test_cross_correlation_agrees_with_numpy_and_scipy():
    z1, z2 = randn((9, 3), (9, 4))
    assert_close(reference.cross_correlation(z1, z2), tensor(1 - cdist(z1.T, z2.T, "cosine")))
    correlations = np.corrcoef(z1.T, z2.T)[:3, 3:]
    assert_close(reference.cross_correlation(z1, z2, center=True), tensor(correlations))


def test_barlow_twins_counts_each_pair_once():
    # Z agrees with itself. Against its swapped columns, both terms are 2.
    loss = reference.barlow_twins([Z, Z, Z.flip(1)], off_diagonal=0.25)
    assert_close(loss, tensor((0 + 2.5 + 2.5) / 3))


def test_cosine_error_agrees_with_torch():
    x, z, decoder, bias = randn((6, 5), (6, 2), (2, 5), (5,))
    expected = (1 - F.cosine_similarity(x, F.linear(z, decoder.T, bias))).square().mean()
    assert_close(reference.cosine_error(x, z, decoder, bias), expected)


def test_assignments_of_two_points():
    z, centers = tensor([[0], [1]]), tensor([[0], [2]])
    q, p = tensor([[5 / 6, 1 / 6], [1 / 2, 1 / 2]]), tensor([[25 / 27, 2 / 27], [1 / 3, 2 / 3]])
    assert_close(reference.soft_assign(z, centers), q)
    assert_close(reference.cluster_kl(z, centers), tensor(rel_entr(p.numpy(), q.numpy()).sum() / 2))


def test_no_gradient_flows_through_the_target():
    z, centers = randn((6, 2), (3, 2))
    q = reference.soft_assign(z.requires_grad_(), centers)
    cross_entropy = F.cross_entropy(q.log(), reference.target_distribution(q.detach()))
    (actual,) = torch.autograd.grad(reference.cluster_kl(z, centers), z)
    assert_close(actual, torch.autograd.grad(cross_entropy, z)[0])


def test_kmeans_agrees_with_scikit_learn():
    (x,) = randn((80, 3))
    expected = KMeans(4, init=x[:4].numpy(), n_init=1, tol=0).fit(x.numpy())
    labels, centers, inertia = reference.kmeans(x, x[:4])
    assert labels.tolist() == expected.labels_.tolist()
    assert_close(centers, tensor(expected.cluster_centers_))
    assert_close(inertia, tensor(expected.inertia_))

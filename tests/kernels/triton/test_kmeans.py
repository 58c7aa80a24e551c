import pytest
import torch
import torch.nn.functional as F

from fastgc_kernels import triton as kernels
from tests.kernels.triton.frames import exact
from tests.support import big, on_triton, randn

pytestmark = [on_triton, pytest.mark.usefixtures("few_programs")]


def squared_distances(x, centers):
    """Runs × points × centres."""
    return torch.cdist(*exact(x[None], centers), compute_mode="donot_use_mm_for_euclid_dist") ** 2


@pytest.mark.parametrize(
    ("n", "d", "k", "runs"), [(1, 1, 1, 1), (67, 32, 5, 2), (20, 35, 67, 1), big(20011, 131, 70, 3)]
)
def test_assign(frames, n, d, k, runs):
    x, centers = frames.randn((n, d), (runs, k, d))
    labels, distances = frames.nan(runs, n).fill_(-1), frames.nan(runs, n)
    sums = frames.nan(runs, k, d + 1, dtype=torch.float64)
    kernels.kmeans_assign(kernels.kmeans_pack(x), centers, labels, sums, distances)
    expected, members = squared_distances(x, centers), F.one_hot(labels.cpu().long(), k).double()
    frames.assert_close(distances, expected.amin(2))
    frames.assert_close((expected * members).sum(2), expected.amin(2))
    frames.assert_close(sums[..., :d], members.mT @ exact(x)[0])
    assert sums[..., d].tolist() == members.sum(1).tolist()


def test_the_first_of_equal_centres_wins(frames):
    x, labels = frames.randn((9, 3))[0].round_(), frames.nan(1, 9)  # So that products are exact.
    sums = frames.nan(1, 70, 4, dtype=torch.float64)
    centers = frames.copy(torch.ones(1, 70, 3))
    kernels.kmeans_assign(kernels.kmeans_pack(x), centers, labels, sums, frames.nan(1, 9))
    assert labels.tolist() == [[0] * 9]


@pytest.mark.parametrize(("n", "d"), [(67, 35), big(100003, 10)])
def test_try_lowers_the_distances_only_when_it_commits(frames, n, d):
    x, first, candidates = frames.randn((n, d), (2, 1, d), (2, 3, d))
    points, closest = kernels.kmeans_pack(x), frames.nan(2, n).fill_(torch.inf)
    nearest = squared_distances(x, first)
    frames.assert_close(kernels.kmeans.kmeans_try(points, first, closest, True), nearest.sum(1))
    inertias = kernels.kmeans.kmeans_try(points, candidates, closest, False)
    frames.assert_close(inertias, squared_distances(x, candidates).minimum(nearest).sum(1))
    frames.assert_close(closest, nearest[..., 0])


@pytest.mark.parametrize("n", [1, 1300, big(300007)])
def test_draw(frames, n):
    # Whole weights add up exactly. The second run has none, and draws the last point.
    weights = (3 * randn((2, n))[0]).round().relu() * torch.tensor([[1], [0]])
    fractions = torch.tensor([[0, 0.3, 0.5, 0.999]] * 2, dtype=torch.float64)
    drawn = kernels.kmeans.kmeans_draw(frames.copy(weights), frames.copy(fractions, torch.float64))
    running = weights.cumsum(1)
    expected = torch.searchsorted(running, fractions * running[:, -1:], right=True)
    assert drawn.tolist() == expected.clamp(max=n - 1).tolist()

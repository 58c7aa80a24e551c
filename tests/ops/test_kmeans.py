import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import fastgc
from fastgc.backends import choose_backend
from fastgc.ops.kmeans import KMeans, draw_fractions
from fastgc_kernels import reference
from tests.support import (
    SHAPES,
    TOLERANCE,
    assert_close,
    assert_identical,
    assert_outcome,
    big,
    randn,
    refuses,
    row_counts,
    widths,
    with_gradients,
)


def blobs(n, d, k):
    """Points far nearer to their own cluster than to any other. Row i is in cluster i mod k."""
    noise, centers = randn((n, d), (k, d))
    centers[:, 0] = 30 * torch.arange(k)
    return centers[torch.arange(n) % k] + noise


def check_lloyd(ops, x, k, dtype=torch.float64, **options):
    """Compare a run that starts from the first k rows with the reference's, gradients included."""
    x = ops.place(x, dtype).requires_grad_()
    exact = x.detach().cpu().double().requires_grad_()
    actual = ops.kmeans(x, k, init=x[:k].detach(), tol=0, **options)
    labels, *expected = reference.kmeans(exact, exact[:k].detach(), **options)
    assert (actual.labels.dtype, actual.centers.dtype) == (torch.int64, dtype)
    assert actual.labels.tolist() == labels.tolist()
    for value, wanted in zip(actual[1:], expected, strict=True):
        outcome = with_gradients(value, [x], retain_graph=True)
        assert_outcome(outcome, with_gradients(wanted, [exact], retain_graph=True))


def check_consistent(result, x, filled):
    """Labels are the nearest centres, the inertia is theirs, and `filled` clusters have rows."""
    centers, labels = result.centers.cpu().double(), result.labels.cpu()
    distances = (x.cpu().double()[:, None] - centers).square().sum(dim=2)
    own = distances[torch.arange(len(x)), labels]
    assert (own <= distances.min(dim=1).values + TOLERANCE[x.dtype] * distances.mean()).all()
    assert_close(result.inertia, own.sum())
    assert centers.isfinite().all()
    assert len(labels.unique()) >= filled


@pytest.mark.parametrize(("n", "d"), [*SHAPES, big(20011, 64)])
def test_shapes(ops, dtype, n, d):
    check_lloyd(ops, blobs(n, d, min(n, 3)), min(n, 3), dtype)


@pytest.mark.parametrize(("n", "d", "k"), [(130, 3, 7), big(517, 10, 17), big(1301, 17, 70)])
def test_a_long_run_on_points_without_clusters(ops, n, d, k):
    check_lloyd(ops, *randn((n, d)), k)


def test_points_far_from_the_origin(ops, dtype):
    x = ops.place(blobs(130, 10, 3) + (1e5 if dtype.itemsize == 4 else 1e9), dtype)
    labels = ops.kmeans(x, 3, random_state=0).labels.tolist()
    assert labels == (labels[:3] * 44)[:130]
    assert len(set(labels)) == 3


@given(n=row_counts, d=widths, k=st.integers(1, 20), max_iter=st.sampled_from([1, 2, 300]))
def test_random_shapes(ops, n, d, k, max_iter):
    (x,), k = ops.randn((n, d)), min(n, k)
    check_consistent(ops.kmeans(x, k, n_init=2, max_iter=max_iter, random_state=0), x, k)


def test_centres_are_their_clusters_means(ops, dtype):
    x = ops.place(*randn((130, 10)), dtype)
    result = ops.kmeans(x, 7, tol=0, random_state=0)
    check_consistent(result, x, 7)
    means = [x[result.labels == cluster].double().mean(dim=0) for cluster in range(7)]
    assert_close(result.centers, torch.stack(means))


@pytest.mark.parametrize("stop", [{"max_iter": 1}, {"tol": 1e6}], ids=str)
def test_stopping_early(ops, stop):
    (x,) = ops.randn((130, 3))
    early = ops.kmeans(x, 7, init=x[:7], **stop)
    check_consistent(early, x, 7)
    assert early.inertia > ops.kmeans(x, 7, init=x[:7], tol=0).inertia


def test_seeding_finds_small_distant_clusters(ops):
    # Uniform seeds would almost never land on the three outliers.
    (x,) = ops.randn((203, 3))
    x[:3] += 1000 * torch.eye(3, device=ops.device)
    for seed in range(5):
        result = ops.kmeans(x, 4, n_init=1, max_iter=1, random_state=seed)
        assert sorted(result.labels.bincount().tolist()) == [1, 1, 1, 200]


@pytest.mark.sampled
def test_seeding_is_greedy_kmeans_plus_plus(ops):
    (x,), rng = ops.randn((150, 5)), np.random.default_rng(0)
    backend = choose_backend(ops.name, x.device, x.dtype)
    fractions = draw_fractions(backend, rng, 2, 6)
    squares = torch.cdist(x, x).square().cpu()
    for found, steps in zip(KMeans(backend, x).seed(fractions), fractions.cpu(), strict=True):
        chosen = [int(steps[0, 0] * len(x))]
        for tries in steps[1:]:
            closest = squares[chosen].amin(0)
            drawn = torch.searchsorted(closest.cumsum(0), tries * closest.sum(), right=True)
            chosen.append(int(drawn[squares[drawn].minimum(closest).sum(1).argmin()]))
        assert torch.equal(found, x[chosen])


def test_restarts_lower_the_inertia(ops):
    (x,) = ops.randn((130, 3))
    single = [ops.kmeans(x, 12, n_init=1, random_state=seed).inertia.item() for seed in range(12)]
    assert ops.kmeans(x, 12, n_init=30, random_state=99).inertia < np.quantile(single, 0.25)


@pytest.mark.parametrize("max_iter", [1, 300])
@pytest.mark.parametrize("start", [0.0, 1e3])
def test_empty_clusters_are_repaired(ops, dtype, start, max_iter):
    x = ops.place(*randn((65, 3)), dtype)
    check_consistent(ops.kmeans(x, 7, init=x.new_full((7, 3), start), max_iter=max_iter), x, 7)


@pytest.mark.parametrize("distinct", [1, 3, 5])
@pytest.mark.parametrize("seeded", [False, True])
def test_repeated_rows(ops, dtype, seeded, distinct):
    x = ops.place(randn((distinct, 3))[0].repeat(13, 1), dtype).requires_grad_()
    result = ops.kmeans(x, 5, init=None if seeded else x.new_zeros(5, 3), random_state=0)
    assert_close(result.centers[result.labels], x.double())
    assert result.centers.isfinite().all()
    assert torch.autograd.grad(result.centers.sum() + result.inertia, x)[0].isfinite().all()


@pytest.mark.parametrize(("n", "d"), [(130, 3), big(20011, 64)])
def test_the_seed_alone_decides(ops, set_threads, n, d):
    x, results = ops.place(*randn((n, d)), torch.float32), []
    for threads, seed in [(1, 0), (2, 0), (2, 1)]:
        set_threads(threads)
        results.append(ops.kmeans(x, 17, n_init=2, max_iter=10, random_state=seed))
    assert_identical(results[0], results[1])
    assert not torch.equal(results[0].labels, results[2].labels)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.sampled
def test_strided_inputs_are_read_and_left_unchanged(ops, mode):
    x, init = (each.requires_grad_().T for each in ops.randn((3, 65), (3, 4)))
    copies = [each.detach().contiguous() for each in (x, init)]
    with mode():
        result = ops.kmeans(x, 4, init=init)
    assert not result.inertia.requires_grad
    assert_identical(result, ops.kmeans(copies[0], 4, init=copies[1]))
    assert_identical([x.T, init.T, *(each.T for each in copies)], 2 * ops.randn((3, 65), (3, 4)))


def test_second_derivatives_are_refused(ops):
    x = ops.randn((9, 3))[0].requires_grad_()
    inertia = ops.kmeans(x, 2, random_state=0).inertia
    with pytest.raises(RuntimeError, match=r"create_graph|second"):
        torch.autograd.grad(inertia, x, create_graph=True)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_clusters", 0),
        ("n_clusters", 10),
        ("n_clusters", 2.5),
        ("n_init", 0),
        ("max_iter", -1),
        ("tol", -1),
        ("backend", "abacus"),
    ],
)
def test_bad_options(ops, name, value):
    with refuses(name):
        ops.kmeans(*ops.randn((9, 3)), **{"n_clusters": 2, name: value})


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_values_that_are_not_finite(ops, value):
    good, bad = ops.randn((9, 3), (9, 3))
    bad[8, 1] = value
    for x, init in [(bad, None), (bad, good[:2]), (good, bad[7:])]:
        with refuses("NaN|finite"):
            ops.kmeans(x, 2, init=init)


@pytest.mark.parametrize("shape", [(3, 3), (2, 4)])
def test_a_start_of_the_wrong_shape(ops, shape):
    x, init = ops.randn((9, 3), shape)
    with refuses("init"):
        ops.kmeans(x, 2, init=init)


def test_a_sample_keeps_a_few_far_points_and_ends_as_low_as_all_rows():
    generator = torch.Generator().manual_seed(0)
    sizes, centers = torch.tensor([12000, 7000, 995, 5]), torch.eye(4, 10)
    classes = torch.repeat_interleave(sizes)
    x = torch.randn(len(classes), 10, generator=generator)
    x += (centers * torch.tensor([[10], [10], [10], [300]]))[classes]
    found = fastgc.ops.kmeans(x, 4, random_state=0)
    assert found.labels.bincount().sort(descending=True).values.tolist() == sizes.tolist()
    assert found.inertia <= 1.0001 * fastgc.ops.kmeans(x, 4, init=x[sizes.cumsum(0) - 1]).inertia

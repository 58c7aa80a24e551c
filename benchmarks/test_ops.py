"""Each operation, forward and backward where it has one, beside the fastest plain way to do it."""

import numpy as np
import pytest
import torch
from sklearn.cluster import KMeans

import fastgc
from fastgc import ops
from fastgc.bench.dense import dense_features
from fastgc_kernels import reference
from tests.planted import planted_classes, planted_edges, planted_features

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


def planted(size):
    return fastgc.Graph(planted_edges(planted_classes([size // 10] * 10), 20))


def leaves(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator).requires_grad_() for shape in shapes]


def as_torch(matrix):
    parts = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    return torch.sparse_csr_tensor(*parts, matrix.shape)


def agree(results, tolerance=1e-3):
    ours, *theirs = map(torch.as_tensor, results)
    for each in theirs:
        assert (ours - each).norm() <= tolerance * each.norm()


def with_gradients(function, inputs):
    return lambda: torch.autograd.grad(function(*inputs).sum(), inputs)[0]


@pytest.mark.parametrize("width", [1, 10, 64, 500])
@pytest.mark.parametrize("size", [5_000, 300_000])
def test_spmm(race, size, width):
    matrix = planted(size).relations["edges"].to_scipy().tocoo().tocsr()
    matrix.indptr, matrix.indices = np.int32(matrix.indptr), np.int32(matrix.indices)
    csr, x, out = as_torch(matrix), leaves((size, width))[0].detach(), torch.empty(size, width)
    peers = lambda: matrix @ x.numpy(), lambda: csr @ x, lambda: torch.sparse.mm(csr, x, "sum")
    agree(race(lambda: ops.spmm(matrix, x, out=out), *peers))


def test_propagate(race):
    graph, x = planted(100_000), leaves((100_000, 64))[0].detach()
    looped = graph.relations["edges"].to_scipy()
    looped.setdiag(1)
    scale = looped.sum(1) ** -0.5
    hop = as_torch((looped * scale[:, None] * scale).tocsr().astype(np.float32))
    agree(race(lambda: ops.propagate(graph, x, 4), lambda: hop @ (hop @ (hop @ (hop @ x)))))


def test_learned_filter(race, shared_data):
    graph = fastgc.read(shared_data / "cora.npz")
    x = dense_features(graph, torch.float32, "cpu")
    adjacency = torch.from_numpy(graph.relations["edges"].to_scipy().toarray())
    ours, peer = ops.learned_filter, reference.learned_filter
    agree(race(lambda: ours(graph, x, 2, 10), lambda: peer(adjacency, x, 2, 10), rounds=2))


@pytest.mark.parametrize(
    ("kind", "route"),
    [("mse", "factored"), ("mse", "tiled"), ("sigmoid", "tiled"), ("infonce", "tiled")],
)
def test_neighbor_loss(race, kind, route):
    graph, views = planted(10_000), leaves((10_000, 64), (10_000, 64))
    adjacency = torch.from_numpy(graph.relations["edges"].to_scipy().toarray())
    ours = with_gradients(lambda *z: ops.neighbor_loss(*z, graph, kind=kind, route=route), views)
    peer = with_gradients(lambda *z: reference.neighbor_loss(*z, adjacency, kind=kind), views)
    agree(race(ours, peer, rounds=2))


def dense_soft_assign(z, centers):
    """With cdist, as the literal reference would form an n × k × d temporary."""
    kernels = 1 / (1 + torch.cdist(z, centers).square())
    return kernels / kernels.sum(1, keepdim=True)


def dense_cluster_kl(z, centers):
    q = dense_soft_assign(z, centers)
    p = reference.target_distribution(q).detach()
    return torch.nn.functional.kl_div(q.log(), p, reduction="batchmean")


DENSE = {
    # Name: (shapes of the inputs, the call, the peer if not the reference).
    "pair_logsumexp": ([(10_000, 64)] * 2, lambda f, a, b: f(a, b, 8.0), None),
    "info_nce": ([(5_000, 64)] * 2, lambda f, *z: f(*z), None),
    "cross_correlation": ([(50_000, 128)] * 2, lambda f, *z: f(*z, True), None),
    "barlow_twins": ([(50_000, 32)] * 3, lambda f, *z: f(z), None),
    "cosine_error": ([(20_000, 10), (10, 2_000)], lambda f, *rest: f(FEATURES, *rest), None),
    "soft_assign": ([(100_000, 30), (10, 30)], lambda f, *z: f(*z)[:, 0], dense_soft_assign),
    "cluster_kl": ([(100_000, 30), (10, 30)], lambda f, *z: f(*z), dense_cluster_kl),
}
FEATURES = leaves((20_000, 2_000))[0].detach()


@pytest.mark.parametrize("name", DENSE)
def test_dense(race, name):
    shapes, call, peer = DENSE[name]
    inputs, functions = leaves(*shapes), (getattr(ops, name), peer or getattr(reference, name))
    sides = [with_gradients(lambda *x, f=f: call(f, *x), inputs) for f in functions]
    agree(race(*sides, rounds=3))


@pytest.mark.parametrize(("size", "width", "k"), [(3_000, 16, 7), (100_000, 64, 20)])
def test_kmeans(race, size, width, k):
    x = np.float32(planted_features(planted_classes([size // k] * k), width, 0.5))
    inertias = race(
        lambda: ops.kmeans(torch.from_numpy(x), k, random_state=0).inertia,
        lambda: KMeans(k, n_init=10, random_state=0).fit(x).inertia_,
        rounds=2,
    )
    agree(inertias, 1e-2)

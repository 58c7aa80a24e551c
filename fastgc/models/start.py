"""The closed-form embedding that the stable variants start from."""

import numpy as np
import torch
from torch import Tensor

from fastgc.backends import Backend
from fastgc.models.estimator import Problem
from fastgc.models.feature_scaling import scale_features
from fastgc.operators import Dense, Operator, Polynomial, as_operator, graph_filter, mean_of

STEPS = 16
_COMPONENTS = 128
_POWER_ITERATIONS = 2
_DECAY = 0.85


def reduce_features(problem: Problem) -> Tensor:
    """Dense, centred features of at most 128 columns. With none, the rows of H stand in."""
    backend = problem.backend
    if problem.features is None:
        hops = [graph_filter(backend, each, "normalized") for each in problem.relations]
        operator = mean_of(hops)
    else:
        operator = as_operator(backend, scale_features(problem.features))
    width = max(_COMPONENTS, 2 * problem.n_clusters)
    if operator.shape[1] <= width:
        reduced = operator.to_dense().matrix
    else:
        reduced = operator @ _leading_directions(operator, width, problem.generator)
    return centered(backend, unit_rows(backend, reduced))


def diffuse(problem: Problem, x: Tensor, steps: int) -> Dense:
    """Unit rows of Σ 0.85ᵗPᵗx for t up to `steps`, averaged over the relations' random walks P."""
    backend, fading = problem.backend, [_DECAY**step for step in range(steps + 1)]
    walks = [graph_filter(backend, each, "random_walk") for each in problem.relations]
    smoothed = mean_of([Polynomial(walk, fading) for walk in walks]) @ x
    return Dense(backend, centered(backend, unit_rows(backend, smoothed)))


def principal_axes(x: Dense, count: int) -> tuple[Tensor, Tensor]:
    """The `count` largest eigenvalues of xᵀx, and their eigenvectors. Zeros fill any shortfall."""
    values, vectors = torch.linalg.eigh(x.gram().double())
    missing = 0, count - len(values)
    pad = torch.nn.functional.pad
    return pad(values.flip(0), missing), pad(vectors.flip(1), missing).to(x.backend.dtype)


def unit_rows(backend: Backend, x: Tensor) -> Tensor:
    out = backend.aligned(*x.shape)
    backend.kernels.normalize_rows(x, out, backend.empty(len(x)))
    return out


def centered(backend: Backend, x: Tensor) -> Tensor:
    """In place."""
    mean = (backend.kernels.column_sums(x) / len(x)).to(x.dtype)
    backend.kernels.combine(x, x, 1.0, mean.expand(x.shape), -1.0)
    return x


def _leading_directions(x: Operator, count: int, generator: np.random.Generator) -> Tensor:
    """Randomised subspace iteration for the right singular vectors."""
    backend, transposed = x.backend, x.transposed()
    basis = backend.tensor(generator.standard_normal((x.shape[1], count), np.float32))
    for _ in range(_POWER_ITERATIONS):
        image = Dense(backend, transposed @ (x @ basis))
        values, vectors = principal_axes(image, count)
        kept = values > 1e-6 * values[0]
        basis = image @ (vectors * torch.where(kept, values.rsqrt(), 0.0)).to(backend.dtype)
    return basis

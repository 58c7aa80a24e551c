"""Seeded inputs, and the comparison of an operation with its dense reference."""

import os
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import strategies as st

import fastgc
from fastgc_kernels import reference

# The largest error allowed, as a share of the largest expected value.
TOLERANCE = {torch.float64: 1e-8, torch.float32: 2e-5}

# Where Triton's kernels run, and the marker of the tests that run them.
INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
TRITON_DEVICE = "cpu" if INTERPRETED else "cuda"
on_triton = pytest.mark.emulated if INTERPRETED else pytest.mark.gpu

GRAPH_KINDS = [
    "plain",
    "weighted",
    "messy",
    "edgeless",
    "star",
    "dense",
    "complete",
    "cliques",
    "weighted_cliques",
]

graph_kinds = st.sampled_from(GRAPH_KINDS)
row_counts = st.integers(1, 90)
widths = st.integers(1, 40)


def big(*values):
    """A case that is large enough to be threaded."""
    return pytest.param(*values, marks=pytest.mark.big)


def sampled(*values):
    """A case that Triton's interpreter runs too."""
    return pytest.param(*values, marks=pytest.mark.sampled)


# Rows and columns on both sides of vector widths and tile edges.
SHAPES = [(1, 1), (1, 10), (2, 3), (5, 300), (33, 1), (64, 64), (130, 100), (97, 131)]
SHAPES += [sampled(65, 17), big(517, 10), big(517, 300)]


def randn(*shapes, seed=0):
    """One float64 tensor of normal values for each shape."""
    rng = np.random.default_rng(seed)
    return [torch.tensor(rng.standard_normal(shape)) for shape in shapes]


def related_views(n, d, count=2):
    """Views whose rows share a few directions, so that cosines spread from -1 to 1."""
    factors, mixing, *noises = randn((n, 3), (3, d), *[(n, d)] * count)
    return [factors @ mixing + noise / 2 for noise in noises]


def make_graph(kind, n, degree=6):
    """An adjacency as a caller might hold it. Only "messy" breaks the rules of a Graph."""
    rng = np.random.default_rng(n)
    if kind in ("cliques", "weighted_cliques"):
        groups = np.eye(6)[rng.integers(6, size=n), :5]  # The sixth group is left isolated.
        groups[::7, 0] = 1
        # With a weight other than the self loop's, the rows of a clique are no longer equal.
        matrix = (groups @ groups.T > 0) * (1.0 if kind == "cliques" else 2.5)
    elif kind == "star":
        matrix = np.zeros((n, n))
        matrix[n // 2] = 1
    else:
        share = {"edgeless": 0, "dense": 0.4, "complete": 1}.get(kind, min(degree / n, 0.5))
        matrix = (rng.random((n, n)) < share) * 1.0
    if kind in ("weighted", "messy"):
        matrix *= rng.uniform(0.1, 3, (n, n))
    if kind == "messy":
        np.fill_diagonal(matrix, rng.integers(3, size=n))
        matrix[::5] = matrix[:, ::5] = 0
        return sp.csr_array(matrix)
    upper = np.triu(np.maximum(matrix, matrix.T) if kind == "star" else matrix, 1)
    return sp.csr_array(upper + upper.T)


def dense_adjacency(matrix):
    """What the references take: the larger of two weights, and no self loops."""
    dense = torch.tensor(matrix.toarray(), dtype=torch.float64)
    return torch.maximum(dense, dense.T).fill_diagonal_(0)


def edge_index(matrix):
    return torch.tensor(np.array(matrix.tocoo().coords), dtype=torch.int64)


def _split_entries(matrix):
    """The same matrix with unsorted rows, in which every entry is stored as two halves."""
    coo = matrix.tocoo()
    entries = np.tile(np.arange(coo.nnz)[::-1], 2)
    entries = entries[np.argsort(coo.row[entries], kind="stable")]
    return sp.csr_array((coo.data[entries] / 2, coo.col[entries], 2 * matrix.indptr), coo.shape)


def _wide_indices(matrix):
    wide = matrix.copy()
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    return wide


def _torch_coo(matrix):
    values = torch.tensor(matrix.tocoo().data)
    return torch.sparse_coo_tensor(edge_index(matrix), values, matrix.shape, check_invariants=True)


# Each turns a CSR array into another form of the same matrix.
SPARSE_FORMS = {
    **{name: partial(sp.csr_array.asformat, format=name) for name in ("csr", "csc", "coo", "lil")},
    "dok": sp.dok_array,
    "bsr": sp.bsr_array,
    "csr_matrix": sp.csr_matrix,
    "int64_indices": _wide_indices,
    "csr_repeats": _split_entries,
    "coo_repeats": lambda matrix: _split_entries(matrix).tocoo(),
    "torch_coo": lambda matrix: _torch_coo(matrix).coalesce(),
    "torch_coo_repeats": lambda matrix: _torch_coo(_split_entries(matrix)),
    "torch_csr": lambda matrix: _torch_coo(matrix).to_sparse_csr(),
    "torch_csc": lambda matrix: _torch_coo(matrix).to_sparse_csc(),
}


def assert_close(actual, expected, condition=1, what="the result"):
    """Compare with a float64 result. `condition` is how much the problem magnifies rounding.

    It applies to float32 alone: float64 has digits to spare.
    """
    assert actual.shape == expected.shape, f"{what} has shape {actual.shape}, not {expected.shape}"
    if not expected.numel():
        return
    tolerance = TOLERANCE[actual.dtype] * (condition if actual.dtype == torch.float32 else 1)
    actual, expected = actual.detach().cpu().double(), expected.detach().cpu()
    scale = expected.abs().max().item()
    # What is zero on paper has no scale of its own, so that of the inputs stands in.
    error = (actual - expected).abs().max().item() / (scale if scale > 1e-13 else 1)
    assert error <= tolerance, f"{what} is off by {error:.2e} of its scale, above {tolerance:.0e}"


@dataclass(frozen=True)
class Backend:
    """`fastgc.ops` with its backend chosen, and the device on which that takes its tensors."""

    name: str
    device: str

    def __getattr__(self, operation):
        if operation.startswith("_") or operation not in reference.__all__:
            raise AttributeError(operation)
        return partial(getattr(fastgc.ops, operation), backend=self.name)

    def place(self, tensor, dtype=None):
        return tensor.detach().to(self.device, dtype, copy=True)

    def randn(self, *shapes):
        return [self.place(tensor) for tensor in randn(*shapes)]


def _is_input(value):
    dense = isinstance(value, torch.Tensor) and value.layout == torch.strided
    return dense and value.is_floating_point()


class Call:
    """One call of an operation, which can be run on a backend or on the reference.

    Its inputs are the dense float tensors among the positional arguments, lists included.
    """

    def __init__(self, operation, *arguments, **options):
        self.operation, self.arguments, self.options = operation, arguments, options
        groups = [each if isinstance(each, list) else [each] for each in arguments]
        self.inputs = [each for group in groups for each in group if _is_input(each)]

    def but(self, **options):
        return Call(self.operation, *self.arguments, **self.options | options)

    def with_matrix(self, matrix, **options):
        """The same call with its sparse argument replaced."""
        arguments = [matrix if sp.issparse(each) else each for each in self.arguments]
        return Call(self.operation, *arguments, **self.options | options)

    def leaves(self, ops, dtype=torch.float64):
        """Copies of the inputs that a backend takes, and that need gradients."""
        return [ops.place(each, dtype).requires_grad_() for each in self.inputs]

    def run(self, ops, inputs=None):
        arguments = self._bind(self.leaves(ops) if inputs is None else inputs)
        return getattr(ops, self.operation)(*arguments, **self.options)

    def outcome(self, ops, inputs=None):
        """The value, then the gradient of each input that needs one."""
        inputs = self.leaves(ops) if inputs is None else inputs
        return with_gradients(self.run(ops, inputs), inputs)

    def expected(self, inputs=None):
        """The reference's outcome in float64, from the very values that the inputs hold."""
        if inputs is None:
            inputs = [each.detach().requires_grad_() for each in self.inputs]
        inputs = [x.detach().cpu().double().requires_grad_(x.requires_grad) for x in inputs]
        arguments = [self._densify(each) for each in self._bind(inputs)]
        options = {name: value for name, value in self.options.items() if name != "route"}
        return with_gradients(getattr(reference, self.operation)(*arguments, **options), inputs)

    def check(self, ops, dtype=torch.float64, *, inputs=None, condition=1):
        """Assert that the value and every gradient are the reference's."""
        inputs = self.leaves(ops, dtype) if inputs is None else inputs
        outcome = self.outcome(ops, inputs)
        assert (outcome[0].dtype, outcome[0].device) == (inputs[0].dtype, inputs[0].device)
        assert_outcome(outcome, self.expected(inputs), condition)

    def _bind(self, inputs):
        remaining = iter(inputs)

        def swap(value):
            if isinstance(value, list):
                return [swap(each) for each in value]
            return next(remaining) if _is_input(value) else value

        return swap(list(self.arguments))

    def _densify(self, value):
        if not sp.issparse(value):
            return value
        if self.operation in ("spmm", "cosine_error"):
            return torch.tensor(value.toarray(), dtype=torch.float64)
        return dense_adjacency(value)


def with_gradients(value, inputs, **options):
    """The value, then its gradients under a fixed upstream gradient that is not 1."""
    wanted = [each for each in inputs if each.requires_grad]
    # Rounded to float32, so that both precisions get the same one.
    upstream = (randn(value.shape, seed=1)[0] - 2).float().to(value)
    return [value, *(torch.autograd.grad(value, wanted, upstream, **options) if wanted else [])]


def assert_outcome(actual, expected, condition=1):
    for place, (one, other) in enumerate(zip(actual, expected, strict=True)):
        assert_close(one, other, condition, f"gradient {place}" if place else "the value")


def assert_identical(actual, expected):
    for one, other in zip(actual, expected, strict=True):
        torch.testing.assert_close(one, other, rtol=0, atol=0)


def check_with_zeros(call, ops, dtype, axis=0):
    """Check a call in whose inputs some rows (or columns) are zero, and so have clamped norms."""
    inputs = call.leaves(ops, dtype)
    actual, expected = call.outcome(ops, inputs), call.expected(inputs)
    assert_close(actual[0], expected[0])
    for tensor, gradient, wanted in zip(inputs, actual[1:], expected[1:], strict=True):
        assert gradient.isfinite().all(), "a gradient is not finite"
        # The gradient at a clamped norm is near 1e12, and would hide every other error.
        kept = tensor.detach().cpu().movedim(axis, 0).any(dim=1)
        assert_close(gradient.cpu().movedim(axis, 0)[kept], wanted.movedim(axis, 0)[kept])


def refuses(cause):
    """Expect a ValueError or TypeError whose message matches `cause`, in any case."""
    return pytest.raises((ValueError, TypeError), match=f"(?i){cause}")

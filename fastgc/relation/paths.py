"""A relation that is a product of sparse factors: two-mode data and meta-paths."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastgc.matrices import as_sparse, check_weights, narrow_indices
from fastgc.relation.base import Relation, is_plain
from fastgc_kernels.cpu.undirected import Rows

Chain = Sequence[sp.csr_array]

_BLOCK_ENTRIES = 1 << 22
# Rows are expanded to be measured until they have cost this many entries.
_SAMPLE_ENTRIES, _LEAST_SAMPLE = 1 << 22, 32
# Products take the diagonal off in float32, which would drown links that are fainter beside it.
_FAINTEST_SHARE = 1e-5


def two_mode(incidence: Any, name: str = "incidence") -> "Paths":
    """Link the rows of a matrix, such as customers, through the columns that they share.

    With B the matrix and s its column sums, the weight between two rows is Σ_k B_ik·B_jk / s_k,
    so that a popular item counts for less. `name` stands for the matrix in messages.
    """
    factor = _own_factor(incidence, name)
    shared = np.bincount(factor.indices, minlength=factor.shape[1]) > 1
    factor = factor[:, np.flatnonzero(shared)]  # The rest link nobody.
    factor.data /= np.sqrt(factor.sum(0))[factor.indices]
    return _from_symmetric([factor, factor.T.tocsr()])


def meta_path(steps: Sequence[Any], name: str = "meta-path") -> "Paths":
    """Link two nodes by the total weight of the paths between them: the product of `steps`.

    Unless the steps read the same backwards, the two directions are averaged.
    """
    chain = [_own_factor(step, f"step {n} of {name}") for n, step in enumerate(steps, start=1)]
    if len(chain) < 2 or any(a.shape[1] != b.shape[0] for a, b in pairwise([*chain, chain[0]])):
        raise ValueError(
            f"{name} has steps of the shapes {[each.shape for each in chain]}. Give two or more, "
            "each starting where the one before ends, and the last ending where the first starts."
        )
    pairs = list(zip(chain, _transposed(chain), strict=True))
    if any(a.shape != b.shape or (a != b).nnz for a, b in pairs):
        middle = [sp.block_diag(pair, "csr") for pair in pairs[1:-1]]
        chain = [sp.hstack(pairs[0], "csr") / 2, *middle, sp.vstack(pairs[-1], "csr")]
    return _from_symmetric(_shortened(chain))


class _Sizes(NamedTuple):
    n_edges: int
    squared_degrees: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Paths(Relation):
    """The product of `factors`, which is symmetric, less its diagonal. It is never stored."""

    factors: tuple[sp.csr_array, ...]
    diagonal: np.ndarray

    def __post_init__(self) -> None:
        self.lock()

    @property
    def is_estimated(self) -> bool:
        return len(self._sample) < int(np.count_nonzero(self.degrees))

    @property
    def n_edges(self) -> int:
        return self._sizes.n_edges

    @cached_property
    def n_neighborhoods(self) -> int:
        first = self.factors[0]
        return len(np.unique(first @ np.random.default_rng(0).random(first.shape[1])))

    @cached_property
    def degrees(self) -> np.ndarray:
        return (_row_sums(self.factors) - self.diagonal).clip(min=0)

    @property
    def squared_degrees(self) -> np.ndarray:
        return self._sizes.squared_degrees

    def device_bytes(self, float_bytes: int) -> int:
        return sum(each.nnz * (each.indices.itemsize + float_bytes) for each in self.factors)

    def inner_weights(self, groups: np.ndarray) -> np.ndarray:
        members = sp.eye_array(groups.max() + 1, format="csr")[groups]
        inside = _diagonal(_shortened([members.T.tocsr(), *self.factors, members]))
        return (inside - np.bincount(groups, self.diagonal)).clip(min=0)

    def steps_from(self, nodes: np.ndarray) -> tuple[list[Rows], np.ndarray]:
        return [Rows(each.indptr, each.indices, each.data) for each in self.factors], nodes

    def in_plain_units(self) -> "Paths":
        largest = np.array([each.data.max(initial=0) for each in self.factors])
        if not largest.all() or all(map(is_plain, [*largest, largest.prod()])):
            return self
        factors = tuple(each / unit for each, unit in zip(self.factors, largest, strict=True))
        return Paths(factors, self.diagonal / largest.prod())

    def to_scipy(self) -> sp.csr_array:
        return self._rows(np.arange(self.n_nodes)).sorted_indices()

    def __repr__(self) -> str:
        sizes = " × ".join(f"{each.shape[1]:,}" for each in self.factors[:-1])
        return f"Paths({self.n_nodes:,} nodes, linked through {sizes} others)"

    def _rows(self, nodes: np.ndarray) -> sp.csr_array:
        rows = _product(self.factors, nodes)
        rows.data[rows.indices == np.repeat(nodes, np.diff(rows.indptr))] = 0
        rows.eliminate_zeros()
        return rows

    @cached_property
    def _costs(self) -> np.ndarray:
        return _costs(self.factors)

    @cached_property
    def _sample(self) -> np.ndarray:
        """The linked nodes or, if too many, some from every part of the range of degrees."""
        linked = np.flatnonzero(self.degrees)
        count = max(_LEAST_SAMPLE, len(linked) * _SAMPLE_ENTRIES / max(self._costs.sum(), 1))
        if count >= len(linked):
            return linked
        places = (np.arange(int(count)) + 0.5) * (len(linked) / int(count))
        return linked[np.argsort(self.degrees[linked], kind="stable")[places.astype(int)]]

    @cached_property
    def _sizes(self) -> _Sizes:
        """Measured on the sample. Other rows follow bounds that need no expansion, to scale."""
        sample, linked = self._sample, self.degrees > 0
        counts = np.minimum(self._costs, self.n_nodes) * linked
        squares = _row_sums([each.power(2) for each in self.factors]) * linked
        measured = np.zeros((2, len(sample)))
        for block in _blocks(self._costs[sample]):
            rows = self._rows(sample[block])
            measured[:, block] = np.diff(rows.indptr), rows.power(2).sum(1)
        for bounds, exact in zip((counts, squares), measured, strict=True):
            bounds *= exact.sum() / (bounds[sample].sum() or 1)
            bounds[sample] = exact
        return _Sizes(round(counts.clip(max=self.n_nodes - 1).sum() / 2), squares)


def _own_factor(matrix: Any, name: str) -> sp.csr_array:
    checked = as_sparse(matrix, name)
    check_weights(checked, name)
    # Repeats of True merge, and other repeats add up without wrapping.
    factor = sp.csr_array(checked.astype(bool if checked.dtype == bool else np.float64))
    factor.sum_duplicates()
    factor.eliminate_zeros()
    return factor.astype(np.float64, copy=False)


def _from_symmetric(chain: Chain) -> Paths:
    """Isolate the nodes whose paths all return to them, but for rounding."""
    diagonal = _diagonal(chain)
    while True:
        totals = _row_sums(chain)
        if not np.isfinite(totals).all():
            raise ValueError("The weights of the paths add up to inf. Scale the matrices down.")
        linked = totals - diagonal > _FAINTEST_SHARE * totals
        if not diagonal[~linked].any():
            return Paths(tuple(narrow_indices(each.sorted_indices()) for each in chain), diagonal)
        keep = sp.diags_array(linked.astype(np.float64), format="csr")
        chain, diagonal = [keep @ chain[0], *chain[1:-1], chain[-1] @ keep], diagonal * linked


def _transposed(chain: Chain) -> Chain:
    return [each.T.tocsr() for each in reversed(chain)]


def _shortened(chain: Chain) -> Chain:
    """The same product, in which two factors become one wherever that is sure to be smaller."""
    for place, (a, b) in enumerate(pairwise(chain)):
        most = min(a.shape[0] * b.shape[1], np.diff(b.indptr)[a.indices].sum())
        if len(chain) > 2 and most <= a.nnz + b.nnz:
            return _shortened([*chain[:place], a @ b, *chain[place + 2 :]])
    return chain


def _row_sums(chain: Chain) -> np.ndarray:
    return reduce(lambda x, factor: factor @ x, reversed(chain), np.ones(chain[-1].shape[1]))


def _costs(chain: Chain) -> np.ndarray:
    """A bound on the work of expanding each row of the product: the number of its paths."""
    patterns = [sp.csr_array((np.ones(f.nnz), f.indices, f.indptr), f.shape) for f in chain]
    return np.minimum(_row_sums(patterns), sum(each.nnz for each in chain))


def _blocks(costs: np.ndarray) -> Iterator[slice]:
    totals = costs.cumsum()
    cuts = np.searchsorted(totals, np.arange(_BLOCK_ENTRIES, costs.sum(), _BLOCK_ENTRIES))
    return (slice(*ends) for ends in pairwise(np.unique([0, *cuts, len(costs)])))


def _product(chain: Chain, rows: np.ndarray | slice) -> sp.csr_array:
    return reduce(operator.matmul, chain[1:], chain[0][rows])


def _diagonal(chain: Chain) -> np.ndarray:
    """Where the paths from both ends meet, at the step that they reach most cheaply."""
    backwards = _transposed(chain)
    halves = [(chain[:cut], backwards[: len(chain) - cut]) for cut in range(1, len(chain))]
    options = [(_costs(left) + _costs(right), left, right) for left, right in halves]
    costs, left, right = min(options, key=lambda option: option[0].sum())
    diagonal = np.zeros(len(costs))
    for block in _blocks(costs):
        diagonal[block] = _product(left, block).multiply(_product(right, block)).sum(1)
    return diagonal

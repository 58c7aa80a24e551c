"""The changes of a graph that SCGC's paper compares its own augmentation with (Table VII)."""

import math
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch

from fastgc.models.problem import Problem
from fastgc.models.start import mixed_filter
from fastgc.operators import Operator, Polynomial
from fastgc.relation import Relation

AUGMENTATIONS = ("none", "drop_edges", "add_edges", "diffusion")
_SHARE_OF_EDGES = 0.1
_TELEPORT = 0.2


def augmented_hop(problem: Problem, augmentation: str) -> Operator:
    """H over the changed graph, or the diffusion α(I − (1 − α)H)⁻¹ that takes its place."""
    if change := {"drop_edges": drop_edges, "add_edges": add_edges}.get(augmentation):
        relations = [change(each, problem.generator) for each in problem.relations]
        problem = replace(problem, relations=relations)
    hop = mixed_filter(problem, "normalized", "one")
    if augmentation != "diffusion":
        return hop
    terms = math.ceil(math.log(torch.finfo(problem.backend.dtype).eps, 1 - _TELEPORT))
    return Polynomial(hop, [_TELEPORT * (1 - _TELEPORT) ** term for term in range(terms)])


def drop_edges(relation: Relation, generator: np.random.Generator) -> Relation:
    lower = sp.tril(relation.to_scipy(), format="csr")
    count = round(_SHARE_OF_EDGES * lower.nnz)
    lower.data[generator.choice(lower.nnz, count, replace=False)] = 0
    return Relation.from_matrix(lower)


def add_edges(relation: Relation, generator: np.random.Generator) -> Relation:
    """Link pairs that are drawn evenly from the unlinked ones, with the mean weight of an edge."""
    lower, size = sp.tril(relation.to_scipy(), format="coo"), relation.n_nodes
    unlinked = math.comb(size, 2) - lower.nnz
    count = min(round(_SHARE_OF_EDGES * lower.nnz), unlinked)
    if not count:
        return relation
    # The pair (i, j) with j < i has the number firsts[i] + j.
    firsts = np.arange(size) * np.arange(-1, size - 1) // 2
    unlinked_before = np.sort(firsts[lower.row] + lower.col) - np.arange(lower.nnz)
    ranks = generator.choice(unlinked, count, replace=False)
    pairs = ranks + np.searchsorted(unlinked_before, ranks, "right")
    rows = np.searchsorted(firsts, pairs, "right") - 1
    weights = np.full(count, lower.data.mean())
    added = sp.coo_array((weights, (rows, pairs - firsts[rows])), lower.shape)
    return Relation.from_matrix(lower + added)

"""The papers' formulas, dense and literal: the oracle that every backend is tested against.

They are plain torch, so autograd gives their gradients. They check nothing and hold n × n
matrices. `adjacency` is always dense and symmetric, with a zero diagonal.
"""

from fastgc_kernels.reference.barlow_twins import barlow_twins
from fastgc_kernels.reference.cluster_kl import cluster_kl, target_distribution
from fastgc_kernels.reference.cosine_error import cosine_error
from fastgc_kernels.reference.cross_correlation import cross_correlation
from fastgc_kernels.reference.info_nce import info_nce
from fastgc_kernels.reference.kmeans import kmeans
from fastgc_kernels.reference.learned_filter import filter_matrix, learned_filter
from fastgc_kernels.reference.learned_filter_tiles import learned_filter_tiles
from fastgc_kernels.reference.neighbor_loss import neighbor_loss
from fastgc_kernels.reference.pair_logsumexp import pair_logsumexp
from fastgc_kernels.reference.propagate import propagate
from fastgc_kernels.reference.soft_assign import soft_assign
from fastgc_kernels.reference.spmm import spmm

__all__ = [
    "barlow_twins",
    "cluster_kl",
    "cosine_error",
    "cross_correlation",
    "filter_matrix",
    "info_nce",
    "kmeans",
    "learned_filter",
    "learned_filter_tiles",
    "neighbor_loss",
    "pair_logsumexp",
    "propagate",
    "soft_assign",
    "spmm",
    "target_distribution",
]

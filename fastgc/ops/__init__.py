"""Differentiable operations on torch tensors, for use in any training code."""

from fastgc.ops.barlow_twins import barlow_twins
from fastgc.ops.cluster_kl import cluster_kl
from fastgc.ops.cosine_error import cosine_error
from fastgc.ops.cross_correlation import cross_correlation
from fastgc.ops.info_nce import info_nce
from fastgc.ops.kmeans import kmeans
from fastgc.ops.learned_filter import learned_filter, learned_filter_tiles
from fastgc.ops.neighbor_loss import neighbor_loss
from fastgc.ops.pair_logsumexp import pair_logsumexp
from fastgc.ops.propagate import propagate
from fastgc.ops.soft_assign import soft_assign
from fastgc.ops.spmm import spmm

__all__ = [
    "barlow_twins",
    "cluster_kl",
    "cosine_error",
    "cross_correlation",
    "info_nce",
    "kmeans",
    "learned_filter",
    "learned_filter_tiles",
    "neighbor_loss",
    "pair_logsumexp",
    "propagate",
    "soft_assign",
    "spmm",
]

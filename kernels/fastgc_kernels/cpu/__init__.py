"""Numba kernels. They take CPU tensors whose columns are adjacent, and check nothing."""

from fastgc_kernels.cpu.adam import adam
from fastgc_kernels.cpu.cosine_error import cosine_error
from fastgc_kernels.cpu.cross_correlation import cross_moments, cross_moments_backward
from fastgc_kernels.cpu.kmeans import kmeans_assign, kmeans_pack, kmeans_seed
from fastgc_kernels.cpu.matmul import gram, matmul
from fastgc_kernels.cpu.pair_sweep import pair_sweep
from fastgc_kernels.cpu.rows import (
    column_sums,
    combine,
    inner,
    normalize_rows,
    normalize_rows_backward,
    row_dots,
)
from fastgc_kernels.cpu.soft_assign import cluster_kl, soft_assign, soft_assign_backward
from fastgc_kernels.cpu.spmm import spmm

__all__ = [
    "adam",
    "cluster_kl",
    "column_sums",
    "combine",
    "cosine_error",
    "cross_moments",
    "cross_moments_backward",
    "gram",
    "inner",
    "kmeans_assign",
    "kmeans_pack",
    "kmeans_seed",
    "matmul",
    "normalize_rows",
    "normalize_rows_backward",
    "pair_sweep",
    "row_dots",
    "soft_assign",
    "soft_assign_backward",
    "spmm",
]

"""Triton kernels, whose contracts are those of `fastgc_kernels.cpu`. They check nothing.

None waits for the device, so all can be captured in a CUDA graph. None uses atomics, so results
repeat bit for bit.
"""

from fastgc_kernels.triton.adam import adam
from fastgc_kernels.triton.cosine_error import cosine_error
from fastgc_kernels.triton.cross_correlation import cross_moments, cross_moments_backward
from fastgc_kernels.triton.kmeans import kmeans_assign, kmeans_pack, kmeans_seed
from fastgc_kernels.triton.matmul import gram, matmul
from fastgc_kernels.triton.pair_sweep import pair_sweep
from fastgc_kernels.triton.rows import (
    column_sums,
    combine,
    inner,
    normalize_rows,
    normalize_rows_backward,
    row_dots,
)
from fastgc_kernels.triton.soft_assign import cluster_kl, soft_assign, soft_assign_backward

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
]

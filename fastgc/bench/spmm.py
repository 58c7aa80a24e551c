"""The sparse product, beside SciPy, torch, MKL and cuSPARSE."""

import os
import warnings
from functools import cache, partial
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from fastgc import ops
from fastgc.bench import cusparse
from fastgc.bench.case import Call, Contest, Prepare, Setup
from fastgc.graph import Graph
from fastgc.io.formats import load_matrix
from fastgc.matrices import as_matrix, check_finite


def spmm_contest(
    setup: Setup, matrix: Any, width: int, index_type: torch.dtype | None = None
) -> Contest:
    """`matrix @ x` in float32, for any SciPy sparse matrix. `index_type` is for its torch form."""
    (rows, columns), device = matrix.shape, setup.device
    (x,) = setup.random((columns, width))
    vector_or_x = x[:, 0] if width == 1 else x  # Peers have quicker routines for a vector.

    as_torch = partial(torch_csr, matrix, device, index_type)

    def new_out() -> Tensor:
        return x.new_zeros(rows, width)

    def with_torch_matrix() -> Call:
        return partial(ops.spmm, as_torch(), x, new_out())

    def with_addmm() -> Call:
        out = new_out()
        return partial(torch.addmm, out, as_torch(), x, beta=0, out=out)

    def with_mkl() -> Call:
        multiply, dense = _mkl().dot_product_mkl, vector_or_x.numpy()
        out = new_out().numpy().reshape(rows, *dense.shape[1:])
        return partial(multiply, scipy_csr(matrix), dense, out=out, out_scalar=0.0)

    def with_cusparse(algorithm: str) -> Call:
        csr, out = torch_csr(matrix, device, torch.int32), new_out()
        multiply = cusparse.prepare(algorithm, csr, x, out)
        return lambda: (multiply(), csr, out)[-1]  # cuSPARSE holds bare pointers into `csr`.

    ours: dict[str, Prepare] = {"fastgc, torch matrix": with_torch_matrix}
    peers: dict[str, Prepare] = {
        "torch @": lambda: partial(torch.matmul, as_torch(), vector_or_x),
        "torch.addmm": with_addmm,
    }
    if device == "cuda":
        peers |= {f"cuSPARSE {key}": partial(with_cusparse, key) for key in cusparse.ALGORITHMS}
    else:
        ours["fastgc, SciPy matrix"] = lambda: partial(ops.spmm, scipy_csr(matrix), x, new_out())
        peers |= {
            "torch.sparse.mm": lambda: partial(torch.sparse.mm, as_torch(), x, "sum"),
            "SciPy": lambda: partial(scipy_csr(matrix).__matmul__, vector_or_x.numpy()),
            "MKL": with_mkl,
        }
    return Contest(
        ours,
        peers,
        tolerance=1e-4,
        facts={"rows": rows, "columns": columns, "entries": int(matrix.nnz), "width": width},
        bytes=8 * matrix.nnz + 4 * rows + 4 * (rows + columns) * width,
        flops=2 * matrix.nnz * width,
    )


def read_matrix(path: Path) -> Any:
    """A Matrix Market, npz or npy file, neither made symmetric nor changed in any other way."""
    matrix = sp.csr_array(as_matrix(load_matrix(path), path.name))
    check_finite(matrix, path.name, "Replace those entries.")
    return matrix


def weighted_edges(graph: Graph) -> sp.csr_array:
    """With random weights, so that no side gains by leaving out ones."""
    (relation,) = graph.relations.values()
    matrix = relation.to_scipy()
    matrix.data = np.random.default_rng(0).random(matrix.nnz, np.float32)
    return matrix


def scipy_csr(matrix: Any) -> sp.csr_array:
    """A float32 copy with sorted rows and the narrowest indices, which suits every peer best."""
    csr = sp.csr_array(matrix, dtype=np.float32, copy=True)
    csr.sum_duplicates()
    index_type = sp.get_index_dtype(maxval=max(csr.nnz, *csr.shape))
    csr.indptr, csr.indices = csr.indptr.astype(index_type), csr.indices.astype(index_type)
    return csr


def torch_csr(matrix: Any, device: str, index_type: torch.dtype | None = None) -> Tensor:
    csr = scipy_csr(matrix)
    indptr, indices = (
        torch.as_tensor(each, dtype=index_type) for each in (csr.indptr, csr.indices)
    )
    with warnings.catch_warnings(action="ignore"):  # Sparse tensors announce that they are in beta.
        values = torch.from_numpy(csr.data)
        return torch.sparse_csr_tensor(indptr, indices, values, csr.shape).to(device)


@cache
def _mkl() -> Any:
    """pip puts MKL where the loader does not look. It shares torch's OpenMP, as two would clash."""
    packages = metadata.distributions(name="mkl")
    for file in (file for package in packages for file in package.files or ()):
        if "mkl_rt" in file.name:
            os.environ.setdefault("MKL_RT", str(file.locate()))
    os.environ.setdefault("MKL_THREADING_LAYER", "GNU")
    return import_module("sparse_dot_mkl")

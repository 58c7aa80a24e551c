"""The sparse-dense product and the filter step on a GPU, by the kernels of `spmm.cu`.

It takes CUDA tensors whose columns are adjacent, checks nothing, and never waits for the device.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from fastgc_kernels.arguments import Csr
from fastgc_kernels.cuda.launch import Kernel, describe, launch
from fastgc_kernels.cuda.spmm_plan import THREADS, ceil_div, plan

PRODUCT = np.dtype(
    [
        (name, np.float64 if name in ("alpha", "beta") else np.int64)
        for name in (
            *("indptr", "indices", "values", "row_scale", "column_scale", "own_scale"),
            *("x", "x_stride", "own", "own_stride", "addend", "addend_stride", "out", "out_stride"),
            *("alpha", "beta", "n_rows", "width", "closing_terms"),
            *("lanes", "n_shares", "share_terms", "carries", "carry_rows"),
        )
    ]
)
"""The struct that both kernels take."""
REAL_TYPES = {torch.float32: "float", torch.float64: "double"}
INDEX_TYPES = {torch.int32: "int", torch.int64: "long long"}
VECTOR_SIZES = {torch.float32: (4, 2, 1), torch.float64: (2, 1)}


def spmm(
    matrix: Csr,
    x: Tensor,
    out: Tensor,
    alpha: float = 1.0,
    addend: Tensor | None = None,
    beta: float = 1.0,
    *,
    row_scale: Tensor | None = None,
    column_scale: Tensor | None = None,
    own: Tensor | None = None,
    own_scale: Tensor | None = None,
) -> None:
    """out = alpha·(row_scale ∘ matrix @ (column_scale ∘ x) + own_scale ∘ own) + beta·addend.

    The scales multiply rows. `addend` may be `out`; `x` may not.
    """
    (n_rows, width), device = out.shape, out.device
    if not n_rows or not width:
        return
    if own_scale is None:
        own = None
    sources = [each for each in (x, own, addend) if each is not None]
    vector_size = _vector_size(sources)
    closing_terms = max(1, len(sources) - 1)
    n_terms = matrix.indices.shape[0] + closing_terms * n_rows
    cut = plan(describe(device), n_terms, (x.shape[0], width), x.element_size(), vector_size)

    # torch's allocator gives these only to later work on this stream, so they may be dropped early.
    carries = out.new_empty(cut.n_shares, width) if cut.cuts_rows else None
    carry_rows = matrix.indptr.new_empty(cut.n_shares) if cut.cuts_rows else None
    arrays = matrix.indptr, matrix.indices, matrix.values, row_scale, column_scale, own_scale
    adjacent = [None if each is None else each.contiguous() for each in arrays]
    fields = (
        *map(_address, adjacent),
        *(part for each in (x, own, addend, out) for part in _address_and_stride(each)),
        *(alpha, beta, n_rows, width, closing_terms),
        *(cut.lanes, cut.n_shares, cut.share_terms, _address(carries), _address(carry_rows)),
    )
    product = np.array([fields], PRODUCT)
    sum_shares, add_carries = kernels(x.dtype, matrix.indices.dtype, vector_size)
    launch(sum_shares, device, cut.n_shares * cut.n_panels, THREADS, product)
    if cut.cuts_rows:
        launch(add_carries, device, ceil_div(cut.n_shares * width, THREADS), THREADS, product)


@cache
def kernels(real: torch.dtype, index: torch.dtype, vector_size: int) -> tuple[Kernel, Kernel]:
    types = f"{REAL_TYPES[real]}, {INDEX_TYPES[index]}"
    return (
        Kernel("spmm.cu", f"sum_shares<{types}, {vector_size}>"),
        Kernel("spmm.cu", f"add_carries<{types}>"),
    )


def _vector_size(sources: list[Tensor]) -> int:
    """The most values that one load can take from every source."""
    sizes = VECTOR_SIZES[sources[0].dtype]
    return next(size for size in sizes if all(_loads_by(size, each) for each in sources))


def _loads_by(size: int, source: Tensor) -> bool:
    (n_rows, width), stride, value_bytes = source.shape, source.stride(0), source.element_size()
    if size >= 2 * width or stride % size or source.data_ptr() % (size * value_bytes):
        return False
    if width % size == 0:
        return True
    # A row's last vector takes in some padding, which the last row must have too.
    reach = int(source.storage_offset()) + (n_rows - 1) * stride + ceil_div(width, size) * size
    return reach * value_bytes <= source.untyped_storage().nbytes()


def _address(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()


def _address_and_stride(tensor: Tensor | None) -> tuple[int, int]:
    return (0, 0) if tensor is None else (tensor.data_ptr(), tensor.stride(0))

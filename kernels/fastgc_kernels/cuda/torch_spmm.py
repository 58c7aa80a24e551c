"""The sparse-dense product and the filter step on torch's own sparse product, for any device."""

import warnings

import torch
from torch import Tensor

from fastgc_kernels.arguments import Csr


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
    if not out.numel():
        return
    with torch.no_grad():
        result = _product(matrix, x if column_scale is None else column_scale[:, None] * x)
        if row_scale is not None:
            result *= row_scale[:, None]
        if own is not None and own_scale is not None:
            result.addcmul_(own_scale[:, None], own)
        if addend is None:
            torch.mul(result, alpha, out=out)
        else:
            torch.add(result.mul_(alpha), addend, alpha=beta, out=out)


def _product(matrix: Csr, x: Tensor) -> Tensor:
    n_entries = len(matrix.indices)
    if not n_entries:
        return x.new_zeros(matrix.n_rows, x.shape[1])
    # cuSPARSE refuses more entries than cells, which repeats can cause, so add unused columns.
    missing = -(-n_entries // matrix.n_rows) - len(x)
    if missing > 0:
        x = torch.nn.functional.pad(x, (0, 0, 0, missing))
    # torch wants one type for both, and there are usually fewer offsets to convert than indices.
    index_type = matrix.indices.dtype if n_entries < 2**31 else torch.int64
    sparse = torch.sparse_csr_tensor(
        matrix.indptr.to(index_type),
        matrix.indices.to(index_type),
        x.new_ones(n_entries) if matrix.values is None else matrix.values,
        (matrix.n_rows, len(x)),
        device=x.device,
        check_invariants=False,
    )
    return sparse @ x.contiguous()


# torch announces once a process that CSR tensors are in beta. Hearing it out here keeps the
# warning filters, which threads share, untouched during products.
with warnings.catch_warnings(action="ignore", category=UserWarning):
    torch.sparse_csr_tensor([0], [], [], (0, 0), device="cpu", check_invariants=False)

"""The scaled cosine error of a linear decoder (BTGF, Eq. 16 and 17)."""

from torch import Tensor

from fastgc_kernels.reference.common import reduce, unit_rows


def cosine_error(
    x: Tensor, z: Tensor, decoder: Tensor, bias: Tensor | None = None, *, reduction: str = "mean"
) -> Tensor:
    decoded = z @ decoder if bias is None else z @ decoder + bias
    cosines = (unit_rows(x) * unit_rows(decoded)).sum(dim=1)
    return reduce((1 - cosines).square(), reduction)

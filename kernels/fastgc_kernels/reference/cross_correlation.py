"""The matrix M of BTGF's Eq. 3: cosines between columns, or with `center` their correlations."""

from torch import Tensor

from fastgc_kernels.reference.common import unit_rows


def cross_correlation(z1: Tensor, z2: Tensor, center: bool = False) -> Tensor:
    if center:
        z1, z2 = z1 - z1.mean(dim=0), z2 - z2.mean(dim=0)
    return unit_rows(z1.T) @ unit_rows(z2.T).T

"""The estimators."""

from fastgc.models.btgf import BTGF
from fastgc.models.scgc import SCGC

__all__ = ["BTGF", "SCGC"]

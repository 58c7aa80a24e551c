"""The estimators."""

from fastgc.models.btgf import BTGF
from fastgc.models.default.estimator import FastGC, cluster
from fastgc.models.scgc import SCGC

__all__ = ["BTGF", "SCGC", "FastGC", "cluster"]

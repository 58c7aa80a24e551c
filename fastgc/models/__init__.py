"""The estimators."""

from fastgc.models.btgf import BTGF
from fastgc.models.default.estimator import FastGC, cluster
from fastgc.models.saving import load_model as load
from fastgc.models.scgc import SCGC

__all__ = ["BTGF", "SCGC", "FastGC", "cluster", "load"]

"""Fast clustering of attributed graphs, with one relation or several."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastgc import datasets, distributed, io, metrics, ops, plots
    from fastgc.evaluation import evaluate
    from fastgc.graph import Graph
    from fastgc.interop.anndata import cluster_anndata
    from fastgc.io import read
    from fastgc.models import BTGF, SCGC, FastGC, cluster, load
    from fastgc.profiling import profile

__version__ = "0.1.0"
__all__ = [
    "BTGF",
    "SCGC",
    "FastGC",
    "Graph",
    "cluster",
    "cluster_anndata",
    "datasets",
    "distributed",
    "evaluate",
    "io",
    "load",
    "metrics",
    "ops",
    "plots",
    "profile",
    "read",
]

# Names load on first use, because torch and Numba take a second to import.
_HOMES = dict.fromkeys(["BTGF", "SCGC", "FastGC", "cluster", "load"], "models") | {
    "Graph": "graph",
    "cluster_anndata": "interop.anndata",
    "evaluate": "evaluation",
    "profile": "profiling",
    "read": "io",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"fastgc.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"fastgc.{name}")
    raise AttributeError(f"module 'fastgc' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

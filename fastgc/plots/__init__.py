"""Pictures of a clustering, and a report that holds them all.

Each picture is a matplotlib `Figure` that pyplot knows nothing of. matplotlib loads on first use.
"""

from fastgc.plots.adjacency import adjacency
from fastgc.plots.canvas import save
from fastgc.plots.confusion import confusion
from fastgc.plots.curves import score_by_k, training
from fastgc.plots.embedding import embedding
from fastgc.plots.gallery import pictures
from fastgc.plots.marks import Mark, cluster_marks
from fastgc.plots.report import write_report

__all__ = [
    "Mark",
    "adjacency",
    "cluster_marks",
    "confusion",
    "embedding",
    "pictures",
    "save",
    "score_by_k",
    "training",
    "write_report",
]

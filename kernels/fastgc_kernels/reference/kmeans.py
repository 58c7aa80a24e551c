"""Lloyd's algorithm from given centres."""

import torch
from torch import Tensor

from fastgc_kernels.reference.common import squared_distances


def kmeans(x: Tensor, centers: Tensor, max_iter: int = 300) -> tuple[Tensor, Tensor, Tensor]:
    """Labels, centres and inertia, once no label changes. An empty cluster keeps its centre."""
    labels = squared_distances(x, centers).argmin(dim=1)
    for _ in range(max_iter):
        members = [x[labels == cluster] for cluster in range(len(centers))]
        centers = torch.stack(
            [
                rows.mean(dim=0) if len(rows) else center
                for rows, center in zip(members, centers, strict=True)
            ]
        )
        previous, labels = labels, squared_distances(x, centers).argmin(dim=1)
        if torch.equal(labels, previous):
            break
    return labels, centers, (x - centers[labels]).square().sum()

"""Both papers in plain PyTorch, with dense n × n matrices and autograd.

They are the baseline for speed, and the oracle that training is tested against step for step.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn
from torch.nn import functional

from fastgc.graph import Graph
from fastgc.models import BTGF, SCGC
from fastgc.models.btgf_network import LLOYD_STEPS, BTGFSettings
from fastgc.models.scgc_network import SCGCSettings
from fastgc.models.trained import Settings
from fastgc.relation import Relation
from fastgc_kernels import reference


def fit_scgc(graph: Graph, model: SCGC, device: str = "cpu") -> np.ndarray:
    """The labels of a whole fit with `model`'s settings, on a graph with one relation."""
    settings, (relation,) = model.settings(), graph.relations.values()
    if settings.is_ablation:
        raise ValueError("The dense SCGC has no layers, shared_encoders or augmentation to set.")
    assert settings.steps is not None
    looped = looped_adjacency(relation, torch.float32, device)
    smoothed = scgc_features(looped, dense_features(graph, torch.float32, device), settings.steps)
    network = DenseSCGC(smoothed, looped, settings.width(model.n_clusters), settings)
    train(network, settings)
    return _kmeans(network.embed(), model).labels_


def fit_btgf(graph: Graph, model: BTGF, device: str = "cpu") -> np.ndarray:
    """The labels of a whole fit with `model`'s settings."""
    settings, x = model.settings(), dense_features(graph, torch.float32, device)
    views = [btgf_view(relation, x, settings) for relation in graph.relations.values()]
    network = DenseBTGF(views, model.n_clusters, settings)
    if settings.fresh_centers:
        train(network, settings)
        return _kmeans(network.embed(), model).labels_
    parts = [network.embed(), *network.embed().chunk(len(views), 1)]
    for centers, z in zip(network.centers, parts, strict=False):
        centers.data.copy_(torch.from_numpy(_kmeans(z, model).cluster_centers_))
    train(network, settings)
    return torch.cdist(network.embed(), network.centers[0]).argmin(1).cpu().numpy()


def train(network: nn.Module, settings: Settings) -> Tensor:
    """Return each epoch's loss."""
    rates = settings.learning_rate, (0.9, 0.999), 1e-8, settings.weight_decay
    optimizer, losses = torch.optim.Adam(network.parameters(), *rates, fused=True), []
    for _ in range(settings.epochs):
        if not settings.running_sum:
            optimizer.zero_grad()
        loss = network()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.tensor(losses, dtype=torch.float64)


def dense_features(graph: Graph, dtype: torch.dtype, device: str) -> Tensor:
    features = sp.eye_array(graph.n_nodes) if graph.features is None else graph.features
    array = features if isinstance(features, np.ndarray) else features.toarray()
    return torch.tensor(array, dtype=dtype, device=device)


def looped_adjacency(
    relation: Relation, dtype: torch.dtype, device: torch.device | str, keep_loops: bool = False
) -> Tensor:
    looped = relation.to_scipy() + sp.diags_array(1 + keep_loops * relation.diagonal)
    return torch.from_numpy(looped.toarray()).to(device, dtype)


def normalized(looped: Tensor) -> Tensor:
    scale = looped.sum(1).rsqrt()
    return scale[:, None] * looped * scale


def scgc_features(looped: Tensor, x: Tensor, steps: int) -> Tensor:
    hop = normalized(looped)
    for _ in range(steps):
        x = hop @ x
    return x


def btgf_view(relation: Relation, x: Tensor, settings: BTGFSettings) -> Tensor:
    """KX, with K from Woodbury's identity as in Eq. 10, or with one of the fixed filters."""
    if settings.filter == "none":
        return x
    identity = torch.eye(len(x), dtype=x.dtype, device=x.device)
    hop = (
        identity
        + normalized(looped_adjacency(relation, x.dtype, x.device, settings.loops == "on_top"))
    ) / 2
    low_pass, basis = torch.linalg.matrix_power(hop, settings.order), x
    if settings.filter == "low_pass":
        return low_pass @ x
    if settings.filter == "mix_pass":
        return (low_pass + torch.linalg.matrix_power(identity - hop, settings.order)) @ x
    for _ in range(settings.smooth_steps):
        basis = hop @ basis
    gram = basis.T @ basis
    gram.diagonal().add_(settings.gamma)
    return (low_pass + basis @ torch.linalg.solve(gram, basis.T - basis.T @ low_pass)) @ x


class DenseSCGC(nn.Module):
    def __init__(self, x: Tensor, looped: Tensor, width: int, settings: SCGCSettings) -> None:
        super().__init__()
        self.x, self.looped, self.deviation = x, looped, settings.noise
        self.encoders = nn.Linear(x.shape[1], 2 * width, settings.bias, x.device, x.dtype)

    def views(self) -> list[Tensor]:
        return [functional.normalize(half) for half in self.encoders(self.x).chunk(2, 1)]

    def noise(self, like: Tensor) -> Tensor:
        return torch.randn_like(like)

    def forward(self) -> Tensor:
        z1, z2 = self.views()
        return functional.mse_loss(z1 @ z2.add(self.noise(z2), alpha=self.deviation).T, self.looped)

    @torch.no_grad()
    def embed(self) -> Tensor:
        return torch.stack(self.views()).mean(0)


class DenseBTGF(nn.Module):
    def __init__(self, views: Sequence[Tensor], n_clusters: int, settings: BTGFSettings) -> None:
        super().__init__()
        x, width = views[0], settings.width(n_clusters)
        self.views, self.settings = views, settings
        self.unit_views = [functional.normalize(view) for view in views]
        self.encoder = nn.Linear(x.shape[1], width, settings.bias, x.device, x.dtype)
        self.decoder = nn.Linear(width, x.shape[1], settings.bias, x.device, x.dtype)
        widths = [len(views) * width] + [width] * len(views) * settings.cluster_each_view
        self.centers = nn.ParameterList(x.new_zeros(n_clusters, each) for each in widths)

    def forward(self) -> Tensor:
        codes = [self.encoder(view) for view in self.views]
        settings, errors = self.settings, []
        for code, unit in zip(codes, self.unit_views, strict=True):
            decoded = self.decoder(code)
            cosines = (decoded * unit).sum(1) / decoded.norm(dim=1).clamp(min=1e-12)
            errors.append(getattr(torch, settings.reduction)((1 - cosines).square()))
        reconstruction = getattr(torch, settings.view_reduction)(torch.stack(errors))
        pairs = list(combinations(codes, 2)) or [(codes[0], codes[0])]
        decorrelation = torch.stack([self.barlow_twins(*pair) for pair in pairs]).mean()
        parts = [torch.cat(codes, 1), *codes][: len(self.centers)]
        clustering = torch.stack([self.clustering(*part) for part in enumerate(parts)]).sum()
        return (
            settings.reconstruction_weight * reconstruction
            + settings.decorrelation_weight * (1 + settings.ordered_pairs) * decorrelation
            + settings.clustering_weight * clustering
        )

    def barlow_twins(self, z1: Tensor, z2: Tensor) -> Tensor:
        if self.settings.standardize:
            z1, z2 = (functional.batch_norm(z, None, None, training=True) for z in (z1, z2))
            matrix = z1.T @ z2 / len(z1)
        else:
            matrix = functional.normalize(z1, dim=0).T @ functional.normalize(z2, dim=0)
        diagonal = matrix.diagonal()
        off_diagonal = matrix.square().sum() - diagonal.square().sum()
        return (diagonal - 1).square().sum() + 0.0051 * off_diagonal

    def clustering(self, number: int, z: Tensor) -> Tensor:
        fresh = self.settings.fresh_centers
        centers = self.fresh_centers(number, z.detach()) if fresh else self.centers[number]
        if self.settings.cluster_loss == "kl":
            return reference.cluster_kl(z, centers, reduction=self.settings.reduction)
        q = reference.soft_assign(z, centers)
        return functional.mse_loss(q, reference.target_distribution(q))

    def fresh_centers(self, number: int, z: Tensor) -> Tensor:
        k = len(self.centers[0])
        centers = z[torch.randperm(len(z), device=z.device)[:k]]
        for _ in range(LLOYD_STEPS):
            members = functional.one_hot(torch.cdist(z, centers).argmin(1), k).to(z.dtype)
            centers = members.T @ z / members.sum(0).clamp(min=1)[:, None]
        return centers

    @torch.no_grad()
    def embed(self) -> Tensor:
        return torch.cat([self.encoder(view) for view in self.views], 1)


def _kmeans(embedding: Tensor, model: SCGC | BTGF) -> KMeans:
    solver = KMeans(model.n_clusters, n_init=10, random_state=model.random_state)
    return solver.fit(embedding.cpu().numpy())

"""Contrastive training in PyTorch Geometric, with a dense loss and with fastgc's in its place.

Two GCN layers learn from two random views of a planted graph, by GRACE's loss. Both runs start
from the same seed, so their losses agree, and only the time and the memory differ.
"""

import argparse
import statistics
import time

import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.data import Data
from torch_geometric.nn import GCN
from torch_geometric.utils import dropout_edge, mask_feature

import fastgc
from fastgc.bench.memory import watch_peak

TEMPERATURE = 0.5
CLASSES = 5


def dense_loss(z1: Tensor, z2: Tensor) -> Tensor:
    """Three n × n matrices of similarities, and more of that size for the backward pass."""
    z1, z2 = functional.normalize(z1), functional.normalize(z2)
    between = (z1 @ z2.T / TEMPERATURE).exp()
    losses = []
    for z, across in (z1, between), (z2, between.T):
        within = (z @ z.T / TEMPERATURE).exp()
        total = across.sum(1) + within.sum(1) - within.diagonal()
        losses.append((total / across.diagonal()).log())
    return torch.cat(losses).mean()


def fused_loss(z1: Tensor, z2: Tensor) -> Tensor:
    """The same number and the same gradients."""
    return fastgc.ops.info_nce(z1, z2, TEMPERATURE)


def train(data: Data, loss_function, epochs: int) -> tuple[Tensor, float, list[float]]:
    """Return the embedding, the last loss, and the seconds of each epoch."""
    torch.manual_seed(0)
    encoder = GCN(data.num_features, 128, num_layers=2, out_channels=64)
    optimizer, seconds = torch.optim.Adam(encoder.parameters(), lr=1e-3), []
    for _ in range(epochs):
        started = time.perf_counter()
        views = [
            encoder(mask_feature(data.x, 0.2)[0], dropout_edge(data.edge_index, 0.3)[0])
            for _ in range(2)
        ]
        loss = loss_function(*views)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        seconds.append(time.perf_counter() - started)
    return encoder(data.x, data.edge_index).detach(), loss.item(), seconds


def planted_graph(n_nodes: int) -> Data:
    """Each node has four links, of which about three are within its class."""
    torch.manual_seed(0)
    classes, source = torch.arange(n_nodes) % CLASSES, torch.arange(n_nodes).repeat(4)
    anywhere = torch.randint(n_nodes // CLASSES * CLASSES, source.shape)
    within = anywhere - classes[anywhere] + classes[source]
    edges = torch.stack([source, torch.where(torch.rand(len(source)) < 0.75, within, anywhere)])
    x = 0.3 * torch.randn(CLASSES, 64)[classes] + torch.randn(n_nodes, 64)
    return Data(x, torch.cat([edges, edges.flip(0)], 1), y=classes)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=10_000)
    parser.add_argument("--epochs", type=int, default=5)
    options = parser.parse_args(arguments)
    data = planted_graph(options.nodes)
    for name, loss_function in {"dense": dense_loss, "fastgc": fused_loss}.items():
        train(planted_graph(100), loss_function, 1)  # Loads the kernels.
        peak = watch_peak("cpu")
        embedding, loss, seconds = train(data, loss_function, options.epochs)
        memory = "" if (added := peak()) is None else f", {added / 2**20:,.0f} MiB at the peak"
        clusters = fastgc.ops.kmeans(functional.normalize(embedding), CLASSES, random_state=0)
        print(
            f"{name}: loss {loss:.5f}, NMI {fastgc.metrics.nmi(data.y, clusters.labels):.3f}, "
            f"{statistics.median(seconds):.3f} s an epoch{memory}"
        )


if __name__ == "__main__":
    main()

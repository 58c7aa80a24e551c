"""The graphs that the benchmarks run on."""

import numpy as np
import torch

import fastgc
from benchmarks.gpu.records import MissingDataError, Setup

_DEGREE_EXPONENT = 2.3


def real_graph(setup: Setup, name: str) -> fastgc.Graph:
    """A new `Graph` each time, so that nothing is cached. A rehearsal gets a tiny stand-in."""
    if setup.rehearsal:
        return _planted_graph(n_relations=2 if name == "acm" else 1)
    path = setup.data / f"{name}.npz"
    if not path.is_file():
        raise MissingDataError(f"{path.name} is not in {setup.data}")
    return fastgc.read(path)


def power_law_graph(setup: Setup, n_nodes: int, degree: int) -> fastgc.Graph:
    """Chung and Lu's model, with the nodes in random order. Repeated edges lower the degree."""
    generator = torch.Generator(setup.device).manual_seed(0)
    shape = 2, n_nodes * degree // 2
    uniform = torch.rand(shape, generator=generator, device=setup.device, dtype=torch.float64)
    ranks = (n_nodes * uniform ** ((_DEGREE_EXPONENT - 1) / (_DEGREE_EXPONENT - 2))).long()
    nodes = torch.randperm(n_nodes, generator=generator, device=setup.device)
    source, target = nodes[ranks].cpu().numpy()
    return fastgc.Graph.from_edges(source, target, n_nodes=n_nodes)


def _planted_graph(n_relations: int) -> fastgc.Graph:
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    chance = np.where(labels[:, None] == labels, 0.4, 0.01)
    relations = [1.0 * (rng.random(chance.shape) < chance) for _ in range(n_relations)]
    features = np.eye(3)[labels].repeat(4, 1) + 0.1 * rng.random((len(labels), 12))
    return fastgc.Graph(relations, features, labels=labels)

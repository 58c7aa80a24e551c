"""Other libraries' ways to cluster a graph, each with one setting for all graphs."""

import random
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.cluster import KMeans
from torch import Tensor

from fastgc.bench.dense import dense_features
from fastgc.graph import Graph


def kmeans(graph: Graph, k: int, seed: int) -> np.ndarray:
    return KMeans(k, random_state=seed).fit_predict(_features_or_edges(graph))


def leiden(graph: Graph, k: int, seed: int) -> np.ndarray:
    """It maximises modularity, and chooses its own number of clusters."""
    import igraph

    edges = sp.triu(_union(graph)).tocoo()
    igraph.set_random_number_generator(random.Random(seed))
    network = igraph.Graph(graph.n_nodes, np.column_stack(edges.coords))
    return np.array(network.community_leiden("modularity", edges.data.tolist()).membership)


def ms2cag(graph: Graph, k: int, seed: int) -> np.ndarray:
    return ms2cag_labels(*ms2cag_inputs(graph, "cpu"), k, seed)


def ms2cag_inputs(graph: Graph, device: str) -> tuple[Tensor, Tensor]:
    """Dense features and an `edge_index`, as PyAGC takes them."""
    edges = _union(graph)
    x = dense_features(Graph(edges, _features_or_edges(graph)), torch.float32, device)
    return x, torch.tensor(np.array(edges.tocoo().coords), dtype=torch.int64, device=device)


def ms2cag_labels(x: Tensor, edge_index: Tensor, k: int, seed: int) -> np.ndarray:
    """PyAGC's MS2CAG with its authors' setting for Cora, then k-means."""
    from pyagc.models import MS2CAG

    torch.manual_seed(seed)
    embedding = MS2CAG(k, T=16, alpha=1.2, gamma=1.0, tau=100).embed(x, edge_index)
    unit = torch.nn.functional.normalize(embedding).cpu().numpy()
    return KMeans(k, n_init=10, random_state=seed).fit_predict(unit)


def _union(graph: Graph) -> sp.csr_array:
    """The peers take one relation."""
    return sum(relation.to_scipy() for relation in graph.relations.values())


def _features_or_edges(graph: Graph) -> Any:
    matrix = _union(graph) if graph.features is None else graph.features
    return matrix.copy() if isinstance(matrix, np.ndarray) else sp.csr_matrix(matrix.tocoo())

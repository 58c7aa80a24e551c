"""Time what comes before a fit: `python benchmarks/inputs.py build|two-mode|cells|convert`."""

import tempfile
import time
from functools import partial
from pathlib import Path

import click
import numpy as np
import polars as pl
import scipy.sparse as sp
import torch

import fastgc
from fastgc.bench.memory import watch_peak
from fastgc.io.conversion import convert as convert_files
from fastgc.neighbors import nearest_neighbors
from fastgc.relation import two_mode as two_mode_relation

RNG = np.random.default_rng(0)


def report(name, call):
    peak, start = watch_peak("cpu"), time.perf_counter()
    result = call()
    print(f"{name}: {time.perf_counter() - start:.2f} s, {(peak() or 0) / 2**20:,.0f} MiB")
    return result


@click.group()
def main():
    """Memory is the peak of resident memory, over what was held before the call."""
    fastgc.Graph(np.eye(3, k=1))  # Loads Numba.


@main.command()
@click.option("--nodes", default=2_400_000)
def build(nodes):
    """A Graph from 25 random one-way edges a node."""
    targets = RNG.integers(nodes, size=25 * nodes, dtype=np.int32)
    offsets = 25 * np.arange(nodes + 1, dtype=np.int32)
    matrix = sp.csr_array((np.ones(len(targets), bool), targets, offsets), (nodes, nodes))
    report("CSR, unsorted rows", partial(fastgc.Graph, matrix))
    matrix.sort_indices()
    graph = report("CSR, sorted rows", partial(fastgc.Graph, matrix))
    matrix = graph.relations["edges"].to_scipy()
    report("CSR, symmetric", partial(fastgc.Graph, matrix))
    del matrix, targets
    edge_index = torch.from_numpy(RNG.integers(nodes, size=(2, 25 * nodes)))
    report("edge_index, shuffled", partial(fastgc.Graph, edge_index))
    del edge_index
    features = np.ones((nodes, 100), np.float32)
    graph = report("100 dense features", partial(fastgc.Graph, graph.relations, features))
    with tempfile.TemporaryDirectory() as folder:
        report("save", partial(graph.save, Path(folder, "graph.npz")))
        report("read", partial(fastgc.read, Path(folder, "graph.npz")))


@main.command()
@click.option("--nodes", default=200_000)
def two_mode(nodes):
    """Customers of 10 kinds buy 10 products each, 6 of their own kind, the popular far oftener."""
    buyers = np.arange(nodes).repeat(10)
    kinds = np.where(np.arange(len(buyers)) % 10 < 6, buyers, RNG.integers(10, size=len(buyers)))
    products = 10 * (2000 ** RNG.random(len(buyers))).astype(int) + kinds % 10
    bought = sp.coo_array((np.ones(len(buyers), bool), (buyers, products)))
    graph = report("two_mode", lambda: fastgc.Graph(two_mode_relation(bought)))
    found = report("cluster", lambda: fastgc.cluster(graph, 10, random_state=0))
    print(graph, f"NMI {fastgc.metrics.nmi(np.arange(nodes) % 10, found):.3f}")


@main.command()
@click.option("--nodes", default=500_000)
def cells(nodes):
    """20 kinds of cell in 50 components of falling variance, in patches on 4 slides."""
    import anndata

    positions = RNG.random((nodes, 2))
    kinds = (positions * [5, 4]).astype(int) @ [4, 1]
    even = RNG.standard_normal((20, 50))[kinds] + RNG.standard_normal((nodes, 50))
    falling = (even / np.sqrt(np.arange(1, 51))).astype(np.float32)
    for name, x in ("falling variance", falling), ("even variance", even.astype(np.float32)):
        found = report(f"neighbours, {name}", partial(nearest_neighbors, x)).tocsr()
        asked = RNG.choice(nodes, 300, replace=False)
        squares = (x**2).sum(1)
        true = [np.argpartition(squares - 2 * (x @ x[each]), 11)[:11] for each in asked]
        print(f"recall {found[asked.repeat(11), np.concatenate(true)].sum() / 3000:.3f}")
    adata = anndata.AnnData(
        obs={"slide": np.arange(nodes) % 4}, obsm={"X_pca": falling, "spatial": positions}
    )
    for name, options in ("by features", {}), ("spatial", {"library_key": "slide"}):
        report(f"cluster_anndata, {name}", partial(fastgc.cluster_anndata, adata, 20, **options))
        print(f"NMI {fastgc.metrics.nmi(kinds, adata.obs['fastgc']):.3f}")


@main.command()
@click.option("--nodes", default=1_000_000)
@click.option("--millions", default=20, help="Of edges.")
def convert(nodes, millions):
    """A CSV of random edges between numbered nodes."""
    with tempfile.TemporaryDirectory() as folder:
        edges, saved = Path(folder, "edges.csv"), Path(folder, "graph.npz")
        with edges.open("wb") as file:
            for part in range(millions):
                pairs = pl.DataFrame(RNG.integers(nodes, size=(10**6, 2)), ["source", "target"])
                pairs.write_csv(file, include_header=not part)
        report("convert", partial(convert_files, [edges], saved))


if __name__ == "__main__":
    main()

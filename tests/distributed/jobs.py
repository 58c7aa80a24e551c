"""What the ranks do. It runs alone and then on forks, so that torch is imported only once."""

import multiprocessing
import os
import pickle
import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import scipy.sparse as sp
import torch
import torch.distributed as dist

import fastgc
from fastgc import BTGF, SCGC, FastGC, distributed
from fastgc.backends import choose_backend
from fastgc.columns import Column
from fastgc.models import batches, large
from fastgc.models.default import sample
from fastgc.operators import graph_filter
from fastgc.ops.kmeans import KMeans, draw_fractions
from fastgc.relation import two_mode
from tests.planted import planted_classes, planted_edges, planted_features, planted_words

WAIT = {"timeout": 300}
CLASSES = planted_classes([260, 200, 140])
SIZE = len(CLASSES)
EDGES = planted_edges(CLASSES, inside=0.7)
OTHERS = planted_edges(CLASSES, 6, inside=0.5, seed=1)
RELATIONS = {"first": EDGES, "second": OTHERS, "union": EDGES + OTHERS}
WORDS = planted_words(CLASSES, 150, topical=0.3).astype(np.float32)
NUMBERS = planted_features(CLASSES, 12, 0.6).astype(np.float32)
WEIGHTED = EDGES.multiply(np.random.default_rng(0).uniform(1, 3, SIZE)).tocsr().astype(np.float32)


def whole_graphs():
    kinds = np.eye(3, dtype=np.float32)[(CLASSES + (np.arange(SIZE) % 4 == 0)) % 3]
    columns = [Column(f"x{place}", "number", place, place + 1) for place in range(12)]
    columns += [Column("kind", "category", 12, 15), Column("note", "text", 15, 165)]
    table = sp.hstack([NUMBERS, kinds, WORDS])
    return {
        "numbers": fastgc.Graph(WEIGHTED + sp.eye_array(SIZE, dtype=np.float32), NUMBERS),
        "words": fastgc.Graph(RELATIONS, WORDS),
        "table": fastgc.Graph(WEIGHTED * 1e9, table, columns=columns),
        "bare": fastgc.Graph(planted_edges(CLASSES)),
        "noise": fastgc.Graph(planted_edges(CLASSES, inside=0), NUMBERS * 2 + CLASSES[:, None] * 6),
    }


def split_graphs(folder, whole):
    """In each of the three ways. The blocks of rows are uneven, and hold one-way edges."""
    rank, count = dist.get_rank(), dist.get_world_size()
    rows = slice(*(SIZE * each**2 // count**2 for each in (rank, rank + 1)))
    blocks = {name: each[rows] for name, each in RELATIONS.items()}
    return {
        "numbers": distributed.read(folder / "numbers.npz", **WAIT),
        "words": distributed.from_rows(blocks, WORDS[rows], **WAIT),
        "table": distributed.read(folder / "table.npz", **WAIT),
        "bare": distributed.split(whole["bare"], **WAIT),
        "noise": distributed.split(whole["noise"], **WAIT),
    }


PAPER = {"epochs": 3, "embedding_size": 8}
STABLE = {"epochs": 3, "embedding_size": 2, "learning_rate": 0.01}
FITS = {
    # Name: (graph, estimator, the counts of ranks). A "large" graph is judged on a sample.
    "fastgc": ("numbers", FastGC(3), (2, 3)),
    "fastgc on words": ("words", FastGC(3, depth=2), (3,)),
    "fastgc on a table": ("table", FastGC("auto", depth=1, dtype="float64"), (2,)),
    "fastgc without features": ("bare", FastGC(3, depth=2), (2,)),
    "fastgc without edges": ("noise", FastGC(3, depth=2), (2,)),
    "large fastgc": ("numbers", FastGC(3), (2, 3)),
    "large fastgc on words": ("words", FastGC(3, depth=2), (2,)),
    "scgc": ("numbers", SCGC(3, steps=2, **STABLE), (2,)),
    "large scgc in batches": ("words", SCGC(3, batch_size=200, **STABLE), (3,)),
    "printed scgc": ("words", SCGC(3, variant="printed", **PAPER), (2, 3)),
    "released scgc in batches": (
        "numbers",
        SCGC(3, variant="released", batch_size=250, **PAPER),
        (2,),
    ),
    "deep scgc": ("numbers", SCGC(3, variant="printed", layers=2, **PAPER), (3,)),
    "btgf": ("words", BTGF(3, **STABLE), (2,)),
    "large btgf in batches": ("numbers", BTGF(3, batch_size=200, **STABLE), (3,)),
    "printed btgf": ("words", BTGF(3, variant="printed", **PAPER), (2, 3)),
    "released btgf": ("words", BTGF(3, variant="released", **PAPER), (2,)),
    "released btgf with loops": ("numbers", BTGF(3, variant="released", **PAPER), (3,)),
}


def fit(name, graphs):
    graph, model, _ = FITS[name]
    most = 256 if name.startswith("large") else large.MOST_WHOLE
    with patch.object(large, "MOST_WHOLE", most), patch.object(sample, "_ANCHORS", 150):
        model.set_params(random_state=0, device="cpu").fit(graphs[graph])
    return {name: value for name, value in vars(model).items() if name.endswith("_")}


def measure(graph):
    """A hop both ways, k-means with a sample and with an empty cluster, and the graph's figures."""
    ranks, (relation, *_) = graph.ranks, graph.relations.values()
    backend = choose_backend("cpu", torch.device("cpu"), torch.float32).among(ranks)
    x = backend.tensor(ranks.own(NUMBERS))
    hop, solver = graph_filter(backend, relation, "random_walk", "on_top"), KMeans(backend, x, 32)
    with patch.object(sys.modules[KMeans.__module__], "_SAMPLE_PER_CLUSTER", 16):
        sampled = solver.solve(draw_fractions(backend, np.random.default_rng(0), 2, 3))
    refilled = solver.refine(torch.cat([sampled.centers[:2], sampled.centers[2:] + 99])[None])
    rows = hop @ x, hop.transposed() @ x, sampled.labels, refilled.labels
    figures = relation.n_edges, relation.n_neighborhoods, relation.squared_weight
    scores = [
        each(graph, CLASSES) for each in (fastgc.metrics.modularity, fastgc.metrics.conductance)
    ]
    return [ranks.join(each).numpy() for each in rows] + [np.array([*figures, *scores])]


def sizes(graph):
    return graph.features.nbytes, sum(each.device_bytes(4) for each in graph.relations.values())


def resume(graph, path):
    """Stop after two epochs, and carry on."""

    def stop(checkpoint):
        if checkpoint.epoch == 2:
            raise KeyboardInterrupt

    model = SCGC(3, variant="printed", checkpoint=path, random_state=0, device="cpu", **PAPER)
    outcome(partial(model.set_params(callback=stop).fit, graph))
    seen = []
    model.set_params(callback=lambda checkpoint: seen.append(checkpoint.epoch)).fit(graph)
    return seen, model.embedding_


def refusals(folder, graphs):
    rank, graph = dist.get_rank(), graphs["numbers"]
    paper = partial(SCGC, 3, variant="printed", device="cpu", **PAPER)
    fitted, wide = paper().fit(graph), fastgc.Graph(EDGES[:20, :20], WORDS[:20])
    paths = fastgc.Graph(two_mode(WORDS))
    return {
        "same estimator": lambda: FastGC(3 + rank).fit(graph),
        "same random_state": lambda: FastGC(3, random_state=rank).fit(graph),
        "without features": lambda: paper().fit(graphs["bare"]),
        "drop_edges": lambda: paper(augmentation="drop_edges").fit(graph),
        "as many features": lambda: BTGF(2, variant="printed").fit(distributed.split(wide, **WAIT)),
        "Raise batch_size": lambda: paper(batch_size=1).fit(graph),
        "cannot predict": lambda: fitted.predict(graph),
        "or be saved": lambda: fitted.save(folder / "model.npz"),
        "Saving": lambda: graph.save(folder / "graph.npz"),
        "An operation": lambda: fastgc.ops.propagate(graph, torch.ones(SIZE, 1), 1),
        "Building a graph": lambda: paper().fit(graph, features=NUMBERS),
        "one row for each": lambda: graph.gather(CLASSES),
        "product of factors": lambda: distributed.split(paths, **WAIT),
        "not a saved graph": lambda: distributed.read(__file__, **WAIT),
        "not sorted and symmetric": lambda: distributed.read(folder / "one_way.npz", **WAIT),
        "a column for every node": lambda: distributed.from_rows(EDGES[:9], **WAIT),
        "same graph": lambda: distributed.split(wide if rank else fastgc.Graph(EDGES), **WAIT),
    }


def fail_on_the_last_rank(graph, failure):
    def callback(checkpoint):
        if checkpoint.epoch == 1 and dist.get_rank() == dist.get_world_size() - 1:
            failure()

    SCGC(3, variant="printed", callback=callback, device="cpu", **PAPER).fit(graph)


def outcome(action):
    try:
        return action()
    except (Exception, KeyboardInterrupt) as error:
        return error


def on_rank(folder, whole, rank, count):
    store = dist.FileStore(str(folder / f"store{count}"), count)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=count)
    graphs, found = split_graphs(folder, whole), {}
    graph = graphs["numbers"]
    if rank == 0:  # The others take no part.
        found["apart"] = fit("fastgc", whole)
        found["operation"] = fastgc.ops.kmeans(torch.from_numpy(NUMBERS), 3).labels.numpy()
    if count == 3:
        found["raised"] = outcome(partial(fail_on_the_last_rank, graph, lambda: 1 / 0))
    for name in (name for name, (*_, counts) in FITS.items() if count in counts):
        found[name] = fit(name, graphs)
    found["figures"] = [measure(graphs[name]) for name in ("numbers", "words")]
    found["sizes"], found["rows"] = sizes(graph), graph.rows
    found["gathered"] = (
        graph.gather(NUMBERS[graph.rows]),
        graph.gather(CLASSES[graph.rows].astype(np.uint16), to=1),
    )
    if count == 2:
        found["refusals"] = {name: outcome(each) for name, each in refusals(folder, graphs).items()}
        found["resumed"] = resume(graphs["words"], folder / "checkpoint.npz")
        found["unseeded"] = FastGC(3, depth=1, device="cpu").fit_predict(graph)
        # Only rank 0 has too little room for all its rows at once.
        with patch.object(batches, "_WHOLE_BYTES", 1 << 40 if rank else 1):
            found["cramped"] = {name: fit(name, graphs) for name in ("scgc", "printed btgf")}

    def write():
        (folder / f"{count}_{rank}.pickle").write_bytes(pickle.dumps(found))

    write()
    found["died"] = outcome(partial(fail_on_the_last_rank, graph, lambda: os._exit(1)))
    write()


def main(folder):
    whole = whole_graphs()
    for name in "numbers", "table":
        whole[name].save(folder / f"{name}.npz")
    one_way = fastgc.relation.Edges(EDGES.indptr.astype(int), EDGES.indices, None, np.zeros(SIZE))
    fastgc.Graph(one_way).save(folder / "one_way.npz")
    found = {name: fit(name, whole) for name in FITS}
    found["figures"] = [measure(whole[name]) for name in ("numbers", "words")]
    found["sizes"] = sizes(whole["numbers"])
    (folder / "1_0.pickle").write_bytes(pickle.dumps(found))
    fork = partial(multiprocessing.get_context("fork").Process, target=on_rank, daemon=True)
    for count in 2, 3:
        ranks = [fork(args=(folder, whole, rank, count)) for rank in range(count)]
        for each in ranks:
            each.start()
        for each in ranks:
            each.join()


if __name__ == "__main__":
    main(Path(sys.argv[1]))

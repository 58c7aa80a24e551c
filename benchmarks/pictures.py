"""Time the pictures and the report on a large planted graph.

python benchmarks/pictures.py [NODES]
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import fastgc
from fastgc import plots
from fastgc.planted import planted_graph


def main(n_nodes: int) -> None:
    graph = planted_graph(n_nodes, 20, n_features=32, signal=0.4, exponent=2.5).graph()
    model = fastgc.SCGC(20, epochs=2, embedding_size=32, random_state=0).fit(graph)
    print(graph)
    with TemporaryDirectory() as folder:
        picture, page = Path(folder, "picture.png"), Path(folder, "report.html")
        plots.save(plots.training(model), picture)  # It loads matplotlib.
        steps = {
            "embedding": lambda: plots.save(plots.embedding(model), picture),
            "adjacency": lambda: plots.save(plots.adjacency(graph, model), picture),
            "confusion": lambda: plots.save(plots.confusion(graph.labels, model), picture),
            "marks": lambda: plots.cluster_marks(graph, model),
            "report": lambda: plots.write_report(page, graph, model),
        }
        for name, step in steps.items():
            start = time.perf_counter()
            step()
            print(f"{name:<10}{time.perf_counter() - start:5.1f} s")
        print(f"The report takes {page.stat().st_size / 1e6:.1f} MB.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)

"""The graphs that the benchmarks run on."""

import fastgc
from benchmarks.gpu.records import Setup
from fastgc.bench.graphs import POWER_LAW, make_graph
from fastgc.planted import planted_graph


def real_graph(setup: Setup, name: str) -> fastgc.Graph:
    """A new `Graph` each time, so that nothing is cached."""
    return make_graph(name, setup.data, setup.rehearsal)


def power_law_graph(n_nodes: int, degree: int) -> fastgc.Graph:
    return planted_graph(n_nodes, 1, degree=degree, exponent=POWER_LAW).graph()

"""Turn any input into a saved graph. A long edge list is never whole in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import scipy.sparse as sp

from fastgc.graph import Graph
from fastgc.io.atomic import check_output
from fastgc.io.contents import Contents, Options, choose_relations
from fastgc.io.formats import kind_of, table_blocks
from fastgc.io.reader import check_inputs, read
from fastgc.io.saved_graph import check_ending, save_graph
from fastgc.io.spill import SpilledEdges, spools_in
from fastgc.io.tables.edge_list import read_edge_list
from fastgc.io.tables.matrix_table import is_matrix
from fastgc.io.tables.names import composed, number, positions
from fastgc.io.tables.table import Table, categories
from fastgc_kernels.cpu.number_keys import KeyNumbers

_LEAST_BYTES_TO_STREAM = 1 << 26
_ROWS_A_PART = 1 << 23
_EDGE_OPTIONS = ("header", "source", "target", "weight", "relation", "bipartite", "relations")


def convert(paths: Sequence[Path], output: Path, **options: Any) -> dict[str, str]:
    """Save the graph that `read` would make of these files, and describe what was saved."""
    check_ending(output)
    check_output(output, check_inputs(paths, options.get("features"), options.get("labels")))
    if _is_long_edge_list(paths, options):
        graph, sizes = _convert_in_parts(paths[0], output, options)
    else:
        graph = read(paths, **options)
        graph.save(output)
        sizes = {name: relation.edge_count for name, relation in graph.relations.items()}
    return {
        "Graph": f"{graph.n_nodes:,} nodes, {graph.n_features:,} features",
        "Relations": ", ".join(f"{name} ({size} edges)" for name, size in sizes.items()),
    }


def _edge_options(options: dict[str, Any]) -> Options:
    return Options(**{name: options[name] for name in _EDGE_OPTIONS if name in options})


def _is_long_edge_list(paths: Sequence[Path], options: dict[str, Any]) -> bool:
    path, *others = paths
    if others or options.get("bipartite") or options.get("side") or kind_of(path) != "table":
        return False
    return path.stat().st_size >= _LEAST_BYTES_TO_STREAM and not is_matrix(
        next(table_blocks(path, "edges")).without_title(), _edge_options(options)
    )


def _convert_in_parts(
    path: Path, output: Path, options: dict[str, Any]
) -> tuple[Graph, dict[str, str]]:
    # The scratch files lie beside the output, as the system's temporary folder may be memory.
    with TemporaryDirectory(prefix=".fastgc-", dir=output.resolve().parent) as scratch:
        names, spilled = _spill(path, _edge_options(options), Path(scratch))
        # Features and labels are joined as ever, to a graph that has the nodes and no edges.
        nodes = Path(scratch) / "nodes.npz"
        Graph(sp.coo_array((len(names),) * 2), node_names=names.to_numpy()).save(nodes)
        graph = read(nodes, **{key: options[key] for key in options if key not in _EDGE_OPTIONS})
        places = positions(names, pl.Series(graph.node_names, dtype=pl.String))
        chosen = choose_relations(list(spilled), options.get("relations"))
        relations = {name: spilled[name].arrays(places, graph.n_nodes) for name in chosen}
        save_graph(graph, output, relations)
    return graph, {name: f"{each['indptr'][-1] // 2:,}" for name, each in relations.items()}


def _spill(
    path: Path, options: Options, scratch: Path
) -> tuple[pl.Series, dict[str, SpilledEdges]]:
    keys, names, new_spool = KeyNumbers(), [], spools_in(scratch)
    spilled: dict[str, SpilledEdges] = {}
    for part, repeated in _parts(path, options):
        own = pl.Series(part.node_names, dtype=pl.String)
        numbers, firsts = number(keys, composed(own))
        names.append(own.gather(firsts) + "")  # A copy lets go of the other names.
        for name, edges in part.relations.items():
            codes, spellings = categories(pl.Series([*spilled, name]))
            if (title := spellings[codes[-1]]) not in spilled:
                spilled[title] = SpilledEdges(new_spool, edges.dtype != bool)
            new = slice(repeated.get(name, 0), None)
            spilled[title].add(numbers[edges.row[new]], numbers[edges.col[new]], edges.data[new])
    return pl.concat(names), spilled


def _parts(path: Path, options: Options) -> Iterator[tuple[Contents, dict[str, int]]]:
    """A few blocks at a time, with how many of each relation's first edges came before.

    The first block settles the layout, so every part is read behind it.
    """
    blocks = table_blocks(path, "edges")
    first, every = next(blocks), replace(options, relations=None)
    yield read_edge_list(chain([first], _some(blocks)), every, None), {}
    one_kind = replace(every, bipartite=False)
    head = read_edge_list(iter([first]), one_kind, None).relations
    repeated = {name: edges.nnz for name, edges in head.items()}
    del head
    for block in blocks:
        yield read_edge_list(chain([first, block], _some(blocks)), one_kind, None), repeated


def _some(blocks: Iterator[Table]) -> Iterator[Table]:
    rows = 0
    while rows < _ROWS_A_PART and (block := next(blocks, None)):
        rows += len(block.cells)
        yield block

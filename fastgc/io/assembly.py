"""Put a graph together from its inputs: edges, then features, then true classes."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastgc.io.contents import Contents, Options, choose_relations
from fastgc.io.files import ending
from fastgc.io.formats import kind_of, load_matrix, read_graph, table_blocks
from fastgc.io.matrix import Incidence

if TYPE_CHECKING:
    from fastgc.io.tables.label_file import Labels
    from fastgc.io.tables.table import Table

# For each group of options, the kinds of graph file that take them, and their name in a message.
_TAKEN_BY = {
    "header source target weight relation": (("table",), "an edge list"),
    "bipartite side": (("table", "matrix", "variables"), "an edge list or a matrix"),
    "feature_variable": (("variables",), "a MATLAB file or an archive of arrays"),
    "use_rep layer obsp spatial_key library_key": (("h5ad",), "an h5ad file"),
}


def assemble(graphs: Mapping[str, Any], features: Any, options: Options) -> Contents:
    """`graphs` has a file or frame for each relation's name, or one alone under ""."""
    has_table = features is not None and kind_of(features) == "table"
    _check_options(options, {kind_of(each) for each in graphs.values()}, has_table)
    label_file = options.labels if isinstance(options.labels, Path) else None
    options = replace(
        options,
        labels=None if label_file else options.labels,
        bipartite=options.bipartite if options.side is None else True,
    )
    table = _whole_table(features) if has_table else None
    graph_options = replace(
        options,
        labels=None if has_table else options.labels,
        feature_variable=options.feature_variable if features is None else "none",
    )
    graph = _read_graphs(graphs, graph_options, table)
    labels = _read_labels(label_file, graph, options) if label_file else None
    if table is not None:
        from fastgc.io.tables.node_table import join_node_table

        graph = join_node_table(graph, table, options, labels)
    elif features is not None:
        graph = _add_features(graph, features)
    if labels:
        from fastgc.io.tables.label_file import attach_labels

        graph = attach_labels(graph, labels)
    if not isinstance(first := next(iter(graphs.values())), Path):
        from fastgc.io.frames import with_integer_names

        graph = with_integer_names(graph, first)
    relations = {
        name: each.as_relation(name) if isinstance(each, Incidence) else each
        for name, each in graph.relations.items()
    }
    return replace(graph, relations=relations)


def _check_options(options: Options, kinds: set[str], has_table: bool) -> None:
    """An option that would do nothing is a mistake, and is not ignored."""
    needs = {
        name: needed
        for names, (takers, needed) in _TAKEN_BY.items()
        if kinds.isdisjoint(takers)
        for name in names.split()
    }
    if not has_table:
        needs |= dict.fromkeys(("id", "drop", "categorical", "text"), "a table of --features")
    if not isinstance(options.labels, Path):
        needs["label_column"] = "a file given with --labels"
        if not has_table and kinds.isdisjoint(("variables", "h5ad")):
            needs["labels"] = "a file that exists, or a column of a table given with --features"
    for name, needed in needs.items():
        if getattr(options, name) not in (None, [], ()):
            raise ValueError(f"--{name.replace('_', '-')} applies only to {needed}. Leave it out.")
    if options.side is not None and options.bipartite is False:
        raise ValueError("--side chooses between two kinds of node. Leave out --no-bipartite.")
    if options.relations is not None and not options.relations:
        raise ValueError("--relations is empty. Name at least one relation, or leave it out.")


def _whole_table(source: Any) -> "Table":
    from fastgc.io.tables.linqs import with_linqs_header
    from fastgc.io.tables.table import whole

    table = whole(table_blocks(source, "nodes"))
    is_linqs = isinstance(source, Path) and ending(source) == ".content"
    return with_linqs_header(table) if is_linqs else table


def _read_graphs(graphs: Mapping[str, Any], options: Options, table: "Table | None") -> Contents:
    if "" in graphs:
        return read_graph(graphs[""], options, table)
    from fastgc.io.join import merge

    every = replace(options, relations=None)
    graph = merge({name: read_graph(each, every, table) for name, each in graphs.items()})
    chosen = choose_relations(list(graph.relations), options.relations)
    return replace(graph, relations={name: graph.relations[name] for name in chosen})


def _read_labels(path: Path, graph: Contents, options: Options) -> "Labels":
    from fastgc.io.classes import classes_from_array
    from fastgc.io.join import row_ids
    from fastgc.io.tables.label_file import Labels, read_label_table

    if kind_of(path) == "table":
        return read_label_table(_whole_table(path), graph, options)
    classes = classes_from_array(load_matrix(path))
    return Labels(str(path), classes, row_ids(graph, len(classes), str(path)))


def _add_features(graph: Contents, path: Path) -> Contents:
    from fastgc.io.join import join_by_name, join_by_row
    from fastgc.io.musae import read_musae

    if kind_of(path) == "json":
        return join_by_name(graph, read_musae(path), str(path))
    return join_by_row(graph, load_matrix(path), str(path))

"""Edge lists: two columns of node names, and perhaps weights and relations."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from fastgc.io.contents import Contents, Options, choose_relations, listing, note
from fastgc.io.matrix import Incidence, takes_second_side
from fastgc.io.tables.edge_layout import Layout, choose_columns, names_its_ends, settle_header
from fastgc.io.tables.matrix_table import is_matrix, read_matrix_table
from fastgc.io.tables.names import lookalikes
from fastgc.io.tables.numbering import Numbering
from fastgc.io.tables.table import Table, categories, whole
from fastgc.io.tables.two_sides import check_one_kind, names_two_kinds, refuse_two_kinds

_MOST_UNASKED_RELATIONS = 100
_FEW_WORDS = 5
_WEIGHT_REMEDY = "Correct it, or ignore the weights with --weight none"


def read_edge_list(blocks: Iterator[Table], options: Options, node_table: Table | None) -> Contents:
    """The first block settles the layout. Only one block's text is held at a time."""
    first = next(blocks).without_title()
    if is_matrix(first, options):
        return read_matrix_table(whole(chain([first], blocks)), options)
    has_hashtags = first.sample[1].str.starts_with("#").any()
    first = settle_header(first, options, node_table).without_comments(has_hashtags).trimmed()
    layout = choose_columns(first, options)
    path, header, width = first.path, first.header, first.cells.width
    ends = _choose_ends(first, layout, options)
    named, titles = names_its_ends(first), [first.name(column) for column in ends]
    rest = (each.headed(header).without_comments(has_hashtags).trimmed(width) for each in blocks)
    tables = chain([first], rest)
    del first

    groups = [[end] for end in ends] if options.bipartite else [ends]
    numberings, kinds, weights = [Numbering() for _ in groups], Numbering(), []
    for table in tables:
        for column in ends if layout.relation is None else (*ends, layout.relation):
            is_empty = table.cells.to_series(column).is_null()
            table.refuse(column, is_empty, "needs a name. Fill it in or drop the row")
        for numbering, group in zip(numberings, groups, strict=True):
            numbering.add(*(table[column] for column in group))
        if layout.relation is not None:
            kinds.add(table[layout.relation])
        if layout.weight is not None:
            weights.append(table.numbers(layout.weight, _WEIGHT_REMEDY))
            is_negative = pl.Series(weights[-1] < 0)
            table.refuse(layout.weight, is_negative, f"is a negative weight. {_WEIGHT_REMEDY}")

    names, pairs = numberings[0].finish()
    shape = len(names), len(names)
    if options.bipartite:
        items, item_numbers = numberings[1].finish()
        _note_slips(items)
        pairs, shape = pairs + item_numbers, (len(names), len(items))
        note(f"{path}: clusters {titles[0]!r} ({shape[0]:,}) by {titles[1]!r} ({shape[1]:,}).")
    elif options.bipartite is None:
        check_one_kind(path, names, pairs, named)
        if header and not named:
            note(
                f"{path}: {listing(titles)} are read as one kind of node. For two, add --bipartite."
            )
    _note_slips(names)
    values = np.concatenate(weights) if weights else np.ones(len(pairs[0]), bool)
    relations = {}
    for name, rows in _rows_by_relation(None if layout.relation is None else kinds, options):
        matrix = sp.coo_array((values[rows], (pairs[0][rows], pairs[1][rows])), shape)
        relations[name] = Incidence(matrix) if options.bipartite else matrix
    return Contents(relations, node_names=names.to_numpy())


def _choose_ends(table: Table, layout: Layout, options: Options) -> list[int]:
    """The source and the target. Of two kinds of node, those to cluster come first."""
    ends = [layout.source, layout.target]
    first, second = map(table.name, ends)
    if options.bipartite is None:
        if names_two_kinds(first, second):
            refuse_two_kinds(table.path, f"its columns are {first!r} and {second!r}")
        if any(comment[:1] == ("bip",) for comment in table.comments[:1]):
            refuse_two_kinds(table.path, "its first line says 'bip'")
    sides = (first, str(ends[0] + 1), "source"), (second, str(ends[1] + 1), "target")
    return ends[::-1] if takes_second_side(options, *sides) else ends


def _rows_by_relation(kinds: Numbering | None, options: Options) -> Iterator[tuple[str, Any]]:
    if kinds is None:
        yield choose_relations(["edges"], options.relations)[0], slice(None)
        return
    spellings, (numbers,) = kinds.finish()
    codes, available = categories(spellings)
    if len(available) > _MOST_UNASKED_RELATIONS and not (options.relation or options.relations):
        raise ValueError(
            f"The edges would fall into {len(available):,} relations: {listing(available, 3)}. "
            "Confirm the column with --relation, or ignore it with --relation none."
        )
    codes = codes[numbers]
    for name in choose_relations(available, options.relations):
        yield name, codes == available.index(name)


def _note_slips(names: pl.Series) -> None:
    """Ids are exact text, so a second spelling or a stray word is one more node."""
    if alike := lookalikes(names):
        note(f"Some names differ only in case, zeros or typography, such as {listing(alike)}.")
    words = names.filter(names.cast(pl.Float64, strict=False).fill_nan(None).is_null())
    if 0 < len(words) <= min(_FEW_WORDS, len(names) / 4):
        note(f"All the nodes' names are numbers, except {listing(words)}.")

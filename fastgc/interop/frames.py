"""Frames of pandas and Polars, as edges or as features. The readers of tables do the work."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastgc.interop import check_options, reader_name
from fastgc.io.contents import Contents, Options, listing

_LISTS = ("relations", "drop", "categorical", "text")


def unpack(frame: Any, features: Any, labels: Any, **options: Any) -> Contents:
    if hasattr(frame, "index") and frame.index.equals(frame.columns):
        check_options(frame, options, [])
        return Contents({"edges": frame.to_numpy()}, features, labels, frame.index.to_numpy())
    from fastgc.io.frames import read_frames, with_integer_names
    from fastgc.io.join import join_by_row

    check_options(frame, options, [each.name for each in fields(Options)])
    options |= {name: [options[name]] for name in _LISTS if isinstance(options.get(name), str)}
    is_table, is_column = reader_name(features) == "frames", isinstance(labels, str)
    if features is None and labels is not None:
        raise ValueError("A frame of edges has no order of nodes. Give labels in a frame of nodes.")
    chosen = Options(labels=labels if is_column else None, **options)
    contents = read_frames(frame, features if is_table else None, chosen)
    if features is not None and not is_table:
        contents = with_integer_names(join_by_row(contents, features, "features"), frame)
    return contents if labels is None or is_column else replace(contents, labels=labels)


def with_feature_frame(contents: Contents) -> Contents:
    """Turn the frame in `contents.features` into a matrix, in the order of the graph's names."""
    frame, names = contents.features, contents.node_names
    if names is not None:
        frame = _in_order(frame, np.asarray(names, object).tolist())
    elif _has_names(frame) and frame.index.is_unique:
        names = frame.index.to_numpy()
    contents = replace(contents, node_names=names)
    if not isinstance(contents.labels, str) and all(map(_is_number, frame.dtypes)):
        return replace(contents, features=frame, feature_names=list(map(str, frame.columns)))
    from fastgc.io.frames import frame_table
    from fastgc.io.tables.node_table import join_node_table

    column = contents.labels if isinstance(contents.labels, str) else None
    unnamed = frame.reset_index(drop=True) if hasattr(frame, "index") else frame
    nodes = join_node_table(
        Contents({"": sp.coo_array((len(frame),) * 2)}),
        frame_table(unnamed, "The frame of features", with_index=False),
        Options(id="none", labels=column),
        None,
    )
    labels = nodes.labels if column or contents.labels is None else contents.labels
    return replace(nodes, relations=contents.relations, labels=labels, node_names=names)


def _is_number(dtype: Any) -> bool:
    return dtype.kind in "biuf" if hasattr(dtype, "kind") else dtype.is_numeric()


def _has_names(frame: Any) -> bool:
    return hasattr(frame, "index") and not np.array_equal(frame.index, np.arange(len(frame)))


def _in_order(frame: Any, names: list[Any]) -> Any:
    """Rows are found by pandas' index or by a column of ids. With neither, they stay in order."""
    is_pandas = hasattr(frame, "index")
    columns = [each for each in frame.columns if names and names[0] in frame[each].to_numpy()]
    index = [None] if is_pandas else []
    for column in index + columns if _has_names(frame) else columns + index:
        ids = (frame.index if column is None else frame[column]).to_list()
        places = {name: place for place, name in enumerate(ids)}
        if len(places) == len(ids) and all(name in places for name in names):
            rows = [places[name] for name in names]
            if is_pandas:
                return frame.iloc[rows].drop(columns=[] if column is None else [column])
            return frame[rows].drop(column)
    if _has_names(frame):
        raise ValueError(
            f"The index of features must name each node once, such as {listing(names[:3])}. "
            "Correct it, or pass features.to_numpy() to take the rows in order."
        )
    return frame

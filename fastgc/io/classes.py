"""True classes: whole numbers with -1 for the unlabelled, or else text with None."""

from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from fastgc.io.contents import note
from fastgc.io.tables.table import MISSING, categories

CLASS_NAMES = {
    *("label", "labels", "class", "classes", "classlabel", "classid", "classname"),
    *("truelabel", "trueclass", "groundtruth", "target"),
}


def classes_from_cells(cells: pl.Series) -> np.ndarray:
    known = (~cells.str.contains(MISSING)).fill_null(False)
    numbers = cells.filter(known).str.replace(r"[.,]0+$", "").cast(pl.Int64, strict=False)
    if numbers.has_nulls():
        numbers = cells.filter(known).cast(pl.Float64, strict=False)
        is_whole = not numbers.has_nulls() and (numbers % 1 == 0).all()
        numbers = numbers.cast(pl.Int64, strict=False) if is_whole else numbers.clear(1)
    if numbers.has_nulls():
        codes, names = categories(cells.filter(known))
        classes, values = np.full(len(cells), None), np.array(names, object)[codes]
    else:
        classes, values = np.full(len(cells), -1), numbers.to_numpy()
        if set(numbers.unique()) == {-1, 1}:  # Two classes, and not one with the unlabelled.
            values = values.clip(0)
    classes[known.to_numpy()] = values
    return classes


def classes_from_array(array: Any) -> np.ndarray:
    """From a vector or a one-hot matrix. Numbers are renumbered from 0."""
    values = array.toarray() if sp.issparse(array) else np.atleast_1d(array)
    values = values.ravel() if values.size in values.shape else values
    if values.dtype.kind in "SUO":
        return np.array([text.strip() or None for text in values.astype(str).ravel()], object)
    if values.dtype.kind not in "biuf" or values.ndim > 2:
        raise ValueError(
            f"The true classes are {values.dtype} values of the shape {values.shape}. "
            "Give a vector of numbers or text, or a one-hot matrix."
        )
    if values.ndim > 1:
        counts = (values > 0).sum(axis=1)
        if several := np.count_nonzero(counts > 1):
            note(f"Nodes with several classes, which count as unlabelled: {several:,}.")
        return np.where(counts == 1, values.argmax(axis=1), -1)
    known = (values >= 0) | np.isin(values, (-1, 1)).all()  # Two classes are often -1 and +1.
    classes = np.full(len(values), -1)
    classes[known] = np.unique(values[known], return_inverse=True)[1]
    return classes


def spread(classes: np.ndarray, places: np.ndarray, n_nodes: int) -> np.ndarray:
    """Put each class at its place among the nodes. The others are unlabelled."""
    labels = np.full(n_nodes, -1 if classes.dtype.kind in "iub" else None)
    labels[places] = classes
    return labels

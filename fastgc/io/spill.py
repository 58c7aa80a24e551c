"""Build a relation's arrays from more edges than fit in memory, through scratch files."""

from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastgc.io.archive import Stream
from fastgc.relation import Relation
from fastgc_kernels.cpu.undirected import index_type

_PIECE = 1 << 21
_BAND_ENTRIES = 1 << 23


class Spool:
    """An array in a file, which grows at its end and is read once, in pieces."""

    def __init__(self, path: Path, dtype: Any) -> None:
        self._path, self.dtype, self._size = path, np.dtype(dtype), 0
        path.touch()

    def append(self, values: np.ndarray) -> None:
        with self._path.open("ab") as file:
            file.write(np.ascontiguousarray(values, self.dtype).data)
        self._size += len(values)

    def pieces(self) -> Iterator[np.ndarray]:
        with self._path.open("rb") as file:
            while len(piece := np.fromfile(file, self.dtype, _PIECE)):
                yield piece
        self._path.unlink()

    def stream(self) -> Stream:
        return Stream(self.dtype, (self._size,), self.pieces())


def spools_in(folder: Path) -> Callable[[Any], Spool]:
    """A maker of spools, each in a file of its own."""
    numbers = count()
    return lambda dtype: Spool(folder / str(next(numbers)), dtype)


class SpilledEdges:
    """One relation's one-way edges. Memory holds a few numbers for each node, and one band."""

    def __init__(self, new_spool: Callable[[Any], Spool], weighted: bool) -> None:
        fields = [("source", np.int32), ("target", np.int32), *[("weight", np.float64)] * weighted]
        self._new_spool, self._edges, self._weighted = new_spool, new_spool(fields), weighted
        self._counts = np.zeros(0, np.int64)

    def add(self, source: np.ndarray, target: np.ndarray, weights: np.ndarray) -> None:
        records = np.empty(len(source), self._edges.dtype)
        records["source"], records["target"] = source, target
        if self._weighted:
            records["weight"] = weights
        self._edges.append(records)
        for ends in source, target:
            counts = np.bincount(ends, minlength=len(self._counts))
            counts[: len(self._counts)] += self._counts
            self._counts = counts

    def arrays(self, places: np.ndarray, size: int) -> dict[str, Any]:
        """The fields of `Edges`, with each node moved to its place among `size` nodes.

        A band of rows is complete once all the edges that touch it are made undirected.
        """
        indptr, diagonal = np.zeros(size + 1, np.int64), np.zeros(size)
        indices, weights = self._new_spool(index_type(size)), self._new_spool(np.float64)
        has_weights = False
        for rows, band in self._bands(places, size):
            edges = np.concatenate([np.empty(0, band.dtype), *band.pieces()])
            values = edges["weight"] if self._weighted else np.ones(len(edges), bool)
            ends = edges["source"], edges["target"]
            found = Relation.from_matrix(sp.coo_array((values, ends), (size, size)))
            entries = slice(found.indptr[rows.start], found.indptr[rows.stop])
            indptr[1:][rows], diagonal[rows] = np.diff(found.indptr)[rows], found.diagonal[rows]
            indices.append(found.indices[entries])
            has_weights |= found.weights is not None
            if self._weighted:
                ones = np.broadcast_to(1.0, len(found.indices))
                weights.append((ones if found.weights is None else found.weights)[entries])
        arrays = {"diagonal": diagonal, "indptr": indptr.cumsum(), "indices": indices.stream()}
        return arrays | ({"weights": weights.stream()} if has_weights else {})

    def _bands(self, places: np.ndarray, size: int) -> list[tuple[slice, Spool]]:
        counts = np.zeros(size, np.int64)
        counts[places[: len(self._counts)]] = self._counts
        # Each band costs a pass over the nodes, so it has at least as many entries.
        numbers = (counts.cumsum() - counts) // max(_BAND_ENTRIES, size)
        bounds = np.searchsorted(numbers, np.arange(numbers[-1] + 2))
        band_of = numbers.astype(np.min_scalar_type(len(bounds)))
        bands = [self._new_spool(self._edges.dtype) for _ in bounds[1:]]
        for edges in self._edges.pieces():
            edges["source"], edges["target"] = places[edges["source"]], places[edges["target"]]
            first, second = band_of[edges["source"]], band_of[edges["target"]]
            crossing = np.flatnonzero(first != second)
            keys = np.concatenate([first, second[crossing]])
            order = np.append(np.arange(len(edges)), crossing)[np.argsort(keys, kind="stable")]
            parts = np.split(edges.take(order), np.bincount(keys).cumsum()[:-1])
            for band, part in zip(bands, parts, strict=False):
                band.append(part)
        return list(zip(map(slice, bounds[:-1], bounds[1:]), bands, strict=True))

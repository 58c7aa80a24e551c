"""AnnData's h5ad files. Only the parts that are needed are read."""

import warnings
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from fastgc.extras import require
from fastgc.interop.anndata import unpack
from fastgc.io.contents import Contents, Options, choose_relations
from fastgc.io.hdf5 import open_hdf5

_CHOICES = ("use_rep", "layer", "obsp", "spatial_key", "library_key")


def read_h5ad(path: Path, options: Options) -> Contents:
    h5py, anndata = require("h5py", "files"), require("anndata", "files")
    choices = {name: getattr(options, name) for name in _CHOICES}
    try:
        with warnings.catch_warnings(), open_hdf5(path) as file:
            warnings.simplefilter("ignore")  # About old layouts, which is advice for their writers.
            if isinstance(file["obs"], h5py.Group):
                cells = _Cells(file, anndata.io.read_elem)
                contents = unpack(cells, None, options.labels, **choices)
            else:  # Before version 0.7, tables and obsm were records, which only load whole.
                cells = anndata.read_h5ad(path, backed="r")
                with closing(cells.file):
                    contents = unpack(cells, None, options.labels, **choices)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from error
    except MemoryError:
        raise
    except Exception as error:  # h5py and anndata have many ways to refuse a file.
        raise ValueError(f"{path} is not a whole h5ad file ({error}). Save it again.") from error
    chosen = choose_relations(list(contents.relations), options.relations)
    return replace(contents, relations={name: contents.relations[name] for name in chosen})


class _Group(Mapping[str, Any]):
    """A group whose members are read when they are asked for."""

    def __init__(self, group: Any, read: Callable[[Any], Any]) -> None:
        self._group, self._read = group, read

    def __getitem__(self, key: str) -> Any:
        return self._read(self._group[key])

    def __contains__(self, key: object) -> bool:
        return key in self._group

    def __iter__(self) -> Iterator[str]:
        return iter(self._group)

    def __len__(self) -> int:
        return len(self._group)


class _Cells:
    """As much of an `AnnData` as clustering asks for."""

    def __init__(self, file: Any, read: Callable[[Any], Any]) -> None:
        self._file, self._read = file, read
        self.obsm, self.layers = (_Group(file.get(key, {}), read) for key in ("obsm", "layers"))
        # Scanpy kept its graph in uns before there was an obsp.
        older = file.get("uns/neighbors", {})
        graphs = {key: older[key] for key in ("connectivities", "distances") if key in older}
        self.obsp = _Group(ChainMap(dict(file.get("obsp", {})), graphs), read)
        self.uns = file.get("uns", {})

    @property
    def X(self) -> Any:
        return self._read(self._file["X"]) if "X" in self._file else None

    @cached_property
    def obs(self) -> Any:
        return self._read(self._file["obs"])

    @property
    def obs_names(self) -> Any:
        return self._index("obs")

    @property
    def var_names(self) -> Any:
        return self._index("var")

    def _index(self, table: str) -> Any:
        return self._read(self._file[table][self._file[table].attrs["_index"]])

"""The file from which an interrupted fit carries on."""

import json
import time
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from scipy.sparse import issparse
from torch import Tensor

from fastgc.io.archive import damaged, read_archive, write_archive
from fastgc.io.atomic import check_output
from fastgc.models.problem import Problem

VERSION = 1
_SECONDS_BETWEEN_WRITES = 30.0
_REMEDY = "Delete it, or name another file."


class Resumable(Protocol):
    def state(self) -> dict[str, Tensor]: ...

    def restore(self, state: Mapping[str, Tensor]) -> None: ...


class RunFile:
    """Written now and then, and on leaving its `with` block for whatever reason.

    It holds what training changes. The preparation is repeated, from the same random state.
    Rank 0 writes it, and all ranks read it.
    """

    def __init__(
        self, path: str | PathLike[str], problem: Problem, settings: dict[str, Any], seeded: bool
    ) -> None:
        if not isinstance(path, str | PathLike):
            raise TypeError(f"checkpoint must be a path or None, not {path!r}.")
        self._path, self._backend, random = Path(path), problem.backend, problem.generator
        check_output(self._path)
        settings = settings | {
            "n_clusters": problem.n_clusters,
            "dtype": str(problem.backend.dtype),
        }
        state = json.loads(json.dumps(random.bit_generator.state, default=np.ndarray.tolist))
        self._identity = {"graph": _checksum(problem), "settings": settings, "random": state}
        self._stored: dict[str, np.ndarray] = {}
        self._unwritten: dict[str, np.ndarray] = {}
        self._written_at = time.monotonic()
        if self._path.exists():
            version, theirs, arrays = read_archive(path, "checkpoint")
            if version != VERSION:
                raise ValueError(f"{path} is a checkpoint of format {version}. {_REMEDY}")
            if not seeded:
                self._identity["random"] = random.bit_generator.state = theirs["random"]
            self._check(theirs)
            self._stored = {name: array.copy() for name, array in arrays.items()}
        done = len(self._stored["losses"]) if "losses" in self._stored else "none"
        self._backend.ranks.check_alike(f"epochs done: {done}", "checkpoint, in a shared folder")

    def restore(self, *parts: Resumable) -> None:
        state = {name: self._tensor(array) for name, array in self._stored.items()}
        try:
            for part in parts if state else ():
                part.restore(state)
        except (KeyError, RuntimeError) as error:
            raise damaged(self._path, error) from error
        self._stored = {}

    def keep(self, *parts: Resumable) -> None:
        """Copy the state between two epochs, since an interruption can come in the midst of one."""
        states = (item for part in parts for item in part.state().items())
        self._unwritten = {name: value.cpu().numpy().copy() for name, value in states}
        if time.monotonic() - self._written_at >= _SECONDS_BETWEEN_WRITES:
            self._write()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._write()
        if isinstance(error, KeyboardInterrupt) and self._path.exists():
            error.add_note(f"Run it again to resume from {self._path}.")

    def _write(self) -> None:
        if self._unwritten and self._backend.ranks.rank == 0:
            write_archive(self._path, "checkpoint", VERSION, self._identity, self._unwritten)
        self._unwritten, self._written_at = {}, time.monotonic()

    def _tensor(self, array: np.ndarray) -> Tensor:
        backend = self._backend.in_float64() if array.dtype == np.float64 else self._backend
        return backend.tensor(array)

    def _check(self, theirs: dict[str, Any]) -> None:
        ours, path = self._identity, self._path
        if theirs["graph"] != ours["graph"]:
            raise ValueError(
                f"{path} is the checkpoint of another graph, or another number of ranks. {_REMEDY}"
            )
        for name, value in ours["settings"].items():
            if (stored := theirs["settings"].get(name)) != value:
                raise ValueError(
                    f"{path} was made with {name}={stored!r}, not {value!r}. {_REMEDY}"
                )
        if theirs["random"] != ours["random"]:
            raise ValueError(f"{path} was made with another random_state. {_REMEDY}")


def _checksum(problem: Problem) -> int:
    total = zlib.crc32(repr(problem.columns).encode())
    for array in _arrays([*problem.relations, problem.features]):
        total = zlib.crc32(repr(array.shape).encode(), total)
        total = zlib.crc32(np.ascontiguousarray(array).data, total)
    return problem.backend.ranks.sum(total)


def _arrays(value: Any) -> Iterator[np.ndarray]:
    if isinstance(value, np.ndarray):
        yield value
    elif issparse(value):
        yield from (np.array(value.shape), value.indptr, value.indices, value.data)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _arrays(each)
    elif is_dataclass(value):
        yield from _arrays([getattr(value, field.name) for field in fields(value)])

"""Keep the resident memory of a fit within a limit.

Buffers that would pass it lie in temporary files, and the pages of files are given back after use.
"""

import math
import mmap
import os
import re
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from fastgc.checks import check_count

LINE_BYTES = 64
HUGE_BYTES = 4 << 20
SLAB_BYTES = LINE_BYTES
"""What a hop reads of each neighbour at a time, where memory is short: one cache line."""

_SIZE = re.compile(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
_GROUPS, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_GROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
_WORKSPACE_BYTES = 384 << 20
"""For blocks of rows, and for the pages of files that are in use."""
_LEAST_PAGES_BYTES = 16 << 20
_WATCH_SECONDS = 0.002

current_memory: ContextVar["Memory | None"] = ContextVar("current_memory", default=None)


def parse_limit(limit: Any) -> int | None:
    """Bytes, from a number of them or from text such as "4GiB" or "500 MB"."""
    if not isinstance(limit, str):
        whole = int(limit) if isinstance(limit, float) and limit.is_integer() else limit
        return None if limit is None else check_count(whole, "memory_limit")
    if not (parts := _SIZE.fullmatch(limit)):
        raise ValueError(f"memory_limit must be bytes or text such as '4GiB', not {limit!r}.")
    power = "kmgt".index(parts[2].lower()) + 1 if parts[2] else 0
    return check_count(int(float(parts[1]) * (1024 if parts[3] else 1000) ** power), "memory_limit")


def free_bytes() -> int:
    """What the machine and every control group around this process, such as a container, allow."""
    return min([psutil.virtual_memory().available, *_free_in_groups()])


def empty_array(shape: tuple[int, ...], dtype: Any, may_spill: bool = True) -> np.ndarray:
    """An array that starts on a cache line. Within a fit, it lies in a file if it has no room."""
    size, memory = math.prod(shape) * np.dtype(dtype).itemsize, current_memory.get()
    if memory is not None and may_spill and size >= HUGE_BYTES:
        raw = memory.allocate(size + LINE_BYTES)
    else:
        raw = np.empty(size + LINE_BYTES, np.uint8)
    return raw[-raw.ctypes.data % LINE_BYTES :][:size].view(dtype).reshape(shape)


def size_text(size: float) -> str:
    return f"{size / 2**30:,.2f} GiB" if size >= 2**30 else f"{size / 2**20:,.0f} MiB"


class Memory:
    """The memory of one fit. The limit is on the whole process; None adds all that is free.

    That is divided among the `sharers`, which are the ranks on this machine.
    """

    def __init__(
        self, limit: int | None, n_nodes: int, inputs: Iterable[np.ndarray] = (), sharers: int = 1
    ) -> None:
        self._process, self._slab = psutil.Process(), n_nodes * SLAB_BYTES
        self._files = [weakref.ref(each) for each in set(map(_file_of, inputs)) if each is not None]
        self._spilled: dict[int, int] = {}
        self._buffers: dict[int, int] = {}
        self._watcher: threading.Thread | None = None
        self._finished = threading.Event()
        self._at_start = self._held()
        self.limit = self._at_start + free_bytes() // sharers if limit is None else limit

    def room(self) -> int:
        """The bytes that more buffers may take, beside a slab and the workspace."""
        # A buffer is not resident until it is written.
        held = max(self._held(), self._at_start + sum(self._buffers.copy().values()))
        return self.limit - held - self._slab - _WORKSPACE_BYTES

    def check(self, fixed: int, buffers: int) -> None:
        """Refuse a job whose `fixed` bytes and `buffers`, which can spill, have no room."""
        needed = self._at_start + fixed + min(buffers, self._slab + _WORKSPACE_BYTES)
        if needed > self.limit:
            raise ValueError(
                f"This fit needs about {size_text(needed)} of memory, of which the process holds "
                f"{size_text(self._at_start)} already, but the limit is {size_text(self.limit)}. "
                "Raise memory_limit or free memory. A graph takes least when it is saved, by "
                "Graph.save or `fastgc convert`, and opened with fastgc.read."
            )
        if (beyond := self._at_start + fixed + buffers - self.limit) > 0:
            _check_disk(beyond)

    def allocate(self, size: int) -> np.ndarray:
        """Bytes in memory if they fit, and otherwise in a file that vanishes with them."""
        # Hops read their slabs at random, so wider buffers leave room for them.
        fits = size + (3 * self._slab if size > self._slab + LINE_BYTES else 0) <= self.room()
        raw = np.empty(size, np.uint8) if fits else self._spill(size)
        sizes = self._buffers if fits else self._spilled
        sizes[raw.ctypes.data] = size
        weakref.finalize(raw, sizes.pop, raw.ctypes.data, None)
        return raw

    def is_spilled(self, address: int) -> bool:
        return any(0 <= address - start < size for start, size in self._spilled.copy().items())

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Within this, backends take their large buffers from here."""
        token = current_memory.set(self)
        if self._files:
            self._start_watching()
        try:
            yield
        finally:
            current_memory.reset(token)
            self._finished.set()
            if self._watcher is not None:
                self._watcher.join()

    def _spill(self, size: int) -> np.ndarray:
        _check_disk(size)
        with tempfile.TemporaryFile(prefix="fastgc-") as file:
            file.truncate(size)
            if hasattr(os, "posix_fallocate"):  # Or a full disk would end the process by a signal.
                os.posix_fallocate(file.fileno(), 0, size)
            mapped = mmap.mmap(file.fileno(), size)
        self._files = [*(each for each in self._files if each() is not None), weakref.ref(mapped)]
        self._start_watching()
        return np.ndarray(size, np.uint8, mapped)

    def _held(self) -> int:
        """The resident bytes, once the files' pages are given back to the system's cache."""
        for reference in self._files:
            if (file := reference()) is not None and hasattr(file, "madvise"):
                file.madvise(mmap.MADV_DONTNEED)
        return int(self._process.memory_info().rss)

    def _start_watching(self) -> None:
        if self._watcher is None:
            self._watcher = threading.Thread(target=self._watch, name="fastgc-memory", daemon=True)
            self._watcher.start()

    def _watch(self) -> None:
        """One kernel may read a whole file, so its pages are given back while it runs."""
        held = self._at_start
        while not self._finished.wait(_WATCH_SECONDS):
            resident = self._process.memory_info().rss
            held = min(held, resident)
            if resident - held > max((self.limit - held) // 4, _LEAST_PAGES_BYTES):
                held = self._held()


def _check_disk(size: int) -> None:
    folder = tempfile.gettempdir()
    if size > (free := shutil.disk_usage(folder).free):
        raise ValueError(
            f"This fit needs about {size_text(size)} beyond its memory limit, in temporary files, "
            f"but {folder} has {size_text(free)} free. Set TMPDIR to a folder on a larger disk, or "
            "raise memory_limit."
        )


def _file_of(array: Any) -> mmap.mmap | None:
    """Only a read-only mapping, since a private one would lose its changes with its pages."""
    while isinstance(array, np.ndarray):
        array = array.base
    return array if isinstance(array, mmap.mmap) and memoryview(array).readonly else None


def _free_in_groups() -> Iterator[int]:
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller not in _GROUP_FILES:
            continue
        limit, used, cached = _GROUP_FILES[controller]
        own = Path(path.lstrip("/"))
        for group in (_GROUPS / controller / each for each in (own, *own.parents)):
            most = (group / limit).read_text() if os.access(group / limit, os.R_OK) else "max"
            if most.strip() != "max":
                stats = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                yield int(most) - int((group / used).read_text()) + int(stats.get(cached, 0))

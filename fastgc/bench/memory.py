"""The peak memory of a call, whichever library allocates it."""

import ctypes
import os
import re
from collections.abc import Callable
from pathlib import Path

import torch

from fastgc.bench.case import UnavailableError

_RESET_PEAK = "5"  # See proc_pid_clear_refs(5).


def watch_peak(device: str) -> Callable[[], int | None]:
    """Start watching, and return a function for the most bytes held since, over those held now.

    On a CPU that is resident memory, and None on systems other than Linux.
    """
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        allocated = torch.cuda.memory_allocated()
        return lambda: torch.cuda.max_memory_allocated() - allocated
    try:
        ctypes.CDLL("libc.so.6").malloc_trim(0)  # Or a call would reuse freed memory unseen.
        Path("/proc/self/clear_refs").write_text(_RESET_PEAK)
    except OSError:
        return lambda: None
    resident = _resident_peak()
    return lambda: max(_resident_peak() - resident, 0)


def check_room(device: str, values: int) -> None:
    """Leave out a peer that needs this many float32 values, if they would crowd the device."""
    if device == "cuda":
        total = torch.cuda.mem_get_info()[1]
    else:
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if 4 * values > 0.7 * total:
        raise UnavailableError(f"needs about {4 * values / 2**30:,.0f} GiB of memory")


def _resident_peak() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])

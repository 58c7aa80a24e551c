"""How work is shared among threads.

It is cut into tasks by its shape alone, so results do not depend on the number of threads.
"""

import ctypes
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

from fastgc_kernels.cpu import pool

_SHORTEST_TASK_NS = 5_000
_FEW_TASKS = 4
_USUAL_TASK_NS = 80_000
_MOST_TASKS = 128
_ROUND_SECONDS = 0.2


class _Held(threading.local):
    count = 0
    """The caller's number of threads, while torch's own is lowered."""


_held, _first_process = _Held(), os.getpid()


def thread_count() -> int:
    """Follows torch, so that `torch.set_num_threads` and `OMP_NUM_THREADS` govern both."""
    return _held.count or torch.get_num_threads()


@contextmanager
def torch_threads(parallel: bool) -> Iterator[None]:
    """Keep torch's own operations on this thread serial, or let them run in parallel again.

    Its OpenMP threads spin after each operation, which takes cores from our pool, and they wait
    for each other, which costs milliseconds a time on a busy machine. After a fork they are gone,
    and it would wait for ever. The limit holds for the calling thread alone, not for our kernels.
    """
    outer, _held.count = _held.count, thread_count()
    limit = _held.count if parallel and os.getpid() == _first_process else 1
    earlier = _limit_mkl()(limit)
    try:
        with _openmp().limit(limits=limit):
            yield
    finally:
        _limit_mkl()(earlier)
        _held.count = outer


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


@cache
def _limit_mkl() -> Callable[[int], int]:
    """Once `torch.set_num_threads` has been called, the MKL inside torch ignores OpenMP's limit."""
    libraries = (Path(torch.__file__).parent / "lib").glob("libtorch_cpu.*")
    library = next((ctypes.CDLL(str(each)) for each in libraries), None)
    return getattr(library, "MKL_Set_Num_Threads_Local", lambda limit: 0)


def count_tasks(nanoseconds: float, most: int) -> int:
    """How many tasks, up to `most`, to cut work of about this duration into."""
    few = min(nanoseconds // _SHORTEST_TASK_NS, _FEW_TASKS)
    tasks = int(max(few, nanoseconds // _USUAL_TASK_NS))
    # A power of two shares out evenly among the usual numbers of cores.
    return max(1, min(1 << tasks.bit_length() >> 1, _MOST_TASKS, most))


def run_tasks(task: int, arguments: bytes, n_tasks: int, n_threads: int) -> bool:
    """Run a native task for each number below `n_tasks`, and tell whether any failed."""
    n_threads = min(n_threads, pool.MOST_THREADS)
    if n_tasks < _MOST_TASKS:
        return pool.run(task, arguments, 0, n_tasks, n_threads)
    # Long work comes back to Python now and then, so that Ctrl-C is heard.
    done, count, failed = 0, 2 * n_threads, False
    while done < n_tasks:
        started = time.perf_counter()
        failed |= pool.run(task, arguments, done, min(done + count, n_tasks), n_threads)
        rounds = int(_ROUND_SECONDS / (time.perf_counter() - started + 1e-6))
        done, count = done + count, count * max(rounds, 1)
    return failed


def share_out(n_tasks: int, work: Callable[[Iterator[int]], None]) -> None:
    """Call the Python function `work` on each thread, with one iterator of task numbers."""
    tasks, errors = iter(range(n_tasks)), []
    n_threads = min(thread_count(), n_tasks)
    if n_threads <= 1:
        work(tasks)
        return

    @ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * 3)
    def guarded(*_: Any) -> int:
        try:
            work(tasks)
        except BaseException as error:
            errors.append(error)
            for _task in tasks:  # This leaves the other threads nothing more to start.
                pass
        return 0

    run_tasks(ctypes.cast(guarded, ctypes.c_void_p).value or 0, b"", n_threads, n_threads)
    if errors:
        raise errors[0]

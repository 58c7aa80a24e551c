"""The one place where threads start.

Kernels are serial and release the GIL. Work is cut into tasks by its shape alone, so results do
not depend on the number of threads. The caller takes tasks too, and never waits for a helper
that has not started, so a busy machine only costs the parallelism.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

# Waking a thread takes tens of microseconds, so shorter tasks lose time.
_SHORTEST_TASK_NS = 80_000
_MOST_TASKS = 128


class _Held(threading.local):
    count = 0
    """The caller's number of threads, while torch's own is lowered."""


_held = _Held()


def _new_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_TASKS, thread_name_prefix="fastgc")


def _after_fork() -> None:
    """A child inherits no threads. Ours start again, but OpenMP would wait for its own for ever."""
    global _pool, _forked
    _pool, _forked = _new_pool(), True


_pool, _forked = _new_pool(), False
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def thread_count() -> int:
    """Follows torch, so that `torch.set_num_threads` and `OMP_NUM_THREADS` govern both."""
    return _held.count or torch.get_num_threads()


@contextmanager
def torch_threads(parallel: bool) -> Iterator[None]:
    """Keep torch's own operations on this thread serial, or let them run in parallel again.

    Its OpenMP threads spin after each operation, which takes cores from our pool, and they wait
    for each other, which costs milliseconds a time on a busy machine. Small work is better without
    them. The limit holds for the calling thread alone, and not for our kernels.
    """
    outer, _held.count = _held.count, thread_count()
    try:
        with _openmp().limit(limits=_held.count if parallel and not _forked else 1):
            yield
    finally:
        _held.count = outer


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def count_tasks(nanoseconds: float, most: int) -> int:
    """How many tasks, up to `most`, to cut work of about this duration into."""
    tasks = int(nanoseconds // _SHORTEST_TASK_NS)
    # A power of two shares out evenly among the usual numbers of cores.
    return max(1, min(1 << tasks.bit_length() >> 1, _MOST_TASKS, most))


def share_out(n_tasks: int, work: Callable[[Iterator[int]], None]) -> None:
    """Call `work` on each thread, all drawing task numbers from one iterator."""
    tasks = iter(range(n_tasks))
    helpers = [_pool.submit(work, tasks) for _ in range(min(thread_count(), n_tasks) - 1)]
    try:
        work(tasks)
    finally:
        for _ in tasks:  # After Ctrl-C, this leaves the helpers nothing more to start.
            pass
        for helper in helpers:
            if not helper.cancel():
                helper.result()

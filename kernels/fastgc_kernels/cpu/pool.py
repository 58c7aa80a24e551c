"""The pool of threads. Handing work over takes under a microsecond, and never the GIL.

The caller posts a job on a board and takes tasks itself. Helpers watch the board for a moment
after each job, then sleep. Nobody waits for a helper that has not started, and a caller who waits
for long gives up its core, so a busy machine only costs the parallelism.
"""

import ctypes
import os
import platform
import sys
import threading
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastgc_kernels.cpu.compiling import compile_native, inline

MOST_THREADS = 128

# Words of the board. Those that many threads write to have cache lines of their own.
_OWNED, _OPEN, _TASK, _ARGUMENTS, _STOP, _THREADS, _FAILED, _CALLERS_CORE = range(8)
_NEXT, _INSIDE = 16, 32
_ACQUIRE, _RELEASE, _GET_CORE, _GET_CORES, _SET_CORES = range(48, 53)
"""The addresses of C functions."""
_ASLEEP, _LOCK, _CORES = (64 + each * MOST_THREADS for each in range(3))
_MASK_WORDS = 16
_WORDS = _CORES + _MASK_WORDS * MOST_THREADS

_X86 = platform.machine().lower() in ("x86_64", "amd64")
_SPINS = 10_000 if _X86 else 500_000
"""About a quarter of a millisecond, which bridges the Python between two kernels."""
_NAP_MICROSECONDS = 20
_I64 = ir.IntType(64)


def run(task: int, arguments: bytes, start: int, stop: int, n_threads: int) -> bool:
    """Call the native `task(arguments, number, thread)` for each number. True if one failed."""
    pool = _pool()
    if pool.size < n_threads:
        pool.grow(n_threads)
    return pool.post(pool.board, task, arguments, start, stop, n_threads)


class _Pool:
    def __init__(self) -> None:
        self.post = _native(_post, 6, ctypes.c_char_p)
        self._serve = _native(_serve, 2)
        # Never freed, as a helper may still look at it while the interpreter ends.
        self.board = _python_function("PyMem_RawCalloc", 2)(_WORDS, 8)
        self._words = (ctypes.c_int64 * _WORDS).from_address(self.board)
        # CPython's locks exist on every system, and work without the GIL.
        self._words[_LOCK] = _held_lock()
        self._words[_ACQUIRE] = _address(ctypes.pythonapi.PyThread_acquire_lock_timed)
        self._words[_RELEASE] = _address(ctypes.pythonapi.PyThread_release_lock)
        if sys.platform == "linux":
            for word, name in enumerate(("getcpu", "getaffinity", "setaffinity"), _GET_CORE):
                self._words[word] = _address(getattr(ctypes.CDLL(None), f"sched_{name}"))
        self.size, self._growing = 1, threading.Lock()

    def grow(self, size: int) -> None:
        with self._growing:
            for thread in range(self.size, size):
                self._words[_LOCK + thread] = _held_lock()
                arguments = self.board, thread
                threading.Thread(
                    None, self._serve, f"fastgc-{thread}", arguments, daemon=True
                ).start()
                self.size = thread + 1


_pool = cache(_Pool)
if hasattr(os, "register_at_fork"):  # A child inherits no threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _python_function(name: str, n_arguments: int) -> Any:
    kind = ctypes.PYFUNCTYPE(ctypes.c_void_p, *[ctypes.c_size_t] * n_arguments)
    return kind((name, ctypes.pythonapi))


def _held_lock() -> int:
    lock = _python_function("PyThread_allocate_lock", 0)()
    _python_function("PyThread_acquire_lock", 2)(lock, 1)
    return lock


@cache
def _native(function: Any, n_arguments: int, third: Any = ctypes.c_int64) -> Any:
    """A function of integers, as one that Python calls with the GIL released."""
    arguments = [third if number == 2 else ctypes.c_int64 for number in range(n_arguments)]
    address = compile_native(function, (types.int64,) * n_arguments)
    return ctypes.CFUNCTYPE(ctypes.c_int64, *arguments)(address)


def _word(builder: Any, values: Any) -> Any:
    return builder.gep(builder.inttoptr(values[0], _I64.as_pointer()), [values[1]])


@intrinsic
def _read(_: Any, board: Any, word: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_word(builder, values), "seq_cst", 8)

    return types.int64(types.int64, types.int64), lower


def _atomic(operation: str) -> Any:
    """A primitive that changes a word of the board, and returns what it held."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw(operation, _word(builder, values), values[2], "seq_cst")

    return intrinsic(lambda _, board, word, value: (types.int64(*[types.int64] * 3), lower))


_swap, _add = _atomic("xchg"), _atomic("add")


@intrinsic
def _call(_: Any, function: Any, first: Any, second: Any, third: Any) -> Any:
    """Call a C function of up to three integers or pointers."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [_I64] * 3).as_pointer()
        return builder.call(builder.inttoptr(values[0], kind), values[1:])

    return types.int32(*[types.int64] * 4), lower


@intrinsic
def _pause(_: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if _X86:
            kind = ir.FunctionType(ir.VoidType(), [])
            builder.call(
                cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.sse2.pause"), []
            )
        return context.get_dummy_value()

    return types.void(), lower


@inline
def _own_core(board: int) -> int:
    return _call(_read(board, _GET_CORE), 0, 0, 0) if _read(board, _GET_CORE) else -1


@inline
def _leave_callers_core(board: int, thread: int) -> None:
    """In a virtual machine, Linux often wakes a thread on its waker's core, and leaves it there."""
    core, mask = _own_core(board), board + 8 * (_CORES + _MASK_WORDS * thread)
    if core < 0 or core != _read(board, _CALLERS_CORE):
        return
    if _call(_read(board, _GET_CORES), 0, 8 * _MASK_WORDS, mask) == 0:
        allowed = _read(mask, core // 64)
        for cores in (allowed & ~(1 << core % 64), allowed):
            _swap(mask, core // 64, cores)
            _call(_read(board, _SET_CORES), 0, 8 * _MASK_WORDS, mask)


def _post(board: int, task: int, arguments: int, start: int, stop: int, n_threads: int) -> int:
    failed = 0
    # If another caller has the board, the cores are in use already.
    if n_threads == 1 or _swap(board, _OWNED, 1):
        for number in range(start, stop):
            failed |= _call(task, arguments, number, 0)
        return failed
    _swap(board, _TASK, task)
    _swap(board, _ARGUMENTS, arguments)
    _swap(board, _NEXT, start)
    _swap(board, _STOP, stop)
    _swap(board, _THREADS, n_threads)
    _swap(board, _CALLERS_CORE, _own_core(board))
    _swap(board, _OPEN, 1)
    number = _add(board, _NEXT, 1)
    while number < stop:
        for thread in range(1, n_threads):  # Each time, as one may have been falling asleep.
            if _read(board, _ASLEEP + thread) and _swap(board, _ASLEEP + thread, 0):
                _call(_read(board, _RELEASE), _read(board, _LOCK + thread), 0, 0)
        failed |= _call(task, arguments, number, 0)
        number = _add(board, _NEXT, 1)
    _swap(board, _OPEN, 0)
    spins = 0
    while _read(board, _INSIDE):
        spins += 1
        _pause()
        if spins > _SPINS:  # Nobody ever releases this lock.
            _call(_read(board, _ACQUIRE), _read(board, _LOCK), _NAP_MICROSECONDS, 0)
    failed |= _swap(board, _FAILED, 0)
    _swap(board, _OWNED, 0)
    return failed


def _serve(board: int, thread: int) -> int:
    spins = 0
    while thread:  # For ever.
        if _read(board, _OPEN) and thread < _read(board, _THREADS):
            # Once it counts as inside an open job, the caller keeps the arguments alive.
            _add(board, _INSIDE, 1)
            if _read(board, _OPEN) and thread < _read(board, _THREADS):
                number = _add(board, _NEXT, 1)
                while number < _read(board, _STOP):
                    spins = 0
                    if _call(_read(board, _TASK), _read(board, _ARGUMENTS), number, thread):
                        _swap(board, _FAILED, 1)
                    number = _add(board, _NEXT, 1)
            _add(board, _INSIDE, -1)
        spins += 1
        _pause()
        if spins > _SPINS:
            _swap(board, _ASLEEP + thread, 1)
            _call(_read(board, _ACQUIRE), _read(board, _LOCK + thread), -1, 0)
            _leave_callers_core(board, thread)
            spins = 0
    return 0

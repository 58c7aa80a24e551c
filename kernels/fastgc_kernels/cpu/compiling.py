"""Compile functions with Numba, once for all processes."""

import contextlib
import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.ccallback import CFunc

# Kernels allocate nothing, so they need no reference counts, and only native code calls them.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True}
_owners: list[Any] = []
"""They keep the compiled code alive."""


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper of kernels."""
    return numba.njit(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


def compile_kernel(function: Any, signature: tuple[Any, ...]) -> int:
    """The address of a function that follows Numba's own calling convention."""
    dispatcher = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(_named(function, signature))
    _load_or_compile(dispatcher, signature)
    compiled = dispatcher.overloads[signature]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def compile_native(function: Any, signature: tuple[Any, ...]) -> int:
    """The address of a C function that returns an integer."""
    compiled = CFunc(_named(function, signature), (signature, numba.int64), {}, dict(_OPTIONS))
    _load_or_compile(compiled)
    return compiled.address


def _load_or_compile(owner: Any, *arguments: Any) -> None:
    with contextlib.suppress(RuntimeError):  # No writable folder: compile in each process.
        owner.enable_caching()
    try:
        owner.compile(*arguments)
    except OSError:  # A full disk, or a cache that belongs to another user.
        owner._cache = NullCache()
        owner.compile(*arguments)
    _owners.append(owner)


def _named(function: Any, signature: tuple[Any, ...]) -> FunctionType:
    # Numba names its cache files after the function. With a name for each signature, processes
    # that compile at once cannot mix up their files. The name also follows edits to shared
    # helpers, which Numba would miss.
    digest = hashlib.sha256(f"{_shared_code_digest()}{signature}".encode()).hexdigest()[:12]
    named = FunctionType(function.__code__, function.__globals__)
    named.__qualname__ = f"{function.__name__}_{digest}"
    return named


@cache
def _shared_code_digest() -> str:
    here = Path(__file__).parent
    shared = ["compiling.py", "jit.py", "simd.py", "simd_math.py", "tiles.py", "../arguments.py"]
    digest = hashlib.sha256(f"{numba.config.BOUNDSCHECK}{numba.config.CPU_FEATURES}".encode())
    for name in shared:
        digest.update((here / name).read_bytes())
    return digest.hexdigest()

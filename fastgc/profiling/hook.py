"""The wrapper around every kernel, which names and times it while a profiler is recording."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from functools import partial
from os import environ
from typing import Any

import torch
from torch.autograd import profiler as torch_profiler
from torch.utils.module_tracker import ModuleTracker

from fastgc.profiling.costs import count
from fastgc.profiling.timeline import Call, Timeline

Origin = tuple[str | None, str | None]
"""The operation and the route that kernels run for. A backend keeps it for the backward pass."""

current_operation: ContextVar[str | None] = ContextVar("operation", default=None)
"""The public operation that the caller asked for, which may in turn call others."""
timelines: list[Timeline] = []
"""Those of the open profiles. They serve all threads, as autograd has threads of its own."""

_UNDER_NSIGHT = "NVTX_INJECTION64_PATH" in environ  # How a tool attaches itself to NVTX.
_autograd = ModuleTracker()
_stand_ins: dict[tuple[int, torch.device, Origin], "_Watched"] = {}


def is_recording() -> bool:
    return bool(timelines or torch_profiler._is_profiler_enabled or _UNDER_NSIGHT)


def watched(kernels: Any, device: torch.device, origin: Origin) -> Any:
    """A stand-in for a backend's kernels, or for a module of torch that serves as such."""
    key = id(kernels), device, origin  # The stand-in keeps the kernels, and so their id, alive.
    return _stand_ins.get(key) or _stand_ins.setdefault(key, _Watched(kernels, device, origin))


class _Watched:
    def __init__(self, kernels: Any, device: torch.device, origin: Origin) -> None:
        self._kernels, self._device, self._origin = kernels, device, origin

    def __getattr__(self, name: str) -> Any:
        kernels = self._kernels
        getattr(kernels, name)  # A name that is no kernel raises here, and not when it is called.

        # It asks at each call, as a backward pass may be recorded though its forward pass was not.
        def run(*args: Any, **options: Any) -> Any:
            kernel = getattr(kernels, name)
            if is_recording():
                return self._record(name, kernel, args, options)
            return kernel(*args, **options)

        setattr(self, name, run)
        return run

    def _record(self, name: str, kernel: Callable[..., Any], args: Any, options: Any) -> Any:
        with ExitStack() as stack:
            if torch_profiler._is_profiler_enabled:
                stack.enter_context(torch_profiler.record_function(f"fastgc::{name}"))
            if self._device.type == "cuda":
                stack.enter_context(torch.cuda.nvtx.range(f"fastgc::{name}"))
            stops = [timeline.start(self._device) for timeline in tuple(timelines)]
            result = kernel(*args, **options)
            finishes = [stop() for stop in stops]
        if finishes:
            operation, route = self._origin
            call = Call(
                name,
                _library(kernel),
                (operation or "model") + (" backward" if _autograd.is_bw else ""),
                route,
                self._device,
                threading.current_thread().name,
                count(name, args, options, result),
            )
            for finish in finishes:
                finish(call)
        return result


def _library(kernel: Any) -> str:
    """Whose code it is: "cpu", "triton", "cuda" or "torch"."""
    while isinstance(kernel, partial):  # A GPU's kernels have their settings bound.
        kernel = next(filter(callable, kernel.args), kernel.func)
    module = kernel.__module__.removeprefix("fastgc_kernels.")
    return "torch" if "torch" in module else module.partition(".")[0]

"""A process group of our own, which is closed on an error so that no rank waits for another."""

import atexit
import os
import time
import traceback
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from typing import Any

import torch
import torch.distributed as dist

_GRACE_SECONDS = 2.0
"""Ranks that meet the same error within this time each raise it as it is."""


class Link:
    """It never uses the caller's group, whose messages it could confuse. It opens when needed."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timedelta(seconds=timeout)
        self._group: Any = None
        self._world: Any = None
        self._depth = 0

    def open(self) -> None:
        if not dist.is_initialized():
            _join_the_job(self._timeout)
        if self._group is None or self._world() is not dist.group.WORLD:
            backend = "cpu:gloo,cuda:nccl" if _has_nccl() else "gloo"
            self._group = dist.new_group(timeout=self._timeout, backend=backend)
            self._world = weakref.ref(dist.group.WORLD)
            atexit.register(setattr, self, "_group", None)  # Its threads must end before Python.

    def call(self, collective: Callable[..., Any], *arguments: Any) -> None:
        self.open()
        try:
            collective(*arguments, group=self._group)
        except RuntimeError as error:
            traceback.clear_frames(error.__traceback__)  # They would keep the sockets open.
            cause = self._reported() or f"A rank died, or did not answer in time ({error})"
            self._close()
            raise ConnectionError(f"Rank {dist.get_rank()} cannot go on. {cause}") from None

    @contextmanager
    def together(self) -> Iterator[None]:
        self.open()
        self._depth += 1
        try:
            yield
            if self._depth == 1:  # So that all ranks finish, or none.
                self.call(dist.all_reduce, torch.zeros(1, device="cpu"))
        except BaseException as error:
            if self._group is not None:
                self._report(error)
                self._close()
            raise
        finally:
            self._depth -= 1

    def _report(self, error: BaseException) -> None:
        with suppress(RuntimeError):  # The store may have died with its host.
            store, keys = self._group.get_group_store(), _keys()
            message = f"Rank {dist.get_rank()} raised {type(error).__name__}: {error}"
            store.set(keys[dist.get_rank()], message)
            deadline = time.monotonic() + _GRACE_SECONDS
            while not store.check(keys) and time.monotonic() < deadline:
                time.sleep(0.02)

    def _reported(self) -> str | None:
        with suppress(RuntimeError):
            store = self._group.get_group_store()
            return next((store.get(key).decode() for key in _keys() if store.check([key])), None)
        return None

    def _close(self) -> None:
        """gloo closes its sockets, which wakes the other ranks, when the last reference goes."""
        group, self._group = self._group, None
        group.abort()  # Or NCCL would wait for its unfinished work.
        dist.destroy_process_group(group)


@cache
def shared_link(timeout: float) -> Link:
    return Link(timeout)


def _join_the_job(timeout: timedelta) -> None:
    if "WORLD_SIZE" not in os.environ:
        raise ValueError(
            "There are no ranks to split a graph among. Start the program with torchrun, or call "
            "torch.distributed.init_process_group first."
        )
    if _has_nccl():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    dist.init_process_group("gloo", timeout=timeout)
    atexit.register(lambda: dist.is_initialized() and dist.destroy_process_group())


def _has_nccl() -> bool:
    return torch.cuda.is_available() and dist.is_nccl_available()


def _keys() -> list[str]:
    return [f"failure/{rank}" for rank in range(dist.get_world_size())]

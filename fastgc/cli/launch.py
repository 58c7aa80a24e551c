"""Whether `torchrun` started this command as one of several ranks."""

import os


def launched_rank() -> int | None:
    """This process's rank, or None if it works alone.

    A program that a rank runs inherits the variables, but must not wait for the other ranks. Only
    torchrun's own children lead their sessions.
    """
    if "TORCHELASTIC_RUN_ID" not in os.environ or os.environ.get("WORLD_SIZE", "1") == "1":
        return None
    is_own_child = not hasattr(os, "getsid") or os.getsid(0) == os.getpid()
    return int(os.environ["RANK"]) if is_own_child else None

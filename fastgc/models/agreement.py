"""Ranks repeat all small computations and must reach the same choices, so they start alike."""

import zlib
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from llvmlite.binding import get_host_cpu_name

from fastgc import __version__
from fastgc.backends import thread_count
from fastgc.models.problem import Problem

_MAY_DIFFER = "memory_limit", "random_state", "verbose"
_ALL_OR_NONE = "callback", "checkpoint"


def agree_on_start(model: Any, problem: Problem) -> Problem:
    """Refuse ranks that would drift apart. If there is no seed, rank 0 draws one for all."""
    ranks, device = problem.backend.ranks, problem.backend.device
    if ranks.count == 1:
        return problem
    given = {
        name: value and "given" if name in _ALL_OR_NONE else value
        for name, value in model.get_params().items()
        if name not in _MAY_DIFFER
    }
    ranks.check_alike(repr(type(model)(**given)), "estimator")
    gpu = torch.cuda.get_device_properties(device) if device.type == "cuda" else None
    ranks.check_alike(
        f"fastgc {__version__}, torch {torch.__version__} and NumPy {np.__version__} on "
        f"{thread_count()} threads of {get_host_cpu_name()} with {gpu.name if gpu else 'no GPU'}",
        "software and hardware, to round alike",
    )
    if gpu and len(set(ranks.texts(str(gpu.uuid)))) < ranks.count:
        raise ValueError("Two ranks are on one GPU. Start a rank for each, or use device='cpu'.")
    draw = int(deepcopy(problem.generator).integers(2**63))
    ranks.check_alike(
        "None" if model.random_state is None else f"one that draws {draw}", "random_state"
    )
    if model.random_state is not None:
        return problem
    return replace(problem, generator=np.random.default_rng(ranks.agreed(draw)))


def confirm_results(model: Any, problem: Problem) -> None:
    """Ranks that chose differently after all would number their clusters differently."""
    if problem.backend.ranks.count > 1:
        found = [
            value
            for name, value in sorted(vars(model).items())
            if name.endswith("_") and not isinstance(value, np.ndarray)
        ]
        problem.backend.ranks.check_alike(
            f"{zlib.crc32(repr(found).encode()):x}", "scores' checksum"
        )

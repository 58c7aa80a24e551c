"""The message for a GPU that is too small."""

import re

import torch

_REQUEST = re.compile(r"Tried to allocate ([\d.]+) (KiB|MiB|GiB)")
_BYTES = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


def out_of_memory(error: Exception, remedy: str, estimate: int = 0) -> torch.OutOfMemoryError:
    """Restate torch's error with the size needed: the estimate, or at least what was asked for."""
    request = _REQUEST.search(str(error))
    asked = torch.cuda.memory_allocated() + (
        float(request[1]) * _BYTES[request[2]] if request else 0
    )
    size = f"about {estimate / 2**30:.2f}" if estimate > asked else f"at least {asked / 2**30:.2f}"
    return torch.OutOfMemoryError(
        f"The GPU is out of memory: this needs {size} GiB. {remedy} Freeing the card may help too."
    )

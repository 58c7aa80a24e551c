"""A stand-in for a GPU: the real launcher's launches, run by the kernels' own source on the CPU."""

import ctypes
import subprocess
from pathlib import Path

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from fastgc_kernels.cuda import spmm, spmm_plan

HOST = Path(__file__).parent / "host"
KERNELS = sorted(
    {
        kernel
        for real, sizes in spmm.VECTOR_SIZES.items()
        for index in spmm.INDEX_TYPES
        for size in sizes
        for kernel in spmm.kernels(real, index, size)
    }
)
"""All that the launcher can ask for."""

_CHECKS = [
    "-fsanitize=kernel-address,alignment,bounds-strict",
    "--param=asan-instrumentation-with-call-threshold=0",
]


def build(folder):
    """Compile every kernel for the host, asserting that Python and C++ agree on what they share."""
    lines = ['#include "cuda.h"', *{kernel.source() for kernel in KERNELS}]
    for number, kernel in enumerate(KERNELS):
        call = f"call({kernel.name}, bytes);"
        lines.append(f'extern "C" void kernel{number}(const void* bytes) {{ {call} }}')
    facts = [f"sizeof(Struct) == {spmm.PRODUCT.itemsize}"]
    facts += [
        f"__builtin_offsetof(Struct, {name}) == {offset}"
        for name, (_, offset) in spmm.PRODUCT.fields.items()
    ]
    facts += [
        f"{name} == {getattr(spmm_plan, name)}" for name in ("THREADS", "BATCH", "TILE_TERMS")
    ]
    facts += [
        f"RESIDENT_BLOCKS<{name}> == {spmm_plan.RESIDENT_BLOCKS[real.itemsize]}"
        for real, name in spmm.REAL_TYPES.items()
    ]
    lines += ["using Struct = Product<float, int>;", *(f"static_assert({x});" for x in facts)]
    (folder / "kernels.cpp").write_text("\n".join(lines), encoding="utf-8")

    compiler = ["g++", "-std=c++17", "-O1", "-fPIC", "-fno-strict-aliasing", f"-I{HOST}"]
    subprocess.run([*compiler, *_CHECKS, "-c", "kernels.cpp"], cwd=folder, check=True)
    link = ["-shared", "-Wl,-Bsymbolic", "kernels.o", HOST / "runtime.cpp", "-o", "kernels.so"]
    subprocess.run([*compiler, *link], cwd=folder, check=True)
    library = ctypes.CDLL(str(folder / "kernels.so"))
    library.run_grid.restype = ctypes.c_char_p
    return library


class KernelFault(AssertionError):
    """What would have been an error or a hang on a GPU."""


class HostCard(TorchFunctionMode):
    """Runs launches that may touch only the given tensors, and those made while it is entered."""

    def __init__(self, library, inputs, out, backwards=False):
        super().__init__()
        self.library, self.backwards, self.launched = library, backwards, []
        self.allowed = [*((each, False) for each in inputs), (out, True)]

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if function is torch.Tensor.new_empty:
            result.fill_(torch.nan if result.is_floating_point() else 2**40)
            self.allowed.append((result, True))
        elif function is torch.Tensor.contiguous:
            self.allowed.append((result, False))
        return result

    def launch(self, kernel, device, blocks, threads, argument):
        assert 0 < blocks < 2**31
        assert argument.size == 1, "CuPy passes only such arrays by value"
        self.launched.append(kernel)
        regions = np.array([(*_bounds(each), writable) for each, writable in self.allowed])
        self.library.allow(regions.ctypes, len(regions))
        entry = getattr(self.library, f"kernel{KERNELS.index(kernel)}")
        fault = self.library.run_grid(
            entry, blocks, threads, argument.ctypes, argument.nbytes, self.backwards
        )
        if fault:
            raise KernelFault(f"{kernel.name}: {fault.decode()}")


def _bounds(tensor):
    storage = tensor.untyped_storage()
    return storage.data_ptr(), storage.data_ptr() + storage.nbytes()

"""Compile the Triton kernels for a card that is not there, and print a JSON line for each.

    PYTHONPATH=kernels python tests/kernels/triton/compile_kernels.py 80 90 [--exhaustive]

The public functions are called on tensors that have no memory, so Triton specialises each kernel
just as it would for a real launch. Every tiling of every kernel is compiled, with the options and
the float types taking turns. `--exhaustive` compiles their combinations, and single rows and
columns, which Triton turns into constants.
"""

import argparse
import json
import re
import subprocess
import tempfile
from contextlib import contextmanager
from importlib import import_module
from itertools import cycle, product
from types import SimpleNamespace
from unittest.mock import patch

import torch
import triton
from triton.backends.compiler import GPUTarget

from fastgc_kernels import triton as kernels
from fastgc_kernels.arguments import AdamSettings, Csr, Noise, PairFunction

kmeans, matmul, pair_sweep, rows = (
    import_module(f"{kernels.__name__}.{name}")
    for name in ("kmeans", "matmul", "pair_sweep", "rows")
)
DTYPES = torch.float32, torch.float64
SIZE = 3001


def empty(dtype, *shape):
    return torch.empty(shape, dtype=dtype, device="meta")


def operands(arithmetic):
    """The float type and the keyword that select an arithmetic."""
    if arithmetic == "float64":
        return torch.float64, {}
    return torch.float32, {"precision": arithmetic}


def call_rows(dtype, n, d, optional):
    x, vector = empty(dtype, n, d), empty(dtype, n)
    extra, extra_vector = (x, vector) if optional else (None, None)
    noise = Noise(0.1, 2**62, empty(torch.int64)) if optional else None
    kernels.combine(x, x, 2.0, extra, row_scale=extra_vector)
    kernels.row_dots(x, x, empty(torch.float64, n) if optional else vector)
    kernels.inner(x, x)
    kernels.column_sums(x)
    kernels.normalize_rows(x, x, vector, noise)
    kernels.normalize_rows_backward(x, vector, x, x)
    kernels.cosine_error(x, x, x, vector, 1.0, x, extra_vector)


def call_adam(dtype, n, optional):
    state = [empty(dtype, n)] * 4
    kernels.adam(*state, state[0] if optional else None, empty(torch.int64), AdamSettings(0.1))


def call_product(arithmetic, n, d, form):
    dtype, options = operands(arithmetic)
    x, square = empty(dtype, n, d), empty(dtype, d, d)
    if form == "gram":
        kernels.gram(x, square, **options)
    elif form == "transposed":
        kernels.matmul(x.T, x, square, 2.0, square, **options)
    else:
        kernels.matmul(x, square, x, 2.0, x, **options)


def call_cross_moments(arithmetic, n, d, transposed):
    dtype, options = operands(arithmetic)
    x, mix, vector = empty(dtype, n, d), empty(dtype, d, d), empty(dtype, d)
    kernels.cross_moments(x, x, empty(dtype, 2 * d), **options)
    mix = mix.T if transposed else mix
    kernels.cross_moments_backward(x, x, vector, vector, mix, vector, x, **options)


def call_sweep(arithmetic, n, d, function, marks, wanted):
    dtype, options = operands(arithmetic)
    x, vector = empty(dtype, n, d), empty(dtype, n)
    if function == PairFunction.SOFTMAX_TRANSPOSED:
        options |= {"logsumexps": vector, "weights": vector}
    if marks in ("edges", "weights"):
        values = vector if marks == "weights" else None
        options["edges"] = Csr(empty(torch.int64, n + 1), empty(torch.int32, n), values, n)
    outputs = None if wanted == "pull" else vector, None if wanted == "sums" else x
    kernels.pair_sweep(function, x, x, *outputs, diagonal=marks is not None, **options)


def call_soft_assign(dtype, n, d, k, optional):
    z, centers, q = empty(dtype, n, d), empty(dtype, k, d), empty(dtype, n, k)
    frequencies = kernels.soft_assign(z, centers, q if optional else None)
    if optional:
        kernels.cluster_kl(z, centers, frequencies, 1.0, z, z, centers)
    else:
        kernels.soft_assign_backward(z, centers, q, z)


def call_kmeans(dtype, n, d, k, runs):
    x, per_point = empty(dtype, n, d), empty(dtype, runs, n)
    points = kernels.kmeans_pack(x)
    kernels.kmeans.kmeans_draw(per_point, empty(torch.float64, runs, runs))
    kernels.kmeans.kmeans_try(points, empty(dtype, runs, runs, d), per_point, True)
    sums = empty(torch.float64, runs, k, d + 1)
    kernels.kmeans_assign(points, empty(dtype, runs, k, d), per_point, sums, per_point)


SWEEPS = [
    (PairFunction.SQUARE, "weights", "both"),
    (PairFunction.SIGMOID, "edges", "both"),
    (PairFunction.LOGSUMEXP, "diagonal", "both"),
    (PairFunction.SOFTMAX_TRANSPOSED, None, "pull"),
    (PairFunction.SQUARE, "edges", "both"),
]


def call_everything(exhaustive):
    def pair(tilings, options):
        return product(tilings, options) if exhaustive else zip(tilings, cycle(options))

    typed = [(dtype, optional) for optional in (True, False) for dtype in DTYPES]
    for d, (dtype, optional) in pair(rows.WIDTHS, typed):
        call_rows(dtype, SIZE, d, optional)
    for dtype, optional in pair(DTYPES, (True, False)):
        call_adam(dtype, SIZE, optional)
        call_soft_assign(dtype, SIZE, 20, 7, optional)
    for k, dtype in pair(kmeans.GROUPS, DTYPES):
        call_kmeans(dtype, SIZE, 20, k, 3)
    products = list(product(matmul.TILINGS, (matmul.NARROW, 500)))
    for (arithmetic, d), form in pair(products, ("plain", "gram", "transposed")):
        call_product(arithmetic, 100 * SIZE + 4, d, form)
    for (arithmetic, d), transposed in pair(products, (False, True)):
        call_cross_moments(arithmetic, SIZE, d, transposed)
    tilings = [
        (arithmetic, 500 if each.sliced else each.width)
        for arithmetic, table in pair_sweep.tilings(None).items()
        for each in table
    ]
    sweeps = SWEEPS + [(PairFunction.LOGSUMEXP, None, "sums")] * exhaustive
    for (arithmetic, d), options in pair(tilings, sweeps):
        call_sweep(arithmetic, SIZE, d, *options)
    if exhaustive:
        call_small_shapes()


def call_small_shapes():
    for dtype, (n, d) in product(DTYPES, [(1, 1), (SIZE, 10), (SIZE, 131)]):
        arithmetic = "float64" if dtype == torch.float64 else "full"
        call_rows(dtype, n, d, True)
        call_adam(dtype, n, True)
        call_soft_assign(dtype, n, d, d, True)
        call_soft_assign(dtype, n, d, d, False)
        call_kmeans(dtype, n, d, d, min(n, 3))
        call_product(arithmetic, n, d, "gram")
        call_product(arithmetic, n, d, "plain")
        call_cross_moments(arithmetic, n, d, True)
        for options in SWEEPS:
            call_sweep(arithmetic, n, d, *options)


@contextmanager
def compiling_for(architecture):
    """Launches only compile, and add the kernel and its settings to the dictionary yielded."""
    target, compiled = GPUTarget("cuda", architecture, 32), {}
    card = SimpleNamespace(
        get_current_device=lambda: architecture,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: target,
    )
    run = triton.JITFunction.run

    def compile_only(kernel, *arguments, grid, warmup, **settings):
        binary = run(kernel, *arguments, grid=grid, warmup=True, **settings)
        named = dict(zip(kernel.arg_names, arguments, strict=False)) | settings
        constants = {each.name: named[each.name] for each in kernel.params if each.is_constexpr}
        compiled[binary.hash] = binary, constants

    triton.runtime.driver.set_active(card)
    with (
        patch.object(triton.JITFunction, "run", compile_only),
        patch.object(pair_sweep, "is_hopper", lambda _: architecture == 90),
    ):
        yield compiled


def describe(binary):
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(binary.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name]
        usage = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    registers, stack = map(int, re.search(r"REG:(\d+) STACK:(\d+)", usage).groups())
    ptx, ttir = binary.asm["ptx"], binary.asm["ttir"]
    return {
        "kernel": binary.name,
        "shared": binary.metadata.shared,
        "registers": registers,
        "stack": stack,
        "products": sorted(set(re.findall(r"\b(wgmma|mma)\.(?:mma_async|sync)", ptx))),
        "operands": sorted(set(re.findall(r"tt\.dot .*? : tensor<\w+x(\w+)>", ttir))),
        "roundings": sorted(set(re.findall(r"inputPrecision = (\w+)", ttir))),
        "atomics": bool(re.search(r"\b(atom|red)\.", ptx)),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architectures", type=int, nargs="+")
    parser.add_argument("--exhaustive", action="store_true")
    options = parser.parse_args()
    for architecture in options.architectures:
        with compiling_for(architecture) as compiled:
            call_everything(options.exhaustive)
        for binary, constants in compiled.values():
            print(json.dumps({"architecture": architecture} | describe(binary) | constants))

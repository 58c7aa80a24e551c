"""Every tiling compiles for Ampere and Hopper, fits the card, and uses its tensor cores."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fastgc_kernels
from fastgc_kernels import cpu

pytestmark = pytest.mark.emulated

PACKAGE = Path(fastgc_kernels.__file__).parent
# An A100 allows 163 KiB, but the same tilings serve the smaller cards of its generation.
SHARED_BYTES = {80: 99 * 1024, 90: 227 * 1024}
SPILLED_BYTES = 256
PRODUCTS = {"_sweep", "_multiply", "_cross_moments", "_backward", "_try", "_assign"}


@pytest.fixture(scope="module", params=SHARED_BYTES, ids="sm_{}".format)
def compiled(request):
    """In a process of its own, because this one may have Triton's interpreter switched on."""
    script = Path(__file__).with_name("compile_kernels.py")
    search = os.pathsep.join([str(PACKAGE.parent), *sys.path])
    environment = os.environ | {"TRITON_INTERPRET": "0", "PYTHONPATH": search}
    flags = ["--exhaustive"] * request.config.getoption("exhaustive")
    command = [sys.executable, script, str(request.param), *flags]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-4000:]
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_every_function_of_the_cpu_but_the_sparse_product_is_there():
    from fastgc_kernels import triton as kernels

    assert set(cpu.__all__) - set(kernels.__all__) == {"spmm"}


def test_every_kernel_that_is_launched_was_compiled(compiled):
    source = "".join(path.read_text("utf-8") for path in (PACKAGE / "triton").glob("*.py"))
    launched = set(re.findall(r"launch(?:_by_rows)?\(\s*(_\w+)", source))
    assert {each["kernel"] for each in compiled} == launched


def test_shared_memory_fits_the_card(compiled):
    assert [each for each in compiled if each["shared"] > SHARED_BYTES[each["architecture"]]] == []


def test_few_registers_spill(compiled):
    assert [each for each in compiled if each["stack"] > SPILLED_BYTES] == []


def test_products_run_on_tensor_cores(compiled):
    for each in compiled:
        if each["kernel"] in PRODUCTS:
            assert each["products"], each
        if each["architecture"] == 90 and each.get("precision", "float64") != "float64":
            assert each["products"] == ["wgmma"], each


def test_products_round_only_when_asked_to(compiled):
    # The interpreter never rounds to TF32, so only the compiled form can show this.
    for each in compiled:
        precision = each.get("precision", "full")
        if each["products"] and each["operands"] != ["f64"]:
            assert each["operands"] == ["bf16" if precision == "bfloat16" else "f32"], each
        if each["operands"] == ["f32"]:
            assert each["roundings"] == ["tf32" if precision == "tf32" else "tf32x3"], each


def test_nothing_uses_atomics(compiled):
    assert [each for each in compiled if each["atomics"]] == []

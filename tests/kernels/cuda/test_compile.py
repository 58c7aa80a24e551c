"""Every kernel that the launcher can ask for, compiled by NVRTC as CuPy would, with no GPU."""

from pathlib import Path

import pytest
from cupy.cuda import nvrtc

from fastgc_kernels.cuda import launch
from tests.kernels.cuda.host_card import KERNELS

pytestmark = pytest.mark.emulated

OPTIONS = (
    *launch.OPTIONS,
    *("-ftz=true", "--device-as-default-execution-space"),  # CuPy adds these.
    "--diag-suppress=177",  # One kernel leaves the other's constants unused.
    "--ptxas-options=--warn-on-spills",
)


def test_every_file_is_compiled():
    files = {path.name for path in Path(launch.__file__).parent.glob("*.cu")}
    assert files == {kernel.file for kernel in KERNELS}


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
def test_compiles_without_warnings_or_spills(kernel, architecture):
    program = nvrtc.createProgram(kernel.source(), kernel.file, [], [])
    try:
        nvrtc.addNameExpression(program, kernel.name)
        try:
            nvrtc.compileProgram(program, [*OPTIONS, f"-arch={architecture}"])
        finally:
            assert not nvrtc.getProgramLog(program).strip()
        assert nvrtc.getLoweredName(program, kernel.name).encode() in nvrtc.getCUBIN(program)
    finally:
        nvrtc.destroyProgram(program)

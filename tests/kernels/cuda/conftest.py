"""The places where the sparse product runs, behind one interface."""

import pytest
import torch

from fastgc_kernels.cuda import spmm as launcher
from fastgc_kernels.cuda import torch_spmm
from fastgc_kernels.cuda.launch import Card
from tests.kernels.cuda import host_card


class Direct:
    def __init__(self, spmm, device):
        self.spmm, self.device = spmm, device


class OnHost:
    """The real launcher and the real source. Each product runs with its threads in both orders."""

    device = "cpu"

    def __init__(self, library, monkeypatch):
        self.library, self.monkeypatch, self.launched = library, monkeypatch, []
        # So small that small matrices need several waves and narrow panels.
        self.card = Card(multiprocessors=2, cache_bytes=1 << 20)
        monkeypatch.setattr(launcher, "describe", lambda device: self.card)

    def spmm(self, matrix, x, out, *arguments, **options):
        given = *matrix, x, *arguments, *options.values()
        inputs = [each for each in given if isinstance(each, torch.Tensor)]
        before, results = out.clone(), []
        for backwards in (False, True):
            out.copy_(before)
            with host_card.HostCard(self.library, inputs, out, backwards) as card:
                self.monkeypatch.setattr(launcher, "launch", card.launch)
                launcher.spmm(matrix, x, out, *arguments, **options)
            results.append(out.clone())
        self.launched = card.launched
        torch.testing.assert_close(*results, rtol=0, atol=0, equal_nan=True, msg="threads race")


@pytest.fixture(scope="session")
def host_library(tmp_path_factory):
    return host_card.build(tmp_path_factory.mktemp("host"))


@pytest.fixture
def host(host_library, monkeypatch):
    return OnHost(host_library, monkeypatch)


@pytest.fixture(
    params=[
        pytest.param("host", marks=pytest.mark.emulated),
        pytest.param("torch-cpu", marks=pytest.mark.emulated),
        pytest.param("cupy-cuda", marks=pytest.mark.gpu),
        pytest.param("torch-cuda", marks=pytest.mark.gpu),
    ]
)
def runner(request):
    if request.param == "host":
        return request.getfixturevalue("host")
    library, device = request.param.split("-")
    return Direct({"cupy": launcher, "torch": torch_spmm}[library].spmm, device)

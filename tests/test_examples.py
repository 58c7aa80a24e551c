"""The programs in examples/."""

import re
from pathlib import Path

import pytest
import torch


def test_the_pyg_loop_trains_alike_with_either_loss(capsys):
    pytest.importorskip("torch_geometric")
    from examples import pyg_training

    with torch.random.fork_rng([]):
        pyg_training.main(["--nodes", "203", "--epochs", "8"])
    found = re.findall(r"loss ([\d.]+), NMI ([\d.]+)", capsys.readouterr().out)
    (dense_loss, _), (fused_loss, nmi) = ([float(each) for each in pair] for pair in found)
    assert fused_loss == pytest.approx(dense_loss, rel=1e-5)
    assert nmi > 0.5


def test_the_manuals_calls_are_the_losses_of_ccgc_and_dcrn():
    page = (Path(__file__).parents[1] / "docs" / "own-training.md").read_text("utf-8")
    names = {}
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    z1, z2, identity = names["z1"], names["z2"], torch.eye(names["n"])
    errors = (torch.cosine_similarity(z1[:, None], z2[None], 2) - identity).square()
    ccgc = names["ops"].neighbor_loss(z1, z2, names["no_edges"], normalize=True)
    torch.testing.assert_close(ccgc, errors.mean())
    dcrn = errors.diagonal().mean() + errors[identity == 0].mean()
    torch.testing.assert_close(names["dcrn_loss"], dcrn)

"""The programs in examples/."""

import re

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

import pytest
import torch
from scipy import stats

import fastgc
from fastgc_kernels import cpu, reference
from fastgc_kernels.arguments import Noise
from tests.support import assert_close, dense_adjacency, make_graph, related_views


def draw(rows=2000, columns=101, seed=3, epoch=0, first_node=0, dtype=torch.float64):
    out = torch.zeros(rows, columns, dtype=dtype)
    noise = Noise(1.0, seed, torch.tensor(epoch), first_node)
    cpu.normalize_rows(out, out, out.new_empty(rows), noise)
    return out


def test_noise_is_standard_normal():
    assert stats.kstest(draw().flatten(), "norm").pvalue > 0.01


@pytest.mark.parametrize(
    "other",
    [
        lambda: draw(seed=4),
        lambda: draw(epoch=1),
        lambda: draw(first_node=1),
        lambda: draw().roll(1, 1),
    ],
)
def test_seeds_epochs_nodes_and_columns_are_uncorrelated(other):
    assert abs((draw() * other()).mean()) < 0.01


def test_noise_does_not_depend_on_the_block_or_the_precision():
    assert draw(50, 7, first_node=900).equal(draw()[900:950, :7])
    assert_close(draw(dtype=torch.float32), draw())


def test_the_loss_adds_this_noise():
    (z1, z2), graph = related_views(40, 9), make_graph("weighted", 40)
    loss = fastgc.ops.neighbor_loss(z1, z2, graph, True, noise=0.3, seed=3)
    noise = 0.3 * draw(40, 9)
    assert_close(loss, reference.neighbor_loss(z1, z2, dense_adjacency(graph), True, noise=noise))

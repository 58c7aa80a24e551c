import pytest
import torch

import fastgc
from fastgc_kernels import reference
from tests.support import (
    GRAPH_KINDS,
    SHAPES,
    assert_close,
    dense_adjacency,
    edge_index,
    make_graph,
    randn,
    refuses,
)

both_forms = pytest.mark.parametrize("smooth_steps", [0, 3], ids=["printed", "released"])


def check_tiles(tiles, graph, x, gamma=10.0, smooth_steps=0, dtype=torch.float64):
    # Every tile is held before any is read, so a reused buffer would show.
    matrix = torch.cat(list(tiles))
    adjacency = dense_adjacency(graph)
    assert matrix.dtype == dtype
    assert not matrix.requires_grad
    assert_close(matrix, reference.filter_matrix(adjacency, x, 2, gamma, smooth_steps=smooth_steps))


@both_forms
@pytest.mark.parametrize(("n", "f"), SHAPES)
def test_shapes(ops, dtype, n, f, smooth_steps):
    graph, (x,) = make_graph("messy", n), randn((n, f))
    placed = ops.place(x, dtype).requires_grad_()
    tiles = ops.learned_filter_tiles(graph, placed, 2, 10.0, smooth_steps=smooth_steps)
    check_tiles(tiles, graph, x, 10.0, smooth_steps, dtype)


@both_forms
@pytest.mark.parametrize("kind", GRAPH_KINDS)
def test_prepared_graphs_and_transposed_features(ops, kind, smooth_steps):
    matrix, (x,) = make_graph(kind, 101), randn((17, 101))
    graph, options = fastgc.Graph(matrix), {"smooth_steps": smooth_steps, "rows": 64}
    tiles = ops.learned_filter_tiles(graph, ops.place(x).T, 2, 10.0, **options)
    check_tiles(tiles, matrix, x.T, 10.0, smooth_steps)


@pytest.mark.parametrize(
    ("rows", "heights"), [(1, [1] * 37), (17, [17, 17, 3]), (37, [37]), (100, [37])]
)
def test_tiles_have_the_rows_asked_for(ops, rows, heights):
    graph, (x,) = make_graph("weighted", 37), randn((37, 10))
    edges, weights = ops.place(edge_index(graph)), ops.place(torch.tensor(graph.data))
    tiles = ops.learned_filter_tiles(edges, ops.place(x), 2, 10.0, rows=rows, edge_weight=weights)
    tiles = list(tiles)
    assert [len(tile) for tile in tiles] == heights
    check_tiles(tiles, graph, x)


@both_forms
@pytest.mark.parametrize("gamma", [0.1, 1.0, 1000.0])
@pytest.mark.parametrize("kind", ["messy", "cliques", "star", "edgeless"])
def test_without_features(ops, kind, gamma, smooth_steps):
    graph, options = make_graph(kind, 67), {"smooth_steps": smooth_steps, "rows": 64}
    tiles = ops.learned_filter_tiles(graph, None, 2, gamma, **options)
    check_tiles(tiles, graph, None, gamma, smooth_steps, torch.float32)
    tiles = ops.learned_filter_tiles(graph, None, 2, gamma, dtype=torch.float64, **options)
    check_tiles(tiles, graph, None, gamma, smooth_steps)


def test_iterating_leaves_autograd_switched_on(ops):
    tiles = ops.learned_filter_tiles(make_graph("plain", 9), *ops.randn((9, 3)), 2, 1.0, rows=4)
    assert [torch.is_grad_enabled() for _ in tiles] == [True] * 3


@pytest.mark.parametrize(
    ("n", "options", "cause"),
    [(8, {}, "8"), (9, {"rows": 0}, "rows"), (9, {"rows": 2.5}, "rows")],
)
def test_bad_input_is_refused_before_the_first_tile(ops, n, options, cause):
    with refuses(cause):
        ops.learned_filter_tiles(make_graph("plain", 9), *ops.randn((n, 3)), 2, 1.0, **options)

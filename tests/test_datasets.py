from fastgc import datasets, metrics


def test_digits_link_to_their_own_kind():
    graph = datasets.digits()
    assert (graph.n_nodes, graph.n_features) == (1797, 64)
    assert graph.labels[:12].tolist() == [*range(10), 0, 1]
    assert graph.relations["neighbors"].degrees.min() == 10
    assert metrics.modularity(graph, graph.labels) > 0.8

import numpy as np
import pytest

from fastgc import planted
from fastgc.bench.timing import threads
from fastgc.planted import planted_graph


def test_it_has_the_stated_statistics():
    graph = planted_graph(6001, 7, degree=30, inside=(0.6, 0.0), n_features=50, signal=0.5)
    assert np.ptp(np.bincount(graph.labels)) == 1
    assert 0.1 < np.mean(graph.labels[1:] == graph.labels[:-1]) < 0.2  # Shuffled.
    for matrix, inside in zip(graph.adjacency.values(), (0.6, 0.0), strict=True):
        source, target = matrix.nonzero()
        assert matrix.has_canonical_format
        assert matrix.indices.dtype == matrix.indptr.dtype == np.int32
        assert not (source == target).any()
        assert 2 * matrix.nnz / 6001 == pytest.approx(30, rel=0.02)
        within = np.mean(graph.labels[source] == graph.labels[target])
        assert within == pytest.approx(inside + (1 - inside) / 7, abs=0.01)
    means = np.array([graph.features[graph.labels == each].mean(0) for each in range(7)])
    assert means.std() == pytest.approx(0.5, rel=0.1)
    assert (graph.features - means[graph.labels]).std() == pytest.approx(1, rel=0.01)


def test_degrees_follow_the_power_law():
    (relation,) = planted_graph(50_000, 2, exponent=3).graph().relations.values()
    shares = [np.mean(relation.degrees >= least) for least in (40, 160)]
    assert np.log(shares[0] / shares[1]) / np.log(4) == pytest.approx(3 - 1, abs=0.2)


def test_only_the_seed_matters(monkeypatch):
    monkeypatch.setattr(planted, "_BLOCK_VALUES", 200)

    def make(seed, count):
        with threads(count):
            graph = planted_graph(300, 3, n_features=4, seed=seed)
        return np.c_[graph.adjacency["edges"].toarray(), graph.features, graph.labels]

    assert (make(1, 1) == make(1, 3)).all()
    assert (make(1, 1) != make(2, 1)).any()


@pytest.mark.parametrize(
    "options",
    [{"n_clusters": 21}, {"inside": 1.5}, {"inside": []}, {"exponent": 2}, {"degree": -1}],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(ValueError, match=r"clusters|inside|exponent|degree"):
        planted_graph(20, **options)

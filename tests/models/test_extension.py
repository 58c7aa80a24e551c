import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

import fastgc
from tests.planted import planted_classes, planted_edges, planted_features

CLASSES = planted_classes([150, 100, 150])
EDGES, FEATURES = planted_edges(CLASSES), np.float32(planted_features(CLASSES, signal=0.5))
FIRST, SCATTERED = np.arange(300), np.random.default_rng(0).permutation(400)[:300]
NAMES = np.array([f"node {number}" for number in range(400)])


def part(rows, features=True, names=False):
    return fastgc.Graph(
        EDGES[rows][:, rows],
        FEATURES[rows] if features else None,
        node_names=NAMES[rows] if names else None,
    )


@pytest.mark.parametrize("method", ["FastGC", "SCGC", "BTGF"])
@pytest.mark.parametrize(
    ("rows", "features", "names"),
    [
        (FIRST, True, False),
        (FIRST, False, False),
        (SCATTERED, True, False),
        (SCATTERED, False, True),
    ],
)
def test_new_nodes_join_their_clusters_and_known_ones_stay(method, rows, features, names):
    model = getattr(fastgc, method)(3, random_state=0).fit(part(rows, features, names))
    whole, new = part(np.arange(400), features, names), np.setdiff1d(np.arange(400), rows)
    labels, embedding = model.predict(whole), model.transform(whole)
    assert (labels[rows] == model.labels_).all()
    assert (embedding[rows] == model.embedding_).all()
    cluster_of = np.array(
        [np.bincount(model.labels_[CLASSES[rows] == c]).argmax() for c in range(3)]
    )
    assert (labels[new] == cluster_of[CLASSES[new]]).mean() > 0.93
    centers = np.array([model.embedding_[model.labels_ == each].mean(0) for each in range(3)])
    nearest = np.square(embedding[new, None] - centers).sum(2).argmin(1)
    assert (nearest == cluster_of[CLASSES[new]]).mean() > 0.9


def test_the_same_nodes_in_another_order_get_the_results_of_the_fit():
    model = fastgc.FastGC(3, random_state=0).fit(part(FIRST, names=True))
    assert (model.predict(part(FIRST[::-1], names=True)) == model.labels_[::-1]).all()


@pytest.mark.parametrize(("features", "names"), [(True, False), (False, False), (True, True)])
def test_another_graph_is_refused(features, names):
    model = fastgc.FastGC(3, random_state=0).fit(part(FIRST[:200], features, names))
    with pytest.raises(ValueError, match="cannot be found in this graph"):
        model.predict(part(np.arange(200, 400), features, names))


def test_a_fit_comes_first_and_the_columns_stay():
    with pytest.raises(NotFittedError, match="Call fit"):
        fastgc.SCGC().transform(part(FIRST))
    with pytest.raises(ValueError, match="had 20 features"):
        fastgc.FastGC(3).fit(part(FIRST)).predict(EDGES, features=FEATURES[:, :5])

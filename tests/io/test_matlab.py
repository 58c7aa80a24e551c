import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

from fastgc import read

PATH = np.eye(4, k=1) + np.eye(4, k=-1)
PAIRS = np.eye(4)[::-1]
FEATURES = np.arange(1.0, 13).reshape(4, 3)
CLASSES = np.array([0, 1, 1, 0])


def cell(*items):
    array = np.empty(len(items), object)
    for place, item in enumerate(items):
        array[place] = item
    return array


@pytest.fixture
def save(tmp_path):
    def save(**variables):
        scipy.io.savemat(tmp_path / "graph.mat", variables)
        return tmp_path / "graph.mat"

    return save


@pytest.mark.parametrize(
    ("variables", "names"),
    [
        ({"P": PATH, "Q": PAIRS, "feature": FEATURES, "label": np.eye(2)[CLASSES]}, ["P", "Q"]),
        ({"W": sp.csc_array(PATH), "fea": sp.csc_array(FEATURES), "gnd": CLASSES + 1}, ["W"]),
        ({"A": cell(PATH, sp.csc_array(PAIRS)), "X": FEATURES.T, "Y": CLASSES}, ["A_1", "A_2"]),
        ({"A": np.dstack([PATH, PAIRS]), "X": FEATURES, "y": 2 * CLASSES - 1}, ["A_1", "A_2"]),
        ({"net": PATH, "words": FEATURES, "Class": CLASSES[:, None] + 1.0}, ["net"]),
        ({"data": {"A": PATH, "X": FEATURES, "gt": np.eye(2)[CLASSES].T}}, ["data.A"]),
        (
            {"A": PATH, "X": FEATURES, "y": CLASSES, "train_idx": PAIRS, "mix": np.eye(2), "k": 2},
            ["A"],
        ),
    ],
)
def test_usual_layouts(save, variables, names):
    graph = read(save(**variables))
    assert list(graph.relations) == names
    np.testing.assert_array_equal(graph.relations[names[0]].to_scipy().toarray(), PATH)
    np.testing.assert_array_equal(graph.features, FEATURES)
    np.testing.assert_array_equal(graph.labels, CLASSES)


def test_square_features_are_not_a_relation(save):
    graph = read(save(A=PATH, features=PAIRS))
    assert (list(graph.relations), graph.n_features, graph.labels) == (["A"], 4, None)


def test_text_classes(save):
    assert read(save(A=PATH, labels=cell("x", "yy", "", "x"))).labels.tolist() == [
        *("x", "yy", None, "x")
    ]


def test_rows_with_no_class_or_several_are_unlabelled(save):
    graph = read(save(A=PATH, label=[[0, 1], [0, 0], [1, 1], [1, 0]]))
    assert graph.labels.tolist() == [1, -1, -1, 0]


def test_options_choose_variables(save):
    path = save(A=PATH, B=PAIRS, bag=FEATURES, tfidf=2 * FEATURES, area=CLASSES)
    graph = read(path, relations=["B"], feature_variable="tfidf", labels="area")
    assert list(graph.relations) == ["B"]
    np.testing.assert_array_equal(graph.features, 2 * FEATURES)
    np.testing.assert_array_equal(graph.labels, CLASSES)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"A": PATH, "bag": FEATURES, "tf": FEATURES}, "'bag', 'tf' .* --feature-variable"),
        ({"A": PATH, "y": CLASSES, "gnd": CLASSES}, "'y', 'gnd' .* --labels"),
        ({"A": PATH, "Z": np.eye(2)[CLASSES]}, "'Z' could hold classes or features"),
        ({"A": PATH, "B": np.eye(3)}, "differ in size. Choose with --relations"),
        ({"X": FEATURES}, r"no relation among 'X \(4, 3\)'"),
        ({"A": PATH, "X": FEATURES[:2]}, r"'X' has shape \(2, 3\)"),
    ],
)
def test_unclear_files_are_refused(save, variables, message):
    with pytest.raises(ValueError, match=message):
        read(save(**variables))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM", "not a whole MATLAB file"),
        (b"a,b\n", "not a whole MATLAB file"),
    ],
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "graph.mat").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "graph.mat")


def test_acm_equals_its_npz(shared_data):
    graph, expected = read(shared_data / "files/ACM3025.mat"), read(shared_data / "acm.npz")
    assert list(graph.relations) == ["PAP", "PLP", "PMP", "PTP"]
    np.testing.assert_array_equal(graph.relations["PLP"].indices, expected.relations["PLP"].indices)
    np.testing.assert_array_equal(graph.labels, expected.labels)
    assert (graph.features != expected.features).nnz == 0

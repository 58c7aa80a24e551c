"""Two and three ranks against one process. `jobs` does the work, in one launch."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import fastgc
from fastgc.metrics import accuracy, ari
from tests.distributed import jobs
from tests.support import refuses

COUNTS = pytest.mark.parametrize("count", [2, 3])


@pytest.fixture(scope="module")
def found(tmp_path_factory, on_loopback):
    """What each rank found, by the number of ranks."""
    folder = tmp_path_factory.mktemp("ranks")
    result = subprocess.run([sys.executable, "-m", jobs.__name__, folder], **on_loopback)
    assert (result.returncode, "Traceback" in result.stderr) == (0, False), result.stderr
    return {
        count: [pickle.loads((folder / f"{count}_{r}.pickle").read_bytes()) for r in range(count)]
        for count in (1, 2, 3)
    }


def assert_same_fit(parts, whole):
    def joined(name):
        return np.concatenate([part[name] for part in parts])

    assert ari(whole["labels_"], joined("labels_")) >= 0.99
    assert_near(joined("embedding_"), whole["embedding_"])
    if "confidence_" in whole:
        assert_near(joined("confidence_"), whole["confidence_"])
    for name in whole.keys() - {"labels_", "embedding_", "confidence_"}:
        for part in parts:
            assert_near(part[name], whole[name])


def assert_near(ours, theirs):
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        assert_near(list(ours.values()), list(theirs.values()))
    elif isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_near(*pair)
    elif isinstance(theirs, str):
        assert ours == theirs
    else:
        np.testing.assert_allclose(ours, theirs, 1e-4, 1e-4 * np.abs(theirs).max())


@pytest.mark.parametrize(
    ("name", "count"), [(name, count) for name, each in jobs.FITS.items() for count in each[2]]
)
def test_a_fit_is_that_of_one_process(found, name, count):
    assert_same_fit([rank[name] for rank in found[count]], found[1][0][name])


def test_the_fits_take_every_route_through_the_data(found):
    alone = found[1][0]
    assert alone["fastgc on words"]["relations_"] == ["first", "second"]
    assert alone["fastgc without edges"]["relations_"] == []
    assert alone["fastgc on a table"]["n_clusters_"] == 3


def test_ranks_may_differ_in_their_room(found):
    for name in found[2][0]["cramped"]:
        assert_same_fit([rank["cramped"][name] for rank in found[2]], found[1][0][name])


@COUNTS
def test_hops_kmeans_and_the_graphs_figures_are_those_of_one_process(found, count):
    for rank in found[count]:
        assert_near(rank["figures"], found[1][0]["figures"])


@COUNTS
def test_each_rank_holds_its_share(found, count):
    features, edges = found[1][0]["sizes"]
    offsets = 8 * (jobs.SIZE + count)  # A rank has a set for each rank.
    for rank in found[count]:
        shares = rank["sizes"][0] / features, (rank["sizes"][1] - offsets) / edges
        assert shares == pytest.approx((1 / count, 1 / count), rel=0.1)


@COUNTS
def test_results_are_gathered_on_all_ranks_or_on_one(found, count):
    for number, rank in enumerate(found[count]):
        np.testing.assert_array_equal(rank["gathered"][0], jobs.NUMBERS)
        np.testing.assert_array_equal(rank["gathered"][1], jobs.CLASSES if number == 1 else [])


def test_without_a_seed_the_ranks_share_one(found):
    assert accuracy(jobs.CLASSES, np.concatenate([rank["unseeded"] for rank in found[2]])) > 0.9


def test_a_checkpoint_resumes_to_the_same_result(found):
    for rank in found[2]:
        epochs, embedding = rank["resumed"]
        assert epochs == [2, 3]
        np.testing.assert_array_equal(embedding, rank["printed scgc"]["embedding_"])


@COUNTS
def test_a_whole_graph_is_one_ranks_own_business(found, count):
    apart, alone = found[count][0]["apart"], found[1][0]["fastgc"]
    np.testing.assert_array_equal(apart["embedding_"], alone["embedding_"])
    assert found[count][0]["operation"].shape == (jobs.SIZE,)


def test_what_cannot_run_is_refused_on_every_rank(found):
    for rank in found[2]:
        for words, error in rank["refusals"].items():
            assert isinstance(error, ValueError), (words, error)
            assert words in str(error)


def test_an_error_on_one_rank_reaches_the_others(found):
    *others, failed = (rank["raised"] for rank in found[3])
    assert isinstance(failed, ZeroDivisionError)
    for error in others:
        assert isinstance(error, ConnectionError)
        assert "Rank 2 raised ZeroDivisionError" in str(error)


@COUNTS
def test_a_rank_that_dies_ends_the_fit(found, count):
    for rank in found[count][:-1]:
        assert isinstance(rank["died"], ConnectionError)
        assert "A rank died" in str(rank["died"])


def test_splitting_needs_ranks(monkeypatch):
    monkeypatch.delenv("WORLD_SIZE", raising=False)
    with refuses("torchrun"):
        fastgc.distributed.split(fastgc.Graph(jobs.EDGES))

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import scipy.sparse as sp

from fastgc import Graph, datasets, metrics


def test_digits_link_to_their_own_kind():
    graph = datasets.digits()
    assert (graph.n_nodes, graph.n_features) == (1797, 64)
    assert graph.labels[:12].tolist() == [*range(10), 0, 1]
    assert graph.relations["neighbors"].degrees.min() == 10
    assert metrics.modularity(graph, graph.labels) > 0.8


@pytest.fixture
def served(tmp_path):
    (tmp_path / "served").mkdir()
    return tmp_path / "served"


@pytest.fixture
def load(tmp_path, served, monkeypatch):
    """`datasets.load`, with a local server of the folder `served` for its mirror."""
    pytest.importorskip("pooch")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("FASTGC_DATA", str(tmp_path / "cache"))
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield partial(datasets.load, mirror=f"http://127.0.0.1:{server.server_port}")
        server.shutdown()


@pytest.fixture
def toy(served, monkeypatch):
    sp.save_npz(served / "p.npz", sp.eye_array(3, k=1).tocsr())
    sp.save_npz(served / "q.npz", sp.eye_array(3, k=2).tocsr())
    np.save(served / "y.npy", [0, 1, 1])
    files = "p.npz", "q.npz", "y.npy"
    checksums = {name: hashlib.sha256((served / name).read_bytes()).hexdigest() for name in files}
    monkeypatch.setitem(datasets._SOURCES, "toy", datasets._Source("", checksums, ["P", "Q"]))
    return "toy"


def test_a_download_is_kept(load, toy, served):
    assert load(toy).labels.tolist() == [0, 1, 1]
    for path in served.iterdir():
        path.unlink()
    assert {name: each.n_edges for name, each in load("Toy").relations.items()} == {"P": 2, "Q": 1}


def test_a_wrong_or_missing_download_is_not_kept(load, toy, served, tmp_path):
    (served / "p.npz").write_bytes(b"something else")
    with pytest.raises(ValueError, match="SHA256"):
        load(toy)
    (served / "p.npz").unlink()
    with pytest.raises(OSError, match=r"could not be fetched.*Save it as"):
        load(toy)
    assert not list((tmp_path / "cache/toy").iterdir())


def test_a_users_folder_is_read_and_never_overwritten(load, toy, tmp_path):
    Graph(np.ones((4, 4))).save(tmp_path / "mine.npz")
    assert load("mine", tmp_path).n_nodes == 4
    with pytest.raises(ValueError, match="cannot download 'amap'"):
        load("amap", tmp_path)
    with pytest.raises(FileNotFoundError, match="allow the download"):
        load(toy, tmp_path, download=False)
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/p.npz").write_text("mine")
    with pytest.raises(ValueError, match="differs from the published file"):
        load(toy, tmp_path)
    assert (tmp_path / "toy/p.npz").read_text() == "mine"


def test_published_files_pass_their_checksums(load, served, shared_data):
    (served / "bat.zip").symlink_to(shared_data / "files/bat.zip")
    assert load("bat").n_nodes == 131
    assert list(load("acm", shared_data / "files", download=False).relations) == ["PAP", "PLP"]

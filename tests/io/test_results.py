import csv
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from fastgc import FastGC, Graph
from fastgc.io import write_embedding, write_results

pytestmark = pytest.mark.usefixtures("write")

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "＝1"]
ORDINARY = ["-5", "-1.5e3", "+44", "-", "a=b", "me@example.org", "<b>", "007", "NA", "", "a\nb"]


def fitted(names):
    rows = np.arange(len(names))
    model = SimpleNamespace(
        labels_=rows % 2, confidence_=np.float32(1 / (rows + 1)), embedding_=np.c_[rows, -rows] / 4
    )
    return Graph(np.eye(len(names)), node_names=names), model


def test_writes_plain_utf8():
    write_results("out.csv", *fitted(["Zoë", 'a,"b"', "x;=1"]))
    assert Path("out.csv").read_bytes() == 'node,cluster\nZoë,0\n"a,""b""",1\n"x;=1",0\n'.encode()
    assert os.listdir() == ["out.csv"]


@pytest.mark.parametrize("writer", [write_results, write_embedding])
def test_formulas_stay_text_in_csv_and_parquet_holds_every_name(writer):
    for path in ("out.csv", "out.parquet"):
        writer(path, *fitted(FORMULAS + ORDINARY))
    with open("out.csv", newline="", encoding="utf-8") as file:
        written = [row["node"] for row in csv.DictReader(file)]
    assert written == [f"'{name}" for name in FORMULAS] + ORDINARY
    assert pl.read_parquet("out.parquet")["node"].to_list() == FORMULAS + ORDINARY


def test_confidences_and_embeddings():
    graph, model = fitted([-7, 8])
    write_results("out.tsv", graph, model, confidence=True)
    assert Path("out.tsv").read_text() == "node\tcluster\tconfidence\n-7\t0\t1.0\n8\t1\t0.5\n"
    write_results("out.npy", graph, model, confidence=True)
    assert np.load("out.npy")["confidence"].tolist() == [1, 0.5]
    write_results("out.npy", graph, model)
    assert np.load("out.npy").tolist() == [0, 1]
    write_embedding("z.npy", graph, model)
    np.testing.assert_array_equal(np.load("z.npy"), model.embedding_)
    write_embedding("z.csv", graph, model)
    assert pl.read_csv("z.csv").row(1, named=True) == {"node": 8, "z0": 0.25, "z1": -0.25}


def test_a_failure_leaves_the_earlier_file(write, monkeypatch):
    def fail(_descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        write_results(write("out.csv", "earlier"), *fitted(["a"]))
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]


def test_replacing_keeps_links_and_permissions():
    real, link = Path("real.csv"), Path("link.csv")
    real.touch(0o600)
    link.symlink_to(real)
    write_results(link, *fitted(["a"]))
    assert link.is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("node,cluster\na,0\n", 0o600)


def test_mistakes_are_refused_and_change_nothing(write):
    graph, model = fitted(["a"])
    edges = Path(write("edges.csv", "a,b\n"))
    Path("link.csv").symlink_to(edges)
    with pytest.raises(ValueError, match="is an input"):
        write_results("link.csv", graph, model, [edges])
    with pytest.raises(ValueError, match=r"written as \.csv"):
        write_results("out.xlsx", graph, model)
    with pytest.raises(ValueError, match="fitted to 1 nodes, but the graph has 2"):
        write_results(edges, Graph(np.eye(2)), model)
    del model.confidence_
    with pytest.raises(ValueError, match="gives no confidences"):
        write_results(edges, graph, model, confidence=True)
    assert edges.read_text() == "a,b\n"


@pytest.mark.parametrize(
    ("writer", "result"), [(write_results, "labels_"), (write_embedding, "embedding_")]
)
def test_an_array_stands_for_its_model_and_other_things_are_refused(writer, result):
    graph, model = fitted(["a", "b", "c"])
    writer("model.csv", graph, model)
    writer("array.csv", graph, getattr(model, result))
    assert Path("array.csv").read_text() == Path("model.csv").read_text()
    with pytest.raises(ValueError, match="Call fit first"):
        writer("out.csv", graph, FastGC())
    with pytest.raises(TypeError, match=r"fastgc\.Graph"):
        writer("out.csv", np.eye(3), model)

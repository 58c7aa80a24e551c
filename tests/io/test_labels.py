import csv
import os

import numpy as np
import pytest

from fastgc.io import write_labels


def test_writes_plain_utf8(tmp_path):
    write_labels(tmp_path / "out.csv", ["Zoë", 'a,"b"', "007"], np.array([1, 0, 1]))
    expected = 'node,cluster\nZoë,1\n"a,""b""",0\n007,1\n'
    assert (tmp_path / "out.csv").read_bytes() == expected.encode()
    assert os.listdir(tmp_path) == ["out.csv"]


def test_formulas_stay_text_and_other_names_are_unchanged(tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1"]
    ordinary = ["-5", "-1.5e3", "+44", "-", "a=b", "me@example.org"]
    write_labels(tmp_path / "out.csv", formulas + ordinary, [0] * 11)
    with (tmp_path / "out.csv").open() as file:
        written = [row["node"] for row in csv.DictReader(file)]
    assert written == [f"'{name}" for name in formulas] + ordinary


def test_a_failure_leaves_the_earlier_file(tmp_path, monkeypatch):
    def fail(_descriptor):
        raise OSError("No space left on device")

    (tmp_path / "out.csv").write_text("earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        write_labels(tmp_path / "out.csv", ["a"], [0])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_replacing_keeps_links_and_permissions(tmp_path):
    real, link = tmp_path / "real.csv", tmp_path / "link.csv"
    real.touch(0o600)
    link.symlink_to(real)
    write_labels(link, ["a"], [0])
    assert link.is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("node,cluster\na,0\n", 0o600)


def test_an_input_is_never_overwritten(tmp_path):
    edges, link = tmp_path / "edges.csv", tmp_path / "link.csv"
    edges.write_text("a,b\n")
    link.symlink_to(edges)
    with pytest.raises(ValueError, match="is an input"):
        write_labels(link, ["a"], [0], inputs=[edges])
    assert edges.read_text() == "a,b\n"

"""Damaged files, and small ones that declare an enormous size."""

import io
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

import fastgc
from fastgc.bench.files import FORMATS
from fastgc.planted import planted_graph

GRAPH = planted_graph(40, 3, degree=5, n_features=4).graph()
HUGE = 2_000_000_000
BANNER = "%%MatrixMarket matrix coordinate real general\n"

pytestmark = pytest.mark.usefixtures("write")


def spoil(content, rng):
    place = rng.integers(min(len(content), rng.choice([200, 1500, len(content)])))
    patch = [None, rng.bytes(1), b"\xff\xff\xff\x7f"][rng.integers(3)]
    return content[:place] + (patch + content[place + len(patch) :] if patch else b"")


def spoil_a_member(content, rng):
    """Under a right checksum."""
    spoilt = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(spoilt, "w") as new:
        chosen = rng.choice(old.namelist())
        for name in old.namelist():
            new.writestr(name, spoil(old.read(name), rng) if name == chosen else old.read(name))
    return spoilt.getvalue()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", FORMATS)
def test_a_damaged_file_is_read_or_refused_by_us(form, tmp_path):
    saved, rng, errors = FORMATS[form](GRAPH, tmp_path), np.random.default_rng(0), []
    path = saved.features or saved.path
    whole = path.read_bytes()
    for trial in range(25 if form == "h5ad" else 60):
        is_inside = path.suffix in (".npz", ".zip") and trial % 2
        path.unlink()
        path.write_bytes((spoil_a_member if is_inside else spoil)(whole, rng))
        try:
            fastgc.read(saved.path, saved.features)
        except (ValueError, TypeError) as error:
            errors.append(pytest.ExceptionInfo.from_exception(error).traceback[-1])
    assert len(errors) > 4
    assert all(each.path.is_relative_to(Path(fastgc.__file__).parent) for each in errors)


@pytest.mark.parametrize(("place", "value"), [(176, 200), (176, 14), (145, 8)])
def test_matlab_types_that_would_crash_scipy(place, value):
    """The type of A's values, or the flag that says that imaginary parts follow them."""
    scipy.io.savemat("g.mat", {"A": np.ones((3, 3)), "B": np.ones((3, 3))})
    content = bytearray(Path("g.mat").read_bytes())
    content[place] = value
    Path("g.mat").write_bytes(content)
    with pytest.raises(ValueError, match="not a whole MATLAB file"):
        fastgc.read("g.mat")


def many_nodes():
    Path("g.mtx").write_text(f"{BANNER}{HUGE} {HUGE} 1\n1 2 1\n")
    return ["g.mtx"]


def many_entries():
    Path("g.mtx").write_text(f"{BANNER}5 5 {HUGE * 10**6}\n1 2 1\n")
    return ["g.mtx"]


def many_features():
    Path("e.txt").write_text("0 1\n1 2\n")
    Path("x.mtx").write_text(f"{BANNER}3 {HUGE} 1\n1 2 1\n")
    return ["e.txt", "x.mtx"]


def sparse_npz():
    sp.save_npz("g.npz", sp.coo_array(([1.0], ([0], [1])), (HUGE, HUGE)))
    return ["g.npz"]


def npy_header():
    with open("g.npy", "wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**8, 10**8)}
        np.lib.format.write_array_header_1_0(file, header)
    return ["g.npy"]


def unwritten_matlab(name="g.mat"):
    with h5py.File(name, "w", userblock_size=512) as file:
        file.create_dataset("X", (10_000, 10_000), "f8", chunks=(100, 100))
    return [name]


def unwritten_h5ad():
    return unwritten_matlab("g.h5ad")


@pytest.mark.parametrize(
    "make",
    [
        *(many_nodes, many_entries, many_features, sparse_npz, npy_header),
        *(unwritten_matlab, unwritten_h5ad),
    ],
)
def test_an_enormous_declared_size_is_refused(make):
    files = make()
    with pytest.raises(ValueError, match=rf"{files[-1]}.*(but only 1 entries|declares)"):
        fastgc.read(*files)


def test_a_huge_id_is_only_a_name():
    Path("e.txt").write_text(f"0 1\n1 {HUGE**3}\n")
    assert list(map(str, fastgc.read("e.txt").node_names)) == ["0", "1", str(HUGE**3)]

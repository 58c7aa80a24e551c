import zipfile

import numpy as np
import pytest

from fastgc.io.archive import Stream, read_archive, write_archive
from tests.support import refuses

ARRAYS = {
    "matrix": np.arange(12, dtype=np.float32).reshape(3, 4).T,
    "a/ü": np.array(["007", "NA"]),
    "scalar": np.array(3),
    "empty": np.empty((0, 5)),
    "objects": np.fromiter(["a\nb", 2**70, None, (1, ("x", 2.5))], object),
}


@pytest.fixture
def path(tmp_path):
    write_archive(tmp_path / "a.npz", "thing", 3, {"rate": np.float32(0.5)}, ARRAYS)
    return tmp_path / "a.npz"


def assert_whole(version, metadata, arrays):
    assert (version, metadata, list(arrays)) == (3, {"rate": 0.5}, list(ARRAYS))
    for name, array in arrays.items():
        np.testing.assert_array_equal(array, ARRAYS[name], strict=True)


def test_arrays_come_back_mapped_and_aligned(path):
    version, metadata, arrays = read_archive(path, "thing")
    assert_whole(version, metadata, arrays)
    for array in arrays["matrix"], arrays["a/ü"]:
        assert (array.flags.owndata, array.flags.writeable) == (False, False)
        assert array.ctypes.data % 64 == 0
    with np.load(path) as plain:
        np.testing.assert_array_equal(plain["matrix"], ARRAYS["matrix"])


def test_a_stream_is_written_as_one_array(path):
    stream = Stream(np.dtype(np.int32), (5,), [np.arange(2), np.arange(0), np.arange(2, 5)])
    write_archive(path, "thing", 1, {}, {"x": stream})
    assert read_archive(path, "thing")[2]["x"].tolist() == [0, 1, 2, 3, 4]


def test_a_failed_write_leaves_the_earlier_file(path):
    with refuses("cannot be saved"):
        write_archive(path, "thing", 1, {}, {"x": np.array([object()])})
    assert_whole(*read_archive(path, "thing"))
    assert list(path.parent.iterdir()) == [path]


def test_another_kind_is_named(path):
    with refuses("a saved thing, but a saved model"):
        read_archive(path, "model")


def test_pickles_are_never_loaded(path):
    with zipfile.ZipFile(path, "a") as archive, archive.open("x.npy", "w") as member:
        np.save(member, np.array([{}]))
    with refuses("not the plain array"):
        read_archive(path, "thing")


def test_damage_is_refused_or_harmless(path):
    whole = path.read_bytes()
    for place in range(0, len(whole), 3):
        changed = whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :]
        for content in whole[:place], changed:
            path.unlink()
            path.write_bytes(content)
            try:
                found = read_archive(path, "thing")
            except ValueError:
                continue
            assert_whole(*found)

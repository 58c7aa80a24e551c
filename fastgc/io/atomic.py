"""Write a file all at once or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a draft with the same ending, which takes the place of `path` if all goes well.

    `path` is refused if it is one of `inputs`.
    """
    path = Path(path)
    check_output(path, inputs)
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        yield path
        return
    target = path.resolve()  # A link stays a link.
    draft = target.with_name(f".fastgc-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(f"{path} was not written ({error}). Check the disk's free space.") from error
    finally:
        draft.unlink(missing_ok=True)


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that cannot or must not be written, so that no work is wasted on it."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name a file in it.")
    if path.exists():
        if any(path.samefile(each) for each in inputs):
            raise ValueError(f"{path} is an input, and is never overwritten. Choose another name.")
        if not os.access(path, os.W_OK):
            raise ValueError(f"{path} is read-only. Choose another name.")
        if not path.is_file():
            return
    folder = path.resolve().parent
    if not folder.is_dir():
        raise ValueError(f"The folder {folder} does not exist. Create it, or choose another.")
    if not os.access(folder, os.W_OK):
        raise ValueError(f"The folder {folder} is read-only. Choose another.")

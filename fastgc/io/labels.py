"""Write each node's cluster as CSV."""

import csv
import io
import os
import re
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_FORMULA = re.compile(r"\s*[=+\-@].", re.DOTALL)
_SIGNED_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_labels(
    path: str | os.PathLike[str], node_names: Any, clusters: Any, *, inputs: Iterable[Path] = ()
) -> None:
    """Write the columns `node` and `cluster`, replacing an earlier file all at once or not at all.

    `path` is refused if it is one of `inputs`.
    """
    path = Path(path)
    check_output(path, inputs)
    content = format_labels(node_names, clusters)
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        path.write_bytes(content)
        return
    path = path.resolve()  # A link stays a link.
    draft = path.with_name(f".fastgc-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def format_labels(node_names: Any, clusters: Any) -> bytes:
    """The CSV file's content, in UTF-8."""
    if len(node_names) != len(clusters):
        raise ValueError(
            f"There are {len(node_names)} nodes but {len(clusters)} clusters. Give one for each."
        )
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(("node", "cluster"))
    writer.writerows(zip(map(_as_text, node_names), map(int, clusters), strict=True))
    return text.getvalue().encode()


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse a path that cannot or must not be written, so that no work is wasted on it."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name a file, such as {path / 'labels.csv'}.")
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


def _as_text(name: Any) -> str:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    text = str(name)
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text

"""Write each node's cluster as CSV."""

import csv
import io
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fastgc.io.atomic import replacing

_FORMULA = re.compile(r"\s*[=+\-@].", re.DOTALL)
_SIGNED_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_labels(
    path: str | os.PathLike[str], node_names: Any, clusters: Any, *, inputs: Iterable[Path] = ()
) -> None:
    """Write the columns `node` and `cluster`, replacing an earlier file all at once or not at all.

    `path` is refused if it is one of `inputs`.
    """
    with replacing(path, inputs) as draft:
        draft.write_bytes(format_labels(node_names, clusters))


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


def _as_text(name: Any) -> str:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    text = str(name)
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text

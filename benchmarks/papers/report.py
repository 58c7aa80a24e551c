"""The report in the output folder, and the copies of its tables and figures in the manual."""

import re
import shutil
from pathlib import Path

from fastgc.io.atomic import replacing

_LEGEND = """# The papers' experiments

Scores are percentages, of the variant "released" unless a row says otherwise. In a comparison,
each cell is the ACC label-picked / label-free, with the published figure in brackets.
"""
_MARKED_TABLE = re.compile(r"^(<!-- table: ([\w-]+) -->\n\n)(?:\|.*\n)*", re.MULTILINE)


def write_report(tables: dict[str, str], folder: Path, epochs: int | None) -> Path:
    caveat = [f"These fits have {epochs} epochs, where the papers' have 400.\n"] if epochs else []
    sections = [f"## {name}\n\n{table}" for name, table in tables.items()]
    figures = [f"![{path.stem}]({path.name})\n" for path in sorted(folder.glob("*.png"))]
    _write(folder / "report.md", "\n".join([_LEGEND, *caveat, *sections, *figures]))
    return folder / "report.md"


def update_docs(tables: dict[str, str], folder: Path, docs: Path) -> None:
    """Replace each table below a `<!-- table: NAME -->` line, and each figure that a page shows."""
    for page in docs.glob("*.md"):
        text = page.read_text("utf-8")
        new = _MARKED_TABLE.sub(lambda m: m[1] + tables[m[2]] if m[2] in tables else m[0], text)
        if new != text:
            _write(page, new)
        for figure in folder.glob("*.png"):
            if f"(figures/{figure.name})" in text:
                shutil.copyfile(figure, docs / "figures" / figure.name)


def _write(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, "utf-8")

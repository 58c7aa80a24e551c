"""Split a text file into cells, whatever its separator, and keep each row's line number."""

from collections import Counter
from pathlib import Path

import polars as pl

# A comma comes late, because it is also the decimal mark in files with other separators.
_SEPARATORS = "\t;,|"
_QUOTED = r'"(?:[^"]|"")*"'
_COMMENT = r"^\s*[#%]([\s#%]|$)"
_EMPTY = r'^[\s,;|"]*$'
_SAMPLE_ROWS = 200
_TEXT = pl.col("text")


def split_cells(path: Path) -> tuple[pl.DataFrame, pl.DataFrame, list[str]]:
    """The stripped cells (null where empty), each row's `line` and `text`, and a commented header.

    Empty rows and comments are gone. The commented header is the last comment above the first
    row, split into cells: some tools write the column names there.
    """
    lines = _read_lines(path).filter(~_TEXT.str.contains(_EMPTY))
    is_comment = lines["text"].str.contains(_COMMENT)
    rows = _join_quoted_breaks(lines.filter(~is_comment), path)
    if rows.is_empty():
        raise ValueError(f"{path} has no rows. Check that it is the right file.")
    sample = rows["text"].head(_SAMPLE_ROWS).str.replace_all(_QUOTED, "quoted").to_list()
    separator = _find_separator(sample)
    if separator == " ":
        tidy = _TEXT.str.replace(r"\s#\s.*", "").str.strip_chars()
        rows = rows.with_columns(tidy.str.replace_all(r"[ \t]{2,}|\t", " "))
    elif rows["text"].str.contains('"', literal=True).any():
        rows = rows.with_columns(_TEXT.str.replace_all(f" *({_QUOTED}) *", "$1"))
    above = lines.filter(is_comment & (pl.col("line") < rows["line"][0]))["text"]
    commented = _split(above[-1].lstrip("#% \t"), separator) if len(above) else []
    return _parse(rows, separator, path), rows, commented


def _read_lines(path: Path) -> pl.DataFrame:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path}, line {line}: not UTF-8 text. Save it as CSV UTF-8.") from error
    if "\0" in text:
        raise ValueError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.")
    lines = pl.Series("text", [text]).str.split("\n")[0]
    return lines.to_frame("text").with_row_index("line", offset=1)


def _join_quoted_breaks(lines: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Make one row of the lines that a quoted cell runs across."""
    is_odd = lines["text"].str.count_matches('"', literal=True) % 2
    if not is_odd.sum():
        return lines
    starts_row = (is_odd.cum_sum() - is_odd) % 2 == 0
    grouped = lines.group_by(starts_row.cum_sum().alias("row"), maintain_order=True)
    rows = grouped.agg(pl.col("line").first(), _TEXT.str.join("\n")).drop("row")
    # A quote that opens a cell follows a separator. Any other would swallow the rows after it.
    unquoted = _TEXT.str.replace_all(rf"(^|[\s;,|]){_QUOTED}", "")
    stray = rows.filter(unquoted.str.contains('"', literal=True))
    if len(stray):
        raise ValueError(
            f"{path}, line {stray['line'][0]}: a quote is not closed. "
            'Remove it, or put the cell in quotes and write the inner one twice ("").'
        )
    return rows


def _split(line: str, separator: str) -> list[str]:
    """A rough split that ignores quotes, for judging the layout."""
    return [cell.strip() for cell in line.split(None if separator == " " else separator)]


def _find_separator(sample: list[str]) -> str:
    """The separator that splits the most rows into the same number of cells."""

    def agreement(separator: str) -> int:
        widths = Counter(len(_split(line, separator)) for line in sample)
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(_SEPARATORS, key=agreement)
    # Names hold spaces too, so whitespace wins only where nothing else does.
    if best == "\t" and not any(" " in line and "\t" in line for line in sample):
        return best if agreement(best) >= max(agreement(" "), 1) else " "
    return best if 2 * agreement(best) > min(agreement(" "), len(sample) - 1) else " "


def _parse(rows: pl.DataFrame, separator: str, path: Path) -> pl.DataFrame:
    unquoted = _TEXT.str.replace_all(_QUOTED, "")
    width = rows.select(unquoted.str.count_matches(separator, literal=True).max()).item() + 1
    # Polars takes the width from the first row, so a full one goes in front.
    names = separator.join(map(str, range(width)))
    content = pl.concat([pl.Series([names]), rows["text"]]).str.join("\n").cast(pl.Binary).item()
    try:
        cells = pl.read_csv(content, separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        cells = pl.DataFrame()
    if len(cells) != len(rows):
        raise ValueError(f"{path} has a quote inside a cell. Put that whole cell in quotes.")
    stripped = pl.all().str.strip_chars()
    return cells.select(pl.when(stripped != "").then(stripped))

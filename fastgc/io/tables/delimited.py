"""Split a text file into cells, a block at a time, whatever its separator."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from fastgc.io.files import open_bytes
from fastgc.io.tables.table import SAMPLE_ROWS, Table

# Small blocks reuse memory. The first is larger, as the layout is judged by it.
_BLOCK_BYTES = 1 << 22
_FIRST_BLOCKS = 4
_MOST_CELL_CHARACTERS = 1 << 30
_SAMPLE_CHARACTERS = 1 << 20
# A comma comes late, because it is also the decimal mark in files with other separators.
_SEPARATORS = "\t;,|"
_COMMENT = r"(?m)^[ \t]*[#%](?:[ \t#%].*)?$"
_QUOTED_CELL = re.compile(r'(?<![^\s;,|])"[^"]*(?:""[^"]*)*"')
_DECIMAL_COMMA = re.compile(r"(?<=\s)-?\d+,\d+(?!\S)")
# NetworkX ends each edge with a dictionary of its attributes.
_ATTRIBUTES = r"(?m) \{(?:'.*)?\}$"
_WEIGHT_ATTRIBUTE = r"(?m) \{.*'weight': ([^,}]+).*$"


def read_blocks(path: Path) -> Iterator[Table]:
    """Stripped cells, null where empty, with no empty rows or comments. There is at least one."""
    separator, found = "", False
    for first_line, text in _texts(path):
        if not separator:
            sample = _sample(text)
            separator = _find_separator(sample)
            width = max((_count_cells(line, separator) for line in sample), default=1)
        if separator == " ":
            text = _single_spaces(text)
        cells = _parse_quickly(text, separator, width)
        if cells is None:
            cells, lines = _parse_untidy(text, separator, path, first_line)
        else:
            lines = np.arange(first_line, first_line + len(cells))
        if not text.isascii() or any(each in text for each in ' \t"' if each != separator):
            stripped = pl.all().str.strip_chars()
            cells = cells.select(pl.when(stripped != "").then(stripped))
        table = Table(str(path), cells, _describe_rows(text, lines, first_line), separator)
        if cells.to_series().has_nulls():
            table = table.keep(cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series())
        if len(table.cells):
            above = [] if found else text.split("\n", table.line(0) - first_line)[:-1]
            comments = [line.lstrip("#% \t") for line in above if re.match(_COMMENT, line)]
            yield table.with_comments([_split(each, separator) for each in comments if each])
            found = True
    if not found:
        raise ValueError(f"{path} has no rows. Check that it is the right file.")


def _texts(path: Path) -> Iterator[tuple[int, str]]:
    """Blocks of whole rows, each with the number of its first line."""
    line = 1
    with open_bytes(path) as file:
        while (
            data := file.read(_BLOCK_BYTES * (_FIRST_BLOCKS if line == 1 else 1)) + file.readline()
        ):
            rest, inside_quotes = [], b'"' in data and data.count(b'"') % 2
            while inside_quotes and (more := file.readline()):
                rest.append(more)
                inside_quotes ^= more.count(b'"') % 2
            data = b"".join([data, *rest])
            if b"\r" in data:
                data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            try:
                text = data.decode("utf-8-sig")
            except UnicodeDecodeError as error:
                line += data.count(b"\n", 0, error.start)
                raise ValueError(
                    f"{path}, line {line}: not UTF-8 text. Save it as CSV UTF-8."
                ) from error
            if "\0" in text:
                line += text.count("\n", 0, text.index("\0"))
                raise ValueError(f"{path}, line {line}: a NUL is not text. Save it as CSV UTF-8.")
            yield line, text
            line += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _sample(text: str) -> list[str]:
    """The first rows, without what could pass for a separator but is none."""
    head = text[: text.find("\n", _SAMPLE_CHARACTERS) + 1 or None]
    head = _QUOTED_CELL.sub("quoted", re.sub(f"{_COMMENT}|{_ATTRIBUTES[4:]}", "", head))
    return [line for line in head.split("\n") if line.strip(' \t,;|"')][:SAMPLE_ROWS]


def _split(line: str, separator: str) -> list[str]:
    """A rough split that ignores quotes, for judging the layout."""
    return [cell.strip() for cell in line.split(None if separator == " " else separator)]


def _count_cells(line: str, separator: str) -> int:
    return len(line.split()) if separator == " " else line.count(separator) + 1


def _find_separator(sample: list[str]) -> str:
    """The separator that splits the most rows into the same number of cells."""

    def agreement(separator: str) -> int:
        widths = Counter(_count_cells(line, separator) for line in sample)
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(_SEPARATORS, key=agreement)
    # Names hold spaces too, so whitespace wins only where nothing else does.
    if best == "\t" and not any(" " in line and "\t" in line for line in sample):
        return best if agreement(best) >= max(agreement(" "), 1) else " "
    if best == "," and agreement(" ") == len(sample) and len(sample[0].split()) > 2:
        return best if any("," in _DECIMAL_COMMA.sub("", line) for line in sample) else " "
    return best if 2 * agreement(best) > min(agreement(" "), len(sample) - 1) else " "


def _replace(text: str, pattern: str, replacement: str) -> str:
    """As `re.sub`, and many times as fast."""
    return pl.Series([text]).str.replace_all(pattern, replacement).item()


def _single_spaces(text: str) -> str:
    text = text.replace("\t", " ")
    if "{" in text:
        text = _replace(_replace(text, _WEIGHT_ATTRIBUTE, " $1"), _ATTRIBUTES, "")
    text = _replace(_replace(text, r"(?m)^ +| +$", ""), "  +", " ")
    return _replace(text, r"(?m)^([^#%\n].*?) # .*", "$1") if " # " in text else text


def _parse_quickly(text: str, separator: str, width: int) -> pl.DataFrame | None:
    """One row for each line, or None if some line is not a well-formed row of that width."""
    if "#" in text or "%" in text:
        text = _replace(text, _COMMENT, "")
    if '"' in text:
        end = rf"\x{ord(separator):02x}\n"
        cell = rf'(?:"(?:[^"\n]|"")*"|[^"{end}]*)'
        if not pl.Series([text]).str.contains(rf"\A(?:{cell}[{end}])*{cell}\z").item():
            return None
    try:
        return pl.read_csv(
            text.encode(),
            has_header=False,
            separator=separator,
            schema=dict.fromkeys(map(str, range(width)), pl.String),
            missing_columns="insert",
            extra_columns="raise",
        )
    except pl.exceptions.PolarsError:
        return None


def _parse_untidy(
    text: str, separator: str, path: Path, first_line: int
) -> tuple[pl.DataFrame, np.ndarray]:
    """The cells and line numbers of rows with line breaks, loose quotes or extra cells."""
    rows: list[list[str]] = []
    starts: list[int] = []
    if separator != " ":
        text = _replace(text, rf'(?m)" +(\x{ord(separator):02x}|$)', '"$1')
    is_comment = re.compile(_COMMENT).match

    def lines() -> Iterator[str]:
        for number, line in enumerate(text.split("\n"), first_line):
            if len(starts) == len(rows):  # No quoted cell is open.
                if is_comment(line):
                    continue
                starts.append(number)
            yield line + "\n"

    limit = csv.field_size_limit(_MOST_CELL_CHARACTERS)
    try:
        rows.extend(csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {starts[-1]}: a quote is not closed at the end of its cell. "
            'Remove it, or put the cell in quotes and write the inner one twice ("").'
        ) from error
    finally:
        csv.field_size_limit(limit)
    width = max(1, max(map(len, rows), default=0))
    padded = [[cell or None for cell in row] + [None] * (width - len(row)) for row in rows]
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    return pl.DataFrame(padded, schema, orient="row"), np.array(starts, int)


def _describe_rows(text: str, lines: np.ndarray, first_line: int) -> pl.DataFrame:
    rows = pl.DataFrame({"line": lines})
    if "#" not in text and "%" not in text:
        return rows.with_columns(hashed=False)
    hashed = pl.Series([text]).str.split("\n")[0].str.contains(r"^\s*(?:#|%\p{L}{3})")
    return rows.with_columns(hashed=hashed.gather(lines - first_line))

"""A table of text cells, with what edge lists and node tables both ask of one."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from fastgc.io.contents import listing, note, plain
from fastgc.io.delimited import split_cells

MISSING = r"(?i)^(#?n/?a|nan|null|none|missing|\?|-+|—|–|\.|#[a-z/0]+[!?])$"
# Also what people mean as a number, such as "$1,200" or "12 %". It must not become a category.
_NUMBER_LIKE = r"^[-+−('$€£\s]*[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[-%$€£)\s]*$|^[-+]?(?i:inf)$"
_DECIMAL_COMMA = r"^[-+]?\d*,\d+([eE][-+]?\d+)?$"
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Table:
    """Columns are numbered from 0 here, and from 1 in options and messages."""

    path: Path
    cells: pl.DataFrame
    rows: pl.DataFrame
    """The `line` number and raw `text` of each row."""
    commented_header: list[str]
    header: tuple[str, ...] | None = None

    def __getitem__(self, column: int) -> pl.Series:
        return self.cells.to_series(column)

    @property
    def columns(self) -> range:
        return range(self.cells.width)

    def row(self, number: int) -> tuple[str, ...]:
        return tuple(cell or "" for cell in self.cells.row(number))

    def keep(self, rows: pl.Series | slice) -> "Table":
        if isinstance(rows, slice):
            return replace(self, cells=self.cells[rows], rows=self.rows[rows])
        return replace(self, cells=self.cells.filter(rows), rows=self.rows.filter(rows))

    def find_header(self, is_header: Callable[[tuple[str, ...]], bool]) -> "Table | None":
        """The table under a header that is known by its names, and may follow a title."""
        for number in range(min(len(self.cells), 6)):
            if is_header(self.row(number)):
                return self.under_header(number)
        return self.under_comment(is_header)

    def under_comment(self, is_header: Callable[[tuple[str, ...]], bool]) -> "Table | None":
        """The table with the column names that the comment above it gives, if it does."""
        names = tuple(self.commented_header)
        is_commented = len(names) == self.cells.width and is_header(names)
        return replace(self, header=names) if is_commented else None

    def under_header(self, number: int = 0) -> "Table":
        if number:
            note(
                f"{self.path}: skipped what is above the header, line {self.rows['line'][number]}."
            )
        header = self.row(number)
        body = replace(self.keep(slice(number + 1, None)), header=header)
        # Joined files repeat their header.
        repeats = body.rows["text"] == self.rows["text"][number]
        return body.keep(~repeats) if repeats.any() else body

    def without_comments(self, hash_starts_names: bool) -> "Table":
        """Settle rows like `#a,b`, which may be comments or may name a hashtag."""
        hashed = self.rows["text"].str.contains(r"^\s*#")
        if not hashed.any():
            return self
        is_full = self[1].is_not_null()
        if not hash_starts_names:
            self.refuse(
                0,
                hashed & is_full,
                "could start a comment or a name. Put a space after the #, or quote the name",
            )
        return self.keep(~hashed | is_full)

    def trimmed(self) -> "Table":
        """Without the empty columns at the right, and with no row wider than the table."""
        if self.cells.is_empty():
            raise ValueError(f"{self.path} has a header but no rows. Check that it is complete.")
        width = _width(self.header) if self.header else _usual_width(self.cells)
        for column in self.columns[width:]:
            self.refuse(
                column,
                self[column].is_not_null(),
                f"lies beyond the table's {width} columns. "
                "Name every column, and quote cells that hold the separator",
            )
        header = self.header and self.header[:width]
        return replace(self, cells=self.cells[:, :width], header=header)

    def name(self, column: int) -> str:
        return (self.header and self.header[column]) or str(column + 1)

    def called(self, names: Container[str]) -> list[int]:
        """The columns whose name, without case and punctuation, is one of `names`."""
        return [column for column, name in enumerate(self.header or ()) if plain(name) in names]

    def choose(self, choice: str, option: str) -> int:
        """The column that the user gave by name or by number."""
        choice, names = str(choice), [self.name(column) for column in self.columns]
        if choice in names:
            return names.index(choice)
        if choice.isdecimal() and int(choice) - 1 in self.columns:
            return int(choice) - 1
        if plain(choice) and (similar := self.called({plain(choice)})):
            return similar[0]
        raise ValueError(
            f"{self.path} has no column {choice!r}. Choose {option} from {listing(names)}."
        )

    def only(self, candidates: list[int], role: str, option: str) -> int | None:
        if len(candidates) > 1:
            raise ValueError(
                f"{self.path}: any of the columns {listing(map(self.name, candidates))} could be "
                f"the {role}. Choose with {option}."
            )
        return candidates[0] if candidates else None

    def refuse(self, column: int, flagged: pl.Series, problem: str) -> None:
        """Raise for the first flagged cell, if there is one."""
        if flagged.any():
            row = flagged.arg_true()[0]
            cell = self[column][row]
            raise ValueError(
                f"{self.path}, line {self.rows['line'][row]}, column {self.name(column)!r}: "
                f"{'the empty cell' if cell is None else repr(cell[:60])} {problem}."
            )

    def numbers(self, column: int, remedy: str) -> np.ndarray:
        """A column of finite numbers, written with decimal points or decimal commas."""
        cells = self[column]
        values = cells.cast(pl.Float64, strict=False)
        if values.has_nulls() or self._has_decimal_commas:
            # "1,234" and "1.234" are read only with the mark that the rest of the table uses.
            other_mark = "." if self._has_decimal_commas else ","
            self.refuse(
                column,
                cells.str.contains(_THOUSANDS) & cells.str.contains(other_mark, literal=True),
                "could have decimals or thousands. Save it with decimal points and no grouping",
            )
            if self._has_decimal_commas:
                values = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        self.refuse(column, ~values.is_finite().fill_null(False), f"is not a number. {remedy}")
        return values.to_numpy()

    def categories(self, column: int) -> tuple[np.ndarray, list[str]]:
        """Each cell's category or -1, and the categories' first spellings. Case is ignored."""
        cells = self[column]
        spellings = cells.drop_nulls().unique(maintain_order=True)
        folded = _fold(spellings)
        is_first = folded.is_first_distinct()
        codes = np.append(positions(folded, folded.filter(is_first)), -1)
        return codes[positions(cells, spellings)], spellings.filter(is_first).to_list()

    @cached_property
    def _has_decimal_commas(self) -> bool:
        certain = pl.all().str.contains(_DECIMAL_COMMA) & ~pl.all().str.contains(_THOUSANDS)
        return any(self.cells.select(certain.any()).row(0))


def read_table(path: Path) -> Table:
    """Read a table from its first full row on. Whether that is a header is left to the caller."""
    table = Table(path, *split_cells(path))
    width = _usual_width(table.cells)
    if width < 2:
        raise ValueError(
            f"{path} has one column, but needs at least two. "
            "Separate them with commas, semicolons, tabs or spaces."
        )
    start = next(number for number in range(len(table.cells)) if _width(table.row(number)) > 1)
    for line, text in table.rows[:start].iter_rows():
        note(f"{path}: took line {line} for a title: {text[:60]!r}.")
    return table.keep(slice(start, None))


def is_numeric(cells: pl.Series) -> bool:
    """Whether most of the filled cells are meant as numbers."""
    if len(cells) and not cells.cast(pl.Float64, strict=False).has_nulls():
        return True
    filled = cells.filter(~cells.str.contains(MISSING))
    return 2 * filled.str.contains(_NUMBER_LIKE).sum() >= max(len(filled), 1)


def words_above_numbers(table: Table) -> list[int]:
    """The numeric columns whose first cell is a word: the mark of a header."""
    first = pl.Series(table.row(0))
    is_word = (first != "") & ~first.str.contains(f"{_NUMBER_LIKE}|{MISSING}")
    return [each for each in is_word.arg_true() if is_numeric(table[each][1:_SAMPLE_ROWS])]


def positions(cells: pl.Series, names: pl.Series) -> np.ndarray:
    """Where each cell stands among distinct `names`, or -1."""
    codes = cells.cast(pl.Enum(names), strict=False).to_physical()
    return codes.cast(pl.Int32).fill_null(-1).to_numpy()


def loosely(names: pl.Series) -> pl.Series:
    """Names as a person or a spreadsheet would compare them: "007" and "7.0" are both "7"."""
    return _fold(names).str.replace(r"^0+(\d+)$", "$1").str.replace(r"^(\d+)\.0+$", "$1")


def _fold(cells: pl.Series) -> pl.Series:
    return cells.str.normalize("NFKC").str.to_lowercase().str.replace_all("’", "'", literal=True)


def _width(row: tuple[str | None, ...]) -> int:
    return max((place for place, cell in enumerate(row, start=1) if cell), default=0)


def _usual_width(cells: pl.DataFrame) -> int:
    """Up to the last column that a fair share of the rows fill."""
    filled = (len(cells) - empty for empty in cells.null_count().row(0))
    return max((place for place, n in enumerate(filled, 1) if 4 * n > len(cells)), default=0)

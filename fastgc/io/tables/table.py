"""A table of cells, with what edge lists and node tables both ask of one."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from fastgc.io.contents import listing, note, plain
from fastgc.io.tables.names import folded, positions

SAMPLE_ROWS = 200
MISSING = r"(?i)^(#?n/?a|<na>|\\n|nan|null|none|missing|\?|-+|—|–|\.|#[a-z/0]+[!?])$"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = (
    r"^\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}($|[ T])|^\d{4}-\d\d$|^\d\d?:\d\d"
    rf"|^\d\d?[-. ]+{_MONTH}[- ]\d\d|^{_MONTH} \d\d?,? \d{{4}}"
)
ROW_NUMBERS = {"", "index", "unnamed0", "indexlevel0"}
# Also what people mean as a number, such as "$1,200" or "12 %". It must not become a category.
_NUMBER_LIKE = r"^[-+−('$€£\s]*[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[-%$€£)\s]*$|^[-+]?(?i:inf)$"
_DECIMAL_COMMA = r"^[-+]?\d*,\d+([eE][-+]?\d+)?$"
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_MOST_TITLE_ROWS = 20
_JUDGED_CELLS = 100_000


@dataclass(frozen=True)
class Table:
    """Columns are numbered from 0 here, and from 1 in options and messages."""

    path: str
    cells: pl.DataFrame
    """Text, or the numbers and categories of a frame."""
    rows: pl.DataFrame
    """Each row's `line`, and whether it is `hashed`: whether it starts as a comment might."""
    separator: str | None = None
    """None for a frame, whose header is certain and whose lines are rows."""
    header: tuple[str, ...] | None = None
    comments: tuple[tuple[str, ...], ...] = ()
    """The comments above the first row, split into cells."""

    def __getitem__(self, column: int) -> pl.Series:
        """A column as text. Whole numbers have no decimals, so that they can be ids."""
        cells = self.cells.to_series(column)
        if cells.dtype.is_float() and (cells == cells.cast(pl.Int64, strict=False)).all():
            cells = cells.cast(pl.Int64, strict=False)
        return cells.cast(pl.String)

    @property
    def columns(self) -> range:
        return range(self.cells.width)

    @cached_property
    def sample(self) -> "Table":
        return self.keep(slice(SAMPLE_ROWS))

    def row(self, number: int) -> tuple[str, ...]:
        return tuple(cell or "" for cell in self.cells.row(number))

    def line(self, number: int) -> int:
        return self.rows["line"][number]

    def keep(self, rows: pl.Series | slice) -> "Table":
        if isinstance(rows, slice):
            return replace(self, cells=self.cells[rows], rows=self.rows[rows])
        return replace(self, cells=self.cells.filter(rows), rows=self.rows.filter(rows))

    def with_comments(self, comments: Iterable[Iterable[str]]) -> "Table":
        return replace(self, comments=(*self.comments, *map(tuple, comments)))

    def without_title(self) -> "Table":
        """From the first row on that has several cells."""
        if self.separator is None:
            return self
        if self.usual_width < 2:
            raise ValueError(
                f"{self.path} has one column, but needs at least two. "
                "Separate them with commas, semicolons, tabs or spaces."
            )
        start = next(n for n in range(len(self.cells)) if _width(self.row(n)) > 1)
        for number in range(start):
            title = self.row(number)[0][:60]
            note(f"{self.path}: took line {self.line(number)} for a title: {title!r}.")
        return self.keep(slice(start, None))

    def find_header(self, is_header: Callable[[tuple[str, ...]], bool]) -> "Table | None":
        """The table under a header that is known by its names, and may follow a title."""
        for number in range(min(len(self.cells), _MOST_TITLE_ROWS)):
            if is_header(self.row(number)):
                return self.under_header(number)
        return self.under_comment(is_header)

    def under_comment(self, is_header: Callable[[tuple[str, ...]], bool]) -> "Table | None":
        """The table with the column names that the comment above it gives, if it does."""
        names = self.comments[-1] if self.comments else ()
        is_commented = len(names) == self.cells.width and is_header(names)
        return replace(self, header=names) if is_commented else None

    def under_header(self, number: int = 0) -> "Table":
        if number:
            note(f"{self.path}: skipped what is above the header, line {self.line(number)}.")
        header, body = self.row(number), self.keep(slice(number + 1, None))
        if body.cells.is_empty():
            raise ValueError(f"{self.path} has a header but no rows. Check that it is complete.")
        # R leaves out the first name, above the names of the rows.
        if _width(header) + 1 == body.usual_width == len(header) and body._has_row_names():
            header = ("", *header[:-1])
        return body.headed(header)

    def headed(self, header: tuple[str, ...] | None) -> "Table":
        """With this header, and without the copies of it that joining files leaves."""
        table = replace(self, header=header)
        if header is None or self.cells.width < 2:
            return table
        repeats = self[0].eq_missing(header[0] or None) & self[1].eq_missing(header[1] or None)
        return table.keep(~repeats) if repeats.any() else table

    def without_comments(self, hash_starts_names: bool) -> "Table":
        """Settle rows like `#a,b`, which may be comments or may name a hashtag."""
        hashed = self.rows["hashed"]
        if not hashed.any():
            return self
        is_full = hashed & self[1].is_not_null()
        if hash_starts_names or hashed.all():
            return self.keep(~hashed | is_full)
        rest = self.keep(~hashed)
        above = ~hashed.not_().cum_max()
        fits = self.cells.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
        doubtful = is_full & (fits == rest.usual_width) & ~(above & (self.separator == " "))
        if doubtful.any() and is_numeric(rest.sample[0]):
            note(f"{self.path}: took line {self.line(doubtful.arg_true()[0])} for a comment.")
        else:
            problem = "could start a comment or a name. Put a space after the #, or quote it"
            self.refuse(0, doubtful, problem)
        return rest

    def trimmed(self, width: int | None = None) -> "Table":
        """With the header's columns or the usual ones, and with no row wider than that."""
        if self.cells.is_empty() and width is None:
            raise ValueError(f"{self.path} has a header but no rows. Check that it is complete.")
        width = width or (_width(self.header) if self.header else self.usual_width)
        for column in self.columns[width:]:
            self.refuse(
                column,
                self[column].is_not_null(),
                f"lies beyond the table's {width} columns. "
                "Name every column, and quote cells that hold the separator",
            )
        return replace(
            self, cells=self.cells[:, :width], header=self.header and self.header[:width]
        )

    @cached_property
    def usual_width(self) -> int:
        """Up to the last column that a fair share of the rows fill."""
        size = len(self.cells)
        filled = (size - empty for empty in self.cells.null_count().row(0))
        return max((place for place, n in enumerate(filled, 1) if 4 * n > size), default=0)

    def name(self, column: int) -> str:
        names = self.header or ()
        return (column < len(names) and names[column]) or str(column + 1)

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
            cell, unit = self[column][row], "row" if self.separator is None else "line"
            raise ValueError(
                f"{self.path}, {unit} {self.line(row)}, column {self.name(column)!r}: "
                f"{'the empty cell' if cell is None else repr(cell[:60])} {problem}."
            )

    def matches(self, column: int, pattern: str) -> bool:
        """Whether the first filled cells of a column all fit a pattern."""
        cells = self.sample[column].drop_nulls()
        return not cells.is_empty() and cells.str.contains(pattern).all()

    def is_numeric(self, column: int) -> bool:
        cells = self.cells.to_series(column)
        return is_numeric(cells) if cells.dtype == pl.String else cells.dtype.is_numeric()

    def numbers(self, column: int, remedy: str, may_be_empty: bool = False) -> np.ndarray:
        """A column of numbers, with decimal points or decimal commas. Empty cells are NaN."""
        cells = self.cells.to_series(column)
        cells = cells if cells.dtype.is_numeric() else self[column]
        values = cells.cast(pl.Float64, strict=False)
        is_junk: np.ndarray | bool = False
        if cells.dtype == pl.String and (
            values.null_count() > cells.null_count() or self._has_decimal_commas
        ):
            # "1,234" and "1.234" are read only with the mark that the rest of the table uses.
            other_mark = "." if self._has_decimal_commas else ","
            self.refuse(
                column,
                cells.str.contains(_THOUSANDS) & cells.str.contains(other_mark, literal=True),
                "could have decimals or thousands. Save it with decimal points and no grouping",
            )
            if self._has_decimal_commas:
                values = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            is_junk = (values.is_null() & ~cells.str.contains(MISSING)).fill_null(False).to_numpy()
        numbers = values.to_numpy()
        wrong = np.isinf(numbers) | is_junk if may_be_empty else ~np.isfinite(numbers)
        if wrong.any():
            self.refuse(column, pl.Series(wrong), f"is not a number. {remedy}")
        return numbers

    def _has_row_names(self) -> bool:
        return not any(self.cells.null_count().row(0)) and not self[0].is_duplicated().any()

    @cached_property
    def _has_decimal_commas(self) -> bool:
        commas = self.cells.select(pl.col(pl.String).str.contains(",", literal=True).any())
        if not (columns := [each.name for each in commas if each.item()]):
            return False
        text = pl.col(columns)
        certain = text.str.contains(_DECIMAL_COMMA) & ~text.str.contains(_THOUSANDS)
        return any(self.cells.select(certain.any()).row(0))


def whole(blocks: Iterable[Table]) -> Table:
    first, *rest = blocks
    is_even = all(each.cells.width == first.cells.width for each in rest)
    parts = [each.cells for each in (first, *rest)]
    cells = pl.concat(parts, how="vertical" if is_even else "diagonal")
    return replace(first, cells=cells, rows=pl.concat([each.rows for each in (first, *rest)]))


def categories(cells: pl.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell's category or -1, and the categories' first spellings. Case is ignored."""
    spellings = cells.drop_nulls().unique(maintain_order=True)
    keys = folded(spellings).str.replace(r"(\p{L})\.$", "$1")
    is_first = keys.is_first_distinct()
    codes = np.append(positions(keys, keys.filter(is_first)), -1)
    return codes[positions(cells, spellings)], spellings.filter(is_first).to_list()


def is_numeric(cells: pl.Series) -> bool:
    """Whether most of the filled cells are meant as numbers."""
    cells = cells.drop_nulls().head(_JUDGED_CELLS) if len(cells) > _JUDGED_CELLS else cells
    if cells.cast(pl.Float64, strict=False).null_count() == cells.null_count() < len(cells):
        return True
    filled = cells.filter(~cells.str.contains(MISSING))
    like_numbers = filled.str.contains(_NUMBER_LIKE) & ~filled.str.contains(DATE)
    return 2 * like_numbers.sum() >= max(len(filled), 1)


def words_above_numbers(table: Table) -> list[int]:
    """The numeric columns whose first cell is a word: the mark of a header."""
    first = pl.Series(table.row(0))
    is_word = (first != "") & ~first.str.contains(f"{_NUMBER_LIKE}|{MISSING}")
    return [each for each in is_word.arg_true() if is_numeric(table.sample[each][1:])]


def _width(row: tuple[str | None, ...]) -> int:
    return max((place for place, cell in enumerate(row, start=1) if cell), default=0)

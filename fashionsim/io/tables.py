"""The one reader of the tables that users bring: rows under a header, and their checked cells.

A row that could be read in two ways is refused: one with more cells than the header, one in which an unquoted
`1,200` has shifted the later cells, and rows that a stray quote has joined. `typos` finds the last two.
"""

import datetime
import difflib
import math
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Literal

from fashionsim.core.errors import InputError, Problems, quoted
from fashionsim.io.cells import CURRENCY, DateOrder, DateReader, NumberReader, UnsettledDates, shown_as
from fashionsim.io.saving import FilePath
from fashionsim.io.sheets import HEADER_ROWS, MAX_COLUMNS, MAX_ROWS, Line, Sheet, read_sheet, too_many_rows
from fashionsim.io.typos import may_hold_split_number, shifted_rows, usual_width

_PUNCTUATION = re.compile(r"[\W_]+")
_MISSPELT = 0.8
"""A heading that is less alike than this is another word, as `rate` is to `date`."""
_PLACEHOLDERS = frozenset(("", "-", "--", "---", "–", "—", "n/a", "#n/a", "na", "none", "null"))
# A spreadsheet rewrites true and false in its own language.
_YES = ("true", "yes", "y", "t", "1", "1.0", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
_NO = ("false", "no", "n", "f", "0", "0.0", "falsch", "faux", "falso", "onwaar")
_FLAGS = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
_INVISIBLE = "\ufeff\u200b\u200e\u200f\u2060"
_MAX_INTEGER = 2**53

# The words of a row of units under a header, such as `, USD, USD, per day`.
_PLAIN_UNITS = (
    r"units?|pcs?|pieces?|each|ea|items?|qty|count|days?|d|date|text|name|id|code|number|index|score|points"
    r"|currency|dollars|euros|pounds|rupees|kg|g|l|ml|cm|mm|%|percent|0\s*[-–]\s*100"
    r"|(?:[ymd]{2,4}[-/.]?){2,3}|per|in|optional|required|[-–—#]"
)
# Under these a number does not mean what its column takes it to.
_RESCALING = re.compile(
    r"\b(?:weeks?|wks?|months?|years?|hours?|cents|pence|paise|thousands?|millions?|lakhs?|k|000s?|dozens?|cases)\b",
    re.IGNORECASE,
)
_UNIT = re.compile(rf"{_PLAIN_UNITS}|{_RESCALING.pattern}|{CURRENCY.pattern}", re.IGNORECASE)
_UNIT_CELL = re.compile(r"\(\D+\)|\[\D+\]|true ?/ ?false|yes ?/ ?no|y/n", re.IGNORECASE)
_UNIT_SEPARATOR = re.compile(r"[\s/()\[\]'’]+")


@dataclass(frozen=True)
class Column:
    """A column to look for. Case, spaces and punctuation in its heading do not matter."""

    name: str
    aliases: tuple[str, ...] = ()
    """Other headings, best first. A file with several of them is read by the best."""
    required: bool = True
    """Whether the file must have it. An absent column reads as blank cells."""


def fold(name: str) -> str:
    """A name without its case, spaces and punctuation, for comparing."""
    folded = unicodedata.normalize("NFKC", name[:200]).casefold()
    if folded.isascii():
        return _PUNCTUATION.sub("", folded)
    # Indian scripts write vowels as marks, which a regular expression takes for punctuation.
    return "".join(letter for letter in folded if unicodedata.category(letter)[0] in "LMN")


class Search:
    """Finds named columns. The header is the row near the top that names the most of them."""

    def __init__(self, columns: Sequence[Column | str]) -> None:
        self._columns = [Column(column) if isinstance(column, str) else column for column in columns]
        self._spellings = {
            column.name: [fold(name) for name in (column.name, *column.aliases)] for column in self._columns
        }
        self._known = {spelling: name for name, each in self._spellings.items() for spelling in each}
        self.perfect = len(self._columns)

    def score(self, cells: list[str]) -> int:
        known = self._known
        return len({known[key] for cell in cells if not cell.isdigit() and (key := fold(cell)) in known})

    def positions(self, sheet: Sheet) -> dict[str, int]:
        """Each column's place in a row. Raises `InputError` if one is missing or given twice."""
        line, headings = sheet.lines[sheet.best]
        headings = headings[:MAX_COLUMNS]
        places: dict[str, list[int]] = {}
        for at, heading in enumerate(headings):
            places.setdefault(fold(heading), []).append(at)
        found = {
            name: places[present[0]]
            for name, each in self._spellings.items()
            if (present := [spelling for spelling in each if spelling in places])
        }
        if not found:
            names = [column.name for column in self._columns if column.required] or list(self._spellings)
            raise InputError(f"{sheet.name}: no header row was found; it should name {', '.join(names)}")
        positions = {name: ats[0] for name, ats in found.items()}
        unused = {
            fold(heading): heading[:200]
            for at, heading in enumerate(headings)
            if at not in positions.values()
        }
        faults = []
        for column in self._columns:
            ats = found.get(column.name, [])
            if len(ats) > 1:
                faults.append(
                    f"column {column.name} is there twice, as columns {ats[0] + 1} and {ats[1] + 1}"
                )
            elif column.required and not ats:
                near = difflib.get_close_matches(fold(column.name), unused, n=1, cutoff=_MISSPELT)
                hint = f" (is it {unused[near[0]]!r}?)" if near else ""
                faults.append(f"column {column.name} is missing{hint}")
        if faults:
            raise InputError(*(f"{sheet.name}, row {line}: {fault}" for fault in faults))
        return positions


def is_units_row(cells: list[str]) -> bool:
    written = [text for cell in cells if (text := cell.strip())]
    return any(text not in "-–—" for text in written) and all(map(_is_unit, written))


def _rescales(unit: str) -> bool:
    return bool(_RESCALING.search(unit))


def _is_unit(text: str) -> bool:
    words = filter(None, _UNIT_SEPARATOR.split(text))
    return len(text) < 40 and bool(_UNIT_CELL.fullmatch(text) or all(map(_UNIT.fullmatch, words)))


def is_nothing(text: str) -> bool:
    """Whether a cell is blank, or holds a placeholder such as a dash or `n/a`."""
    return text.strip().lower() in _PLACEHOLDERS


def flag_of(text: str) -> bool | None:
    """A cell's truth value, or None if it is neither true nor false."""
    return _FLAGS.get(text.strip().lower())


class Header(ABC):
    """What the rows of a table share, whether they are held or streamed.

    Attributes:
        name: The file, for messages.
        positions: For each column that the file has, its place in a row.
        headings: For each column that the file has, its heading there.
        unused: The file's other headings.
        width: The cells in its header.
        unterminated: Whether the file is text with no line break at its end.
        problems: What the rows' methods have found so far.
        bad_rows: The numbers of the rows that have those problems.
        numbers: Reads the file's numbers.
        dates: For each column, what reads its dates.
        unsettled_dates: The columns whose order of day and month has been complained of.
    """

    def __init__(
        self,
        sheet: Sheet,
        header: int,
        positions: Mapping[str, int],
        problems: Problems,
        date_order: DateOrder | None = None,
    ) -> None:
        """`header` indexes `sheet.lines`."""
        line, self._header = sheet.lines[header]
        width, used = max(MAX_COLUMNS, *positions.values(), 0) + 1, set(positions.values())
        tidy = [" ".join(heading.split()) for heading in self._header[:width]]
        self.name = sheet.name
        self.positions = dict(positions)
        self.headings = {column: tidy[at] for column, at in positions.items()}
        self.unused = [heading for at, heading in enumerate(tidy) if heading and at not in used]
        self.width = len(self._header)
        self.unterminated = sheet.unterminated
        self.problems = problems
        self.bad_rows: set[int] = set()
        self._delimiter = sheet.delimiter
        self._first_line = line + 1
        self.numbers = NumberReader(sheet.delimiter, partial(self._cells, *positions))
        self.dates = {
            column: DateReader(partial(self._cells, column), date_order, not sheet.delimiter)
            for column in positions
        }
        self.unsettled_dates: set[str] = set()
        for number, cells in sheet.lines[header + 1 : header + 2]:
            if is_units_row(cells):
                self._skip_units(number, cells)
        # A block of a stream may be too few rows to show what is usual.
        top = sheet.lines[header + 1 : header + 1 + HEADER_ROWS]
        self._top = [(number, cells) for number, cells in top if number >= self._first_line]

    @property
    def header_cells(self) -> Sequence[str]:
        """The headings as written, in the file's order."""
        return self._header

    @abstractmethod
    def _cells(self, *columns: str) -> Iterator[str]:
        """Every cell of those columns, for settling what one cell leaves in doubt."""

    def _valid_lines(self, lines: list[Line]) -> list[Line]:
        """The lines without repeats of the header. A row whose cells have shifted is dropped as a problem."""
        width, valid = len(self._header), []
        top = [line for line in self._top if lines and not lines[0][0] <= line[0] <= lines[-1][0]]
        usual = usual_width((cells for _, cells in chain(top, lines)), self._header)
        for number, cells in lines:
            if cells == self._header:
                continue
            # An unquoted 1,200 moves the later cells right, and what falls off the end may be a blank.
            split = self._delimiter == "," and len(cells) > usual and may_hold_split_number(cells)
            if split or (self._delimiter and any(map(str.strip, cells[width:]))):
                self.bad_rows.add(number)
                self.problems.add(
                    f"{self.name}, row {number}: has {len(cells)} cells under a header of {width}:"
                    f" put quotes around any cell that holds {self._delimiter!r}"
                )
            else:
                valid.append((number, cells))
        if self._delimiter != ",":
            return valid
        rows, top_rows = ([cells for _, cells in part] for part in (valid, top))
        shifted = dict(shifted_rows(rows, top_rows, self._header, self.positions.values()))
        for index, at in shifted.items():
            number, cells = valid[index]
            first, second = cells[at : at + 2]
            self.bad_rows.add(number)
            self.problems.add(
                f"{self.name}, row {number}, column {self._header[at].strip()}: {first},{second} has no"
                f" quotes, so it is two cells and moves the rest of the row: write {first}{second}, or"
                f" {first}.0,{second} if two numbers are meant"
            )
        return [line for index, line in enumerate(valid) if index not in shifted]

    def _skip_units(self, number: int, cells: list[str]) -> None:
        self._first_line = number + 1
        for column, at in self.positions.items():
            if at < len(cells) and column != "date" and _rescales(cells[at]):
                TableRow(self, number, cells).complain(
                    column, f"is said to be in {quoted(cells[at])}: convert its numbers, and remove this unit"
                )


class Table(Header):
    """A table held in memory. `rows` are in file order, without blank rows or repeats of the header."""

    def __init__(
        self,
        sheet: Sheet,
        header: int,
        positions: Mapping[str, int],
        problems: Problems,
        date_order: DateOrder | None = None,
    ) -> None:
        super().__init__(sheet, header, positions, problems, date_order)
        lines = [line for line in sheet.lines if line[0] >= self._first_line]
        self.rows = [TableRow(self, *line) for line in self._valid_lines(lines)]

    def _cells(self, *columns: str) -> Iterator[str]:
        return (row.raw(column) for row in self.rows for column in columns)


class TableRow:
    """One row; `line` is its number as a spreadsheet shows it. Columns go by `Column.name`.

    A method that meets a wrong cell notes it in the table's problems and returns a placeholder: NaN for
    a number, so that later comparisons raise no second complaint, and the allowed integer nearest 0.
    """

    __slots__ = ("_cells", "line", "table")

    def __init__(self, table: Header, line: int, cells: list[str]) -> None:
        self.table = table
        self._cells = cells
        self.line = line

    @property
    def cells(self) -> Sequence[str]:
        """The cells as written, in the file's order."""
        return self._cells

    @property
    def width(self) -> int:
        """The number of its cells, which may be fewer than the header's."""
        return len(self._cells)

    def where(self, column: str | None = None) -> str:
        """`file, row 7, column price`, with the file's own heading."""
        place = f"{self.table.name}, row {self.line}"
        return place if column is None else f"{place}, column {self.table.headings.get(column, column)}"

    def complain(self, column: str | None, cause: str) -> None:
        """Note a problem with a cell, or with the whole row."""
        self.table.bad_rows.add(self.line)
        self.table.problems.add(f"{self.where(column)}: {cause}")

    def raw(self, column: str) -> str:
        """The cell untouched; "" if the column is absent."""
        at = self.table.positions.get(column)
        return "" if at is None or at >= len(self._cells) else self._cells[at]

    def text(self, column: str, *, required: bool = False) -> str:
        """The cell without the space around it, in Unicode's composed form."""
        at = self.table.positions.get(column)  # `raw`, without the cost of a call for every cell
        text = "" if at is None or at >= len(self._cells) else str(self._cells[at]).strip()
        if not text.isascii():
            text = unicodedata.normalize("NFC", text).strip(_INVISIBLE).strip()
        if required and not text:
            self.complain(column, "is blank")
        return text

    def identifier(self, column: str, *, required: bool = False) -> str:
        """A code such as a SKU, less the `'007` or `="007"` that keeps it text in a spreadsheet."""
        text = self.text(column)
        text = text[2:-1] if text.startswith('="') and text.endswith('"') else text.removeprefix("'")
        if required and not text:
            self.complain(column, "is blank")
        return text

    def shows(self, column: str) -> Literal["money", "percentage"] | None:
        """How a number is formatted, in its text or by a workbook's format."""
        return shown_as(self.raw(column))

    def parse_number(self, column: str, whole: float | None = None) -> float | None:
        """The number, or None for a blank. A wrong cell raises `ValueError`, and is not noted as a problem.

        `whole` is what 100% stands for in this column. Without it a percentage is wrong.
        """
        cell = self.raw(column)
        if cell.isdecimal() and len(cell) < 16:  # most cells, so worth a short cut
            return float(cell)
        text = cell.strip()
        if text.lower() in _PLACEHOLDERS:
            return None
        if "%" in text:
            points = self.table.numbers.read(type(cell)(text.replace("%", "", 1).strip()))
            if whole is None:
                raise ValueError(f"{quoted(text)} is a percentage, which this column does not take")
            return points if whole == 100 else points * whole / 100
        # strip() would turn a workbook's number into plain text.
        return self.table.numbers.read(cell if text == cell else text)

    def optional_number(self, column: str, low: float = -math.inf, high: float = math.inf) -> float | None:
        """A finite number from `low` to `high`; None for a blank, a dash or `n/a`.

        `70%` is 70 in a column that ends at 100, 0.7 in one that ends at 1, and wrong in any other.
        """
        try:
            value = self.parse_number(column, high if high in (1, 100) else None)
        except ValueError as error:
            self.complain(column, str(error))
            return math.nan
        if value is None or low <= value <= high:
            return value
        limit = f"at least {low:,.15g}" if value < low else f"at most {high:,.15g}"
        self.complain(column, f"must be {limit}, not {self.text(column)[:64]}")
        return math.nan

    def number(self, column: str, low: float = -math.inf, high: float = math.inf) -> float:
        """A finite number from `low` to `high`."""
        value = self.optional_number(column, low, high)
        if value is None:
            self._complain_of_no_number(column)
            return math.nan
        return value

    def optional_integer(self, column: str, low: int = -_MAX_INTEGER, high: int = _MAX_INTEGER) -> int | None:
        """A whole number from `low` to `high`, which may be written `3.0`; None for a blank."""
        value = self.optional_number(column, low, high)
        if value is None:
            return None
        if value.is_integer():
            return int(value)
        if not math.isnan(value):
            self.complain(column, f"must be a whole number, not {self.text(column)[:64]}")
        return min(max(0, low), high)

    def integer(self, column: str, low: int = -_MAX_INTEGER, high: int = _MAX_INTEGER) -> int:
        """A whole number from `low` to `high`."""
        value = self.optional_integer(column, low, high)
        if value is None:
            self._complain_of_no_number(column)
            return min(max(0, low), high)
        return value

    def flag(self, column: str, *, blank: bool) -> bool:
        """True or false, yes or no, 1 or 0."""
        text = self.text(column)
        if text and text.lower() not in _FLAGS:
            self.complain(column, f"{quoted(text)} is neither true nor false")
        return _FLAGS.get(text.lower(), blank)

    def date(self, column: str, *, required: bool = False) -> datetime.date | None:
        """The calendar day as written; None for a blank or a wrong cell."""
        text = self.text(column, required=required)
        if not text or (text.lower() in _PLACEHOLDERS and not required):
            return None
        try:
            return self.table.dates[column].read(text)
        except ValueError as error:
            if not isinstance(error, UnsettledDates):
                self.complain(column, str(error))
            elif column not in self.table.unsettled_dates:  # it is the column's fault, so said once
                self.table.unsettled_dates.add(column)
                self.complain(column, str(error))
            return None

    def _complain_of_no_number(self, column: str) -> None:
        text = self.text(column)
        self.complain(column, f"{quoted(text)} is not a number" if text else "is blank, and needs a number")


def read_table(
    path: FilePath,
    columns: Sequence[Column | str],
    *,
    max_bytes: int,
    max_rows: int = MAX_ROWS,
    problems: Problems | None = None,
    date_order: DateOrder | None = None,
) -> Table:
    """Read a CSV or xlsx file. Its header is the row near the top that names the most columns.

    Args:
        columns: A plain name is a required column. The file's other columns are ignored.
        max_bytes: With `max_rows`, the stated limit of this input.
        problems: Where wrong cells are noted, if not in a new `Problems`.
        date_order: Whether `03/04/2024` has the day or the month first, if its column is not to decide.

    Raises:
        InputError: The file is unreadable or past a limit, or a column is missing or given twice.
    """
    search = Search(columns)
    sheet = read_sheet(path, search.score, search.perfect, max_bytes=max_bytes, max_rows=max_rows)
    if len(sheet.lines) - sheet.best - 1 > max_rows:
        raise too_many_rows(sheet.name, max_rows)
    problems = Problems() if problems is None else problems
    return Table(sheet, sheet.best, search.positions(sheet), problems, date_order)

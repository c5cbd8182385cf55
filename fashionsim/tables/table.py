"""Named columns and checked cells."""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from fashionsim.errors import InputError, did_you_mean
from fashionsim.tables.files import FilePath
from fashionsim.tables.numbers import NumberReader
from fashionsim.tables.problems import Problems, quoted
from fashionsim.tables.sheets import MAX_COLUMNS, MAX_ROWS, Sheet, read_sheet, too_many_rows

_NO_NUMBER = frozenset(("", "-", "–", "—", "n/a", "na", "none", "null"))
_PUNCTUATION = re.compile(r"[\W_]+")
_SPLIT_NUMBER = re.compile(r"(?:^|,)[^\d,]{0,4}\d{1,3},\d{3}(?:\.\d+)?(?:,|$)")
_INVISIBLE = "\ufeff\u200b\u200e\u200f\u2060"
_MAX_INTEGER = 2**53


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


class Table:
    """The rows under a header.

    Attributes:
        name: The file, for messages.
        rows: In file order, without blank rows or repeats of the header.
        headings: For each column that the file has, its heading there.
        problems: What the rows' methods have found so far.
    """

    def __init__(self, sheet: Sheet, header: int, positions: Mapping[str, int], problems: Problems) -> None:
        """`header` indexes `sheet.lines`, and `positions` gives each column's place in a row."""
        headings = sheet.lines[header][1]
        self.name = sheet.name
        self.problems = problems
        self.headings = {column: " ".join(headings[at].split()) for column, at in positions.items()}
        self.rows: list[TableRow] = []
        self._positions = dict(positions)
        self._numbers = NumberReader(sheet.delimiter, self._cells)
        width = len(headings)
        lines = sheet.lines[header + 1 :]
        # Some programs end every row but the header with a delimiter.
        usual = max(width, min(len(cells) for _, cells in lines)) if len(lines) > 1 else width
        for number, cells in lines:
            if cells == headings:
                continue
            # An unquoted 1,200 moves the later cells right, and what falls off the end may be a blank.
            split = sheet.delimiter == "," and len(cells) > usual and _SPLIT_NUMBER.search(",".join(cells))
            if split or (sheet.delimiter and any(map(str.strip, cells[width:]))):
                problems.add(
                    f"{self.name}, row {number}: has {len(cells)} cells under a header of {width}:"
                    f" put quotes around any cell that holds {sheet.delimiter!r}"
                )
            else:
                self.rows.append(TableRow(self, number, cells))

    def _cells(self) -> Iterator[str]:
        return (row.raw(column) for row in self.rows for column in self._positions)


class TableRow:
    """One row; `line` is its number as a spreadsheet shows it. Columns go by `Column.name`.

    A method that meets a wrong cell notes it in the table's problems and returns a placeholder: NaN for
    a number, so that later comparisons raise no second complaint, and the allowed integer nearest 0.
    """

    __slots__ = ("_cells", "_table", "line")

    def __init__(self, table: Table, line: int, cells: list[str]) -> None:
        self._table = table
        self._cells = cells
        self.line = line

    def where(self, column: str | None = None) -> str:
        """`file, row 7, column price`, with the file's own heading."""
        place = f"{self._table.name}, row {self.line}"
        return place if column is None else f"{place}, column {self._table.headings.get(column, column)}"

    def complain(self, column: str | None, cause: str) -> None:
        """Note a problem with a cell, or with the whole row."""
        self._table.problems.add(f"{self.where(column)}: {cause}")

    def raw(self, column: str) -> str:
        """The cell untouched; "" if the column is absent."""
        at = self._table._positions.get(column)
        return "" if at is None or at >= len(self._cells) else self._cells[at]

    def text(self, column: str, *, required: bool = False) -> str:
        """The cell without the space around it, in Unicode's composed form."""
        text = str(self.raw(column)).strip()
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

    def parse_number(self, column: str) -> float | None:
        """For a caller with its own answer to a wrong cell: None if blank, `ValueError` with the cause."""
        cell = self.raw(column)
        if cell.isdecimal() and len(cell) < 16:  # most cells, so worth a short cut
            return float(cell)
        text = cell.strip()
        if text.lower() in _NO_NUMBER:
            return None
        # strip() would turn a workbook's number into plain text.
        return self._table._numbers.read(cell if text == cell else text)

    def optional_number(self, column: str, low: float = -math.inf, high: float = math.inf) -> float | None:
        """A finite number from `low` to `high`; None for a blank, a dash or `n/a`."""
        try:
            value = self.parse_number(column)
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
) -> Table:
    """Read a CSV or xlsx file. Its header is the row near the top that names the most columns.

    Args:
        columns: A plain name is a required column. The file's other columns are ignored.
        max_bytes: With `max_rows`, the stated limit of this input.
        problems: Where wrong cells are noted, if not in a new `Problems`.

    Raises:
        InputError: The file is unreadable or past a limit, or a column is missing or given twice.
    """
    wanted = [Column(column) if isinstance(column, str) else column for column in columns]
    spellings = {column.name: [fold(name) for name in (column.name, *column.aliases)] for column in wanted}
    known = {spelling: name for name, each in spellings.items() for spelling in each}

    def score(cells: list[str]) -> int:
        return len({known[key] for cell in cells if not cell.isdigit() and (key := fold(cell)) in known})

    sheet = read_sheet(path, score, len(wanted), max_bytes=max_bytes, max_rows=max_rows)
    if len(sheet.lines) - sheet.best - 1 > max_rows:
        raise too_many_rows(sheet.name, max_rows)
    positions = _positions(sheet, wanted, spellings)
    return Table(sheet, sheet.best, positions, Problems() if problems is None else problems)


def _positions(sheet: Sheet, columns: list[Column], spellings: dict[str, list[str]]) -> dict[str, int]:
    line, headings = sheet.lines[sheet.best]
    headings = headings[:MAX_COLUMNS]
    places: dict[str, list[int]] = {}
    for at, heading in enumerate(headings):
        places.setdefault(fold(heading), []).append(at)
    found = {
        name: places[present[0]]
        for name, each in spellings.items()
        if (present := [spelling for spelling in each if spelling in places])
    }
    if not found:
        names = [column.name for column in columns if column.required] or list(spellings)
        raise InputError(f"{sheet.name}: no header row was found; it should name {', '.join(names)}")
    positions = {name: ats[0] for name, ats in found.items()}
    unused = [heading[:200] for at, heading in enumerate(headings) if at not in positions.values()]
    faults = []
    for column in columns:
        ats = found.get(column.name, [])
        if len(ats) > 1:
            faults.append(f"column {column.name} is there twice, as columns {ats[0] + 1} and {ats[1] + 1}")
        elif column.required and not ats:
            hint = did_you_mean(column.name, unused).replace("did you mean", "is it")
            faults.append(f"column {column.name} is missing{hint}")
    if faults:
        raise InputError(*(f"{sheet.name}, row {line}: {fault}" for fault in faults))
    return positions

"""Typing mistakes that leave a CSV file valid, but change what it says.

Each is judged against the table's other rows, so that a row which fits the table as written is read.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

_CURRENCY = r"(?:[A-Z]{0,3}[$¢-¥\u20a0-\u20bf]|(?i:rs\.?|inr|usd|eur|gbp)|[A-Z]{3}(?= ))"
_PREFIX = rf"\s*[-+(]?(?:{_CURRENCY} ?-?)?"
_NUMBER = re.compile(rf"{_PREFIX}\d[\d.,]*[%)]?\s*")
_THOUSANDS = re.compile(rf"{_PREFIX}[1-9]\d{{0,2}}|0\d")  # or the middle of 1,05,000
_AFTER_THOUSANDS = re.compile(r"\d{3}(?:\.\d+)?\)?")
_AMOUNT = re.compile(r"\d+(?:\.\d+)?")
_TEXT_HEADING = re.compile(r"\s*(?:notes?|comments?|remarks?|description)\s*", re.IGNORECASE)
_OUTLIER_RATIO = 3
"""A number is out of place at this many times below or above all the others in its column."""
_MIN_ROW_SHARE = 0.6
"""The share of the header's cells that a line needs, to pass for a row that lacks only its last blanks."""


class _ColumnProfile(NamedTuple):
    """What a column holds in the rows that are not in doubt."""

    numbers: int
    texts: int
    low: float
    high: float

    @classmethod
    def of(cls, rows: Iterable[list[str]], at: int) -> "_ColumnProfile":
        cells = {cell for row in rows if at < len(row) and (cell := row[at].strip())}
        numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
        amounts = [_amount(cell) for cell in numbers] or [0.0]
        return cls(len(numbers), len(cells) - len(numbers), min(amounts), max(amounts))

    def rejects(self, cell: str) -> bool:
        """Whether the cell is a number in a column of text, or text in a column of numbers."""
        if _NUMBER.fullmatch(cell):
            return self.texts > 0 and not self.numbers
        return self.numbers > 2 * self.texts and any(map(str.isalnum, cell))

    def is_outlier(self, cell: str) -> bool:
        if not self.numbers or not _NUMBER.fullmatch(cell):
            return False
        return not self.low / _OUTLIER_RATIO <= _amount(cell) <= self.high * _OUTLIER_RATIO


def _amount(cell: str) -> float:
    return float(_AMOUNT.findall(cell.replace(",", ""))[0])


class StrayQuotes:
    """Tells a cell of several lines from whole rows between two stray quotes, such as inch marks."""

    def __init__(self, top: Sequence[list[str]], delimiter: str) -> None:
        """`top` is the header and some rows under it."""
        self._delimiter = delimiter
        self._rows = top[1:]
        single_lines = [row for row in self._rows if len(row) > 1 and not any("\n" in cell for cell in row)]
        self._widths = {len(row) for row in (*top[:1], *single_lines)}

    def join_rows(self, cells: list[str]) -> bool:
        """Whether each line of some cell, with the cells before or after it, is a row of this table."""
        return any(
            "\n" in cell and self._delimiter in cell and self._is_rows(cells, at)
            for at, cell in enumerate(cells)
        )

    def _is_rows(self, cells: list[str], at: int) -> bool:
        if not self._could_be_rows(widths := self._line_widths(cells, at)):
            return False
        fitting = misplaced = 0
        for index, line in enumerate(self._lines(cells[at])):
            start = 0 if index else at
            for column, piece in zip(self._columns[start:], line, strict=False):
                misplaced += column.rejects(piece)
                fitting += bool(column.numbers and _NUMBER.fullmatch(piece))
        if not widths <= self._widths or self._holds_prose(at):  # these need surer signs
            return fitting > 0 and not misplaced
        if fitting != misplaced:
            return fitting > misplaced
        return f"{self._delimiter} " not in cells[at]  # prose has spaces

    def _holds_prose(self, at: int) -> bool:
        """Whether the column has a cell of several lines that are plainly not rows."""
        return any(
            "\n" in row[at] and not self._could_be_rows(self._line_widths(row, at))
            for row in self._rows
            if at < len(row)
        )

    def _line_widths(self, cells: list[str], at: int) -> set[int]:
        first, *middle, last = self._lines(cells[at])
        return {at + len(first), *map(len, middle), len(last) + len(cells) - at - 1}

    def _lines(self, cell: str) -> list[list[str]]:
        first, *middle, last = (line.split(self._delimiter) for line in cell.split("\n"))
        return [first, *(line for line in middle if any(map(str.strip, line))), last]

    def _could_be_rows(self, widths: set[int]) -> bool:
        return widths <= self._widths or self._shortest <= min(widths) <= max(widths) <= len(self._columns)

    @cached_property
    def _columns(self) -> list[_ColumnProfile]:
        # Two stray quotes in different columns put the cells of their row out of step.
        rows = [row for row in self._rows if len(row) in self._widths]
        return [_ColumnProfile.of(rows, at) for at in range(max(self._widths, default=0))]

    @cached_property
    def _shortest(self) -> float:
        """The fewest cells that a row could have, with its last blanks left off."""
        filled = (max(at for at, cell in enumerate(row, 1) if cell.strip()) for row in self._rows)
        return max(2, _MIN_ROW_SHARE * len(self._columns), min(filled, default=0))


def usual_width(rows: Iterable[list[str]], header: list[str]) -> int:
    """The header's, unless every row has more: some programs end each row but the header with a delimiter."""
    widths = [len(cells) for cells in rows if len(cells) >= len(header) and cells != header]
    return min(widths) if len(widths) > 1 else len(header)


def may_hold_split_number(cells: list[str]) -> bool:
    """Whether two neighbouring cells could be an unquoted `1,200`."""
    return bool(_splits(cells, len(cells)))


def holds_stray_numbers(column: Iterable[str], heading: str) -> bool:
    """Whether a column has numbers among other things, or under a heading that asks for words."""
    kinds = {bool(_NUMBER.fullmatch(cell)) for cell in set(column)}
    return True in kinds and (False in kinds or bool(_TEXT_HEADING.fullmatch(heading)))


def shifted_rows(
    rows: list[list[str]], more_rows: list[list[str]], header: list[str], used: Collection[int]
) -> Iterator[tuple[int, int]]:
    """The rows that an unquoted `1,200` has pushed into a spare column, each with the place of its `1`.

    Two such cells are common, as in a price of 900 and a cost of 600. So the row must also end in a number
    where the others, `more_rows` among them, have none. It must suit the columns once the two are joined,
    and have a second sign of being wrong as it stands.
    """
    last_used = max(used)

    def splits_of(cells: list[str]) -> list[int]:
        ends_in_number = len(cells) <= len(header) and _NUMBER.fullmatch(cells[-1])
        return _splits(cells, last_used) if ends_in_number else []

    splits = list(map(splits_of, rows))
    if not any(splits):
        return
    others = [cells for cells, found in zip(rows, splits, strict=True) if not found]
    others += [cells for cells in more_rows if not splits_of(cells)]
    columns = [_ColumnProfile.of(others, at) for at in range(len(header))]
    # Where last blanks are written out, a shifted row would have been too long.
    writes_blanks = any(len(cells) >= len(header) and not cells[-1].strip() for cells in others)
    for index, (cells, found) in enumerate(zip(rows, splits, strict=True)):
        last = len(cells) - 1
        if not found or columns[last].numbers or (last in used and not columns[last].texts):
            continue
        possible = [at for at in found if _suits_when_joined(cells, at, columns)]
        if likely := [at for at in possible if _is_odd_as_written(cells, at, columns)]:
            yield index, likely[0]
        elif possible and _TEXT_HEADING.fullmatch(header[last]) and not writes_blanks:
            yield index, min((_amount(cells[at]), at) for at in possible)[1]


def _suits_when_joined(cells: list[str], at: int, columns: list[_ColumnProfile]) -> bool:
    return not any(map(_ColumnProfile.rejects, columns[at:], [cells[at], *cells[at + 2 :]]))


def _is_odd_as_written(cells: list[str], at: int, columns: list[_ColumnProfile]) -> bool:
    """Apart from the number at its end."""
    if any(map(_ColumnProfile.rejects, columns[at + 1 :], cells[at + 1 : -1])):
        return True
    thousands, column = _amount(cells[at]), columns[at]
    is_lowest = thousands < min(column.low, 100)
    is_near_when_joined = thousands * 100 < column.high
    if is_lowest:
        return is_near_when_joined or column.is_outlier(cells[at])
    return is_near_when_joined and columns[at + 1].is_outlier(cells[at + 1])


def _splits(cells: list[str], last_used: int) -> list[int]:
    return [
        at
        for at in range(min(last_used + 1, len(cells) - 1))
        if _AFTER_THOUSANDS.fullmatch(cells[at + 1]) and _THOUSANDS.fullmatch(cells[at])
    ]

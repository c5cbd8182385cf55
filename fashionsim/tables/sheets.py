"""A CSV file or a workbook as rows of text, numbered as a spreadsheet shows them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from fashionsim.errors import InputError
from fashionsim.tables.files import FilePath, decode, read_bytes

MAX_ROWS = 1_000_000
MAX_COLUMNS = 1_000
"""Headings further to the right are not looked at."""
HEADER_ROWS = 50
"""How many filled rows from the top are searched for the header."""

Line = tuple[int, list[str]]
Score = Callable[[list[str]], int]

_DELIMITERS = ",;\t|"
_HEAD_CHARACTERS = 64_000
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    name: str
    """The file, for messages."""
    delimiter: str
    """Empty for a workbook."""
    lines: list[Line]
    """Each row that is not blank, with its number. A cell that spans lines stays in one row."""
    best: int
    """The index in `lines` of the first row with the highest score."""


def read_sheet(
    path: FilePath, score: Score, perfect: int, *, max_bytes: int, max_rows: int = MAX_ROWS
) -> Sheet:
    """The rows of a file whose column names are not known beforehand; otherwise use `read_table`.

    `score` says how much a row is like the one sought, up to `perfect`. The delimiter or worksheet
    with the best row near its top is the one read. The content decides the format, whatever the suffix.
    """
    name, content = str(path), read_bytes(path, max_bytes)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name}: is an old or password-protected Excel file: save it as CSV or plain .xlsx")
    if content.startswith(b"PK\x03\x04"):
        from fashionsim.tables.workbooks import worksheets  # openpyxl is slow to import

        with worksheets(content, name, max_bytes, MAX_COLUMNS) as sheets:
            chosen = sheets[_best((_best_row(rows(), score, perfect)[0] for rows in sheets), perfect)[1]]
            delimiter, lines = "", _take(chosen(), name, max_rows)
    else:
        text = decode(content, name)
        if hint := _EXCEL_HINT.match(text):
            text = text[hint.end() :]
        head = text[:_HEAD_CHARACTERS]
        scores = (_best_row(_trial_lines(head, mark), score, perfect)[0] for mark in _DELIMITERS)
        delimiter = _DELIMITERS[_best(scores, perfect)[1]]
        lines = _take(_csv_lines(text, delimiter, name), name, max_rows)
    if not lines:
        raise InputError(f"{name}: is empty, without even a header row")
    return Sheet(name, delimiter, lines, _best_row(lines, score, perfect)[1])


def _filled(lines: Iterable[Line]) -> Iterator[Line]:
    return (line for line in lines if any(map(str.strip, line[1])))


def _best_row(lines: Iterable[Line], score: Score, perfect: int) -> tuple[int, int]:
    return _best((score(cells[:MAX_COLUMNS]) for _, cells in islice(_filled(lines), HEADER_ROWS)), perfect)


def _best(scores: Iterable[int], perfect: int) -> tuple[int, int]:
    """The highest score and its first index, looking no further than a perfect one."""
    best = (-1, 0)
    for index, score in enumerate(scores):
        if score > best[0]:
            best = (score, index)
        if score >= perfect:
            break
    return best


def _take(lines: Iterable[Line], name: str, max_rows: int) -> list[Line]:
    taken = list(islice(_filled(lines), max_rows + HEADER_ROWS + 1))
    if len(taken) > max_rows + HEADER_ROWS:
        raise too_many_rows(name, max_rows)
    return taken


def too_many_rows(name: str, max_rows: int) -> InputError:
    return InputError(f"{name}: has more than the limit of {max_rows:,} rows")


def _trial_lines(head: str, delimiter: str) -> Iterator[Line]:
    with suppress(csv.Error):
        yield from enumerate(csv.reader(io.StringIO(head), delimiter=delimiter, skipinitialspace=True), 1)


def _csv_lines(text: str, delimiter: str, name: str) -> Iterator[Line]:
    # The module's limit is global, and a product description with an inline picture passes it.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    latest = ""

    def physical_lines() -> Iterator[str]:
        nonlocal latest
        for line in io.StringIO(text):
            latest = line if line.endswith("\n") else line + "\n"
            yield latest

    # Strict, or a quote left open would silently swallow the rows after it.
    reader = csv.reader(physical_lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 0
    while True:
        number, first_line = number + 1, reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            # Text after a closing quote is harmless within one line.
            cells = next(csv.reader([latest], delimiter=delimiter, skipinitialspace=True))
            if reader.line_num != first_line or cells[-1].endswith("\n"):
                raise InputError(f'{name}, row {number}: a quote (") is opened and never closed') from None
        yield number, cells

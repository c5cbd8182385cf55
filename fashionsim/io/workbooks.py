"""The worksheets of an xlsx file, as rows of text."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import openpyxl

from fashionsim.core.errors import InputError
from fashionsim.io.cells import CURRENCY, StoredDate, StoredMoney, StoredNumber
from fashionsim.io.files import MB, Opener

UNPACKED_FACTOR = 4
"""A workbook is a zip archive, and may unpack to this many times the limit on the file."""
MAX_BYTES = 100 * MB
"""Stands in for a larger limit, which only a CSV file can be read quickly enough to use."""

Rows = Callable[[], Iterator[tuple[int, list[str]]]]

# Programs that write formulas leave no result, and such a cell would pass for a blank one.
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_ROW_START = re.compile(rb'(</row>\s*)?<row r="(\d+)"[^>]*>')
_PADDED = re.compile("0{2,}")
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*\]')
_LOCALE_OR_PADDING = re.compile(r"\[\$-[^]]*\]|_.")


@contextmanager
def worksheets(open_file: Opener, name: str, max_columns: int) -> Iterator[dict[str, Rows]]:
    """For each worksheet's title, visible ones first, a function that reads it from the top."""
    with _readable(name), open_file() as file:
        # Its warnings are about styles and extensions, which are not read.
        warnings.filterwarnings("ignore", module="openpyxl")
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            sheets = sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
            if not sheets:
                raise InputError(f"{name}: has no worksheet")
            yield {sheet.title: partial(_rows, sheet, max_columns) for sheet in sheets}


def checked_workbook(open_file: Opener, name: str, max_bytes: int) -> Opener:
    """Opens the workbook in a form that openpyxl reads whole. Raises `InputError` if there is none."""
    max_unpacked, repaired = min(max_bytes, MAX_BYTES) * UNPACKED_FACTOR, dict[str, bytes]()
    with _readable(name), open_file() as file, zipfile.ZipFile(file) as archive:
        if sum(part.file_size for part in archive.infolist()) > max_unpacked:
            raise InputError(f"{name}: unpacks to more than the limit of {max_unpacked / MB:g} MB")
        for part in archive.namelist():
            xml = archive.read(part) if part.startswith("xl/worksheets/") else b""
            if found := _UNCALCULATED.search(xml):
                raise InputError(
                    f"{name}, cell {found[1].decode()}: the formula has no saved result:"
                    " open the workbook in a spreadsheet program and save it"
                )
            if any(first[2] == second[2] for first, second in pairwise(_ROW_START.finditer(xml))):
                repaired[part] = _with_rows_joined(xml)
        if not repaired:
            return open_file
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as copy:
            for part in archive.namelist():
                copy.writestr(part, repaired.get(part) or archive.read(part))
    return partial(io.BytesIO, content.getvalue())


def _with_rows_joined(xml: bytes) -> bytes:
    """Some marketplaces write a `<row>` for each cell, and openpyxl streams only the first of each number."""
    previous = b""

    def joined(start: re.Match[bytes]) -> bytes:
        nonlocal previous
        continues, previous = start[1] and start[2] == previous, start[2]
        return b"" if continues else start[0]

    return _ROW_START.sub(joined, xml)


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError(f"{name}: is not a readable .xlsx workbook: save it as .xlsx or CSV") from error


def _rows(sheet: Any, max_columns: int) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # some writers record the wrong size
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield number, [_text(cell) for cell in cells[:max_columns]]


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, cell.number_format or "")
    if isinstance(value, datetime.datetime):
        return StoredDate(value.isoformat().removesuffix("T00:00:00"))
    return str(value).replace("\r\n", "\n")


def _number(value: float, number_format: str) -> StoredNumber:
    """The number as the cell shows it, but to Excel's precision of 15 digits."""
    kind, percentage = _parse_format(number_format)
    if percentage:
        return kind(f"{value * 100:.15g}%")
    if isinstance(value, float) and not (value.is_integer() and abs(value) < 1e16):
        return kind(f"{value:.15g}")
    # A code shown as 00123 is stored as 123.
    return kind(str(int(value)).zfill(len(number_format) if _PADDED.fullmatch(number_format) else 0))


@lru_cache(maxsize=256)
def _parse_format(number_format: str) -> tuple[type[StoredNumber], bool]:
    """A format's kind of number, and whether it is a percentage. A `%` in quotes is only a label."""
    money = CURRENCY.search(_LOCALE_OR_PADDING.sub("", number_format))
    return StoredMoney if money else StoredNumber, "%" in _LITERAL.sub("", number_format)

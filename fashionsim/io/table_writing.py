"""Writing a table that comes back the same from the reader, even by way of a spreadsheet."""

import datetime
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

from fashionsim.core.errors import InputError
from fashionsim.io.saving import replacing_text, write_bytes
from fashionsim.io.streams import Stream

T = TypeVar("T")
Value = str | float | bool | datetime.date | None
Cells = Mapping[str, Value]
Columns = Iterable[Sequence[Value]]

_BLOCK_ROWS, _CACHE_SIZE = 500, 100_000
_MONTH = (
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
)
# What a spreadsheet would run as a formula, or turn into a number, a date, a time or a flag.
_CHANGED_BY_SPREADSHEET = re.compile(
    rf"[^\w#(\[].*|true|false|\(?\d[\d\s.,:%)]*(?:e[-+]?\d+|[ap]m?)?"
    rf"|\d{{1,4}}(?:[-/ ]\d{{1,4}}){{1,2}}|[-\d\s./]*{_MONTH}[-\d\s.,/]*(?<=\d)|\d+[-\s./]*{_MONTH}",
    re.IGNORECASE | re.DOTALL,
)
_SAFE_NUMBER = re.compile(r"0|[1-9]\d{0,10}")  # a longer one is shown, and saved, as 1.23E+11
_NEEDS_QUOTES = re.compile(r'[",;\t|\n\r]')


def as_text(text: str, guard: str = "'") -> str:
    """The text, with an apostrophe if a spreadsheet would change it. `TableRow.identifier` removes that.

    Where a cell is read by `TableRow.text`, which takes off only space, the `guard` must be a space.
    """
    return (
        guard + text if _CHANGED_BY_SPREADSHEET.fullmatch(text) and not _SAFE_NUMBER.fullmatch(text) else text
    )


def write_table(
    path: Path,
    columns: Sequence[str],
    rows: Iterable[Sequence[Value]],
    *,
    exact: bool = False,
    guard: str = "'",
) -> None:
    """Write a CSV file. With `exact`, numbers keep every digit. `guard` is as in `as_text`."""
    _write_csv(path, ",", chain([[columns]], _formatted(_in_blocks(rows), ".", exact, guard)))


def write_blocks(path: Path, columns: Sequence[str], blocks: Iterable[Columns]) -> None:
    """`write_table` for a long table, given as blocks of rows that each have a list for each column."""
    _write_csv(path, ",", chain([[columns]], _formatted(blocks, ".")))


def amend_table(
    table: Stream,
    destination: Path,
    changes: Mapping[int, Cells | None],
    columns: Sequence[str],
    additions: Iterable[Sequence[Value]],
) -> None:
    """Copy a table with new cells in some rows, by number, and with new rows of `columns` at its end.

    A row whose change is None is deleted. All else stays, as do its format and its decimal mark. It gains
    those of the columns that it lacks.
    """
    header_row, headings = table.header_line
    wanted = dict.fromkeys([*columns, *(name for cells in changes.values() for name in cells or ())])
    missing = [name for name in wanted if name not in table.positions]
    places = table.positions | {name: at for at, name in enumerate(missing, len(headings))}
    width = len(headings) + len(missing)
    edits = {
        number: {places[name]: value for name, value in cells.items()}
        for number, cells in {**changes, header_row: {name: name for name in missing}}.items()
        if cells is not None
    }
    deleted = {number for number, cells in changes.items() if cells is None}
    sources = {places[name]: index for index, name in enumerate(columns)}
    added = ([row[sources[at]] if at in sources else None for at in range(width)] for row in additions)
    if not table.source.delimiter:
        _amend_workbook(table, destination, edits, deleted, added)
        return
    mark = table.numbers.decimal_mark()

    def kept() -> Iterator[list[str]]:
        for number, cells in chain.from_iterable(table.source.blocks()):
            if number in deleted:
                continue
            if number >= header_row and any(cells):
                cells = cells + [""] * (width - len(cells))
            for at, value in edits.get(number, {}).items():
                cells[at] = _format(value, mark)
            yield [*map(_quoted, cells)] if _NEEDS_QUOTES.search("".join(cells)) else cells

    _write_csv(
        destination, table.source.delimiter, chain(_batches(kept()), _formatted(_in_blocks(added), mark))
    )


def _amend_workbook(
    table: Stream,
    destination: Path,
    edits: Mapping[int, Mapping[int, Value]],
    deleted: set[int],
    added: Iterable[list[Value]],
) -> None:
    import openpyxl  # slow to import

    book = openpyxl.load_workbook(table.name)
    if any(cell.data_type == "f" for sheet in book.worksheets for row in sheet.iter_rows() for cell in row):
        raise InputError(f"{table.name}: has formulas, whose results would be lost: keep it as CSV instead")
    sheet = book[table.source.worksheet]
    last = max(cell.row or 0 for row in sheet.iter_rows() for cell in row if cell.value is not None)
    appended = ((number, dict(enumerate(row))) for number, row in enumerate(added, last + 1))
    for number, cells in chain(edits.items(), appended):
        for at, value in cells.items():
            sheet.cell(number, at + 1).value = as_text(value) if isinstance(value, str) else value
    for number in deleted:  # emptied, since openpyxl moves every later cell to delete one row
        for cell in sheet[number]:
            cell.value = None
    content = io.BytesIO()
    book.save(content)
    write_bytes(destination, content.getvalue())


def _write_csv(path: Path, delimiter: str, blocks: Iterable[Iterable[Iterable[str]]]) -> None:
    with replacing_text(path, "utf-8-sig") as file:  # with the mark that Excel looks for
        file.writelines("\n".join(map(delimiter.join, rows)) + "\n" for rows in blocks)


def _batches(rows: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(rows)
    while batch := list(islice(rest, _BLOCK_ROWS)):
        yield batch


def _in_blocks(rows: Iterable[Sequence[Value]]) -> Iterator[Columns]:
    return (zip(*batch, strict=True) for batch in _batches(rows))


def _formatted(
    blocks: Iterable[Columns], mark: str, exact: bool = False, guard: str = "'"
) -> Iterator[Iterable[Iterable[str]]]:
    """Each block as rows of text. It works a column at a time, since a long table has few distinct cells."""
    texts = defaultdict[int, dict[Value, str]](dict)
    for block in blocks:
        columns = []
        for at, values in enumerate(block):
            known = texts[at] = texts[at] if len(texts[at]) < _CACHE_SIZE else {}
            fresh = set(values).difference(known)
            known.update((value, _quoted(_format(value, mark, exact, guard))) for value in fresh)
            columns.append(map(known.__getitem__, values))
        yield zip(*columns, strict=True)


def _format(value: Value, mark: str, exact: bool = False, guard: str = "'") -> str:
    if value is None or isinstance(value, str):
        return as_text(value or "", guard)
    if isinstance(value, bool | datetime.date):
        return str(value).lower()
    whole, _, fraction = (f"{Decimal(str(value)):f}" if exact else f"{value:.9f}").partition(".")
    fraction = fraction.rstrip("0")
    # Three decimals could pass for thousands.
    return whole + mark * bool(fraction) + fraction + "0" * (len(fraction) == 3)


def _quoted(text: str) -> str:
    """Any of the delimiters would split the cell in some country's spreadsheet."""
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

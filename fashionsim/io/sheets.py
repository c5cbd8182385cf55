"""A CSV file or a workbook as rows of text, numbered as a spreadsheet shows them."""

import csv
import io
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, repeat
from operator import itemgetter
from typing import BinaryIO, NamedTuple

from fashionsim.core.errors import InputError
from fashionsim.io.files import Opener, checked_text, encoding_of, open_text, opener
from fashionsim.io.saving import FilePath
from fashionsim.io.typos import StrayQuotes

MAX_ROWS = 1_000_000
MAX_COLUMNS = 1_000
"""Headings further to the right are not looked at."""
HEADER_ROWS = 50
"""How many filled rows from the top are searched for the header."""

Line = tuple[int, list[str]]
Score = Callable[[list[str]], int]

_DELIMITERS = ",;\t|"
_HEAD_CHARACTERS = 64_000
_BLOCK_CHARACTERS = 128_000
_BLOCK_ROWS = 500
_SAMPLE_ROWS = 200
_EXCEL_HINT = re.compile(r'\ufeff*(?:"?sep=(.)"?[,;\t]*\n)?', re.IGNORECASE)


class Block:
    """Some rows in file order, blank ones among them. A cell that spans lines stays in one row."""

    def __init__(self, numbers: Sequence[int], rows: list[list[str]]) -> None:
        self.numbers = numbers
        self._rows = rows

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[Line]:
        return zip(self.numbers, map(self.row, range(len(self))), strict=True)

    @classmethod
    def of(cls, lines: list[Line]) -> "Block":
        return Block([number for number, _ in lines], [cells for _, cells in lines])

    def row(self, index: int) -> list[str]:
        return self._rows[index]

    def width(self) -> int | None:
        """The number of cells in a row, if all rows have as many."""
        widths = set(map(len, self._rows))
        return widths.pop() if len(widths) == 1 else None

    def column(self, at: int) -> list[str]:
        """One column's cells. The block must have a `width`."""
        return list(map(itemgetter(at), self._rows))


class _FlatBlock(Block):
    """Rows of one width in a single list, since a list for each row would be most of the reading time."""

    def __init__(self, numbers: Sequence[int], cells: list[str]) -> None:
        self.numbers = numbers
        self._cells = cells
        self._width = len(cells) // len(numbers)

    def row(self, index: int) -> list[str]:
        return self._cells[index * self._width : (index + 1) * self._width]

    def width(self) -> int:
        return self._width

    def column(self, at: int) -> list[str]:
        return self._cells[at :: self._width]


class Source(NamedTuple):
    """The chosen worksheet, or the text under the chosen delimiter."""

    name: str
    delimiter: str
    blocks: Callable[[], Generator[Block, None, None]]
    """Reads it from the top."""
    bytes_read: Callable[[], int]
    """How far into the file that reading has come."""
    worksheet: str = ""
    similar_worksheets: tuple[str, ...] = ()
    """The other worksheets whose best row scores as high."""
    unterminated: bool = False
    """Whether it is text with no line break at its end."""
    code_page: str = ""
    """The encoding of text that is not Unicode."""

    def lines(self, most: int) -> list[Line]:
        """The first rows that are not blank."""
        with closing(self.blocks()) as blocks:
            taken = list(islice(filled(chain.from_iterable(blocks)), most))
        if not taken:
            raise InputError(f"{self.name}: is empty, without even a header row")
        return taken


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
    unterminated: bool = False
    """Whether it is text with no line break at its end."""


def read_sheet(
    path: FilePath, score: Score, perfect: int, *, max_bytes: int, max_rows: int = MAX_ROWS
) -> Sheet:
    """The rows of a file whose column names are not known beforehand; otherwise use `read_table`.

    `score` says how much a row is like the one sought, up to `perfect`. The delimiter or worksheet
    with the best row near its top is the one read. The content decides the format, whatever the suffix.
    """
    sheet = top_of(open_source(path, score, perfect, max_bytes), score, perfect, max_rows + HEADER_ROWS + 1)
    if len(sheet.lines) > max_rows + HEADER_ROWS:
        raise too_many_rows(sheet.name, max_rows)
    return sheet


def top_of(source: Source, score: Score, perfect: int, rows: int) -> Sheet:
    """The source's first `rows` rows, with the likeliest header among them."""
    lines = source.lines(rows)
    return Sheet(
        source.name, source.delimiter, lines, _best_row(lines, score, perfect)[1], source.unterminated
    )


def open_source(
    path: FilePath,
    score: Score,
    perfect: int,
    max_bytes: int,
    max_columns: int = MAX_COLUMNS,
    code_page: str | None = None,
) -> Source:
    """Choose a file's worksheet or delimiter, as `read_sheet` does. `code_page` replaces a guessed one."""
    name, open_anew, open_files = str(path), opener(path, max_bytes), list[BinaryIO]()

    def open_file() -> BinaryIO:
        open_files[:] = [*(file for file in open_files if not file.closed), open_anew()]
        return open_files[-1]

    def bytes_read() -> int:
        return next((file.tell() for file in open_files if not file.closed), 0)

    with open_file() as file:
        signature = file.read(4)
        file.seek(max(file.seek(0, io.SEEK_END) - 8, 0))
        unterminated = not file.read().rstrip(b"\0\x1a").endswith((b"\n", b"\r"))
    if signature == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{name}: is an old or password-protected Excel file: save it as CSV or plain .xlsx")
    if signature == b"PK\x03\x04":
        from fashionsim.io.workbooks import checked_workbook, worksheets  # openpyxl is slow to import

        open_book = checked_workbook(open_file, name, max_bytes)
        with worksheets(open_book, name, MAX_COLUMNS) as sheets:
            scores = {title: _best_row(rows(), score, perfect)[0] for title, rows in sheets.items()}
        chosen, *similar_worksheets = (title for title in scores if scores[title] == max(scores.values()))

        def blocks() -> Generator[Block, None, None]:
            with worksheets(open_book, name, max_columns) as sheets:
                lines = sheets[chosen]()
                while some := list(islice(lines, _BLOCK_ROWS)):
                    yield Block.of(some)

        return Source(name, "", blocks, bytes_read, chosen, tuple(similar_worksheets))

    encoding = encoding_of(open_file, name)
    is_unicode = encoding.startswith(("utf", "ascii")) or _is_ascii(open_file)
    encoding = encoding if is_unicode else code_page or encoding
    with open_text(open_file, encoding, name) as text:
        head = text.read(_HEAD_CHARACTERS)
    start = hint.end() if (hint := _EXCEL_HINT.match(head)) else 0
    trials = (_best_row(_trial_lines(head[start:], mark), score, perfect)[0] for mark in _DELIMITERS)
    delimiter = _DELIMITERS[_best(trials, perfect)[1]]
    # The module's limit is global, and a product description with an inline picture passes it.
    csv.field_size_limit(max(csv.field_size_limit(), max_bytes))
    top = list(islice(filled(_trial_lines(head[start:], delimiter)), _SAMPLE_ROWS))
    if len(head) == _HEAD_CHARACTERS and len(top) > 1:
        top.pop()  # it may be incomplete
    quotes = StrayQuotes([cells for _, cells in top[_best_row(top, score, perfect)[1] :]], delimiter)
    read = partial(_csv_blocks, open_file, encoding, start, delimiter, name, quotes)
    return Source(
        name, delimiter, read, bytes_read, unterminated=unterminated, code_page="" if is_unicode else encoding
    )


def _is_ascii(open_file: Opener) -> bool:
    with open_file() as file:
        return all(chunk.isascii() for chunk in iter(partial(file.read, 1 << 20), b""))


def filled(lines: Iterable[Line]) -> Iterator[Line]:
    """The lines that are not blank."""
    return (line for line in lines if any(map(str.strip, line[1])))


def _best_row(lines: Iterable[Line], score: Score, perfect: int) -> tuple[int, int]:
    return _best((score(cells[:MAX_COLUMNS]) for _, cells in islice(filled(lines), HEADER_ROWS)), perfect)


def _best(scores: Iterable[int], perfect: int) -> tuple[int, int]:
    """The highest score and its first index, looking no further than a perfect one."""
    best = (-1, 0)
    for index, score in enumerate(scores):
        if score > best[0]:
            best = (score, index)
        if score >= perfect:
            break
    return best


def too_many_rows(name: str, max_rows: int) -> InputError:
    return InputError(f"{name}: has more than the limit of {max_rows:,} rows")


def _trial_lines(head: str, delimiter: str) -> Iterator[Line]:
    with suppress(csv.Error):
        yield from enumerate(csv.reader(io.StringIO(head), delimiter=delimiter, skipinitialspace=True), 1)


def _csv_blocks(
    open_file: Opener, encoding: str, start: int, delimiter: str, name: str, quotes: StrayQuotes
) -> Generator[Block, None, None]:
    with open_text(open_file, encoding, name) as file:
        file.read(start)
        first = 1
        while lines := file.readlines(_BLOCK_CHARACTERS):
            lines[-1] = checked_text(lines[-1], name)
            if cells := _flat_cells(lines, checked_text("".join(lines), name), delimiter):
                block: Block = _FlatBlock(range(first, first + len(lines)), cells)
            else:
                try:
                    rows = list(_reader(lines, delimiter))
                except csv.Error:
                    rows = []
                if len(rows) != len(lines):
                    rows = list(_multiline_rows(lines, file, delimiter, name, first, quotes))
                block = Block(range(first, first + len(rows)), rows)
            yield block
            first += len(block)


def _flat_cells(lines: list[str], text: str, delimiter: str) -> list[str] | None:
    """All the cells, if each line is a row of one width, and few have quotes."""
    quoting = [at for at, line in enumerate(lines) if '"' in line] if '"' in text else []
    if not lines[-1] or 4 * len(quoting) > len(lines):
        return None
    try:
        rows = list(_reader(map(lines.__getitem__, quoting), delimiter))
    except csv.Error:
        return None
    if len(rows) != len(quoting):
        return None
    if quoting:
        lines = lines.copy()
        for at, row in zip(quoting, rows, strict=True):
            lines[at] = delimiter * (len(row) - 1) + "\n"
        text = "".join(lines)
    if len(set(map(str.count, lines, repeat(delimiter)))) > 1:
        return None
    cells = text.removesuffix("\n").replace("\n", delimiter).split(delimiter)
    for at, row in zip(quoting, rows, strict=True):
        cells[at * len(row) : (at + 1) * len(row)] = row
    return cells


def _reader(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _multiline_rows(
    lines: list[str], rest: Iterable[str], delimiter: str, name: str, number: int, quotes: StrayQuotes
) -> Iterator[list[str]]:
    """The rows that start in `lines`, where some quote is out of place or holds a line's end."""
    latest = ""

    def physical_lines() -> Iterator[str]:
        nonlocal latest
        for part in (lines, rest):
            for line in part:
                latest = line if line.endswith("\n") else line + "\n"
                yield latest

    # Strict, or a quote left open would silently swallow the rows after it.
    reader = csv.reader(physical_lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
    while (first_line := reader.line_num + 1) <= len(lines):
        try:
            cells = next(reader)
        except csv.Error:
            # Text after a closing quote is harmless within one line.
            cells = next(csv.reader([latest], delimiter=delimiter, skipinitialspace=True))
            if reader.line_num != first_line or cells[-1].endswith("\n"):
                raise InputError(
                    f'{name}, row {number}: a quote (") is opened and never closed, or the file is cut short'
                ) from None
        if reader.line_num != first_line and quotes.join_rows(cells):
            raise InputError(
                f'{name}, row {number}: a quote (") is opened and closes only on a later row, which would'
                " make one cell of several rows: remove it, or close it on its own row"
            )
        yield cells
        number += 1

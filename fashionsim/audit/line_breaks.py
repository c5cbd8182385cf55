"""Rows of an export that are incomplete: split by a line break outside quotes, or cut off with the file.

A short row proves nothing, since some programs leave off a row's last blanks. Nor does a whole one: commas in
the text add cells, and a spreadsheet pads every piece. So the next row must also look like the rest of it.
"""

import contextlib
import itertools
import re
from collections.abc import Iterator

from fashionsim.audit.rules import good_handle
from fashionsim.tables import Table, TableRow

_PROSE = ("Body (HTML)", "SEO Description", "SEO Title", "Image Alt Text", "Title", "Tags")
_WORDS = re.compile(r"[\s<>]")
_MOST_PIECES = 100
_AMOUNT = re.compile(r"\s*\d+(?:[.,]\d+)?\s*")


def unbroken(table: Table, some_refused: bool) -> Iterator[TableRow]:
    """Without the cut rows, which are complained of. The reader refuses a piece with too many commas."""
    rows, at = table.rows, 0
    while at < len(rows):
        row, end = rows[at], at + 1
        following = rows[end] if end < len(rows) else None
        if some_refused and _lacks_its_end(row) and (not following or following.line > row.line + 1):
            _complain(row, row.line + 1)
        elif following and _is_suspect(row, following) and _runs_on(row, rows[end : _end(table, at)]):
            _complain(row, following.line)
            end = _end(table, at)
        elif not following and _is_cut_short(table):
            row.complain(
                None,
                f"the file is cut short, after {row.width} of this row's {table.width} cells: export or"
                " download it again",
            )
        else:
            yield row
        at = end


def _is_cut_short(table: Table) -> bool:
    """Whether the file stops inside its last row, and not merely before that row's last blanks."""
    *earlier, last = table.rows
    if not table.unterminated or last.width >= table.width or any(row.width < table.width for row in earlier):
        return False
    return last.width <= table.positions["Variant Price"] or any(not row.cells[-1] for row in earlier)


def possibly_incomplete(table: Table) -> set[str]:
    """The handles of the products that would have lost rows, if the file has any sign of being cut short.

    A cut inside the last cell leaves no sign but the missing line break. An editor adds that line break,
    and a spreadsheet the missing cells too.
    """
    *earlier, last = table.rows
    is_short = last.width < min((row.width for row in earlier), default=table.width)
    is_unfinished = not last.text("Variant Price") and not last.text("Image Src")
    if not (table.unterminated or is_short or is_unfinished):
        return set()
    runs = [handle for handle, _ in itertools.groupby(row.identifier("Handle") for row in table.rows)]
    # In a sorted sheet, any product may have had rows further down.
    return {runs[-1]} if len(runs) == len(set(runs)) else set(runs)


def _complain(row: TableRow, line: int) -> None:
    stops = f"stops after {row.width} of its {row.table.width} cells and " * (row.width < row.table.width)
    row.complain(
        None, f"{stops}runs on in row {line}: quotes are missing around a cell that holds a line break"
    )


def _is_suspect(row: TableRow, following: TableRow) -> bool:
    """A quick test, which spares nearly every row of a sound file the rest."""
    if (handle := following.raw("Handle").strip()) == row.raw("Handle").strip():
        return False
    is_whole = row.width == following.width == row.table.width
    return not is_whole or not good_handle(handle) or "<" in following.cells[0]


def _end(table: Table, at: int) -> int:
    """Past the pieces that would make up a whole row. Each line break splits one cell in two."""
    rows, end = table.rows, at + 2
    cells = rows[at].width + rows[at + 1].width - 1
    while end < min(len(rows), at + _MOST_PIECES) and cells < table.width:
        cells, end = cells + rows[end].width - 1, end + 1
    return end


def _runs_on(row: TableRow, rest: list[TableRow]) -> bool:
    following, width = rest[0], row.table.width
    is_short, has_markup = row.width < width, "<" in following.cells[0]
    is_odd, is_wordy = not good_handle(handle := following.text("Handle")), bool(_WORDS.search(handle))
    if _is_priced(following):  # by luck, if commas have moved its cells back to their columns
        return _lacks_its_end(row) and is_odd and (is_short or has_markup)
    spare = row.width + sum(each.width - 1 for each in rest) - width  # from commas in the text
    return (
        (_lacks_its_end(row) and (is_odd or has_markup))
        or (is_short and spare == 0 and _stops_in_prose(row, row.width))
        or (is_short and spare >= 0 and (is_wordy or not handle))
        or (following.width < width and (has_markup or (is_wordy and _stops_in_prose(row, _filled(row)))))
        or (spare >= 0 and (is_odd or not spare) and _ends_as_if_priced(rest[-1]))
    )


def _filled(row: TableRow) -> int:
    """Its width without the blanks at its end."""
    return max((at for at, cell in enumerate(row.cells, 1) if cell.strip()), default=0)


def _stops_in_prose(row: TableRow, width: int) -> bool:
    return any(row.table.positions.get(column) == width - 1 for column in _PROSE)


def _lacks_its_end(row: TableRow) -> bool:
    """A product's first row with no price, which is short, or ends between its description and its price."""
    if not row.text("Title") or _is_priced(row):
        return False
    body, price = row.table.positions.get("Body (HTML)", row.width), row.table.positions["Variant Price"]
    return row.width < row.table.width or body < _filled(row) <= price + 1


def _is_priced(row: TableRow) -> bool:
    with contextlib.suppress(ValueError):
        return row.parse_number("Variant Price") is not None
    return False


def _ends_as_if_priced(row: TableRow) -> bool:
    """Counted from the right, its cells put a number under the price."""
    at = row.table.positions["Variant Price"] - (row.table.width - row.width)
    return row.width < row.table.width and at > 0 and bool(_AMOUNT.fullmatch(row.cells[at]))

"""Keeping `stock.csv` within its limits, by moving its oldest counts to a file beside it."""

import csv
import datetime
import math
from collections import defaultdict
from collections.abc import Callable, Container
from itertools import chain, count, filterfalse
from pathlib import Path
from typing import NamedTuple

from fashionsim.history import cells, limits
from fashionsim.history.files import STOCK_COLUMNS, is_stock_total, several
from fashionsim.saving import replacing_text
from fashionsim.tables.streams import Stream, stream_table

_KEPT_SHARE = 0.8
"""Of each limit, so that not every update makes an archive."""


class _Row(NamedTuple):
    line: int
    date: datetime.date
    product: str
    due: datetime.date | None


def is_over_limits(path: Path) -> bool:
    """Only of a CSV file, since a workbook cannot be split without losing its layout."""
    if path.suffix.lower() != ".csv":
        return False
    return path.stat().st_size > limits.MAX_FILE_BYTES or sum(map(len, _open(path))) > limits.MAX_STOCK_ROWS


def archive_counts(path: Path, drafts: Path, taken: Container[str], opening: datetime.date) -> list[str]:
    """Draft a shorter `stock.csv` and an archive of the rest, and say so. The test opens on `opening`."""
    table = _open(path)
    moved = _rows_to_move(table, opening)
    if not moved:
        return []
    name = next(name for number in count(1) if (name := f"stock-archive-{number}.csv") not in taken)
    lines, header = {row.line for row in moved}, table.header_line[0]
    _copy_lines(table, drafts / name, lambda line: line == header or line in lines)
    _copy_lines(table, drafts / path.name, lambda line: line not in lines)
    dates = [row.date for row in moved]
    return [
        f"{name} with {several(len(moved), 'row')} of older counts, from {min(dates)} to {max(dates)}, which"
        f" {path.name} has no more room for"
    ]


def _open(path: Path) -> Stream:
    most = {"max_bytes": limits.MAX_SALES_BYTES, "max_rows": limits.MAX_SALES_ROWS}
    return stream_table(path, STOCK_COLUMNS, problems=None, date_order=None, **most)


def _rows_to_move(table: Stream, opening: datetime.date) -> list[_Row]:
    """A date at a time. What advice reads stays: a product's newest count, later rows and open orders."""
    rows = [
        _Row(row.line, date, cells.label(row, "product"), row.date("due"))
        for row in filterfalse(is_stock_total, table.rows())
        if not math.isnan(cells.count(row, "units")) and (date := row.date("date"))
    ]
    newest = defaultdict[str, datetime.date](lambda: datetime.date.min)
    for row in rows:
        if not row.due:
            newest[row.product] = max(newest[row.product], row.date)
    movable, needed = defaultdict[datetime.date, list[_Row]](list), set[datetime.date]()
    for row in rows:
        counted = newest[row.product]
        if row.date == opening or row.date >= counted or (row.due and row.due >= counted):
            needed.add(row.date)
        else:
            movable[row.date].append(row)

    sizes = {
        line: len(",".join(texts).encode()) + 1 for line, texts in chain.from_iterable(table.source.blocks())
    }
    spare_rows = _KEPT_SHARE * limits.MAX_STOCK_ROWS - len(sizes)
    spare_bytes = _KEPT_SHARE * limits.MAX_FILE_BYTES - Path(table.name).stat().st_size
    moved = list[_Row]()
    # The test will open on later dates as the history grows, so those are the last to be left incomplete.
    for date in sorted(movable, key=lambda date: (date > opening and date in needed, date)):
        if spare_rows >= 0 and spare_bytes >= 0:
            break
        moved += movable[date]
        spare_rows += len(movable[date])
        spare_bytes += sum(sizes[row.line] for row in movable[date])
    return moved


def _copy_lines(table: Stream, destination: Path, wanted: Callable[[int], bool]) -> None:
    with replacing_text(destination, "utf-8-sig") as file:
        lines = chain.from_iterable(table.source.blocks())
        writer = csv.writer(file, delimiter=table.source.delimiter, lineterminator="\n")
        writer.writerows(texts for line, texts in lines if wanted(line))

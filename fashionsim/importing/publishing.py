"""Putting finished files in a shop's folder: all or none, and only if the shop can then be read.

When `stock.csv` would pass its limits, its oldest counts move to an archive beside it.
"""

import csv
import datetime
import itertools
import math
import tempfile
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, filterfalse
from pathlib import Path
from typing import NamedTuple

from fashionsim.core.errors import InputError, Problems
from fashionsim.core.wording import counted
from fashionsim.history import limits, tables
from fashionsim.history.engine import table_paths
from fashionsim.history.loader import load_unsaved
from fashionsim.history.scenario import Scenario
from fashionsim.history.tables import STOCK_COLUMNS, is_stock_total
from fashionsim.importing.manifest import MANIFEST_FILE, read_manifest
from fashionsim.importing.request import Findings
from fashionsim.io.files import SETTINGS_FILE, list_folder, table_files
from fashionsim.io.saving import copy_file, replacing_text
from fashionsim.io.streams import Stream, stream_table
from fashionsim.io.tables import Column
from fashionsim.io.transactions import changing, requiring_readable

_KEPT_SHARE = 0.8
"""An archive leaves `stock.csv` at this share of its limits, so that not every update makes one."""


@contextmanager
def changing_shop(
    folder: Path,
    findings: Findings,
    *,
    new: bool = False,
    finish: Callable[[Scenario, Path], bool] | None = None,
) -> Iterator[Path]:
    """`changing`, for every command that writes to a shop. The result is loaded first, so every limit holds.

    `finish` gets that result and the drafts, which it may amend. It returns whether they must be loaded
    again. The manifest arrives last, since `update` takes whatever it lists and the tables lack as removed by
    the user.
    """
    with changing(folder, new=new, last=MANIFEST_FILE) as drafts:
        yield drafts
        shop = _load_draft(folder, drafts, findings)
        if finish and finish(shop, drafts):
            del shop
            _load_draft(folder, drafts, findings)


def open_table(path: Path, columns: Sequence[Column], problems: Problems | None = None) -> Stream:
    """One of the folder's own tables, under the limits of the largest."""
    return stream_table(
        path, columns, max_bytes=limits.MAX_SALES_BYTES, max_rows=limits.MAX_SALES_ROWS, problems=problems
    )


def draft_table(folder: Path, drafts: Path, stem: str) -> Path:
    """The file that has a table's newest content: its draft, or else the folder's own."""
    return Path(table_files(stem, _entries_after(folder, drafts))[0])


def _load_draft(folder: Path, drafts: Path, findings: Findings) -> Scenario:
    """The shop as it will be once the drafts are in place. Old counts are archived first, if they must be."""
    entries = _entries_after(folder, drafts)
    for name in table_files("stock", entries):
        if _is_over_limits(Path(name)):
            shop = _load(folder, {key: path for key, path in entries.items() if path != name})
            opening = shop.date_of(shop.test_start)
            findings.wrote += _archive_counts(Path(name), drafts, entries.keys(), opening)
    return _load(folder, _entries_after(folder, drafts))


def _entries_after(folder: Path, drafts: Path) -> dict[str, str]:
    """As `list_folder` would give once the drafts are in place, with the path that each file has now."""
    return {key: str(home / name) for home in (folder, drafts) for key, name in list_folder(home).items()}


def _load(folder: Path, entries: dict[str, str]) -> Scenario:
    """Load copies of the files, brought together in one folder."""
    paths = table_paths(Path(), entries)
    paths += [Path(entries[name]) for name in (SETTINGS_FILE, MANIFEST_FILE) if name in entries]
    with tempfile.TemporaryDirectory(prefix="fashionsim-") as scratch:
        preview = Path(scratch)
        try:
            for path in paths:
                copy_file(path, preview / path.name)
        except OSError as error:
            if not Path(str(error.filename)).is_relative_to(preview):
                raise
            raise InputError(
                f"{preview.parent}: cannot hold the import's working files: {error.strerror}"
            ) from None
        with requiring_readable(folder, preview):
            read_manifest(preview)
            return load_unsaved(preview)


class _CountRow(NamedTuple):
    line: int
    date: datetime.date
    product: str
    due: datetime.date | None


def _is_over_limits(path: Path) -> bool:
    """Only a CSV file can be, since a workbook cannot be split without losing its layout."""
    if path.suffix.lower() != ".csv":
        return False
    return (
        path.stat().st_size > limits.MAX_FILE_BYTES
        or sum(map(len, open_table(path, STOCK_COLUMNS))) > limits.MAX_STOCK_ROWS
    )


def _archive_counts(path: Path, drafts: Path, taken: Container[str], opening: datetime.date) -> list[str]:
    """Draft a shorter `stock.csv` and an archive of the rest, and say so. The test opens on `opening`."""
    table = open_table(path, STOCK_COLUMNS)
    moved = _rows_to_move(table, opening)
    if not moved:
        return []
    name = next(name for number in itertools.count(1) if (name := f"stock-archive-{number}.csv") not in taken)
    lines, header = {row.line for row in moved}, table.header_line[0]
    _copy_lines(table, drafts / name, lambda line: line == header or line in lines)
    _copy_lines(table, drafts / path.name, lambda line: line not in lines)
    dates = [row.date for row in moved]
    return [
        f"{name} with {counted(len(moved), 'row')} of older counts, from {min(dates)} to {max(dates)}, which"
        f" {path.name} has no more room for"
    ]


def _rows_to_move(table: Stream, opening: datetime.date) -> list[_CountRow]:
    """Whole dates, oldest first. A product's newest count stays, with later rows and open orders."""
    rows = [
        _CountRow(row.line, date, tables.label_cell(row, "product"), row.date("due"))
        for row in filterfalse(is_stock_total, table.rows())
        if not math.isnan(tables.count_cell(row, "units")) and (date := row.date("date"))
    ]
    newest = defaultdict[str, datetime.date](lambda: datetime.date.min)
    for row in rows:
        if not row.due:
            newest[row.product] = max(newest[row.product], row.date)
    movable, needed = defaultdict[datetime.date, list[_CountRow]](list), set[datetime.date]()
    for row in rows:
        last = newest[row.product]
        if row.date == opening or row.date >= last or (row.due and row.due >= last):
            needed.add(row.date)
        else:
            movable[row.date].append(row)

    sizes = {
        line: len(",".join(texts).encode()) + 1 for line, texts in chain.from_iterable(table.source.blocks())
    }
    spare_rows = _KEPT_SHARE * limits.MAX_STOCK_ROWS - len(sizes)
    spare_bytes = _KEPT_SHARE * limits.MAX_FILE_BYTES - Path(table.name).stat().st_size
    moved = list[_CountRow]()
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

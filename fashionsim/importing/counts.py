"""The rows of `stock.csv`: the exports' counts, merged with those that the folder already has."""

import csv
import datetime
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping
from itertools import chain, filterfalse
from pathlib import Path
from typing import NamedTuple

from fashionsim.history import limits, tables
from fashionsim.history.tables import STOCK_COLUMNS, is_stock_total, several, some
from fashionsim.importing.products import Entry
from fashionsim.importing.request import Findings
from fashionsim.io.saving import replacing_text
from fashionsim.io.streams import Stream, stream_table
from fashionsim.io.table_writing import Cells

# -- The rows of `stock.csv`: the exports' counts, and blanks for whoever counts the rest.


STOCK_HEADER = ("date", "product", "name", "units", "due")


class Count(NamedTuple):
    date: datetime.date
    product: str
    name: str
    units: float | None
    due: datetime.date | None = None

    @property
    def key(self) -> str:
        return f"{self.date} {'on order' if self.due else 'on the shelf'} {self.product}"


def counts_of(
    names: Mapping[str, str],
    lead_days: Mapping[str, float],
    entries: Mapping[str, Entry],
    morning: datetime.date,
    findings: Findings,
) -> list[Count]:
    """For the products in `names`, where the product files count them."""
    counts, doubtful, guessed = list[Count](), dict[str, None](), set[str]()
    for product, entry in entries.items():
        for day, due, units in _totals(entry) if product in names and not entry.untracked else ():
            date = datetime.date.fromordinal(day) if day else morning
            if not units >= 0:
                doubtful[product] = None
            elif due is None:
                counts.append(Count(date, product, names[product], units))
            elif units:
                expected = datetime.date.fromordinal(due or date.toordinal() + math.ceil(lead_days[product]))
                counts.append(Count(date, product, names[product], units, expected))
                guessed.update([] if due else [product])
    if any(count.date == morning for count in counts):
        findings.assumed.append(
            f"the counts are of the morning of {morning}, after the last sale: if not, change their date in"
            " stock.csv"
        )
    if guessed:
        findings.assumed.append(
            f"the incoming stock of {several(len(guessed), 'product')} comes one lead time after its count:"
            " change due in stock.csv"
        )
    if doubtful:
        findings.warning.append(
            f"the count is below 0, as when oversold, or is given twice and differs, for"
            f" {several(len(doubtful), 'product')} ({some(list(doubtful))}): count them, in stock.csv"
        )
    return counts


def _totals(entry: Entry) -> Iterator[tuple[int, int | None, float]]:
    """Locations add up, and a figure that names none is their total."""
    for (day, due), places in entry.counts.items():
        located = [units for place, units in places.items() if place]
        yield day, due, sum(located or places.values())


# -- Newer counts among those that `stock.csv` already has.


class CountSheet:
    """The changes to `stock.csv`. A row with blank units is no count yet, so it moves to the new morning."""

    def __init__(self, table: Stream | None, morning: datetime.date) -> None:
        self._morning = morning
        self._filled = defaultdict[str, list[tuple[int, Count]]](list)
        self._blank: dict[str, tuple[int, datetime.date | None]] = {}
        self._entered = set[str]()
        self.changes: dict[int, Cells] = {}
        self.additions: list[Count] = []
        for row in filterfalse(is_stock_total, table.rows() if table else ()):
            product, units, due = (
                tables.label_cell(row, "product"),
                tables.count_cell(row, "units"),
                row.date("due"),
            )
            if not math.isnan(units) and (date := row.date("date")):
                if row.table.dates["date"].order_used:  # a later morning would leave its order in doubt
                    self.changes[row.line] = {"date": date} | ({"due": due} if due else {})
                count = Count(date, product, "", units, due)
                self._filled[count.key].append((row.line, count))
            elif not due:
                self._blank[product] = (row.line, row.date("date"))

    def enter(self, count: Count, imported: Mapping[str, float]) -> bool:
        """False if the user has written something else for that product and morning."""
        if present := self._filled.get(count.key):
            line, first = present[0]
            if sum(each.units or 0 for _, each in present) == count.units:
                return True
            if len(present) > 1 or first.units != imported.get(count.key):
                return False
            self.changes[line] = {"date": count.date, "units": count.units}
        elif not count.due and count.product in self._blank:
            self.changes[self._blank.pop(count.product)[0]] = {"date": count.date, "units": count.units}
        else:
            self.additions.append(count)
        self._entered.add(count.key)
        return True

    def drop_arrived(self, counts: list[Count], imported: Mapping[str, float]) -> None:
        """What an earlier export had on order for the same morning, and this one has no longer."""
        keys = {count.key for count in counts}
        for key in {count._replace(due=count.date).key for count in counts} - keys:
            for line, count in self._filled.get(key, ()):
                if count.units == imported.get(key):
                    self.changes[line] = {"date": count.date, "due": count.due, "units": 0}

    def carry_orders(
        self, counts: list[Count], imported: Mapping[str, float], told: Container[str]
    ) -> list[str]:
        """A newer count hides the orders before it, so list those not yet due again. Returns their products.

        `told` are the products whose incoming stock the exports give, which settles an imported order.
        """
        rows, newest, carried = defaultdict[str, list[Count]](list), dict[str, Count](), list[str]()
        for _, row in chain.from_iterable(self._filled.values()):
            rows[row.product].append(row)
        for count in sorted(counts, key=lambda each: (each.date, bool(each.due))):
            newest[count.product] = count
        for product, count in newest.items():
            last = max((row.date for row in rows[product]), default=count.date)
            if count.due or last >= count.date:
                continue
            orders = [
                count._replace(units=row.units, due=row.due)
                for row in rows[product]
                if row.date == last
                and row.units
                and row.due
                and row.due >= count.date
                and not (product in told and imported.get(row.key) == row.units)
            ]
            self.additions += orders
            carried += [product] * bool(orders)
        return carried

    def add_blanks(self, names: Mapping[str, str]) -> int:
        """For the products not counted on the new morning; returns how many."""
        blanks = [Count(self._morning, product, name, None) for product, name in names.items()]
        blanks = [
            blank for blank in blanks if blank.key not in self._filled and blank.key not in self._entered
        ]
        for blank in blanks:
            line, date = self._blank.get(blank.product, (0, None))
            if not line:
                self.additions.append(blank)
            elif date is None or date < self._morning:
                self.changes[line] = {"date": self._morning}
        return len(blanks)


# -- Keeping `stock.csv` within its limits, by moving its oldest counts to a file beside it.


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
    name = next(name for number in itertools.count(1) if (name := f"stock-archive-{number}.csv") not in taken)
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
        _Row(row.line, date, tables.label_cell(row, "product"), row.date("due"))
        for row in filterfalse(is_stock_total, table.rows())
        if not math.isnan(tables.count_cell(row, "units")) and (date := row.date("date"))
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

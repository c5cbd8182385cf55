"""`orders.csv`: a shop's purchase orders, and how much of each has come. Backtests do not read it.

A line is open for its `units` less those `received` or `cancelled`. Three more columns see that no unit
counts twice. `listed` is the part of it that the newest export has as incoming stock. `counted` is how many
of the received units the stock count of the date `counted_on` includes, so that the others can be added to
that count.
"""

import copy
import datetime
import re
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from fashionsim.core.errors import InputError, Problems, did_you_mean, quoted
from fashionsim.history import limits
from fashionsim.history.tables import NO_DAY, count_cell, day_cell, label_cell
from fashionsim.io.files import list_folder, only_file, table_files
from fashionsim.io.streams import Stream, stream_table
from fashionsim.io.table_writing import Value, amend_table, write_table
from fashionsim.io.tables import Column, TableRow

STEM = "orders"
_DATES, _REQUIRED = ("placed", "due", "counted_on"), ("order", "placed", "product", "units", "due")
_NUMBERED = re.compile(r"PO-([0-9]{1,9})", re.IGNORECASE)


@dataclass
class OrderLine:
    """A row of `orders.csv`. Days are `date.toordinal()`."""

    order: str
    supplier: str
    placed: int
    product: str
    units: float
    due: int
    received: float = 0.0
    cancelled: float = 0.0
    listed: float = 0.0
    counted: float = 0.0
    counted_on: int = NO_DAY

    @property
    def open(self) -> float:
        return max(round(self.units - self.received - self.cancelled, 9), 0.0)

    def beyond_count(self, count_day: int) -> float:
        """The received units that the product's newest count, of that day, does not include."""
        return (
            max(self.received - self.counted, 0.0) if (self.counted_on or self.placed) >= count_day else 0.0
        )

    def receive(self, units: float, count_day: int, *, is_counted: bool) -> None:
        """`is_counted` says whether the product's newest count, of that day, includes these units."""
        beyond = self.beyond_count(count_day) + (0.0 if is_counted else units)
        self.received = round(self.received + units, 9)
        self.counted, self.counted_on = round(self.received - beyond, 9), count_day
        self.listed = min(self.listed, self.open)

    def cancel(self) -> None:
        self.cancelled, self.listed = self.cancelled + self.open, 0.0


COLUMNS = [Column(field.name, required=field.name in _REQUIRED) for field in fields(OrderLine)]


class OrderBook:
    """The lines of a folder's `orders.csv`. Change them or add to them, and then `draft` the file."""

    def __init__(self, folder: Path) -> None:
        """Raises `InputError` with every problem in the file."""
        entries = list_folder(folder)
        self.path = only_file(folder, STEM, entries, (STEM,)) if table_files(STEM, entries) else None
        self.is_foreign = self.path is not None and not _has_purchase_orders(self.path)
        """Whether the file is something else under that name, such as an export of customers' orders."""
        self._table = _open(self.path) if self.path and not self.is_foreign else None
        self._rows = {row.line: _line(row) for row in self._table.rows()} if self._table else {}
        if self._table:
            self._table.problems.raise_any()
        self.lines = [copy.copy(line) for line in self._rows.values()]

    def require_products(self, listed: set[str]) -> None:
        """An open line of a product that the shop does not list would be lost without a word."""
        problems = Problems()
        for row, line in self._rows.items():
            if line.open and line.product not in listed:
                problems.add(
                    f"{self.path}, row {row}, column product: {quoted(line.product)} is not in products.csv"
                    f"{did_you_mean(line.product, listed) if not problems else ''}"
                )
        problems.raise_any()

    def by_product(self) -> dict[str, list[OrderLine]]:
        found: dict[str, list[OrderLine]] = {}
        for line in self.lines:
            found.setdefault(line.product, []).append(line)
        return found

    def next_number(self) -> int:
        return 1 + max(
            (int(found[1]) for line in self.lines if (found := _NUMBERED.fullmatch(line.order))), default=0
        )

    def draft(self, drafts: Path) -> bool:
        """Write the file into a transaction's drafts if it has changed, and say whether it has."""
        if self.lines == list(self._rows.values()):
            return False
        if self.is_foreign:
            raise InputError(f"{self.path}: is not a list of purchase orders, which need its name: move it")
        names, path = (
            [column.name for column in COLUMNS],
            drafts / (self.path.name if self.path else f"{STEM}.csv"),
        )
        added = [[*_cells(line).values()] for line in self.lines[len(self._rows) :]]
        if self._table:
            changes = {
                row: {
                    name: value
                    for name, value in _cells(line).items()
                    if name in _DATES or value != was[name]
                }
                for (row, before), line in zip(self._rows.items(), self.lines, strict=False)
                if line != before and (was := _cells(before))
            }
            amend_table(self._table, path, changes, names, added)
        else:
            write_table(path, names, added)
        OrderBook(drafts)  # so that the limits hold
        return True


def _open(path: Path, columns: list[Column] = COLUMNS) -> Stream:
    return stream_table(path, columns, max_bytes=limits.MAX_FILE_BYTES, max_rows=limits.MAX_STOCK_ROWS)


def _has_purchase_orders(path: Path) -> bool:
    """Shops often keep a sales export as `orders.csv`. It has none of these headings."""
    try:
        marks = [Column(name, required=False) for name in ("placed", "due", "received")]
        return (
            len(
                stream_table(
                    path, marks, max_bytes=limits.MAX_SALES_BYTES, max_rows=limits.MAX_SALES_ROWS
                ).headings
            )
            > 1
        )
    except InputError as error:
        if "no header row" in str(error):
            return False
        raise


def _line(row: TableRow) -> OrderLine:
    line = OrderLine(
        order=label_cell(row, "order", required=True),
        supplier=label_cell(row, "supplier"),
        placed=day_cell(row, "placed", required=True),
        product=label_cell(row, "product", required=True),
        units=row.number("units", 0, limits.MAX_UNITS),
        due=day_cell(row, "due", required=True),
        received=count_cell(row, "received", blank=0.0),
        cancelled=count_cell(row, "cancelled", blank=0.0),
        listed=count_cell(row, "listed", blank=0.0),
        counted=count_cell(row, "counted", blank=0.0),
        counted_on=day_cell(row, "counted_on"),
    )
    if NO_DAY < line.due < line.placed:
        row.complain("due", "is before the date under placed")
    return line


def _cells(line: OrderLine) -> dict[str, Value]:
    cells: dict[str, Value] = {name: value or None for name, value in asdict(line).items()}
    days = {name: getattr(line, name) for name in _DATES}
    return (
        cells
        | {"received": line.received}
        | {name: datetime.date.fromordinal(day) for name, day in days.items() if day}
    )

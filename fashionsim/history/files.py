"""`products.csv` and `stock.csv`, as they are written: in days, and with no defaults."""

import datetime
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from fashionsim.errors import InputError, did_you_mean
from fashionsim.history import cells, limits
from fashionsim.history.cells import NO_DAY
from fashionsim.tables import Column, Problems, TableRow, fold, quoted, read_table
from fashionsim.tables.table import Header

LEFT_OUT = -1
"""The place of a product that is not stocked, or not known."""
_TOTALS = ("total", "totals", "grandtotal")
_SUGGESTIONS = 10
"""Each one searches much of the catalog."""


class Listing(NamedTuple):
    """A row of `products.csv`. The defaults are blank cells."""

    product: str
    price: float
    cost: float
    name: str = ""
    category: str = ""
    location: str = ""
    supplier: str = ""
    lead_time: float = math.nan
    holding_cost: float = math.nan
    shortage_cost: float = math.nan
    backorder_cost: float = math.nan
    pack: float = math.nan
    minimum: float = math.nan
    shelf_life: float = math.nan
    launched: int = NO_DAY
    like: str = ""
    stocked: bool = True
    reorder_point: float = math.nan
    order_up_to: float = math.nan
    cost_assumed: bool = False
    price_assumed: bool = False


OPTIONAL_CELLS: dict[str, Callable[[TableRow, str], Any]] = {
    **dict.fromkeys(("name", "category", "location", "supplier", "like"), cells.label),
    **dict.fromkeys(("holding_cost", "shortage_cost", "backorder_cost"), cells.money),
    **dict.fromkeys(("minimum", "reorder_point", "order_up_to"), cells.count),
    "lead_time": partial(cells.count, high=limits.MAX_LEAD_DAYS),
    "shelf_life": partial(cells.count, high=limits.MAX_DAYS),
    "pack": partial(cells.count, low=limits.MIN_PACK),
    "launched": cells.day,
    **dict.fromkeys(("cost_assumed", "price_assumed"), partial(TableRow.flag, blank=False)),
}
PRODUCT_COLUMNS = [Column(name, required=name in ("product", "price", "cost")) for name in Listing._fields]
STOCK_COLUMNS = [
    *(Column(name) for name in ("date", "product", "units")),
    *(Column(name, required=False) for name in ("due", "name")),  # a name only helps whoever counts
]


@dataclass
class Catalog:
    """Empty, and so silent about other files' products, if its own file could not be read."""

    file: str = ""
    stocked: list[Listing] = field(default_factory=list)
    places: dict[str, int] = field(default_factory=dict)
    """Each id's index in `stocked`, or `LEFT_OUT`."""
    _unknown: set[tuple[str, str]] = field(default_factory=set)

    def place(self, row: TableRow, column: str) -> int:
        """Of the product that a cell names. An unknown one is complained of once in each file."""
        product = cells.label(row, column, required=True)
        key = (row.table.name, product)
        if product and self.places and product not in self.places and key not in self._unknown:
            self._unknown.add(key)
            near = islice(self.places, 10_000 if len(self._unknown) <= _SUGGESTIONS else 0)
            row.complain(column, f"{quoted(product)} is not in {self.file}{did_you_mean(product, near)}")
        return self.places.get(product, LEFT_OUT)


def read_products(path: Path, problems: Problems, notes: list[str]) -> Catalog:
    table = read_table(
        path,
        PRODUCT_COLUMNS,
        max_bytes=limits.MAX_FILE_BYTES,
        max_rows=limits.MAX_PRODUCTS,
        problems=problems,
    )
    listings = [_listing(row) for row in table.rows]
    if _ends_in_a_total(listings):
        notes.append(f"{path.name}: row {table.rows.pop().line} is a total, not a product")
        listings.pop()
    catalog, first_rows = Catalog(path.name), dict[str, int]()
    for row, listing in zip(table.rows, listings, strict=True):
        product = listing.product
        if product and first_rows.setdefault(product, row.line) != row.line:
            row.complain("product", f"{quoted(product)} is already on row {first_rows[product]}")
        elif listing.stocked:
            catalog.places[product] = len(catalog.stocked)
            catalog.stocked.append(listing)
        else:
            catalog.places[product] = LEFT_OUT
    if not catalog.stocked:
        raise InputError(f"{path}: has no {'stocked ' * bool(listings)}products under its header")
    if left_out := [listing.product for listing in listings if not listing.stocked]:
        notes.append(f"{path.name}: left out, as not stocked: {some(left_out)}")
    if guessed := [listing.product for listing in catalog.stocked if listing.cost_assumed]:
        notes.append(
            f"{path.name}: the cost is assumed, and so is the profit, for {len(guessed):,} of"
            f" {several(len(catalog.stocked), 'product')} ({some(guessed)}): enter the real cost, and clear"
            " cost_assumed"
        )
    if unpriced := [listing.product for listing in catalog.stocked if listing.price_assumed]:
        notes.append(
            f"{path.name}: the price is a stand-in, so the profit is not real money, for {len(unpriced):,} of"
            f" {several(len(catalog.stocked), 'product')} ({some(unpriced)}): enter the real price, and clear"
            " price_assumed"
        )
    unmatched = []
    for row, listing in zip(table.rows, listings, strict=True):
        if listing.like and listing.stocked:
            if listing.like == listing.product:
                row.complain("like", "names the product itself: name another, or leave it blank")
            elif catalog.place(row, "like") == LEFT_OUT:
                unmatched.append(listing.product)
    if unmatched:
        notes.append(f"{path.name}: `like` names a product that is not stocked, for {some(unmatched)}")
    notes += unused_columns(path, table.unused)
    return catalog


def _ends_in_a_total(listings: list[Listing]) -> bool:
    """By its sum as well as its name, since a toothpaste may be called Total."""
    if len(listings) < 3 or fold(listings[-1].product) not in _TOTALS:
        return False
    prices = [listing.price for listing in listings if not math.isnan(listing.price)]
    return bool(prices) and math.isclose(sum(prices), 2 * listings[-1].price)


def _listing(row: TableRow) -> Listing:
    stocked = row.flag("stocked", blank=True)
    listing = Listing(
        cells.label(row, "product", required=True),
        cells.money(row, "price", required=stocked),
        cells.money(row, "cost", required=stocked),
        stocked=stocked,
        **{name: OPTIONAL_CELLS[name](row, name) for name in row.table.headings if name in OPTIONAL_CELLS},
    )
    if listing.shelf_life == 0:
        row.complain("shelf_life", "must be above 0: leave it blank for a product that keeps")
    return listing


Stock = dict[tuple[int, int, int], float]
"""Units by day, product's place and due day, which is `NO_DAY` for what is on the shelf."""


def next_morning(days: Sequence[int], period_days: int) -> datetime.date:
    """The day after the last sale. Days that are whole periods apart each stand for a period's sales."""
    are_totals = not any((day - days[0]) % period_days for day in days)
    return datetime.date.fromordinal(days[-1] + (period_days if are_totals else 1))


def expect_count_sheet(table: Header, sales_days: Sequence[int]) -> None:
    """A spreadsheet may save its one date as `6/1/2024`. It is the morning after the sales, if it can be."""
    mornings = {next_morning(sales_days, days) for days in (1, 7) if sales_days}
    order = table.dates["date"].order_for(mornings)
    for column in table.dates.keys() & {"date", "due"}:
        table.dates[column].fallback = order


def is_stock_total(row: TableRow) -> bool:
    """A real count has both a date and a product."""
    written = [text for column in ("date", "product") if (text := row.text(column))]
    return len(written) == 1 and fold(written[0]) in _TOTALS


def read_stock(
    path: Path,
    catalog: Catalog,
    sales_days: Sequence[int],
    problems: Problems,
    notes: list[str],
    room: int = 1,
) -> Stock:
    """`room` multiplies the limits, for a command that will bring the file back within them."""
    table = read_table(
        path,
        STOCK_COLUMNS,
        max_bytes=room * limits.MAX_FILE_BYTES,
        max_rows=room * limits.MAX_STOCK_ROWS,
        problems=problems,
    )
    expect_count_sheet(table, sales_days)
    stock: Stock = defaultdict(float)
    for row in table.rows:
        units = cells.count(row, "units", blank=math.inf)
        if units == math.inf:  # a line of a count sheet that has yet to be filled in
            continue
        if is_stock_total(row):
            notes.append(f"{path.name}: row {row.line} is a total, not a count")
            continue
        day, place = cells.day(row, "date", required=True), catalog.place(row, "product")
        due = cells.day(row, "due")
        if place != LEFT_OUT and day != NO_DAY:
            stock[day, place, due] += units
    notes += unused_columns(path, table.unused)
    return dict(stock)


def unused_columns(path: Path, headings: list[str]) -> list[str]:
    return [f"{path.name}: columns that are not used: {some(headings, 10)}"] if headings else []


def several(count: float, thing: str) -> str:
    return f"{count:,.0f} {thing}{'' if count == 1 else 's'}"


def some(names: list[str], most: int = 3) -> str:
    """`'a', 'b', 'c' and 9 more`."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more

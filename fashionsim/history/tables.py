"""Reading `products.csv`, `stock.csv` and `sales.csv` as they are written: in days, and with no defaults."""

import datetime
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fashionsim.core.errors import InputError, Problems, did_you_mean, quoted
from fashionsim.core.wording import counted, listed
from fashionsim.forecasting.data import label_key, size_key
from fashionsim.history import limits
from fashionsim.history.scenario import Floats, Ints, OneOffs
from fashionsim.io.streams import ColumnReader, Rows, Stream, stream_table
from fashionsim.io.tables import Column, Header, TableRow, fold, read_table

NO_DAY = 0
"""Stands for a blank or wrong date. Real days are `date.toordinal()`."""
LEFT_OUT = -1
"""Stands for the index of a product that is not stocked, or not known."""
_TOTALS = ("total", "totals", "grandtotal")
_SUGGESTIONS = 10
"""How many unknown products get a suggested spelling. Each suggestion searches much of the catalog."""
_BLANK = -1.0


def day_cell(row: TableRow, column: str, *, required: bool = False) -> int:
    date = row.date(column, required=required)
    if date is None:
        return NO_DAY
    if not limits.FIRST_YEAR <= date.year <= limits.LAST_YEAR:
        row.complain(column, f"must be from the years {limits.FIRST_YEAR} to {limits.LAST_YEAR}, not {date}")
        return NO_DAY
    return date.toordinal()


def label_cell(row: TableRow, column: str, *, required: bool = False) -> str:
    """The text with plain single spaces, so that a pasted non-breaking one does not make a second product."""
    text = " ".join(row.identifier(column, required=required).split())
    if len(text) > limits.MAX_NAME:
        row.complain(column, f"is longer than {limits.MAX_NAME} characters")
    return text


def money_cell(row: TableRow, column: str, *, required: bool = False) -> float:
    """A sum of money for one unit, or NaN for a blank."""
    value = (row.number if required else row.optional_number)(column, 0, limits.MAX_PRICE)
    return math.nan if value is None else value


def count_cell(
    row: TableRow, column: str, low: float = 0, high: float = limits.MAX_UNITS, *, blank: float = math.nan
) -> float:
    """A number of units or days."""
    value = row.optional_number(column, low, high)
    if value is not None and row.shows(column) == "money":
        row.complain(column, f"{quoted(row.text(column))} is shown as money, and this column counts")
    return blank if value is None else value


class Listing(NamedTuple):
    """A row of `products.csv`. The defaults are blank cells."""

    product: str
    price: float
    cost: float
    name: str = ""
    category: str = ""
    location: str = ""
    supplier: str = ""
    style: str = ""
    size: str = ""
    colour: str = ""
    lead_time: float = math.nan
    holding_cost: float = math.nan
    shortage_cost: float = math.nan
    backorder_cost: float = math.nan
    pack: float = math.nan
    minimum: float = math.nan
    style_minimum: float = math.nan
    shelf_life: float = math.nan
    launched: int = NO_DAY
    ends: int = NO_DAY
    like: str = ""
    stocked: bool = True
    reorder_point: float = math.nan
    order_up_to: float = math.nan
    cost_assumed: bool = False
    price_assumed: bool = False
    ends_assumed: bool = False


OPTIONAL_CELLS: dict[str, Callable[[TableRow, str], Any]] = {
    **dict.fromkeys(
        ("name", "category", "location", "supplier", "style", "size", "colour", "like"), label_cell
    ),
    **dict.fromkeys(("holding_cost", "shortage_cost", "backorder_cost"), money_cell),
    **dict.fromkeys(("minimum", "style_minimum", "reorder_point", "order_up_to"), count_cell),
    "lead_time": partial(count_cell, high=limits.MAX_LEAD_DAYS),
    "shelf_life": partial(count_cell, high=limits.MAX_DAYS),
    "pack": partial(count_cell, low=limits.MIN_PACK),
    **dict.fromkeys(("launched", "ends"), day_cell),
    **dict.fromkeys(("cost_assumed", "price_assumed", "ends_assumed"), partial(TableRow.flag, blank=False)),
}
PRODUCT_COLUMNS = [
    Column(name, ("color",) * (name == "colour"), required=name in ("product", "price", "cost"))
    for name in Listing._fields
]
STOCK_COLUMNS = [
    *(Column(name) for name in ("date", "product", "units")),
    *(Column(name, required=False) for name in ("due", "name")),  # a name only helps whoever counts
]


@dataclass
class Catalog:
    """The rows of `products.csv`. It is empty if that could not be read, and then rejects no product."""

    file: str = ""
    stocked: list[Listing] = field(default_factory=list)
    unstocked: list[Listing] = field(default_factory=list)
    places: dict[str, int] = field(default_factory=dict)
    """Each id's index in `stocked`, or `LEFT_OUT`."""
    likes: dict[int, tuple[int, bool]] = field(default_factory=dict)
    """For each product with a `like`, the product that it follows and whether that stands for its style."""
    _unknown: set[tuple[str, str]] = field(default_factory=set)

    def place(self, row: TableRow, column: str) -> int:
        """The index of the product that a cell names. An unknown one is reported once in each file."""
        product = label_cell(row, column, required=True)
        if product and self.places and product not in self.places:
            self.reject(row, column, "is not in")
        return self.places.get(product, LEFT_OUT)

    def reject(self, row: TableRow, column: str, cause: str, also_known: Iterable[str] = ()) -> None:
        """Report a name that the catalog lacks, once for each file, with the nearest that it has."""
        name = label_cell(row, column)
        if (row.table.name, name) not in self._unknown:
            self._unknown.add((row.table.name, name))
            known = chain(filter(None, dict.fromkeys(also_known)), self.places)
            near = islice(known, 10_000 if len(self._unknown) <= _SUGGESTIONS else 0)
            row.complain(column, f"{quoted(name)} {cause} {self.file}{did_you_mean(name, near)}")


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
            catalog.unstocked.append(listing)
    if not catalog.stocked:
        raise InputError(f"{path}: has no {'stocked ' * bool(listings)}products under its header")
    if left_out := [listing.product for listing in listings if not listing.stocked]:
        notes.append(f"{path.name}: left out, as not stocked: {listed(left_out, 3)}")
    if guessed := [listing.product for listing in catalog.stocked if listing.cost_assumed]:
        notes.append(
            f"{path.name}: the cost is assumed, and so is the profit, for {len(guessed):,} of"
            f" {counted(len(catalog.stocked), 'product')} ({listed(guessed, 3)}): enter the real cost,"
            " and clear cost_assumed"
        )
    if unpriced := [listing.product for listing in catalog.stocked if listing.price_assumed]:
        notes.append(
            f"{path.name}: the price is a stand-in, so the profit is not real money, for {len(unpriced):,} of"
            f" {counted(len(catalog.stocked), 'product')} ({listed(unpriced, 3)}): enter the real price,"
            " and clear price_assumed"
        )
    _resolve_likes(catalog, dict(zip((listing.product for listing in listings), table.rows, strict=True)))
    unmatched = [
        each.product for at, each in enumerate(catalog.stocked) if each.like and at not in catalog.likes
    ]
    if unmatched:
        notes.append(f"{path.name}: `like` names a product that is not stocked, for {listed(unmatched, 3)}")
    notes += unused_columns(path, table.unused)
    return catalog


def _resolve_likes(catalog: Catalog, rows: dict[str, TableRow]) -> None:
    """A `like` names a product, or else a style, whose variant of the same size is then followed."""
    variants: dict[str, list[Listing]] = defaultdict(list)
    for listing in (*catalog.stocked, *catalog.unstocked):
        variants[label_key(listing.style)] += [listing] * listing.stocked
    for place, listing in enumerate(catalog.stocked):
        if not listing.like:
            continue
        row, style = rows[listing.product], label_key(listing.like)
        if listing.like == listing.product:
            row.complain("like", "names the product itself: name another, or leave it blank")
        elif listing.like in catalog.places:
            if catalog.places[listing.like] != LEFT_OUT:
                catalog.likes[place] = catalog.places[listing.like], False
        elif style == label_key(listing.style):
            row.complain("like", "names the product's own style: name another, or leave it blank")
        elif style not in variants:
            catalog.reject(
                row, "like", "is neither a product nor a style in", (each.style for each in catalog.stocked)
            )
        elif variants[style]:
            nearest = max(variants[style], key=partial(_resemblance, listing))
            catalog.likes[place] = catalog.places[nearest.product], not _resemblance(listing, nearest)[0]


def _resemblance(one: Listing, other: Listing) -> tuple[bool, bool, bool]:
    same_colour = label_key(one.colour) == label_key(other.colour)
    return size_key(one.size) == size_key(other.size), one.location == other.location, same_colour


def _ends_in_a_total(listings: list[Listing]) -> bool:
    """A total is recognised by its sum as well as its name, since a toothpaste may be called Total."""
    if len(listings) < 3 or fold(listings[-1].product) not in _TOTALS:
        return False
    prices = [listing.price for listing in listings if not math.isnan(listing.price)]
    return bool(prices) and math.isclose(sum(prices), 2 * listings[-1].price)


def _listing(row: TableRow) -> Listing:
    stocked = row.flag("stocked", blank=True)
    listing = Listing(
        label_cell(row, "product", required=True),
        money_cell(row, "price", required=stocked),
        money_cell(row, "cost", required=stocked),
        stocked=stocked,
        **{name: OPTIONAL_CELLS[name](row, name) for name in row.table.headings if name in OPTIONAL_CELLS},
    )
    if listing.shelf_life == 0:
        row.complain("shelf_life", "must be above 0: leave it blank for a product that keeps")
    if NO_DAY < listing.ends < listing.launched:
        row.complain("ends", "is before the date under launched")
    return listing


Stock = dict[tuple[int, int, int], float]
"""Units by day, product's index and due day, which is `NO_DAY` for what is on the shelf."""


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
        units = count_cell(row, "units", blank=math.inf)
        if units == math.inf:  # a line of a count sheet that has yet to be filled in
            continue
        if is_stock_total(row):
            notes.append(f"{path.name}: row {row.line} is a total, not a count")
            continue
        day, place = day_cell(row, "date", required=True), catalog.place(row, "product")
        due = day_cell(row, "due")
        if place != LEFT_OUT and day != NO_DAY:
            stock[day, place, due] += units
    notes += unused_columns(path, table.unused)
    return dict(stock)


def unused_columns(path: Path, headings: list[str]) -> list[str]:
    return [f"{path.name}: columns that are not used: {listed(headings, 10)}"] if headings else []


SALES_COLUMNS = [
    *(Column(name) for name in ("date", "product", "units")),
    *(Column(name, required=False) for name in ("price", "in_stock", "one_off")),
]


class Sales(NamedTuple):
    """`sales.csv` added up into tables of (dates, products), for only the dates that the file has."""

    file: str
    days: Ints
    """In order, as `date.toordinal()`."""
    units: Floats
    prices: Floats | None
    in_stock: NDArray[np.bool_] | None
    one_offs: OneOffs


def read_sales(path: Path, catalog: Catalog, problems: Problems, notes: list[str]) -> Sales:
    stream = stream_table(
        path,
        SALES_COLUMNS,
        max_bytes=limits.MAX_SALES_BYTES,
        max_rows=limits.MAX_SALES_ROWS,
        problems=problems,
    )
    totals, count = _SalesTotals(stream, catalog), 0
    for rows in stream:
        totals.add(rows)
        count += len(rows)
    if not count:
        raise InputError(f"{path}: has no sales under its header")
    sales = totals.close()
    if one_offs := len(sales.one_offs.day):
        notes.append(f"{path.name}: left out, as not demand: {counted(one_offs, 'one-off row')}")
    if early := [catalog.stocked[place].product for place in np.flatnonzero(totals.sold_early)]:
        notes.append(f"{path.name}: sales from before `launched` are left out, for {listed(early, 3)}")
    notes += unused_columns(path, stream.unused)
    return sales


def mean_prices(revenue: Floats, units: Floats, highest: Floats) -> Floats:
    """Overwrites `revenue` with the mean price. `highest` is kept where nothing sold, or all at one price."""
    for money, sold, price in zip(revenue, units, highest, strict=True):
        mixed = money < sold * price * (1 - 1e-12)
        np.divide(money, sold, out=money, where=mixed)
        np.copyto(money, price, where=~mixed)
    return revenue


class _SalesTotals:
    """Adds up `sales.csv` as it streams past, with a line for each date met and a column for each product."""

    def __init__(self, stream: Stream, catalog: Catalog) -> None:
        self._stream = stream
        self._catalog = catalog
        self._list_prices = np.array([listing.price for listing in catalog.stocked])
        self._launched = np.array([listing.launched for listing in catalog.stocked], np.int64)
        self._lines: dict[int, int] = {}
        self._days = np.zeros(0, np.int64)
        self._tables: dict[str, NDArray[Any]] = {"units": np.zeros(0)}
        if "price" in stream.headings:
            self._tables |= {"revenue": np.zeros(0), "highest": np.zeros(0), "priced": np.zeros(0, np.bool_)}
        if "in_stock" in stream.headings:
            self._tables["out"] = np.zeros(0, np.bool_)
        self._extremes: list[tuple[int, TableRow]] = []
        readers = {
            "date": (self._line, np.int64),
            "product": (lambda row: catalog.place(row, "product"), np.int64),
            "units": (lambda row: count_cell(row, "units", blank=_BLANK), np.float64),
            "price": (lambda row: money_cell(row, "price"), np.float64),
            "in_stock": (lambda row: row.flag("in_stock", blank=True), np.bool_),
            "one_off": (lambda row: row.flag("one_off", blank=False), np.bool_),
        }
        self._readers = {name: ColumnReader(name, *readers[name]) for name in stream.headings}
        self._one_offs = [(self._days, self._days, np.zeros(0))]
        self.sold_early = np.zeros(len(catalog.stocked), np.bool_)

    def add(self, rows: Rows) -> None:
        read = {name: reader.read(rows) for name, reader in self._readers.items()}
        blank = read["units"] == _BLANK
        for index in np.flatnonzero(blank & read.get("in_stock", True)):
            rows.row(int(index)).number("units")
        read["units"][blank] = 0
        if self._stream.problems or not self._catalog.stocked:
            return
        if not (kept := (read["product"] != LEFT_OUT) & (read["date"] >= 0)).all():
            read = {name: column[kept] for name, column in read.items()}
        self._grow()
        line, place, units = read["date"], read["product"], read["units"]
        at = line * len(self._list_prices) + place
        if "in_stock" in read:
            self._tables["out"][at[~read["in_stock"]]] = True
        one_off = read.get("one_off", np.False_)
        early = self._days[line] < self._launched[place]
        if one_off.any():
            self._one_offs.append((self._days[line[one_off]], place[one_off], units[one_off]))
        self.sold_early[place[early & ~one_off & (units > 0)]] = True
        counted = ~(early | one_off)
        np.add.at(self._tables["units"], at[counted], units[counted])
        if "price" in read:
            price = np.where(np.isnan(read["price"]), self._list_prices[place], read["price"])
            np.add.at(self._tables["revenue"], at[counted], (units * price)[counted])
            np.maximum.at(self._tables["highest"], at[counted], price[counted])
            self._tables["priced"][at[counted]] = True

    def close(self) -> Sales:
        days, products = np.array(list(self._lines), np.int64), len(self._list_prices)
        order = np.argsort(days)
        self._grow()

        def finished(name: str) -> NDArray[Any]:
            return self._tables.pop(name)[: len(days) * products].reshape(len(days), products)[order]

        units, prices = finished("units"), None
        for line, place in np.argwhere(units > limits.MAX_UNITS)[:10]:
            product, date = self._catalog.stocked[place].product, datetime.date.fromordinal(days[order[line]])
            self._stream.problems.add(
                f"{self._stream.name}: the rows of {quoted(product)} on {date} add up to more than the limit"
                f" of {limits.MAX_UNITS:,.0f} units"
            )
        if "revenue" in self._tables:
            highest = finished("highest")
            np.copyto(highest, self._list_prices, where=~finished("priced"))
            prices = mean_prices(finished("revenue"), units, highest)
        in_stock = ~finished("out") if "out" in self._tables else None
        one_offs = OneOffs._make(map(np.concatenate, zip(*self._one_offs, strict=True)))
        return Sales(self._stream.name, days[order], units, prices, in_stock, one_offs)

    def _line(self, row: TableRow) -> int:
        day = day_cell(row, "date", required=True)
        if day == NO_DAY:
            return -1
        if day not in self._lines:
            self._lines[day] = len(self._lines)
            self._check_size(day, row)
        return self._lines[day]

    def _check_size(self, day: int, row: TableRow) -> None:
        ends = sorted([*self._extremes, (day, row)], key=lambda end: end[0])
        (first, first_row), (last, last_row) = self._extremes = [ends[0], ends[-1]]
        if last - first >= limits.MAX_DAYS:
            raise InputError(
                f"{self._stream.name}: from {quoted(first_row.text('date'))} on row {first_row.line} to"
                f" {quoted(last_row.text('date'))} on row {last_row.line} is more than the limit of"
                f" {limits.MAX_DAYS:,} days"
            )
        if len(self._lines) * len(self._list_prices) > limits.MAX_PRODUCT_PERIODS:
            raise InputError(
                f"{row.where()}: {len(self._lines):,} dates of {len(self._list_prices):,} products pass the"
                f" limit of {limits.MAX_PRODUCT_PERIODS:,} product-periods: shorten the history, or give"
                " weekly totals"
            )

    def _grow(self) -> None:
        if len(self._days) < len(self._lines):
            self._days = np.fromiter(self._lines, np.int64, len(self._lines))
        needed = len(self._lines) * len(self._list_prices)
        for table in self._tables.values():
            if len(table) < needed:
                table.resize(needed + needed // 8, refcheck=False)

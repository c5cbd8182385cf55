"""Reading what a shop knows ahead: its plans in `plans.csv`, and forecasts from elsewhere in `forecasts.csv`.

Both can be as long as the sales, so they are streamed. Their days are `date.toordinal()` until the loader
counts them from the shop's first date.
"""

import datetime
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from pathlib import Path

import numpy as np

from fashionsim.core.errors import InputError, Problems, did_you_mean, quoted
from fashionsim.forecasting.data import NEVER, NONE, ExternalForecasts, Flags, Floats, Ints, Plans, label_key
from fashionsim.history import limits
from fashionsim.history.tables import (
    LEFT_OUT,
    NO_DAY,
    Catalog,
    count_cell,
    day_cell,
    is_stock_total,
    label_cell,
    money_cell,
    unused_columns,
)
from fashionsim.io.streams import ColumnReader, Rows, Stream, stream_table
from fashionsim.io.tables import Column, TableRow

_SCOPES = ("product", "style", "category")
"""Narrowest first. A row that fills in several concerns the narrowest."""
PLAN_COLUMNS = [
    Column("start"),
    Column("end"),
    Column("product", ("sku",), required=False),
    *(Column(name, required=False) for name in ("style", "category", "price", "discount", "name", "lift")),
]
FORECAST_COLUMNS = [
    Column("date", ("ds",)),
    Column("product", ("unique_id", "sku")),
    Column("units"),
    Column("made", ("cutoff",), required=False),
]
_WHOLE_SHOP = 0
_WEEK, _SHORTEST_MONTH, _LONGEST_MONTH = 7, 28, 31

_Columns = dict[str, Floats]


def read_plans(path: Path, catalog: Catalog, problems: Problems, notes: list[str]) -> Plans:
    stream = _stream(path, PLAN_COLUMNS, limits.MAX_PLAN_ROWS, problems)
    scopes, events = _Scopes(catalog), _Events()
    parsers: dict[str, Callable[[TableRow], float]] = {
        "start": lambda row: day_cell(row, "start", required=True),
        "end": lambda row: day_cell(row, "end", required=True),
        "product": scopes.of_product,
        "style": lambda row: scopes.of_group(row, "style"),
        "category": lambda row: scopes.of_group(row, "category"),
        "price": lambda row: money_cell(row, "price"),
        "discount": _discount_cell,
        "name": events.index,
        "lift": lambda row: count_cell(row, "lift", high=limits.MAX_LIFT),
    }
    columns = _read_columns(stream, parsers, _check_plans)
    notes += unused_columns(path, stream.unused)
    scope = np.select([columns[name] != _WHOLE_SHOP for name in _SCOPES], [columns[name] for name in _SCOPES])
    return Plans(
        first_day=columns["start"].astype(np.int64),
        last_day=columns["end"].astype(np.int64),
        scope=scope.astype(np.int64),
        price=columns["price"],
        discount=columns["discount"],
        lift=columns["lift"],
        event=columns["name"].astype(np.int64),
        scopes=scopes.members,
        event_names=tuple(events.names),
    )


def check_plans_size(plans: Plans, file: str, period_days: int) -> None:
    """The model works on each product and period that a row covers, so their number has a limit."""
    widths = np.array([len(members) for members in plans.scopes], np.int64)[plans.scope]
    covered = int(widths @ ((plans.last_day - plans.first_day) // period_days + 1))
    if covered > limits.MAX_PRODUCT_PERIODS:
        raise InputError(
            f"{file}: its rows cover {covered:,} product-periods, which passes the limit of"
            f" {limits.MAX_PRODUCT_PERIODS:,}: remove old plans, or check for a mistyped year"
        )


def _discount_cell(row: TableRow) -> float:
    try:
        share = row.parse_number("discount", whole=1)
    except ValueError as error:
        row.complain("discount", str(error))
        return math.nan
    if share is not None and not 0 <= share < 1:
        row.complain(
            "discount",
            f"must be a share of the price below 100%, such as 30% or 0.3, not {row.text('discount')[:64]}",
        )
    return math.nan if share is None else share


def _check_plans(rows: Rows, columns: _Columns) -> None:
    has_price, has_discount, has_lift = (~np.isnan(columns[name]) for name in ("price", "discount", "lift"))
    is_dated = (columns["start"] != NO_DAY) & (columns["end"] != NO_DAY)
    _complain(rows, is_dated & (columns["end"] < columns["start"]), "end", "is before the start")
    _complain(rows, has_price & has_discount, None, "has both a price and a discount: keep one")
    for index in np.flatnonzero(~(has_price | has_discount | has_lift) & (columns["name"] == NONE)):
        row = rows.row(int(index))
        if not any(row.text(name) for name in ("price", "discount", "lift")):  # or the cell was wrong
            row.complain(None, "plans nothing: give a price, a discount, a name or a lift")


class _Scopes:
    """Numbers each distinct product, style or category that a plan names."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.members: list[Ints] = [np.arange(len(catalog.stocked))]
        self._indices: dict[tuple[str, object], int] = {}
        self._groups: dict[str, dict[str, list[int]]] = {
            "style": defaultdict(list),
            "category": defaultdict(list),
        }
        for listing in (*catalog.stocked, *catalog.unstocked):
            place = catalog.places[listing.product]
            for column, groups in self._groups.items():
                groups[label_key(getattr(listing, column))] += [place] * (place != LEFT_OUT)

    def of_product(self, row: TableRow) -> int:
        if not row.identifier("product"):
            return _WHOLE_SHOP
        place = self._catalog.place(row, "product")
        return self._index(("product", place), [place] * (place != LEFT_OUT))

    def of_group(self, row: TableRow, column: str) -> int:
        label, groups = label_cell(row, column), self._groups[column]
        if not label or not self._catalog.stocked:
            return _WHOLE_SHOP
        if label_key(label) not in groups:
            known = dict.fromkeys(
                getattr(listing, column) for listing in islice(self._catalog.stocked, 2_000)
            )
            hint = did_you_mean(label, filter(None, known))
            row.complain(column, f"no product in {self._catalog.file} has the {column} {quoted(label)}{hint}")
        return self._index((column, label_key(label)), groups.get(label_key(label), []))

    def _index(self, key: tuple[str, object], places: list[int]) -> int:
        if key not in self._indices:
            self._indices[key] = len(self.members)
            self.members.append(np.array(places, np.int64))
        return self._indices[key]


class _Events:
    """Numbers each distinct name of an event."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._indices: dict[str, int] = {}

    def index(self, row: TableRow) -> int:
        name = label_cell(row, "name")
        if name and label_key(name) not in self._indices:
            if len(self.names) == limits.MAX_EVENT_NAMES:
                raise InputError(
                    f"{row.where('name')}: passes the limit of {limits.MAX_EVENT_NAMES:,} different names:"
                    " give every occurrence of an event the same name"
                )
            self._indices[label_key(name)] = len(self.names)
            self.names.append(name)
        return self._indices[label_key(name)] if name else NONE


def read_forecasts(path: Path, catalog: Catalog, problems: Problems, notes: list[str]) -> ExternalForecasts:
    """A row is for one day, or for the week or month from its date if that is how far apart the dates are."""
    stream = _stream(path, FORECAST_COLUMNS, limits.MAX_FORECAST_ROWS, problems)
    parsers: dict[str, Callable[[TableRow], float]] = {
        "date": lambda row: day_cell(row, "date", required=True),
        "product": lambda row: catalog.place(row, "product"),
        # A statistical model can forecast a little below zero for a slow seller.
        "units": lambda row: max(row.number("units", -limits.MAX_UNITS, limits.MAX_UNITS), 0.0),
        "made": lambda row: day_cell(row, "made") or NEVER,
    }
    columns = _read_columns(map(_without_totals, stream), parsers, lambda rows, columns: None)
    notes += unused_columns(path, stream.unused)
    kept = np.flatnonzero((columns["product"] != LEFT_OUT) & (columns["date"] != NO_DAY))
    order = kept[np.lexsort([columns[name][kept] for name in ("date", "product", "made")])]
    day, product, made, line = (
        columns[name][order].astype(np.int64) for name in ("date", "product", "made", "line")
    )
    repeats = np.flatnonzero((np.diff(day) == 0) & (np.diff(product) == 0) & (np.diff(made) == 0))
    for at in repeats[:10]:
        name = catalog.stocked[product[at]].product
        problems.add(
            f"{stream.name}, row {line[at + 1]}: the forecast of {quoted(name)}"
            f" for {datetime.date.fromordinal(day[at])} is already on row {line[at]}"
        )
    return ExternalForecasts(day, product, columns["units"][order], made, _days_covered(day))


def _days_covered(days: Ints) -> Ints:
    """0 for the rows of a file with one date, which stand for one of the shop's periods."""
    distinct, index = np.unique(days, return_inverse=True)
    gaps = np.diff(distinct)
    if len(gaps) and ((gaps >= _SHORTEST_MONTH) & (gaps <= _LONGEST_MONTH)).all():
        month = np.datetime64(datetime.date.fromordinal(distinct[-1]), "M")
        return np.append(gaps, ((month + 1).astype("M8[D]") - month).astype(np.int64))[index]
    return np.full(len(days), 0 if not len(gaps) else 1 if (gaps % _WEEK).any() else _WEEK)


def _stream(path: Path, columns: list[Column], max_rows: int, problems: Problems) -> Stream:
    return stream_table(path, columns, max_bytes=limits.MAX_SALES_BYTES, max_rows=max_rows, problems=problems)


def _without_totals(rows: Rows) -> Rows:
    if all(rows.column("date")) and all(rows.column("product")):
        return rows
    return rows.only(index for index in range(len(rows)) if not is_stock_total(rows.row(index)))


def _read_columns(
    stream: Iterable[Rows],
    parsers: Mapping[str, Callable[[TableRow], float]],
    check: Callable[[Rows, _Columns], None],
) -> _Columns:
    """Each column as numbers, and under `line` the number of each row. `check` sees each block of rows."""
    readers = {name: ColumnReader(name, parse, np.float64) for name, parse in parsers.items()}
    blocks = []
    for rows in filter(None, stream):
        blocks.append({name: reader.read(rows) for name, reader in readers.items()})
        blocks[-1]["line"] = np.array(rows.block.numbers, np.float64)
        check(rows, blocks[-1])
    return {name: np.concatenate([[], *(block[name] for block in blocks)]) for name in (*parsers, "line")}


def _complain(rows: Rows, wrong: Flags, column: str | None, cause: str) -> None:
    for index in np.flatnonzero(wrong):
        rows.row(int(index)).complain(column, cause)

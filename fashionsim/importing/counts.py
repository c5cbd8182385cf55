"""The rows of `stock.csv`: the exports' counts, merged with those that the folder already has."""

import datetime
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, filterfalse
from typing import NamedTuple

from fashionsim.core.wording import counted
from fashionsim.history import tables
from fashionsim.history.tables import is_stock_total
from fashionsim.importing.catalog import Entry
from fashionsim.importing.request import Findings, some_products
from fashionsim.io.streams import Stream
from fashionsim.io.table_writing import Cells

STOCK_HEADER = ("date", "product", "name", "units", "due")
_MAX_DAYS_AHEAD = 31
"""A count that its file dates so long after the last sale is taken for mistyped."""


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
    given: datetime.date | None,
    findings: Findings,
) -> list[Count]:
    """The product files' counts of the products in `names`.

    One with no date is of the `given` morning, or else of the `morning` after the last sale.
    """
    counts, doubtful, spread, ahead = list[Count](), dict[str, None](), dict[str, None](), dict[str, None]()
    for product, entry in entries.items():
        for day, due, units in _totals(entry) if product in names and not entry.is_untracked else ():
            count = Count(
                datetime.date.fromordinal(day) if day else given or morning, product, names[product], units
            )
            if not units >= 0:
                doubtful[product] = None
            elif (count.date - max(morning, given or morning)).days > _MAX_DAYS_AHEAD:
                ahead[product] = None
            elif due is None:
                counts.append(count)
            elif units and due:
                counts.append(count._replace(due=datetime.date.fromordinal(due)))
            elif units:
                counts += [
                    count._replace(units=part, due=date)
                    for date, part in spread_evenly(count.date, units, lead_days[product])
                ]
                spread[product] = None
    if given is None and any(not key.day for each in entries.values() for key in each.counts) and counts:
        findings.assumed.append(
            f"the counts are of the morning of {morning}, after the last sale: --counted DATE changes that"
        )
    if spread:
        findings.assumed.append(
            "incoming stock with no due date arrives evenly over the lead time, for"
            f" {some_products(list(spread))}: change due in stock.csv"
        )
    if ahead:
        findings.left_out.append(
            f"counts dated more than {_MAX_DAYS_AHEAD} days after the last sale, for"
            f" {some_products(list(ahead))}: correct their dates, or give the sales up to them"
        )
    if doubtful:
        findings.warning.append(
            f"the count is below 0, as when oversold, or is given twice and differs, for"
            f" {some_products(list(doubtful))}: count them, in stock.csv"
        )
    return counts


def describe_counts(products: int, blank: int) -> str:
    if not products:
        return (
            "stock.csv as a count sheet, since no file has counts: fill in its units before asking for advice"
        )
    rest = f", and {blank:,} more with blank units to fill in" if blank else ""
    return f"stock.csv with the counts of {counted(products, 'product')}{rest}"


def units_by_key(counts: Iterable[Count]) -> dict[str, float]:
    units = defaultdict[str, float](float)
    for count in counts:
        units[count.key] = round(units[count.key] + (count.units or 0), 6)
    return dict(units)


def _totals(entry: Entry) -> Iterator[tuple[int, int | None, float]]:
    """Locations add up, and a figure that names none is their total."""
    by_date = defaultdict[tuple[int, int | None], dict[str, float]](dict)
    for (day, due, location), units in entry.counts.items():
        by_date[day, due][location] = units
    for (day, due), places in by_date.items():
        yield day, due, sum([units for place, units in places.items() if place] or places.values())


def exported_incoming(entry: Entry) -> list[tuple[int, float]] | None:
    """The due days and units of the newest incoming stock in the exports, or None if they do not list it."""
    totals = [(day or math.inf, due, units) for day, due, units in _totals(entry) if due is not None]
    if not totals or entry.is_untracked or not all(units >= 0 for _, _, units in totals):
        return None
    newest = max(day for day, _, _ in totals)
    return sorted((due, units) for day, due, units in totals if day == newest and units)


def spread_evenly(
    start: datetime.date, units: float, lead_days: float
) -> Iterator[tuple[datetime.date, float]]:
    """Equal deliveries, at most a week apart, each in the middle of its part of the lead time."""
    steps = max(min(math.ceil(lead_days / 7), math.floor(units)), 1)
    arrived = [round(units * step / steps) for step in range(steps)] + [units]
    for step, (before, after) in enumerate(itertools.pairwise(arrived)):
        yield start + datetime.timedelta(math.ceil(lead_days * (step + 0.5) / steps)), after - before


class CountSheet:
    """The changes to `stock.csv`. A row with blank units is no count yet, so it moves to the new morning."""

    def __init__(self, table: Stream | None, morning: datetime.date) -> None:
        self._morning = morning
        self._filled = defaultdict[str, list[tuple[int, Count]]](list)
        self._by_product = defaultdict[str, list[tuple[int, Count]]](list)
        self._blank: dict[str, tuple[int, datetime.date | None]] = {}
        self._entered = set[str]()
        self.changes: dict[int, Cells | None] = {}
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
                self._by_product[product].append((row.line, count))
            elif not due:
                self._blank[product] = (row.line, row.date("date"))

    def enter(self, counts: list[Count], imported: Mapping[str, float]) -> list[str]:
        """Returns the products for which the user has written something else on that morning, which stays."""
        kept, by_key = [], defaultdict[str, list[Count]](list)
        for count in counts:
            by_key[count.key].append(count)
        for key, (count, *more) in by_key.items():
            present = self._filled.get(key, [])
            written = units_by_key(each for _, each in present).get(key)
            if written == units_by_key([count, *more])[key]:
                continue
            if present and written != imported.get(key):
                kept.append(count.product)
                continue
            lines = [line for line, _ in present]
            if not lines and not count.due and count.product in self._blank:
                lines = [self._blank.pop(count.product)[0]]
            self.changes |= dict.fromkeys(lines)
            if lines and not count.due:
                self.changes[lines[0]] = {"date": count.date, "units": count.units}
            else:
                self.additions += [count, *more]
            self._entered.add(key)
        return kept

    def is_new(self, counts: list[Count]) -> bool:
        """Whether any of the counts is not in the file yet."""
        present = units_by_key(count for _, count in chain.from_iterable(self._filled.values()))
        return any(present.get(key) != units for key, units in units_by_key(counts).items())

    def later_than(self, counts: list[Count]) -> list[tuple[int, Count]]:
        """The rows that count a product on a later morning than any of `counts` does, and so would win."""
        newest = {count.product: count.date for count in sorted(counts, key=lambda each: each.date)}
        rows = chain.from_iterable(self._filled.values())
        return [
            (line, row) for line, row in rows if not row.due and row.date > newest.get(row.product, row.date)
        ]

    def rows_of(self, product: str) -> list[tuple[int, Count]]:
        """The product's filled rows with their numbers, as they were before this update."""
        return self._by_product.get(product, [])

    def has_entered(self, count: Count) -> bool:
        return count.key in self._entered

    def add_blanks(self, names: Mapping[str, str]) -> int:
        """Give a blank row to each product that is not counted on the new morning, and return how many."""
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

"""The settled sales by day and product, and what their owner should hear about them."""

import calendar
import datetime
import math
import statistics
import tempfile
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from fashionsim.core.errors import InputError, quoted
from fashionsim.history import limits
from fashionsim.history.tables import several, some
from fashionsim.importing.headings import Fate
from fashionsim.importing.identity import Goods, Label, too_many_products
from fashionsim.importing.ledger import Ledger, open_ledger, settle
from fashionsim.importing.manifest import Habit
from fashionsim.importing.request import Findings, Request
from fashionsim.importing.sales import SalesReader

SALES_HEADER = ("date", "product", "units", "price", "one_off")
SalesRow = tuple[datetime.date, str, float, float | None, None]

_BULK_TIMES, _BULK_SPREADS, _BULK_OTHERS = 10, 3.5, 3
"""A bulk line is so many times the usual one, so many spreads above it in logs, and among so many others."""
_LAUNCH_CHANCE = 0.001
_RECENT_DAYS, _MOVED, _MOVED_ERRORS = 28, 0.1, 3
"""A price has moved if, before discounts, its mean over so many last days is off by such a share, and
by so many standard errors."""
_STRAY_DATES, _STRAY_DAYS, _STRAY_STEPS = 2, 300, 10
"""So few dates are slips if they lie so many days, and so many of the usual steps, from the rest."""
_NAMED = 5
_REASONS = {
    Fate.CANCELLED: "cancelled",
    Fate.VOIDED: "voided",
    Fate.TIP: "of tips",
    Fate.SHIPPING: "of shipping",
    Fate.FEE: "of fees, gift cards and other things that are not stock",
    Fate.SUMMARY: "of totals or payments",
    Fate.NO_PRODUCT: "with no product, or with an email address in its name",
    Fate.NO_UNITS: "with no quantity",
    Fate.CORRECTION: "at no price and under another name, taken for stock corrections",
    Fate.REPEATED: "already counted in another of the files",
    Fate.REVERSED: "reversed by a later line, and those later lines",
    Fate.RETURNED: "of returns that reverse no earlier line, and so leave demand as it was",
}
date_of = cache(datetime.date.fromordinal)


class Seller(NamedTuple):
    """What the sales say of a product."""

    label: Label
    price: float | None = None
    """The mean paid, after discounts: of late if it has `moved`."""
    cost: float | None = None
    first_day: int | None = None
    selling_days: int = 0
    asked: float | None = None
    """The mean price before discounts."""
    moved: bool = False


class Demand:
    """Reads the request's sales exports. Days are `date.toordinal()`."""

    def __init__(
        self, request: Request, ledger: Ledger, habits: dict[str, Habit], findings: Findings
    ) -> None:
        reader = SalesReader(request, ledger, habits, findings)
        self.currency = reader.read_all()
        names = ", ".join(map(str, request.sales))
        if not ledger.lines:
            raise InputError(f"{names}: has no sales under its header")
        self._ledger, self._findings = ledger, findings
        self._names, self._first_rows = names, reader.first_rows
        self._goods: Goods = settle(ledger, reader.labels, findings)
        self._tally()
        self._report_left_out()
        self.days: list[int] = [day for (day,) in ledger.run("select distinct day from daily order by day")]
        """Those that the exports have, with sales or without."""
        self.trading_days: list[int] = [
            day for (day,) in ledger.run("select distinct day from daily where units > 0 order by day")
        ]
        self.sellers = self._sellers()
        if len(self.sellers) > limits.MAX_PRODUCTS:
            raise too_many_products()
        too_much = f"units > {limits.MAX_UNITS} or net / priced > {limits.MAX_PRICE}"
        for day, product in ledger.run(f"select day, product from daily where {too_much} limit 1"):
            raise InputError(
                f"{names}: the units or the price of {quoted(self._goods.ids[product])} on {date_of(day)}"
                f" pass the limit of {limits.MAX_UNITS:,.0f}"
            )

    def refuse_strays(self, known: Sequence[int] = ()) -> None:
        """A mistyped year would stretch the history. `known` are the days that a folder has already."""
        days = sorted({*known, *self.days})
        for count in range(1, min(_STRAY_DATES + 1, len(days) - _STRAY_DATES)):
            ends = [(days[-count], days[-count - 1], days[:-count])]
            ends += [] if known else [(days[count - 1], days[count], days[count:])]
            for day, nearest, rest in ends:
                step = statistics.median(b - a for a, b in pairwise(rest))
                if abs(day - nearest) > max(_STRAY_DAYS, _STRAY_STEPS * step) and day not in known:
                    raise InputError(
                        f"{self._first_rows.get(day, self._names)}: {date_of(day)} is {abs(day - nearest):,}"
                        f" days from the other sales, the nearest on {date_of(nearest)}: correct the date, or"
                        " take its lines out"
                    )

    def rows(self, days: Sequence[int]) -> Iterator[SalesRow]:
        """A bulk line has a row of its own, to be marked. A 0 has one only where it bounds the history."""
        ends = f"{self.days[0]}, {self.days[-1]}" if self.days else "0"
        query = f"""select day, product, round(units, 9), round(net / priced, 4)
            from daily where {_among(days)} and (units > 0 or day in ({ends})) order by day, product, bulk"""
        for day, product, units, price in self._ledger.stream(query):
            yield date_of(day), self._goods.ids[product], units, price, None

    def of_day(self, day: int, without: Sequence[int] = ()) -> dict[str, tuple[float, float | None]]:
        """Each product's units and price, without the orders of those tickets."""
        sums = self._ledger.run(
            f"""select product, round(sum(units), 9), round(sum(net) / sum(units) filter (net is not null), 4)
            from sold where day = {day} and units > 0 and ticket not in (select
                unnest({list(without)}::bigint[]))
            group by product order by product"""
        )
        return {self._goods.ids[product]: (units, price) for product, units, price in sums}

    def tickets(self, day: int) -> list[int]:
        """Of the day's orders; none unless every line has one."""
        found = self._ledger.run(f"select distinct ticket, numbered from sold where day = {day} order by 1")
        return [ticket for ticket, _ in found] if all(numbered for _, numbered in found) else []

    def sold_on(self, days: Sequence[int]) -> set[str]:
        found = self._ledger.run(f"select distinct product from daily where {_among(days)}")
        return {self._goods.ids[product] for (product,) in found}

    def lines_on(self, days: Sequence[int]) -> int:
        return int(self._ledger.run(f"select count(*) from sold where {_among(days)} and units > 0")[0][0])

    def undone_on(self, days: Sequence[int]) -> list[str]:
        """The lines of those days that were cancelled or reversed, largest first."""
        found = self._ledger.run(
            f"""select product, units, day from settled where {_among(days)} and units > 0
            and fate in ({Fate.CANCELLED}, {Fate.REVERSED}) order by units desc, line limit {_NAMED}"""
        )
        return [self._line(*line) for line in found]

    def report_bulk(self, days: Sequence[int]) -> None:
        found = self._ledger.run(
            f"""select product, units, day, usual, count(*) over () from bulk where {_among(days)}
            order by units desc, line limit {_NAMED}"""
        )
        if found:
            largest = ", ".join(f"{self._line(*line)} (usually {usual:.0f})" for *line, usual, _ in found)
            self._findings.warning.append(
                f"far above the product's usual order: {several(found[0][-1], 'line')}, led by {largest}."
                " Each has a row of its own in sales.csv: set one_off to true there if it will not come again"
            )

    def _line(self, product: int, units: float, day: int) -> str:
        return f"{abs(units):,.10g} of {quoted(self._goods.ids[product])} on {date_of(day)}"

    def _tally(self) -> None:
        self._ledger.run(
            f"""create table bulk as
            with sizes as (select line, day, product, units, ln(units) as size from sold where units > 0),
            sums as (
                select product, count(*) - 1 as others, sum(size) as total, sum(size * size) as squares
                from sizes group by product having others >= {_BULK_OTHERS}
            )
            select line, day, product, units, (total - size) / others as mean, exp(mean) as usual
            from sizes join sums using (product)
            where units >= {_BULK_TIMES} * greatest(usual, 1)
                and size > mean + {_BULK_SPREADS} * sqrt(greatest(0, (squares - size * size) / others - mean
                    ** 2));
            create table daily as
            select sold.day, sold.product, coalesce(bulk.line, -1) as bulk, sum(sold.units) as units,
                sum(net) as net, nullif(sum(sold.units) filter (net is not null), 0) as priced
            from sold left join bulk using (line) group by all"""
        )

    def _sellers(self) -> dict[str, Seller]:
        """A product whose every sale was reversed is one of them."""
        found = self._ledger.run(
            f"""select product, round(price, 4), cost, first, coalesce(days, 0), asked from (
                select product, round(arg_max(cost, (day, line)) filter (cost > 0), 4) as cost, coalesce(
                    sum(net) filter (fate < {Fate.CANCELLED} and units > 0)
                        / sum(units) filter (fate < {Fate.CANCELLED} and units > 0 and net is not null),
                    max(price)
                ) as price, avg(price) filter (price > 0) as asked
                from settled where fate <= {Fate.REFUNDED} or fate = {Fate.REVERSED} group by product
            ) left join (
                select product, min(day) as first, count(*) as days
                from (select distinct product, day from daily where units > 0) group by product
            ) using (product) order by product"""
        )
        sellers = {self._goods.ids[at]: Seller(self._goods.products[at], *rest) for at, *rest in found}
        for at, price in self._moved_prices():
            product = self._goods.ids[at]
            sellers[product] = sellers[product]._replace(price=price, moved=True)
        return sellers

    def _moved_prices(self) -> list[tuple[int, float]]:
        """One day's odd price is no move."""
        return self._ledger.run(
            f"""with paid as not materialized (from sold where units > 0 and price > 0 and net > 0),
            ends as (select product, max(day) - {_RECENT_DAYS} as since from paid group by product)
            select product, round(sum(net) filter (day > since) / sum(units) filter (day > since), 4)
            from paid join ends using (product) group by product
            having min(day) filter (day > since) < max(day) and abs(
                sum(price * units) filter (day > since) / sum(units) filter (day > since)
                / (sum(price * units) / sum(units)) - 1
            ) > {_MOVED} and abs(avg(price) filter (day > since) - avg(price))
                > {_MOVED_ERRORS} * stddev_pop(price) / sqrt(count(*) filter (day > since))"""
        )

    def _report_left_out(self) -> None:
        ledger, findings = self._ledger, self._findings
        for fate, lines, units in ledger.run(
            "select fate, count(*), sum(abs(units)) from settled where fate > 0 group by fate order by fate"
        ):
            if fate in _REASONS:
                findings.left_out.append(
                    f"{several(lines, 'line')} {_REASONS[fate]}{self._detail(fate, units)}"
                )
            elif fate == Fate.REFUNDED:
                findings.read.append(
                    f"{several(lines, 'sale')} marked as wholly or partly refunded: they were wanted, so they"
                    " count as demand"
                )

    def _detail(self, fate: int, units: float) -> str:
        among = f"from settled where fate = {fate}"
        if fate == Fate.CANCELLED:
            [(orders,)] = self._ledger.run(f"select count(distinct (ticket, day)) {among} and numbered")
            return f", in {several(orders, 'order')}" if orders else ""
        if fate in (Fate.REVERSED, Fate.RETURNED):
            [line] = self._ledger.run(
                f"select product, units, day {among} order by abs(units) desc, line limit 1"
            )
            return f" ({several(units, 'unit')}; the largest is {self._line(*line)})"
        if fate in (Fate.SHIPPING, Fate.FEE):
            found = self._ledger.run(
                f"select product {among} group by product order by count(*) desc, product"
            )
            names = [self._goods.products[at].name or self._goods.ids[at] for (at,) in found]
            return f" ({some(names, 10)})"
        return ""


def _among(days: Sequence[int]) -> str:
    return f"day in (select unnest({list(days)}::integer[]))"


def launch_of(seller: Seller, trading_days: Sequence[int]) -> datetime.date | None:
    """Its first sale, if its other selling days would hardly all have come after that by chance."""
    if seller.first_day is None:
        return None
    others, since = seller.selling_days - 1, len(trading_days) - bisect_left(trading_days, seller.first_day)

    def log_ways(days: int) -> float:
        return math.lgamma(days + 1) - math.lgamma(days - others + 1)

    chance = math.exp(log_ways(since - 1) - log_ways(len(trading_days) - 1))
    return date_of(seller.first_day) if chance < _LAUNCH_CHANCE else None


def report_silent_days(trading_days: Sequence[int], step: int, findings: Findings) -> None:
    """`step` is the days between the dates that could have sales."""
    silent = [day for last, again in pairwise(trading_days) for day in range(last + step, again, step)]
    if not silent:
        return
    open_on = {date_of(day).weekday() for day in trading_days}
    is_long = trading_days[-1] - trading_days[0] >= 14 and step == 1
    shut = [weekday for weekday in range(7) if is_long and weekday not in open_on]
    others = [str(date_of(day)) for day in silent if date_of(day).weekday() not in shut]
    named = [f"every {calendar.day_name[weekday]}" for weekday in shut] + others[:_NAMED]
    more = f" and {len(others) - _NAMED:,} more" if len(others) > _NAMED else ""
    findings.warning.append(
        f"the whole shop sold nothing on {several(len(silent), 'day')}: {', '.join(named)}{more}. If it was"
        " shut, that is right. If an export is missing, add it with `fashionsim update`. If the shelves were"
        " empty, add rows to sales.csv with in_stock false"
    )


# -- What each product has earned of late, straight from a shop's sales exports.


RECENT_DAYS = 90


def recent_revenue(request: Request) -> dict[tuple[str, str], float]:
    """By SKU and name, over the exports' last `RECENT_DAYS`, after discounts and cancellations."""
    findings, names = Findings(), ", ".join(map(str, request.sales))
    with tempfile.TemporaryDirectory(prefix="fashionsim-") as scratch, open_ledger(Path(scratch)) as ledger:
        reader = SalesReader(request, ledger, {}, findings)
        reader.read_all()
        if not ledger.lines:
            raise InputError(f"{names}: has no sales under its header")
        goods = settle(ledger, reader.labels, findings)
        sums = ledger.run(
            f"""select product, sum(net) from sold
            where units > 0 and net > 0 and day > (select max(day) from sold) - {RECENT_DAYS}
            group by product order by product"""
        )
    if not sums:
        raise InputError(f"{names}: has no prices or amounts, so it shows no revenue to rank by")
    return {(goods.products[at].sku, goods.products[at].name): net for at, net in sums}

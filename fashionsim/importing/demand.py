"""The settled sales by day and product, and what their owner should hear about them."""

import calendar
import datetime
import shlex
import statistics
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fashionsim.core.errors import InputError, quoted
from fashionsim.core.wording import and_more, counted, listed
from fashionsim.history import limits
from fashionsim.importing import headings
from fashionsim.importing.exports import Export, open_exports
from fashionsim.importing.identity import Known, Label, Usage, identify, sku_key, too_many_products
from fashionsim.importing.ledger import (
    IS_DEMAND,
    MIN_WEEKS,
    Ledger,
    expand_kits,
    label_usage,
    open_ledger,
    settle,
)
from fashionsim.importing.manifest import Manifest
from fashionsim.importing.request import Findings, Request
from fashionsim.importing.sales import SalesReader
from fashionsim.importing.totals import report_totals
from fashionsim.importing.vocabulary import LineKind
from fashionsim.io.table_writing import Value

SALES_HEADER = ("date", "product", "units", "price", "one_off")
SalesRow = tuple[datetime.date, str, float, float | None, None]
RECENT_DAYS = 90

_BULK_TIMES, _BULK_DEVIATIONS, _BULK_OTHERS = 10, 3.5, 3
"""A bulk line is so many times the usual one, so many standard deviations above it in logs, among so many."""
_FAR_DAYS, _FAR_STEPS, _LONE_DAYS, _MAX_STRAYS = 300, 10, 7, 2
_MAX_NAMED = 5
_REASONS = {
    LineKind.REFUNDED: "wholly refunded, and so back on the shelf: --keep refunded counts them as demand",
    LineKind.CANCELLED: "cancelled",
    LineKind.VOIDED: "voided",
    LineKind.MOVEMENT: "of purchases, transfers, write-offs, payouts and other things that are not sales",
    LineKind.SKIPPED: "with a value given to --skip",
    LineKind.TIP: "of tips",
    LineKind.SHIPPING: "of shipping",
    LineKind.FEE: "of fees, gift cards and other things that are not stock",
    LineKind.DISCOUNT: "of discounts, which are taken off whatever else their orders sold",
    LineKind.SUMMARY: "of totals or payments",
    LineKind.NO_PRODUCT: "with no product, or with an email address in its name",
    LineKind.NO_UNITS: "with no quantity",
    LineKind.CORRECTION: "at no price and under another name, taken for stock corrections",
    LineKind.OTHER_CHANNEL: "of a channel that has no prices, taken for removals or another shop's orders",
    LineKind.REPEATED: "already counted in another of the files",
    LineKind.REVERSED: "reversed by a later line, and those later lines",
    LineKind.RETURNED: "of returns that reverse no earlier line, and so leave demand as it was",
    LineKind.REPAYMENT: "of refunds with no quantity, which undo the sales of their order that they pay for",
}
date_of = cache(datetime.date.fromordinal)


class Context(NamedTuple):
    """What is known before the sales are read, from the product files and from the folder."""

    names: Mapping[str, str] = {}
    """The name of each SKU in the product files."""
    known: Mapping[str, Known] = {}
    """The folder's products, in the order in which the ledger's `history` numbers them."""
    days: Sequence[int] = ()
    currency: str = ""


class Seller(NamedTuple):
    """What the sales say of a product. A day's price is the mean paid on it, after discounts."""

    label: Label
    price: float | None = None
    """The mean paid. Over two weeks of sales or more, it leaves out days that are 15% off the usual price."""
    asked: float | None = None
    """The mean price before discounts."""
    cost: float | None = None
    highest: float | None = None
    """The highest price of any day."""
    latest: Sequence[float] = ()
    """The prices of its last five days with sales."""
    month_high: float | None = None
    """The highest price in the last four weeks of its sales, if it has sold for longer."""
    pack: float | None = None
    """If it sells in small fractions, a power of ten near its usual line."""


class Demand:
    """Reads the sales exports, and settles them. Days are `date.toordinal()`.

    Attributes:
        days: The days that the exports have, with sales or without.
        trading_days: Those with sales.
        weeks: Those whose figures are the totals of seven days.
        sellers: The products that sold, even if every sale was undone.
        new_layouts: The files whose headings are unlike those of the folder's earlier exports.
        kits: The products that sold as kits, with their names.
        labels: For each product, the labels that it has had, newest first.
    """

    def __init__(
        self,
        request: Request,
        exports: Sequence[Export],
        ledger: Ledger,
        manifest: Manifest,
        context: Context,
        findings: Findings,
    ) -> None:
        self._ledger, self._findings = ledger, findings
        self._reader = reader = SalesReader(request, ledger, manifest.exports, findings)
        self._files = ", ".join(map(str, request.sales))
        reader.read_all(exports)
        if not ledger.lines:
            raise InputError(f"{self._files}: has no sales under its header")
        self._drop_strays(context.days, request.keep)
        self.new_layouts = reader.new_layouts
        self.currency = self._main_currency(context.currency)
        usage, kits = label_usage(ledger), _flattened(manifest.kits)
        sold = {sku_key(label.sku or label.name) for label in reader.labels.numbers} if kits else set()
        parts = {
            sku: reader.labels.number(Label(sku, context.names.get(sku, "")))
            for key in sorted(sold & kits.keys())
            for sku in kits[key]
        }
        usage = dict.fromkeys(parts.values(), Usage()) | usage
        self._products = products = identify(
            reader.labels, usage, context.known, context.names, reader.unit_sizes, findings
        )
        self._ids = products.ids
        weekly_files = settle(ledger, products, reader.names.get(self.currency, 0), findings)
        contents = {
            at: {int(products.product_of[parts[sku]]): units for sku, units in kits[key].items()}
            for at, labels in enumerate(products.labels if parts else ())
            if (key := sku_key(labels[0].sku or labels[0].name)) in kits and key in sold
        }
        expand_kits(ledger, contents)
        self.kits = {self._ids[at]: products.usual[at].name for at in contents}
        self._tally()
        self._report_left_out()
        self.tax_share = report_totals(
            ledger, reader.own_totals, reader.names.get(self.currency, 0), findings
        )
        days = ledger.run("select day, max(units) > 0 from daily group by day order by day")
        self.days: list[int] = [day for day, _ in days]
        self.trading_days: list[int] = [day for day, has_sales in days if has_sales]
        weeks = ledger.run(
            f"select distinct day from lines where {_among('file', weekly_files)} order by day"
        )
        self.weeks: list[int] = self.days if is_weekly(self.days) else [day for (day,) in weeks]
        self.sellers = self._sellers(list(context.known))
        self.labels = {
            product: labels
            for product, labels in zip(self._ids, products.labels, strict=True)
            if product in self.sellers or product in self.kits
        }
        self._check_limits()

    def blocks(self, days: Sequence[int]) -> Iterator[list[Sequence[Value]]]:
        """The columns of `SALES_HEADER`. A bulk line has its own row, and a 0 has one only at either end."""
        ends = f"{self.days[0]}, {self.days[-1]}" if self.days else "0"
        query = f"""select day, product, round(units, 9), round(net / priced, 4)
            from daily where {_among("day", days)} and (units > 0 or day in ({ends})) order by day, product,
                bulk"""
        for day, product, units, price in self._ledger.blocks(query):
            yield [
                [*map(date_of, day)],
                [*map(self._ids.__getitem__, product)],
                units,
                price,
                [None] * len(day),
            ]

    def sums(self, days: Sequence[int], without: Sequence[int] = ()) -> dict[str, tuple[float, float | None]]:
        """Each product's units and mean price over those days, without the orders of those tickets."""
        sums = self._ledger.run(
            f"""select product, round(sum(units), 9), round(sum(net) / sum(units) filter (net is not null), 4)
            from sold where {_among("day", days)} and units > 0 and not {_among("ticket", without)}
            group by product order by product"""
        )
        return {self._ids[product]: (units, price) for product, units, price in sums}

    def tickets(self, day: int) -> list[int]:
        """The digests of the day's orders, or none unless every line has an order."""
        found = self._ledger.run(f"select distinct ticket, numbered from sold where day = {day} order by 1")
        return [ticket for ticket, _ in found] if all(numbered for _, numbered in found) else []

    def sold_on(self, days: Sequence[int]) -> set[str]:
        found = self._ledger.run(f"select distinct product from daily where {_among('day', days)}")
        return {self._ids[product] for (product,) in found}

    def lines_on(self, days: Sequence[int]) -> int:
        return int(
            self._ledger.run(f"select count(*) from sold where {_among('day', days)} and units > 0")[0][0]
        )

    def undone_on(self, days: Sequence[int]) -> list[str]:
        """The lines of those days that were cancelled, refunded or reversed, largest first."""
        found = self._ledger.run(
            f"""select product, units, day from settled where {_among("day", days)} and units > 0
            and kind in ({LineKind.REFUNDED}, {LineKind.CANCELLED}, {LineKind.REVERSED})
            order by units desc, line limit {_MAX_NAMED}"""
        )
        return [self._line(*line) for line in found]

    def revenue_since(self, day: int) -> dict[tuple[str, str], float]:
        """The takings from that day on, by SKU and name."""
        sums = self._ledger.run(
            f"select product, sum(net) from sold where units > 0 and net > 0 and day >= {day} group by 1"
            " order by 1"
        )
        return {
            (
                self._products.labels[at][0].sku or self._products.usual[at].sku,
                self._products.usual[at].name,
            ): net
            for at, net in sums
        }

    def report_bulk(self, days: Sequence[int]) -> None:
        found = self._ledger.run(
            f"""select product, units, day, usual, count(*) over () from bulk where {_among("day", days)}
            order by units desc, line limit {_MAX_NAMED}"""
        )
        if found:
            largest = ", ".join(f"{self._line(*line)} (usually {usual:.0f})" for *line, usual, _ in found)
            self._findings.warning.append(
                f"far above the product's usual order: {counted(found[0][-1], 'line')}, led by {largest}."
                " Each has a row of its own in sales.csv: set one_off to true there if it will not come again"
            )

    def _line(self, product: int, units: float, day: int) -> str:
        return f"{abs(units):,.10g} of {quoted(self._ids[product])} on {date_of(day)}"

    def _drop_strays(self, known: Sequence[int], keep: Collection[str]) -> None:
        """Leave out the lines whose date looks mistyped, which would stretch the history."""
        found = self._ledger.run(
            "select day, count(*) = 1 or bool_and(numbered) and min(ticket) = max(ticket) from lines group by"
            " day"
        )
        sure = {*known, *(day for day, _ in found if str(date_of(day)) in keep)}
        days = sorted({*known, *(day for day, _ in found)})
        for day, nearest in _stray_days(days, sure, {day for day, is_lone in found if is_lone}).items():
            lines = self._ledger.drop_day(day)
            self._findings.left_out.append(
                f"{self._reader.first_rows.get(day, self._files)}: {counted(lines, 'line')} dated"
                f" {date_of(day)}, {abs(day - nearest):,} days from the other sales: correct the date or, if"
                f" it is right, add --keep {date_of(day)}"
            )

    def _main_currency(self, expected: str) -> str:
        """The folder's currency, or else the most common. Lines in any other keep only their units."""
        names: list[str] = list(self._reader.names)
        found = self._ledger.run(
            "select currency from lines where currency > 0 group by 1 order by count(*) desc, 1"
        )
        codes: list[str] = [names[number] for (number,) in found] or [self._reader.symbol]
        ours = [code for code in codes if is_same_currency(code, expected)]
        if not ours:
            raise InputError(
                f"{self._files}: is in {codes[0]}, and the folder is in {expected}: give sales in one"
                " currency, or correct currency in scenario.toml"
            )
        if others := [code for code in codes if code != ours[0]]:
            self._findings.left_out.append(
                f"the prices of lines in {listed(others)}, since the shop's are in {ours[0]}: their units"
                " count"
            )
        return ours[0]

    def _tally(self) -> None:
        self._ledger.run(
            f"""create table bulk as
            with sizes as not materialized (
                select line, day, product, units, ln(units) as size from sold where units > 0
            ),
            sums as (
                select product, count(*) - 1 as others, sum(size) as total, sum(size * size) as squares
                from sizes group by product having others >= {_BULK_OTHERS}
            )
            select line, day, product, units, (total - size) / others as mean, exp(mean) as usual
            from sizes join sums using (product)
            where units >= {_BULK_TIMES} and units >= {_BULK_TIMES} * usual
                and size > mean + {_BULK_DEVIATIONS} * sqrt(greatest(0,
                    (squares - size * size) / others - mean ** 2));
            create table daily as
            select sold.day, product, coalesce(bulk.line, -1) as bulk, sum(sold.units) as units,
                sum(net) as net, nullif(sum(sold.units) filter (net is not null), 0) as priced
            from sold left join bulk using (line, product) group by all"""
        )

    def _sellers(self, known: list[str]) -> dict[str, Seller]:
        """The folder's earlier sales count towards a product's latest prices."""
        places = {product: at for at, product in enumerate(self._ids)}
        self._ledger.put(
            "known",
            number=np.arange(len(known)),
            place=np.array([places.get(each, -1) for each in known], np.int64),
        )
        found = self._ledger.run(
            f"""with prices as (
                select product, day, priced as units, net / priced as price from daily where net > 0
                union all select place, day, units, price from history join known on number = product
                where place >= 0 and price > 0 and day < (select min(day) from daily)
            ),
            usual as (
                select product, quantile_disc(price, 0.6) as usual, count(*) as days, max(price) as highest,
                    arg_max(price, day, 5) as latest, max(day) - 28 as month, min(day) as first
                from prices group by product
            ),
            regular as (
                select product, sum(price * units) filter (abs(price / usual - 1) <= 0.15) as money,
                    sum(units) filter (abs(price / usual - 1) <= 0.15) as regular_units,
                    max(price) filter (day > month and first <= month) as month_high
                from prices join usual using (product) group by product
            ),
            totals as (
                select product, round(arg_max(cost, (day, line)) filter (cost > 0), 4) as cost, coalesce(
                    sum(net) filter ({IS_DEMAND} and units > 0)
                        / sum(units) filter ({IS_DEMAND} and units > 0 and net is not null),
                    max(price)
                ) as paid, avg(price) filter (price > 0) as asked,
                if(avg((units % 1 > 0)::integer) > 0.5, avg(log10(units)) filter (units > 0), 0) as size
                from stocked where kind <= {LineKind.REFUNDED} or kind = {LineKind.REVERSED} group by product
            )
            select product, round(if(days >= 14, money / regular_units, paid), 4), asked, cost, highest,
                coalesce(latest, []), month_high, if(size < -0.3, greatest(10 ** floor(size),
                    {limits.MIN_PACK}), null)
            from totals left join usual using (product) left join regular using (product) order by product"""
        )
        return {self._ids[at]: Seller(self._products.usual[at], *rest) for at, *rest in found}

    def _check_limits(self) -> None:
        if len(self.sellers) > limits.MAX_PRODUCTS:
            raise too_many_products()
        too_much = f"units > {limits.MAX_UNITS} or net / priced > {limits.MAX_PRICE}"
        for day, product in self._ledger.run(f"select day, product from daily where {too_much} limit 1"):
            raise InputError(
                f"{self._files}: the units or the price of {quoted(self._ids[product])} on {date_of(day)}"
                f" pass the limit of {limits.MAX_UNITS:,.0f}"
            )

    def _report_left_out(self) -> None:
        findings = self._findings
        query = (
            "select kind, count(*), sum(abs(units)) from settled where kind > 0 group by kind order by kind"
        )
        for kind, lines, units in self._ledger.run(query):
            if kind in _REASONS:
                findings.left_out.append(
                    f"{counted(lines, 'line')} {_REASONS[kind]}{self._detail(kind, units)}"
                )
            elif kind == LineKind.PARTLY_REFUNDED:
                findings.read.append(
                    f"{counted(lines, 'sale')} with some money refunded, which count as demand"
                )
        if self.kits:
            findings.read.append(f"a kit's sales count as those of its parts, for {listed(self.kits, 3)}")

    def _detail(self, kind: int, units: float) -> str:
        among = f"from settled where kind = {kind}"
        if kind == LineKind.CANCELLED:
            [(orders,)] = self._ledger.run(f"select count(distinct (ticket, day)) {among} and numbered")
            return f", in {counted(orders, 'order')}" if orders else ""
        if kind in (LineKind.REVERSED, LineKind.RETURNED):
            [line] = self._ledger.run(
                f"select product, units, day {among} order by abs(units) desc, line limit 1"
            )
            return f" ({counted(round(units, 3), 'unit')}; the largest is {self._line(*line)})"
        if kind in (LineKind.SHIPPING, LineKind.FEE):
            found = self._ledger.run(
                f"select product {among} group by product order by count(*) desc, product"
            )
            return f" ({listed([self._products.usual[at].name or self._ids[at] for (at,) in found], 10)})"
        if kind == LineKind.OTHER_CHANNEL:
            names = list(self._reader.names)
            flags = [
                f"--keep {shlex.quote(names[at])}"
                for (at,) in self._ledger.run("select distinct channel from unpriced order by 1")
            ]
            return f": {and_more(flags, separator=' ')} counts them"
        return ""


def is_weekly(days: Sequence[int]) -> bool:
    return len(days) >= MIN_WEEKS and not any((day - days[0]) % 7 for day in days)


def is_same_currency(one: str | None, other: str | None) -> bool:
    """Whether two codes or signs could be one currency. One that is missing could be any."""
    if not one or not other or one.upper() == other.upper():
        return True
    signs = [headings.currency_in(each) or each for each in (one, other)]
    return not (one.isalpha() and other.isalpha()) and (
        signs[0] == signs[1] or ("$" in signs and set(signs).isdisjoint("€£¥₹"))
    )


def report_silent_days(trading_days: Sequence[int], weeks: Collection[int], findings: Findings) -> None:
    """Name the days on which the whole shop sold nothing. `weeks` are the days that stand for seven."""
    steps = dict.fromkeys(weeks, 7)
    silent = [
        day
        for last, again in pairwise(trading_days)
        for day in range(last + steps.get(last, 1), again, steps.get(last, 1))
    ]
    if not silent:
        return
    open_on = {date_of(day).weekday() for day in trading_days}
    is_long = trading_days[-1] - trading_days[0] >= 14 and not weeks
    shut = [weekday for weekday in range(7) if is_long and weekday not in open_on]
    named = [f"every {calendar.day_name[weekday]}" for weekday in shut]
    named += [str(date_of(day)) for day in silent if date_of(day).weekday() not in shut]
    findings.warning.append(
        f"the whole shop sold nothing on {counted(len(silent), 'day')}:"
        f" {and_more(named, len(shut) + _MAX_NAMED)}. If it was shut, that is right. If an export is missing,"
        " add it with `fashionsim update`. If the shelves were empty, add rows to sales.csv with in_stock"
        " false"
    )


def recent_revenue(request: Request) -> dict[tuple[str, str], float]:
    """By SKU and name, the takings of the exports' last `RECENT_DAYS`."""
    with open_ledger() as ledger:
        demand = Demand(request, open_exports(request)[0], ledger, Manifest(), Context(), Findings())
        revenue = demand.revenue_since(demand.days[-1] - RECENT_DAYS + 1) if demand.days else {}
    if not revenue:
        names = ", ".join(map(str, request.sales))
        raise InputError(f"{names}: has no prices or amounts, so it shows no revenue to rank by")
    return revenue


def _among(column: str, values: Sequence[int]) -> str:
    return f"{column} in (select unnest({list(values)}::bigint[]))" if values else "false"


def _stray_days(days: list[int], sure: Collection[int], lone: Collection[int]) -> dict[int, int]:
    """The one or two days at either end that look mistyped, each with the nearest of the others.

    They lie 300 days from the rest. At the end, a `lone` order need only follow a pause of more than a week
    that is also more than twice as long as any other of late.
    """
    strays: dict[int, int] = {}
    for ordered in (days, days[::-1]):
        for count in range(min(_MAX_STRAYS, len(days) - _MAX_STRAYS - 1), 0, -1):
            rest, ends = ordered[:-count], ordered[-count:]
            steps, gap = [abs(b - a) for a, b in pairwise(rest)], abs(ends[0] - rest[-1])
            is_far = gap > max(_FAR_DAYS, _FAR_STEPS * statistics.median(steps))
            is_lone = ordered is days and len(steps) >= _LONE_DAYS and all(day in lone for day in ends)
            is_lone = is_lone and all(
                b - a > max(_LONE_DAYS, 2 * max(steps[-60:])) for a, b in pairwise([rest[-1], *ends])
            )
            if (is_far or is_lone) and not any(day in sure for day in ends):
                strays |= dict.fromkeys(ends, rest[-1])
                break
    return strays


def _flattened(kits: Mapping[str, Mapping[str, float]]) -> dict[str, dict[str, float]]:
    """By `sku_key`, each kit's parts, where a part that is itself a kit gives way to its own."""
    by_key = {sku_key(sku): parts for sku, parts in kits.items()}

    def parts_of(key: str, path: tuple[str, ...]) -> dict[str, float]:
        if key in path or len(path) > 8:
            raise InputError(
                f"the kit {quoted(path[0])} contains itself, or kits more than 8 deep: correct its parts"
            )
        found: dict[str, float] = {}
        for sku, units in by_key[key].items():
            inner = parts_of(sku_key(sku), (*path, key)) if sku_key(sku) in by_key else {sku: 1}
            found |= {part: found.get(part, 0) + units * each for part, each in inner.items()}
        return found

    return {key: parts_of(key, ()) for key in by_key}

"""What is still on order after an update: open orders, reconciled with an export's incoming stock.

An export gives only a product's total, so it is matched to the orders that the folder knows: its purchase
orders, and the rows of `stock.csv` that are due. Each keeps its due date, and only the rest of the total is
new.

- An order that an earlier export listed has come once the total no longer has room for it.
- A purchase order that no export has listed stays open, whatever the counts say.
- Another row of `stock.csv` stays until it is due and the counts show a delivery.
- A transfer that the export has as incoming becomes a row of `stock.csv`.

Where the total could mean that one order came as another was listed, or that neither did, the counts decide:
what came is the new count, less the old one and recorded deliveries, plus the sales and what was sent to
other locations in between.
"""

import datetime
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from fashionsim.history.orders import OrderBook, OrderLine
from fashionsim.importing.catalog import Entry
from fashionsim.importing.counts import Count, CountSheet, exported_incoming, spread_evenly
from fashionsim.importing.manifest import Manifest
from fashionsim.importing.request import Findings, some_products
from fashionsim.importing.transfers import is_transfer, sent_beyond_count

SoldBetween = Callable[[int, int], Mapping[str, float]]
"""Each product's sales from one day up to the morning of another."""

_NOTES = {
    "carried": "the orders in stock.csv that are not yet due are still open, and are listed again with"
    " the new count, for {}: delete any that came",
    "late": "an order in stock.csv is late, since the count shows no delivery, for {}: correct its due"
    " date, or delete it",
    "closed": "purchase orders that are no longer incoming have come, and are recorded as received, for {}",
    "unrecorded": "the count shows a delivery that orders.csv does not, for {}: if a purchase order has"
    " come, run `fashionsim receive` with --already-counted",
}


@dataclass
class _Open:
    """Some units on order: part of a purchase order's line, or else of a row of `stock.csv`."""

    due: int
    units: float
    is_listed: bool
    purchase: OrderLine | None = None


class Incoming:
    def __init__(
        self, sheet: CountSheet, book: OrderBook, manifest: Manifest, sold_between: SoldBetween
    ) -> None:
        self._sheet, self._manifest, self._sold_between = sheet, manifest, sold_between
        self._lines, self._sent = book.by_product(), defaultdict[str, list[OrderLine]](list)
        for line in filter(is_transfer, book.lines):
            self._sent[line.supplier].append(line)
        self._noted = defaultdict[str, dict[str, None]](dict)

    def report(self, findings: Findings) -> None:
        findings.assumed += [
            _NOTES[kind].format(some_products(list(found))) for kind, found in self._noted.items()
        ]

    def reconcile(self, count: Count, entry: Entry, lead_days: float) -> None:
        """List a product's open orders on the date of `count`, whose units are None unless it is new."""
        product, day = count.product, count.date.toordinal()
        rows = self._sheet.rows_of(product)
        counted_on = max((row.date for _, row in rows if not row.due), default=datetime.date.min)
        listed_on = max((row.date for _, row in rows), default=datetime.date.min)
        exported = exported_incoming(entry)
        is_unchanged = exported is None or exported == self._manifest.incoming.get(product)
        if count.units is None and is_unchanged and (exported is None or listed_on == count.date):
            return
        due_rows = sorted(
            (row.due, row.units or 0.0, line) for line, row in rows if row.due and row.date == listed_on
        )
        key = Count(listed_on, product, "", None, listed_on).key
        listed = self._manifest.listed.get(product, self._manifest.counts.get(key, 0.0))
        lines = sorted(self._lines.get(product, ()), key=lambda line: (line.placed, line.due))
        purchases = [line for line in lines if not is_transfer(line)]
        moves = [line for line in lines if is_transfer(line) and line.placed <= day]
        orders = _open_orders([(due.toordinal(), units) for due, units, _ in due_rows], listed, purchases)
        came = self._delivered(count, counted_on, purchases + moves) if orders or moves else None
        moved = sum(line.beyond_count(counted_on.toordinal()) for line in moves)
        if moved and exported and _is_on_its_way(moved, orders, exported, came):
            orders.append(_Open(day, moved, True))
            came = None if came is None else came + moved
            for line in moves:
                line.counted = line.received
        if count.units is not None:
            self._mark_counted(product, day, purchases, moves)
        if exported is not None:
            came = self._match(
                count,
                orders,
                exported,
                came,
                max(counted_on.toordinal(), day * (count.units is not None)),
                lead_days,
            )
            self._manifest.incoming[product] = exported
        if count.units is not None:
            self._drop_arrived(count, orders, came, is_told=exported is not None)
        own = [order for order in orders if not order.purchase and order.units > 0]
        if own or product in self._manifest.listed or key in self._manifest.counts:
            self._manifest.listed[product] = sum(order.units for order in own if order.is_listed)
        by_due = defaultdict[datetime.date, float](float)
        for order in own:
            by_due[datetime.date.fromordinal(order.due)] += order.units
        if listed_on == count.date:
            if sorted(by_due.items()) == [(due, units) for due, units, _ in due_rows if units]:
                return
            self._sheet.changes |= dict.fromkeys(line for _, _, line in due_rows)
        if not own and count.units is None and counted_on < count.date and due_rows:
            by_due[count.date] = 0  # with no new count, only a new list ends the old one
        self._sheet.additions += [
            count._replace(units=units, due=due) for due, units in sorted(by_due.items())
        ]

    def _mark_counted(
        self, product: str, day: int, purchases: Sequence[OrderLine], moves: Sequence[OrderLine]
    ) -> None:
        """A new count includes all that has been received or sent."""
        for line in purchases:
            if line.open or line.beyond_count(day):
                line.counted, line.counted_on = line.received, day
        for line in moves:
            if line.beyond_count(day):
                line.counted = line.received
        for line in self._sent[product]:
            if line.placed <= day and sent_beyond_count(line, day):
                line.listed = line.received

    def _delivered(self, count: Count, counted_on: datetime.date, lines: Sequence[OrderLine]) -> float | None:
        """The units that came since the last count and were not recorded, or None without two counts."""
        before = [
            row.units or 0
            for _, row in self._sheet.rows_of(count.product)
            if not row.due and row.date == counted_on
        ]
        if count.units is None or not before:
            return None
        first, day = counted_on.toordinal(), count.date.toordinal()
        sold = self._sold_between(first, day).get(count.product, 0.0)
        sent = sum(sent_beyond_count(line, first) for line in self._sent[count.product] if line.placed <= day)
        return count.units - sum(before) - sum(line.beyond_count(first) for line in lines) + sold + sent

    def _match(
        self,
        count: Count,
        orders: list[_Open],
        exported: Sequence[tuple[int, float]],
        came: float | None,
        count_day: int,
        lead_days: float,
    ) -> float | None:
        """Bring the orders into line with the export's. Returns what is left to explain of what `came`."""
        total, day = sum(units for _, units in exported), count.date.toordinal()
        listed = sorted((order for order in orders if order.is_listed), key=lambda order: order.due)
        unlisted, before = (
            [order for order in orders if not order.is_listed],
            sum(order.units for order in listed),
        )
        # Orders are listed oldest first, and each number of them implies how much of the listed ones came.
        newly = accumulate((order.units for order in unlisted), initial=0.0)
        options = [min(max(before + units - total, 0.0), before) for units in newly]
        guess = sum(order.units for order in listed if order.due < day) if came is None else came
        arrived = rest = min(options, key=lambda units: abs(units - guess))
        for order in listed:
            units = min(order.units, rest)
            order.units, rest = round(order.units - units, 9), rest - units
            if order.purchase and units > 0:
                order.purchase.listed = order.units
                order.purchase.receive(units, count_day, is_counted=count_day >= day)
                self._noted["closed"][count.product] = None
        new = round(total - before + arrived, 9)
        for order in unlisted:
            if (units := min(order.units, new)) > 0:
                order.units, new = round(order.units - units, 9), round(new - units, 9)
                orders.append(_Open(order.due, units, True, order.purchase))
                if order.purchase:
                    order.purchase.listed += units

        dues = {due for due, _ in exported}
        if 0 not in dues and not dues <= {due for due, _ in self._manifest.incoming.get(count.product, ())}:
            _take_dates(orders, exported)
        elif new > 0 and 0 not in dues:
            orders.append(_Open(max(dues), new, True))
        elif new > 0:
            orders += [
                _Open(due.toordinal(), units, True)
                for due, units in spread_evenly(count.date, new, lead_days)
            ]
        return None if came is None else came - arrived

    def _drop_arrived(self, count: Count, orders: list[_Open], came: float | None, *, is_told: bool) -> None:
        """Settle the rows that the export says nothing of. Half of a delivery shows that it came."""
        for order in sorted(orders, key=lambda order: order.due):
            if not order.units or (is_told and order.is_listed):
                continue
            has_come = came is None or came >= order.units / 2
            if order.purchase:
                if came is not None and has_come:
                    self._noted["unrecorded"][count.product] = None
            elif order.due >= count.date.toordinal():
                self._noted["carried"][count.product] = None
            elif has_come:
                came, order.units = came and came - order.units, 0.0
            else:
                self._noted["late"][count.product] = None


def _open_orders(
    rows: Sequence[tuple[int, float]], listed: float, purchases: Sequence[OrderLine]
) -> list[_Open]:
    """The first `listed` units of the rows came from an export."""
    orders = []
    for due, units in rows:
        part = min(units, listed)
        orders += [_Open(due, part, True), _Open(due, round(units - part, 9), False)]
        listed -= part
    for line in purchases:
        line.listed = min(line.listed, line.open)
        orders += [
            _Open(line.due, line.listed, True, line),
            _Open(line.due, round(line.open - line.listed, 9), False, line),
        ]
    return [order for order in orders if order.units > 0]


def _is_on_its_way(
    moved: float, orders: Sequence[_Open], exported: Sequence[tuple[int, float]], came: float | None
) -> bool:
    """Whether the export's incoming stock has grown by the transfers, which no new count shows."""
    if came is not None and came > -moved / 2:
        return False
    new = sum(units for _, units in exported) - sum(order.units for order in orders if order.is_listed)
    unlisted = [*accumulate((order.units for order in orders if not order.is_listed), initial=0.0)]
    rest = round(new - moved, 9)
    # Where a purchase order is as large, only a count tells the two apart.
    return (rest in unlisted or rest > unlisted[-1]) and (came is not None or round(new, 9) not in unlisted)


def _take_dates(orders: list[_Open], exported: Sequence[tuple[int, float]]) -> None:
    """The export has new due dates. Purchase orders take the nearest to their own, and the rest are rows."""
    left = dict(exported)
    for order in (order for order in orders if order.is_listed):
        while order.purchase and order.units > 0 and any(left.values()):
            due = min((due for due in left if left[due]), key=lambda due: abs(due - order.due))
            units = min(order.units, left[due])
            order.units, left[due] = round(order.units - units, 9), round(left[due] - units, 9)
            order.purchase.due = max(due, order.purchase.placed)
        order.units = 0.0
    orders += [_Open(due, units, True) for due, units in left.items()]

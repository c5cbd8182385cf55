"""Brings stock counts of any date forward to what is on the shelf and on order this morning."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fashionsim.core.wording import counted, listed
from fashionsim.history.orders import OrderLine
from fashionsim.history.scenario import Counts, Floats, Ints, Scenario
from fashionsim.importing.transfers import is_transfer, sent_beyond_count
from fashionsim.kernels.history.rules import EPSILON

_NEVER = np.iinfo(np.int64).min


class Morning(NamedTuple):
    """Each product's stock on the morning of the order, and notes on how it was worked out."""

    counted: NDArray[np.bool_]
    counted_on: Ints  # days since the first date, where `counted`
    stock: Floats
    coming: Counts
    """The orders that are still open."""
    numbers: list[str]
    """The purchase order of each row of `coming`, or "" for a row of `stock.csv`."""
    notes: list[str]


def newest_counts(scenario: Scenario) -> Ints:
    """The day of each product's newest count, or a day long before any."""
    return _newest(scenario, ~scenario.counts.on_order)


def this_morning(scenario: Scenario, today: int, book: Sequence[OrderLine] = ()) -> Morning:
    """`today` is in days since the first date. A product's rows of one date are all that it had that day.

    An order in `stock.csv` is taken to have come once it is due, unless it was already late when it was
    listed. A purchase order stays open until its delivery is recorded.
    """
    rows, products = scenario.counts, len(scenario.products.ids)

    def total(chosen: NDArray[np.bool_]) -> Floats:
        return np.bincount(rows.product[chosen], rows.units[chosen], products).astype(np.float64)

    counted_on = newest_counts(scenario)
    is_counted = counted_on > _NEVER
    purchases, transfers = [line for line in book if not is_transfer(line)], [*filter(is_transfer, book)]
    purchased, numbers = _open_lines(scenario, book)
    received = _beyond_counts(scenario, counted_on, ((line.product, line) for line in purchases))
    moved = _beyond_counts(scenario, counted_on, ((line.product, line) for line in transfers))
    moved -= _beyond_counts(
        scenario, counted_on, ((line.supplier, line) for line in transfers), sent_beyond_count
    )
    since_count = rows.on_order & is_counted[rows.product] & (rows.day >= counted_on[rows.product])
    listed_on = _newest(scenario, since_count)[rows.product]
    ordered = since_count & _not_listed_again(rows, since_count, listed_on)
    repeats = _repeats_a_purchase(scenario, rows, ordered, purchases)
    ordered &= ~repeats
    arrived = ordered & (rows.day <= rows.due_day) & (rows.due_day < today)
    left = total(~rows.on_order & (rows.day == counted_on[rows.product])) + total(arrived) + received
    left += moved - _sold_since(scenario, np.where(is_counted, counted_on, today))

    unlisted = rows.on_order & (rows.due_day >= today) & (rows.day < counted_on[rows.product])
    has_purchases = np.isin(scenario.products.ids, [line.product for line in purchases])
    notes = {
        "Counted earlier, so the sales of that day and later are taken off": is_counted
        & (counted_on < today),
        "Sold more since the count than it found, so taken as 0 in stock. Count again": left < -EPSILON,
        "Orders due since the count are taken to have come": total(arrived) > 0,
        "Deliveries received since the count are added to it": received > 0,
        "Transfers since the count are added to it or taken off it": moved != 0,
        "An order that both stock.csv and orders.csv have is counted once": total(repeats) > 0,
        "Counted after the last sale, and taken as it is. `fashionsim update` adds sales": counted_on > today,
        "An order listed before the newest count is left out. List it again if it is still open": (
            (total(unlisted) > 0) & (total(ordered) == 0) & ~has_purchases
        ),
    }
    ids = np.array(scenario.products.ids, object)
    raised = [
        f"{note}: {counted(which.sum(), 'product')} ({listed(ids[which], 3)})"
        for note, which in notes.items()
        if which.any()
    ]
    is_open = ordered & ~arrived & (rows.units > 0)
    coming = Counts._make(np.r_[column[is_open], more] for column, more in zip(rows, purchased, strict=True))
    return Morning(
        is_counted, counted_on, np.maximum(left, 0.0), coming, [""] * is_open.sum() + numbers, raised
    )


def _newest(scenario: Scenario, chosen: NDArray[np.bool_]) -> Ints:
    days = np.full(len(scenario.products.ids), _NEVER)
    np.maximum.at(days, scenario.counts.product[chosen], scenario.counts.day[chosen])
    return days


def _places(scenario: Scenario) -> dict[str, int]:
    return {product: at for at, product in enumerate(scenario.products.ids)}


def _beyond_counts(
    scenario: Scenario,
    counted_on: Ints,
    lines: Iterable[tuple[str, OrderLine]],
    beyond: Callable[[OrderLine, int], float] = OrderLine.beyond_count,
) -> Floats:
    """By product, the units of its lines that its newest count is too early to show."""
    places, first, units = _places(scenario), scenario.first_date.toordinal(), np.zeros(len(counted_on))
    for product, line in lines:
        if product in places and (day := int(counted_on[places[product]])) > _NEVER:
            units[places[product]] += beyond(line, first + day)
    return units


def _open_lines(scenario: Scenario, lines: Sequence[OrderLine]) -> tuple[Counts, list[str]]:
    """The lines that are still to come, and their orders' numbers."""
    places, first = _places(scenario), scenario.first_date.toordinal()
    waiting = [line for line in lines if line.open and line.product in places]
    coming = Counts(
        day=np.array([line.placed - first for line in waiting], np.int64),
        product=np.array([places[line.product] for line in waiting], np.int64),
        units=np.array([line.open for line in waiting], np.float64),
        on_order=np.ones(len(waiting), np.bool_),
        due_day=np.array([line.due - first for line in waiting], np.int64),
    )
    return coming, [line.order for line in waiting]


def _repeats_a_purchase(
    scenario: Scenario, rows: Counts, ordered: NDArray[np.bool_], lines: Sequence[OrderLine]
) -> NDArray[np.bool_]:
    """Where a purchase order has been written into `stock.csv` too, with its units and its due date."""
    first, ids = scenario.first_date.toordinal(), scenario.products.ids
    placed = {
        (line.product, line.due - first, units): line.placed - first
        for line in lines
        if not line.listed  # or `update` has already taken it out of the export's rows
        for units in (line.units, line.open)
    }
    repeats = np.zeros_like(ordered)
    for row in np.flatnonzero(ordered) if placed else ():
        repeats[row] = rows.day[row] > placed.get(
            (ids[rows.product[row]], rows.due_day[row], rows.units[row]), np.inf
        )
    return repeats


def _not_listed_again(rows: Counts, since_count: NDArray[np.bool_], listed_on: Ints) -> NDArray[np.bool_]:
    """An order counts once: in the product's newest list, or in the last list before it was due."""
    kept = rows.day == listed_on
    for row in np.flatnonzero(since_count & ~kept & (rows.due_day < listed_on)):
        later = since_count & (rows.product == rows.product[row]) & (rows.day > rows.day[row])
        is_late = later & (rows.due_day == rows.due_day[row])
        kept[row] = rows.due_day[row] < rows.day[later].min() and not is_late.any()
    return np.asarray(kept)


def _sold_since(scenario: Scenario, days: Ints) -> Floats:
    """A one-off sale is not demand, but it left the shelf all the same."""
    periods, bulk = np.arange(len(scenario.sales))[:, None] * scenario.period_days, scenario.one_offs
    since = bulk.day >= days[bulk.product]
    sold = scenario.sales.sum(axis=0, where=periods >= days)
    return np.asarray(sold + np.bincount(bulk.product[since], bulk.units[since], len(days)))

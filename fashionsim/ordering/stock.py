"""Brings stock counts of any date forward to what is on the shelf and on order this morning."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fashionsim.core.wording import counted, listed
from fashionsim.history.scenario import Counts, Floats, Ints, Scenario
from fashionsim.kernels.history.rules import EPSILON

_NEVER = np.iinfo(np.int64).min


class Morning(NamedTuple):
    """Each product's stock on the morning of the order, and notes on how it was worked out."""

    counted: NDArray[np.bool_]
    counted_on: Ints  # days since the first date, where `counted`
    stock: Floats
    coming: Counts
    """The orders that are still open."""
    notes: list[str]


def this_morning(scenario: Scenario, today: int) -> Morning:
    """`today` is in days since the first date. A product's rows of one date are all that it had that day."""
    rows, products = scenario.counts, len(scenario.products.ids)

    def newest(chosen: NDArray[np.bool_]) -> Ints:
        days = np.full(products, _NEVER)
        np.maximum.at(days, rows.product[chosen], rows.day[chosen])
        return days

    def total(chosen: NDArray[np.bool_]) -> Floats:
        return np.bincount(rows.product[chosen], rows.units[chosen], products).astype(np.float64)

    counted_on = newest(~rows.on_order)
    is_counted = counted_on > _NEVER
    since_count = rows.on_order & is_counted[rows.product] & (rows.day >= counted_on[rows.product])
    listed_on = newest(since_count)[rows.product]
    ordered = since_count & _not_listed_again(rows, since_count, listed_on)
    arrived = ordered & (rows.due_day < today) & (rows.day < today)
    left = total(~rows.on_order & (rows.day == counted_on[rows.product])) + total(arrived)
    left -= _sold_since(scenario, np.where(is_counted, counted_on, today))

    unlisted = rows.on_order & (rows.due_day >= today) & (rows.day < counted_on[rows.product])
    notes = {
        "Counted earlier, so the sales of that day and later are taken off": is_counted
        & (counted_on < today),
        "Sold more since the count than it found, so taken as 0 in stock. Count again": left < -EPSILON,
        "Orders due since the count are taken to have come": total(arrived) > 0,
        "Counted after the last sale, and taken as it is. `fashionsim update` adds sales": counted_on > today,
        "An order listed before the newest count is left out. List it again if it is still open": (
            (total(unlisted) > 0) & (total(ordered) == 0)
        ),
    }
    ids = np.array(scenario.products.ids, object)
    raised = [
        f"{note}: {counted(which.sum(), 'product')} ({listed(ids[which], 3)})"
        for note, which in notes.items()
        if which.any()
    ]
    coming = Counts._make(column[ordered & ~arrived] for column in rows)
    return Morning(is_counted, counted_on, np.maximum(left, 0.0), coming, raised)


def _not_listed_again(rows: Counts, since_count: NDArray[np.bool_], listed_on: Ints) -> NDArray[np.bool_]:
    """An order counts once: in the product's newest list, or in the last list before it was due."""
    kept = rows.day == listed_on
    for row in np.flatnonzero(since_count & ~kept & (rows.due_day < listed_on)):
        later = since_count & (rows.product == rows.product[row]) & (rows.day > rows.day[row])
        kept[row] = rows.due_day[row] < rows.day[later].min()
    return np.asarray(kept)


def _sold_since(scenario: Scenario, days: Ints) -> Floats:
    """A one-off sale is not demand, but it left the shelf all the same."""
    periods, bulk = np.arange(len(scenario.sales))[:, None] * scenario.period_days, scenario.one_offs
    since = bulk.day >= days[bulk.product]
    sold = scenario.sales.sum(axis=0, where=periods >= days)
    return np.asarray(sold + np.bincount(bulk.product[since], bulk.units[since], len(days)))

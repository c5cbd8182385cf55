"""Warnings about a shop that loads, but has a likely mistake or a history too thin to show much."""

import datetime
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fashionsim.core.errors import did_you_mean, quoted
from fashionsim.core.wording import counted, first_lines, listed
from fashionsim.history.scenario import Floats, Ints, Scenario

_WARNINGS_OF_A_KIND = 10
_FALSE_ALARMS = 0.01
"""The probability that chance alone gets any product a warning about a run of zeros."""
_LEAST_GAP_DAYS = 28


def scenario_warnings(scenario: Scenario) -> list[str]:
    """One line each, beginning with the scenario's notes."""
    found = list(scenario.notes)
    for kind in (
        _calendar,
        _terms,
        _suppliers,
        _unused_counts,
        _partial_counts,
        _silent_stretches,
        _runs_of_zeros,
    ):
        found += first_lines(list(kind(scenario)), _WARNINGS_OF_A_KIND, "more like that")
    return found


def _calendar(scenario: Scenario) -> Iterator[str]:
    settings, first_held_out = scenario.settings, scenario.date_of(scenario.test_start)
    held_out, least = len(scenario.sales) - scenario.test_start, scenario.least_test_periods
    if held_out < least:
        yield (
            f"the test is {counted(held_out, settings.period)} long, and needs {least:,} to tell policies"
            f" apart at these lead times: a history of {2 * least:,} would do"
        )
    if settings.test_from not in (None, first_held_out):
        yield f"test_from is in the middle of a week, so the test starts on {first_held_out}"
    if _is_weekly(scenario):
        yield 'every sale is dated on the same weekday: if those are weekly totals, set period = "week"'


def _is_weekly(scenario: Scenario) -> bool:
    trading = np.flatnonzero(scenario.sales.any(axis=1))
    return scenario.period_days == 1 and len(trading) > 3 and not (np.diff(trading) % 7).any()


def _terms(scenario: Scenario) -> Iterator[str]:
    products = scenario.products
    on_sale = products.launched < len(scenario.sales)
    found = {
        "price is below cost": products.price < products.cost,
        "there is no sale in the whole history": on_sale & ~scenario.sales.any(axis=0),
        "only one of reorder_point and order_up_to is given, so `current` orders nothing": (
            np.isnan(products.reorder_point) != np.isnan(products.order_up_to)
        ),
        "order_up_to is below reorder_point": products.order_up_to < products.reorder_point,
        "shelf_life is shorter than the time between orders": (
            (products.shelf_life > 0) & (products.shelf_life < scenario.settings.order_every)
        ),
    }
    for what, where in found.items():
        if where.any():
            yield f"{what}, for {listed((products.ids[place] for place in np.flatnonzero(where)), 3)}"


def _suppliers(scenario: Scenario) -> Iterator[str]:
    named = dict.fromkeys(filter(None, scenario.products.supplier))
    for rank, supplier in enumerate(name for name in scenario.settings.suppliers if name not in named):
        hint = did_you_mean(supplier, named) if rank < _WARNINGS_OF_A_KIND else ""
        yield f"scenario.toml: no product has the supplier {quoted(supplier)}{hint}"


def _opens_an_episode(scenario: Scenario) -> NDArray[np.bool_]:
    """Whether an episode can start on the date of each row of the counts."""
    period, midweek = np.divmod(scenario.counts.day, scenario.period_days)
    return np.asarray((midweek == 0) & (period >= 0) & (period <= scenario.test_start))


def _unused_counts(scenario: Scenario) -> Iterator[str]:
    rows, unopened = scenario.counts, ~_opens_an_episode(scenario)
    newest = np.full(len(scenario.products.ids), np.iinfo(np.int64).min)
    np.maximum.at(newest, rows.product[~rows.on_order], rows.day[~rows.on_order])
    just_missed = unopened & (rows.day // scenario.period_days == scenario.test_start)
    opening = scenario.date_of(scenario.test_start)
    found = {
        f"are in the middle of a week, so the test opens on {opening} without them": just_missed,
        "are not used, since no episode starts then and advice takes a newer count": (
            unopened & ~just_missed & (rows.day < newest[rows.product])
        ),
    }
    for what, where in found.items():
        if days := np.unique(rows.day[where]).tolist():
            dates = [str(scenario.first_date + datetime.timedelta(day)) for day in days]
            yield f"stock.csv: the counts of {listed(dates, 3)} {what}"


def _partial_counts(scenario: Scenario) -> Iterator[str]:
    rows, products = scenario.counts, scenario.products
    for day in np.unique(rows.day[_opens_an_episode(scenario)])[::-1].tolist():
        period = day // scenario.period_days
        uncounted = products.launched <= period
        uncounted[rows.product[(rows.day == day) & ~rows.on_order]] = False
        if missing := [products.ids[place] for place in np.flatnonzero(uncounted)]:
            yield (
                f"stock.csv: {scenario.date_of(period)} has no count of {counted(len(missing), 'product')}"
                f" ({listed(missing, 3)}), so an episode that starts then has none of them on the shelf"
            )


def _silent_stretches(scenario: Scenario) -> Iterator[str]:
    """Long stretches without any sale, which is how a mistyped year or a missing export shows."""
    trading = np.r_[-1, np.flatnonzero(scenario.sales.any(axis=1)), len(scenario.sales)]
    for at in np.flatnonzero((np.diff(trading) - 1) * scenario.period_days >= _LEAST_GAP_DAYS):
        first, last = scenario.date_of(int(trading[at]) + 1), scenario.date_of(int(trading[at + 1]) - 1)
        yield f"the whole shop sold nothing from {first} to {last}, which is replayed as no demand"


def _runs_of_zeros(scenario: Scenario) -> Iterator[str]:
    if scenario.in_stock is not None:
        return
    sales, products = scenario.sales, scenario.products
    trading = np.flatnonzero(sales.any(axis=1))  # a day on which the shop was shut says nothing
    longest, last = _longest_runs(sales, trading, products.launched, products.ends)
    others = (
        np.searchsorted(trading, products.ends, "right")
        - np.searchsorted(trading, products.launched)
        - longest
    )
    # Counted with one blank period more, so that a short record proves little.
    blank_share = 1 - np.count_nonzero(sales, axis=0) / (others + 2) - 1 / (others + 2)
    chance = (others + 1) * blank_share ** longest.astype(np.float64)
    suspects = np.flatnonzero((chance < _FALSE_ALARMS / len(products.ids)) & (others > 0))
    for place in suspects[np.argsort(chance[suspects], kind="stable")]:
        start, end = (
            scenario.date_of(int(trading[at])) for at in (last[place] - longest[place] + 1, last[place])
        )
        yield (
            f"{quoted(products.ids[place])} sold nothing from {start} to {end}, too long for chance:"
            " if it was out of stock say so under in_stock, or if it was not yet on sale under launched"
        )


def _longest_runs(sales: Floats, trading: Ints, launched: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Each product's longest run of zeros while on sale in an open shop, and where that run ends."""
    run, longest, last = np.zeros((3, sales.shape[1]), np.int64)
    for index, period in enumerate(trading):
        run = (run + 1) * ((sales[period] == 0) & (period >= launched) & (period <= ends))
        last[run > longest] = index
        longest = np.maximum(longest, run)
    return longest, last

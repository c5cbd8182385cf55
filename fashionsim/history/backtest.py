"""A backtest on a shop's history: its period, its assumptions, its figures and the bound on profit."""

import datetime
import functools
from collections.abc import Iterator, Mapping

import numpy as np

from fashionsim.batch.arrays import Sizes
from fashionsim.batch.batch import Backtest
from fashionsim.batch.threads import parallel_for
from fashionsim.core.wording import counted
from fashionsim.history.models import shortness
from fashionsim.history.params import is_unreliable, opening_counts
from fashionsim.history.scenario import Floats, Ints, Scenario
from fashionsim.kernels.history import bound
from fashionsim.kernels.history.arrays import Params, State

FIGURES = (
    *("profit", "revenue", "fill_rate", "units_sold", "units_lost", "units_wasted", "holding_cost"),
    *("mean_stock_value", "turns", "gmroi", "bound", "share_of_bound"),
)
_YEAR = 365
_CURVE_POINTS = 14
_LONGEST_COVER = 6
"""Times the longest lead time and one order cycle."""
_CELLS_AT_ONCE = 4_000_000


def buying_terms(scenario: Scenario) -> list[str]:
    """What a result rests on, for a report. A name in brackets is the key or column that changes it."""
    return [*_deliveries(scenario), *_goods(scenario)]


def terms_of_the_test(scenario: Scenario) -> list[str]:
    settings, opening = scenario.settings, "the stock counted on its first day"
    if not opening_counts(scenario).counted.any():
        opening = "enough for the lead time and one order cycle, since no count is dated on its first day"
    told = "are told of" if settings.sees_lost_sales else "never learn of"
    return [
        f"The test starts on {scenario.date_of(scenario.test_start)} (test_from).",
        f"Every policy opens with {opening}.",
        *buying_terms(scenario),
        f"Policies {told} the sales that they lose (sees_lost_sales).",
        f"Goods left at the end are worth {settings.salvage_fraction:.0%} of their cost (salvage_fraction).",
        "Prices are as they were, customers do not switch products, and cash and space have no limit.",
    ]


def _deliveries(scenario: Scenario) -> Iterator[str]:
    settings, leads = scenario.settings, scenario.products.lead_time * scenario.period_days
    lead = (
        counted(leads.max(), "day") if leads.min() == leads.max() else f"{leads.min()} to {leads.max()} days"
    )
    cycle = settings.period if settings.order_every == 1 else counted(settings.order_every, settings.period)
    yield f"Orders go out every {cycle} (order_every), and take {lead} to come (lead_time)."
    if scenario.own_terms and "lead_time" not in settings.model_fields_set:
        stated = [name for name, supplier in settings.suppliers.items() if supplier.lead_time is not None]
        guessed = np.isnan(scenario.own_terms.lead_days) & ~np.isin(scenario.products.supplier, stated)
        if guessed.any():
            yield f"No lead time is given for {_share(guessed)}, so {settings.lead_time:g} days is assumed."
    if settings.lead_spread:
        yield f"Deliveries are up to {counted(settings.lead_spread, settings.period)} off (lead_spread)."
    if settings.reliability < 1:
        yield f"{1 - settings.reliability:.0%} of orders never come (reliability)."


def _goods(scenario: Scenario) -> Iterator[str]:
    products, own = scenario.products, scenario.own_terms
    if own and (by_rate := np.isnan(own.holding_cost)).any():
        rate = scenario.settings.holding_rate
        yield f"For {_share(by_rate)}, holding stock costs {rate:.0%} of its cost a year (holding_rate)."
    packed, waits = (products.pack != 1) | (products.minimum > 0), ~np.isnan(products.backorder_cost)
    yield f"There are packs or minimum orders for {_share(packed)} (pack, minimum)."
    yield f"There is a shelf life for {_share(products.shelf_life > 0)} (shelf_life)."
    yield f"Customers wait for {_share(waits)} (backorder_cost). Otherwise, no stock is no sale."
    if scenario.in_stock is None:
        yield "Sales are taken for demand, since no file says when a product was out of stock (in_stock)."


def _share(holds: np.ndarray) -> str:
    if holds.all() or not holds.any():
        return "every product" if holds.all() else "no product"
    return f"{holds.sum():,} of {len(holds):,} products"


def figures_of(
    sums: Mapping[str, Floats], periods: Floats | Ints | int, period_days: Ints | int
) -> dict[str, Floats]:
    """The figures that a buyer reads, for a shop or a product alike. Turns and GMROI are for a year.

    `sums` has the books, the costs, `units_waiting` and `bound`.
    """
    sold, goods = sums["units_sold"], sums["cost_of_goods"]
    stock_years = sums["stock_value"] * period_days / _YEAR
    derived = {
        "fill_rate": _ratio(sold, sold + sums["units_lost"] + sums["units_waiting"], 1.0),
        "mean_stock_value": sums["stock_value"] / np.maximum(periods, 1),
        "turns": _ratio(goods, stock_years, 0.0),
        "gmroi": _ratio(sums["revenue"] - goods, stock_years, 0.0),
        "share_of_bound": _ratio(sums["profit"], sums["bound"], np.nan),
    }
    return {name: derived[name] if name in derived else sums[name] for name in FIGURES}


def _ratio(part: Floats, whole: Floats, otherwise: float) -> Floats:
    ratio = np.full(np.shape(whole), otherwise)
    np.divide(part, whole, out=ratio, where=whole > 0)
    return ratio


def backtest_of(scenario: Scenario) -> Backtest:
    """A shop's test period, as `compare` takes it."""
    first, products = scenario.date_of(scenario.test_start), scenario.products
    last = scenario.date_of(scenario.test_start + scenario.horizon) - datetime.timedelta(days=1)
    others = {name: getattr(products, name) for name in ("category", "location", "supplier")}
    return Backtest(
        span=f"the sales of {first} to {last}",
        certain=not is_unreliable(scenario) and scenario.settings.demand == "replay",
        too_short=shortness(scenario),
        notes=scenario.notes,
        assumptions=tuple(terms_of_the_test(scenario)),
        figures=functools.partial(_figures, scenario.horizon, scenario.period_days),
        labels={"product": products.ids, "name": products.name} | {k: v for k, v in others.items() if any(v)},
        first_date=first,
        period_days=scenario.period_days,
        demand=scenario.demand[scenario.test_start :],
        curve=covers(scenario, _CURVE_POINTS),
        caveats=tuple(
            f"The {figure} is assumed for {_share(assumed)}, so the profit is a guess ({figure}_assumed)."
            for figure, assumed in (("cost", products.cost_assumed), ("price", products.price_assumed))
            if assumed.any()
        ),
        unruled=int(np.isnan(products.reorder_point + products.order_up_to).sum()),
    )


def covers(scenario: Scenario, most: int) -> tuple[str, ...]:
    """`cover:N` from half of the shortest wait for stock to far more than is needed, in even ratios."""
    windows = (scenario.products.lead_time + scenario.settings.order_every) * scenario.period_days
    days = np.geomspace(max(windows.min() / 2, 1), _LONGEST_COVER * max(windows.max(), 14), most)
    return tuple(f"cover:{each}" for each in np.unique(days.round().astype(int)))


def _figures(periods: int, period_days: int, sums: Mapping[str, Floats]) -> dict[str, Floats]:
    return {"return": sums["profit"], **figures_of(sums, periods, period_days)}


class Bounds:
    """Each episode's hindsight bound on profit.

    It follows from the start date alone, so it is cached by that.
    """

    def __init__(self, params: Params, sizes: Sizes) -> None:
        self._params, self._sizes = params, sizes
        self._first_starts = params.settings["first_start"][:: sizes.tiles]
        self._shops = np.full((len(self._first_starts), params.settings["starts"].max()), np.nan)
        self._lots = 1 + _most_counts(params)

    def of_shops(self, scenarios: Ints, starts: Ints, threads: int) -> Floats:
        if not self._shops.flags.writeable:  # as Ray hands it over
            self._shops = self._shops.copy()
        offsets = starts - self._first_starts[scenarios]
        unknown = np.isnan(self._shops[scenarios, offsets])
        if unknown.any():
            new = np.unique(np.column_stack([scenarios, offsets])[unknown], axis=0)
            parts = 1 + len(new) * self._sizes.tiles * self._sizes.width // _CELLS_AT_ONCE
            for shops, places in (part.T for part in np.array_split(new, parts)):
                by_product = self._compute(shops, places + self._first_starts[shops], threads)
                self._shops[shops, places] = by_product.sum(axis=1)
        return np.asarray(self._shops[scenarios, offsets])

    def of_products(self, scenarios: Ints, starts: Ints, threads: int) -> Floats:
        """The bounds as (episodes, products)."""
        distinct, places = np.unique(np.column_stack([scenarios, starts]), axis=0, return_inverse=True)
        return self._compute(distinct[:, 0], distinct[:, 1], threads)[places.ravel()]

    def _compute(self, scenarios: Ints, starts: Ints, threads: int) -> Floats:
        sizes, steps = self._sizes, int(self._params.settings["horizon"].max())
        bounds = np.zeros((len(starts) * sizes.tiles, sizes.width))
        buffers = [
            (
                sizes.allocate(State, 1, by_tile=True),
                sizes.allocate(bound.Workspace, steps=steps, lots=self._lots),
            )
            for _ in range(min(threads, len(bounds)))
        ]
        episodes = (np.array(each, np.int64) for each in (scenarios, starts))
        parallel_for(bound.bounds, len(bounds), buffers, self._params, sizes.tiles, *episodes, bounds)
        return sizes.from_tiles(bounds)


def _most_counts(params: Params) -> int:
    """The most counts that one product has on one morning."""
    most = 0
    for counts, edges in zip(params.counts, params.first_count, strict=True):
        for first, last in edges[edges[:, 0] < edges[:, -1]][:, [0, -1]]:
            most = max(most, int(np.bincount(counts["product"][first:last]).max()))
    return most

"""From scenarios to the read-only arrays that the kernels and policies take."""

import datetime
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fashionsim.batch.arrays import Sizes, record, stack, zeros
from fashionsim.core.errors import InputError
from fashionsim.core.memory import require_memory
from fashionsim.forecasting import seasons
from fashionsim.history.scenario import Floats, Ints, Scenario, first_records
from fashionsim.kernels.history.arrays import (
    AGE_BANDS,
    CHECKPOINT,
    COUNT,
    LAYOUT,
    MEANS,
    ON_SHELF,
    PACE,
    RECENT,
    TERMS,
    Params,
    PublicParams,
)
from fashionsim.kernels.history.memory import learn, shares_at
from fashionsim.kernels.runtime.layout import TILE, declared

# -- What an episode can open with on each of its possible dates: memories, priors and counted stock.


class Memories(NamedTuple):
    checkpoints: Floats  # (checkpoints, MEANS, products), from `first_row`
    priors: Floats  # (starts, products), or no rows if everything had a record


class OpeningCounts(NamedTuple):
    counted: NDArray[np.bool_]  # (starts,)
    starts: Ints  # of each count, from 0
    counts: NDArray[Any]  # sorted by start, product and when due


def opening_smoothing(scenario: Scenario, terms: Any, categories: Ints) -> Memories:
    """Follow the records as the kernels would, as far as the last start."""
    starts, launched = scenario.starts, scenario.products.launched
    recorded_from = first_records(scenario)
    late = recorded_from.max() >= max(starts.start, 1)
    checkpoints = np.zeros(((starts[-1] - terms.first_row) // CHECKPOINT + 1, len(MEANS), len(launched)))
    priors = np.zeros((len(starts) * late, len(launched)))
    means: Any = tuple(checkpoints[0].copy())
    for period in range(starts.stop):
        checkpoint, past = divmod(period - terms.first_row, CHECKPOINT)
        if checkpoint >= 0 and not past:
            checkpoints[checkpoint] = means
        if late and period in starts:
            priors[period - starts.start] = _priors(scenario, means[PACE], recorded_from < period, categories)
        gaps = False if scenario.in_stock is None else ~scenario.in_stock[period]
        means = learn(means, scenario.sales[period], gaps, shares_at(terms, period + 1.0 - launched))
    return Memories(checkpoints, priors)


def _priors(scenario: Scenario, pace: Floats, on_sale: NDArray[np.bool_], categories: Ints) -> Floats:
    like, peers = scenario.products.like, np.bincount(categories, on_sale)
    usual = np.bincount(categories, pace * on_sale) / np.maximum(peers, 1)
    usual[peers == 0] = pace[on_sale].mean() if on_sale.any() else 0.0
    return np.where((like >= 0) & on_sale[like], pace[like], usual[categories]) * ~on_sale


def opening_counts(scenario: Scenario) -> OpeningCounts:
    rows, starts = scenario.counts, scenario.starts
    period, midweek = np.divmod(rows.day, scenario.period_days)
    used = (midweek == 0) & (period >= starts.start) & (period < starts.stop)
    due = np.where(rows.on_order, np.maximum(rows.due_day // scenario.period_days - period, 0), ON_SHELF)
    keys = np.column_stack([period - starts.start, rows.product, due])[used]
    lots, places = np.unique(keys, axis=0, return_inverse=True)
    counts = np.zeros(len(lots), COUNT)
    counts["product"], counts["due"] = lots[:, 1], lots[:, 2]
    counts["units"] = np.bincount(places.ravel(), rows.units[used], len(lots))
    return OpeningCounts(np.isin(np.arange(len(starts)), lots[:, 0]), lots[:, 0], counts)


_SHARES = {"day": (1 / 14, 0.3, 1 / 91), "week": (0.4, 0.8, 1 / 13)}
"""The least that a period moves the pace, the quick mean and the slow one."""
_PACK_SLACK = 1e-12
"""Keeps rounding from turning a whole number of packs into one more."""
_BYTES_A_CELL = 60


def build_params(scenarios: Sequence[Scenario]) -> tuple[Params, PublicParams, Sizes]:
    first = scenarios[0]
    for other in scenarios:
        if len(other.products.ids) != len(first.products.ids):
            raise InputError(
                f"tasks in one batch need equally many products: {first.name} has "
                f"{len(first.products.ids)} and {other.name} has {len(other.products.ids)}"
            )
    cells = len(scenarios) * max(each.demand.size for each in scenarios)
    require_memory(cells * _BYTES_A_CELL, f"the history of {first.name}")
    lead = max(int(each.products.lead_time.max()) + each.settings.lead_spread + 1 for each in scenarios)
    sizes = Sizes(
        LAYOUT,
        products=first.products.ids,
        lead=lead,
        risky_lead=lead * any(map(is_risky, scenarios)),
        life=max(map(_oldest, scenarios)),
    )
    shops = [_params(scenario, sizes) for scenario in scenarios]
    if len(shops) > 1:
        rows = len(shops) * sizes.tiles
        shops = [Params._make(array.reshape(rows, *array.shape[2:]) for array in stack(shops))]
    return shops[0], stack([_known(scenario) for scenario in scenarios]), sizes


def is_risky(scenario: Scenario) -> bool:
    return scenario.settings.lead_spread > 0 or scenario.settings.reliability < 1


def _oldest(scenario: Scenario) -> int:
    """How many periods of arrivals it takes to tell the stock's ages apart."""
    products, horizon = scenario.products, scenario.horizon
    matters = products.shelf_life <= horizon + products.lead_time + scenario.settings.order_every
    return max(AGE_BANDS[-1], min(int((products.shelf_life * matters).max()), horizon))


def _known(scenario: Scenario) -> PublicParams:
    products, settings = scenario.products, scenario.settings
    own = {
        "backorder_cost": np.nan_to_num(products.backorder_cost),
        "waits": ~np.isnan(products.backorder_cost),
        "category": _numbered(products.category),
        "location": _numbered(products.location),
        "item": _numbered(products.name),
        "horizon": scenario.horizon,
    }
    return PublicParams._make(
        own[name] if name in own else getattr(products if name in products._fields else settings, name)
        for name in PublicParams._fields
    )


def _numbered(names: Sequence[str]) -> Ints:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names])


def _params(scenario: Scenario, sizes: Sizes) -> Params:
    """With a row for each tile."""
    known, firsts = _known(scenario), np.arange(sizes.tiles) * sizes.width
    weekdays, yearly = seasons.weekdays(scenario, known.category), seasons.seasons(scenario, known.category)
    terms = _terms(scenario, yearly)
    memories, counts = (
        opening_smoothing(scenario, terms[()], known.category),
        opening_counts(scenario),
    )
    by_product = {
        **_buying_terms(scenario, known, sizes.width),
        **_history(scenario, known, int(terms["first_row"])),
        "memories": memories.checkpoints,
        "priors": memories.priors,
        "weekdays": weekdays.by_product,
        "seasons": yearly.signals.by_product,
        "year_ago": yearly.levels,
    }
    for_all = {"terms": terms, "shop_weekdays": weekdays.shop, "shop_seasons": yearly.signals.shop}
    table, tile = declared(Params), zeros(sizes.tiles, TILE)
    tile["first"], tile["products"] = firsts, len(known.cost)
    tile["count"] = np.minimum(len(known.cost) - firsts, sizes.width)
    shop = Params(
        tile=tile,
        **{
            name: sizes.to_tiles(np.asarray(array, table[name].dtype)[None])
            for name, array in by_product.items()
        },
        **{name: array[None].repeat(sizes.tiles, axis=0) for name, array in for_all.items()},
        **_counts_by_tile(counts, sizes),
    )
    for offsets in (shop.placed_at, shop.aged_at):
        offsets += np.arange(sizes.width)  # the spare lanes too must keep to their own columns
    _note_what_tiles_share(shop.terms, by_product, firsts)
    return shop


def _note_what_tiles_share(terms: NDArray[Any], by_product: dict[str, Any], firsts: Ints) -> None:
    """The kernels skip what no product of a tile needs, and load one row for what all have alike."""

    def most(values: Any) -> Any:
        return np.maximum.reduceat(values, firsts)

    def alike(values: Any, otherwise: int) -> Any:
        return np.where(np.minimum.reduceat(values, firsts) == most(values), most(values), otherwise)

    life, launched = by_product["shelf_life"], by_product["launched"]
    terms["perishes"], terms["waits"] = most(np.isfinite(life)), most(by_product["waits"])
    terms["tells"], terms["last_launch"] = (
        most(by_product["told"]),
        most(launched) if len(by_product["priors"]) else -1,
    )
    terms["one_lead"], terms["one_launch"] = alike(by_product["lead_time"], -1), alike(launched, -1)
    terms["one_life"] = alike(np.where(by_product["spoils"], life, 0), 0)


def _terms(scenario: Scenario, yearly: seasons.Seasons) -> NDArray[Any]:
    settings = scenario.settings
    return record(
        TERMS,
        **settings.model_dump(include={"reliability", "salvage_fraction", "order_every", "lead_spread"}),
        **dict(zip(("pace_share", "quick_share", "slow_share"), _SHARES[settings.period], strict=True)),
        first_start=scenario.starts.start,
        starts=len(scenario.starts),
        horizon=scenario.horizon,
        first_row=max(scenario.starts.start - RECENT, 0),
        an_order_day=scenario.test_start,
        year=yearly.year,
        first_season=yearly.first,
        season_ahead=yearly.ahead,
        period_days=scenario.period_days,
        first_day=(scenario.first_date - datetime.date(1970, 1, 1)).days,
        risky=is_risky(scenario),
        cancels=settings.sees_lost_orders,
        has_prices=scenario.prices is not None,
        has_gaps=scenario.in_stock is not None,
    )


def _buying_terms(scenario: Scenario, known: PublicParams, width: int) -> dict[str, Any]:
    products, settings = scenario.products, scenario.settings
    life = known.shelf_life
    spoils = (life > 0) & (life <= scenario.horizon)
    ruled = ~np.isnan(products.reorder_point + products.order_up_to)
    same = ("price", "cost", "holding_cost", "shortage_cost", "backorder_cost", "waits", "pack", "minimum")
    return {
        **{name: getattr(known, name) for name in (*same, "lead_time")},
        "told": known.waits | settings.sees_lost_sales,
        "per_pack": (1 - _PACK_SLACK) / known.pack,
        "shelf_life": np.where(life > 0, life, np.inf),
        "spoils": spoils,
        "launched": products.launched,
        "reorder_point": np.where(ruled, products.reorder_point, -1),
        "order_up_to": np.where(ruled, products.order_up_to, 0),
        "placed_at": -known.lead_time * width,
        "aged_at": -(life - 1) * spoils * width,
    }


def _history(scenario: Scenario, known: PublicParams, first_row: int) -> dict[str, Any]:
    """Only the periods that its episodes can reach: a training batch holds nothing of the test."""
    rows, none = slice(first_row, scenario.starts[-1] + scenario.horizon), scenario.demand[:0]
    prices, in_stock = scenario.prices, scenario.in_stock
    return {
        "demand": scenario.demand[rows],
        "prices": none if prices is None else np.where(known.waits, known.price, prices[rows]),
        "recorded": none if in_stock is None else scenario.sales[first_row : scenario.starts[-1]],
        "gaps": none if in_stock is None else ~in_stock[rows],
    }


def _counts_by_tile(opening: OpeningCounts, sizes: Sizes) -> dict[str, Any]:
    home, edges = opening.counts["product"] // sizes.width, np.arange(len(opening.counted) + 1)
    order = np.argsort(home, kind="stable")
    parts = np.split(order, np.searchsorted(home[order], np.arange(1, sizes.tiles)))
    counts = zeros((sizes.tiles, max(map(len, parts))), COUNT)
    for row, part in zip(counts, parts, strict=True):
        row[: len(part)] = opening.counts[part]
    counts["product"] %= sizes.width
    return {
        "counted": np.tile(opening.counted, (sizes.tiles, 1)),
        "counts": counts,
        "first_count": np.array([np.searchsorted(opening.starts[part], edges) for part in parts]),
    }

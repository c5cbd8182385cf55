"""From scenarios to the read-only arrays that the kernels and policies take."""

import datetime
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fashionsim.batch.arrays import Sizes, record, stack, zeros
from fashionsim.core.errors import InputError
from fashionsim.core.validation import require_memory
from fashionsim.forecasting.baseline import MEMORIES
from fashionsim.forecasting.data import NEVER
from fashionsim.forecasting.model import DemandModel
from fashionsim.history import season_tables
from fashionsim.history.forecast_tables import ForecastTables, forecast_tables
from fashionsim.history.scenario import Floats, Ints, Scenario, first_records
from fashionsim.kernels.history.arrays import (
    AGE_BANDS,
    CHECKPOINT,
    COUNT,
    FAR_FUTURE,
    LAYOUT,
    MEANS,
    ON_SHELF,
    RECENT,
    SETTINGS,
    WEEK,
    NewsvendorTerms,
    Params,
    PublicParams,
)
from fashionsim.kernels.history.policies import newsvendor_terms
from fashionsim.kernels.history.rules import Means, Sales, Terms, smooth, smoothing_on
from fashionsim.kernels.runtime.blocks import BLOCK
from fashionsim.kernels.runtime.jit import Flags, Record
from fashionsim.kernels.runtime.layout import TILE, declared
from fashionsim.kernels.runtime.wide import block_record

_SHARES = {"day": (1 / 14, 0.3, 1 / 91), "week": (0.4, 0.8, 1 / 13)}
"""The least share of its error by which a period moves the pace, the quick mean and the slow one."""
_PACK_SLACK = 1e-12
"""Keeps rounding from turning a whole number of packs into one more."""
_BYTES_A_CELL = 160


class OpeningMeans(NamedTuple):
    checkpoints: Floats  # (checkpoints, MEANS, products), from `first_row`
    priors: Floats  # (starts, products), or no rows if everything had a record


class OpeningCounts(NamedTuple):
    counted: Flags  # (starts,)
    starts: Ints  # of each count, from 0
    counts: Record  # sorted by start, product and when due


def build_params(scenarios: Sequence[Scenario]) -> tuple[Params, PublicParams, Sizes, DemandModel]:
    """Also returns the last scenario's latest fit of the demand model."""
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
        risky_lead=lead * any(map(is_unreliable, scenarios)),
        life=max(map(_arrivals_kept, scenarios)),
    )
    public = [_public_params(scenario) for scenario in scenarios]
    tiled = []
    for scenario, each in zip(scenarios, public, strict=True):
        tables, model = forecast_tables(scenario)
        tiled.append(_params(scenario, each, tables, sizes))
    if len(tiled) > 1:
        rows = len(tiled) * sizes.tiles
        tiled = [Params._make(array.reshape(rows, *array.shape[2:]) for array in stack(tiled))]
    return tiled[0], stack(public), sizes, model


def is_unreliable(scenario: Scenario) -> bool:
    """Whether an order can come early, late or never."""
    return scenario.settings.lead_spread > 0 or scenario.settings.reliability < 1


def terms_of(scenario: Scenario) -> Terms:
    """The terms as the rules take them, with an entry for each product."""
    products = scenario.products
    waits, life = ~np.isnan(products.backorder_cost), products.shelf_life
    derived = {
        "waits": waits,
        "sees_demand": waits | scenario.settings.sees_lost_sales,
        "backorder_cost": np.nan_to_num(products.backorder_cost),
        "per_pack": (1 - _PACK_SLACK) / products.pack,
        "shelf_life": np.where(life > 0, life, np.inf),
        "ends": np.where(products.ends_assumed, NEVER, products.ends),
        "ended": products.ends,
        "spoils": (life > 0) & (life <= scenario.horizon),
    }
    columns = (derived[name] if name in derived else getattr(products, name) for name in Terms._fields)
    return Terms._make(np.asarray(column, np.float64) for column in columns)


def opening_counts(scenario: Scenario) -> OpeningCounts:
    """The rows of `stock.csv` that an episode can open with."""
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


def _arrivals_kept(scenario: Scenario) -> int:
    """How many periods of arrivals it takes to tell the stock's ages apart."""
    products, horizon = scenario.products, scenario.horizon
    matters = products.shelf_life <= horizon + products.lead_time + scenario.settings.order_every
    return max(AGE_BANDS[-1], min(int((products.shelf_life * matters).max()), horizon))


def _public_params(scenario: Scenario) -> PublicParams:
    products, settings = scenario.products, scenario.settings
    derived = {
        "backorder_cost": np.nan_to_num(products.backorder_cost),
        "waits": ~np.isnan(products.backorder_cost),
        "category": _numbered(products.category),
        "location": _numbered(products.location),
        "item": _numbered(products.name),
        "horizon": scenario.horizon,
    }
    return PublicParams._make(
        derived[name]
        if name in derived
        else getattr(products if name in products._fields else settings, name)
        for name in PublicParams._fields
    )


def _numbered(names: Sequence[str]) -> Ints:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names])


def _params(scenario: Scenario, public: PublicParams, tables: ForecastTables, sizes: Sizes) -> Params:
    """One scenario's parameters, with a row for each tile."""
    products, terms = scenario.products, terms_of(scenario)
    weekdays = season_tables.weekdays(scenario, public.category)
    yearly = season_tables.seasons(scenario, public.category)
    settings = _settings(scenario, yearly)
    opening = _opening_means(scenario, settings[()], terms, public.category)
    ruled = ~np.isnan(products.reorder_point + products.order_up_to)
    by_product = {
        "reorder_point": np.where(ruled, products.reorder_point, -1),
        "order_up_to": np.where(ruled, products.order_up_to, 0),
        **_history(scenario, public, int(settings["first_row"])),
        **opening._asdict(),
        "opening": tables.opening,
        "weekdays": weekdays.by_product.swapaxes(0, 1),
        "seasons": yearly.signals.by_product,
    }
    shared = {
        "settings": settings,
        "outlook_row": tables.outlook_row,
        "shop_weekdays": weekdays.shop,
        "shop_seasons": yearly.signals.shop,
    }
    table, tile = declared(Params), zeros(sizes.tiles, TILE)
    tile["first"], tile["products"] = np.arange(sizes.tiles) * sizes.width, len(public.cost)
    tile["count"] = np.minimum(tile["products"] - tile["first"], sizes.width)
    params = Params(
        tile=tile,
        terms=_by_block(terms, sizes),
        newsvendor=_by_block(newsvendor_terms(settings[()], terms, public.price), sizes),
        outlook=_in_blocks(tables.outlook, sizes),
        external=_in_blocks(tables.external, sizes),
        due_slots=_slots(sizes.lengths["lead"], public.lead_time, sizes),
        aged_slots=_slots(sizes.lengths["life"], public.shelf_life - 1, sizes),
        weekday_slots=_slots(WEEK, -public.lead_time, sizes),
        **{
            name: sizes.to_tiles(np.asarray(array, table[name].dtype)[None])
            for name, array in by_product.items()
        },
        **{name: array[None].repeat(sizes.tiles, axis=0) for name, array in shared.items()},
        **_counts_by_tile(opening_counts(scenario), sizes),
    )
    # What keeps never expires, so any slot will do, and one that never changes stays in the cache.
    np.copyto(
        params.aged_slots, np.arange(sizes.width), where=sizes.to_tiles(public.shelf_life[None])[:, None] == 0
    )
    _summarize_tiles(params, terms)
    return params


def _settings(scenario: Scenario, yearly: season_tables.Seasons) -> Record:
    settings = scenario.settings
    same = {
        "reliability",
        "salvage_fraction",
        "clearance_value",
        "order_every",
        "lead_spread",
        "sees_lost_orders",
    }
    return record(
        SETTINGS,
        **settings.model_dump(include=same),
        **dict(zip(("pace_share", "quick_share", "slow_share"), _SHARES[settings.period], strict=True)),
        **dict(zip(("recent_memory", "long_memory"), MEMORIES[scenario.period_days], strict=True)),
        is_sampled=settings.demand != "replay",
        is_poisson=settings.demand == "poisson",
        has_external=len(scenario.external.units) > 0,
        first_start=scenario.starts.start,
        starts=len(scenario.starts),
        horizon=scenario.horizon,
        first_row=max(scenario.starts.start - RECENT, 0),
        an_order_day=scenario.test_start,
        year=yearly.year,
        first_season=yearly.first,
        season_ahead=yearly.ahead,
        period_days=scenario.period_days,
        periods_a_day=1 / scenario.period_days,
        first_day=(scenario.first_date - datetime.date(1970, 1, 1)).days,
        unreliable=is_unreliable(scenario),
        has_prices=scenario.prices is not None,
        has_gaps=scenario.in_stock is not None,
    )


def _summarize_tiles(params: Params, terms: Terms) -> None:
    """Fill in the settings that describe each tile's own products."""

    def most(values: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.maximum.reduceat(values, params.tile["first"]))

    settings, lead, life = params.settings, terms.lead_time, terms.shelf_life
    perishes, has_priors = np.isfinite(life), params.priors.shape[1] > 0
    settings["has_priors"], settings["last_launch"] = has_priors, most(terms.launched) if has_priors else -1
    settings["has_backorders"], settings["perishes"] = most(terms.waits), most(perishes)
    settings["shortest_lead"], settings["longest_lead"] = -most(-lead), most(lead)
    settings["alike"] = (most(lead) == -most(-lead)) & (most(life) == -most(-life))
    settings["risk_window"] = most(np.minimum(lead + settings["order_every"][0], life - 1) * perishes)
    settings["last_due"] = [counts["due"][counts["units"] > 0].max(initial=-1) for counts in params.counts]
    settings["mature_from"] = most(terms.launched) + np.ceil(1 / settings["slow_share"])
    rare = most(terms.sees_demand > 0) | settings["unreliable"] | settings["has_gaps"]
    settings["first_end"] = -most(-terms.ends)
    rare |= settings["first_end"] < settings["first_start"] + settings["starts"] + settings["horizon"]
    settings["steady_from"] = np.where(rare, FAR_FUTURE, settings["mature_from"])


def _by_block(group: Terms | NewsvendorTerms, sizes: Sizes) -> Record:
    """A named tuple of arrays by product, as a record for each block of each tile."""
    records = zeros((sizes.tiles, sizes.width // BLOCK), block_record(group._fields))
    for name, values in group._asdict().items():
        records[name] = sizes.to_tiles(values[None]).reshape(sizes.tiles, -1, BLOCK)
    return records


def _in_blocks(table: NDArray[np.float32], sizes: Sizes) -> NDArray[np.float32]:
    """From (rows, columns, products) to (tiles, blocks, rows, columns, lanes), as an episode streams it."""
    blocks = zeros((sizes.tiles * sizes.width // BLOCK, *table.shape[:2], BLOCK), table.dtype)
    for block, first in zip(blocks, range(0, table.shape[2], BLOCK), strict=False):
        part = table[..., first : first + BLOCK]
        block[..., : part.shape[2]] = part
    return blocks.reshape(sizes.tiles, sizes.width // BLOCK, *blocks.shape[1:])


def _slots(rows: int, ages: Ints, sizes: Sizes) -> Ints:
    """For each row of a ring, where in the flattened ring each product finds the entry of its own age."""
    earlier = (np.arange(rows, dtype=np.int32)[:, None] - ages.astype(np.int32)) % rows
    slots = sizes.to_tiles(earlier[None] * sizes.width)
    slots += np.arange(sizes.width, dtype=np.int32)
    return slots


def _history(scenario: Scenario, public: PublicParams, first_row: int) -> dict[str, NDArray[Any]]:
    """Only the periods that its episodes can reach: a training batch holds nothing of the test.

    An episode that advises runs past the last record, and meets no demand there.
    """
    stop = scenario.starts[-1] + scenario.horizon
    prices, in_stock = scenario.prices, scenario.in_stock

    def reached(table: NDArray[Any]) -> NDArray[Any]:
        return (
            np.pad(table[first_row:stop], ((0, stop - len(table)), (0, 0)))
            if stop > len(table)
            else table[first_row:stop]
        )

    return {
        "demand": reached(scenario.demand),
        "prices": public.price[None]
        if prices is None
        else np.where(public.waits, public.price, reached(prices)),
        "gaps": np.zeros((1, len(public.price))) if in_stock is None else reached(~in_stock),
        "recorded": scenario.sales[first_row : first_row if in_stock is None else scenario.starts[-1]],
    }


def _opening_means(scenario: Scenario, settings: Record, terms: Terms, categories: Ints) -> OpeningMeans:
    """Smooth the records as the kernels would, as far as the last start."""
    starts, count, recorded_from = scenario.starts, len(terms.cost), first_records(scenario)
    has_priors = recorded_from.max() >= max(starts.start, 1)
    checkpoints = np.zeros(((starts[-1] - settings.first_row) // CHECKPOINT + 1, len(MEANS), count))
    priors = np.zeros((len(starts) * has_priors, count))
    means = Means._make(checkpoints[0].copy())
    for date in range(starts.stop):
        checkpoint, past = divmod(date - settings.first_row, CHECKPOINT)
        if checkpoint >= 0 and not past:
            checkpoints[checkpoint] = means
        if has_priors and date in starts:
            priors[date - starts.start] = _priors(scenario, means.pace, recorded_from < date, categories)
        if date == starts[-1]:
            break
        gap = 0.0 if scenario.in_stock is None else ~scenario.in_stock[date]
        means = smooth(
            terms, means, smoothing_on(settings, terms, date), Sales(scenario.sales[date], gap), gap
        )
    return OpeningMeans(checkpoints, priors)


def _priors(scenario: Scenario, pace: Floats, on_sale: Flags, categories: Ints) -> Floats:
    """A product with no record takes the pace of its `like`, or else the mean of its category or the shop."""
    like, peers = scenario.products.like, np.bincount(categories, on_sale)
    usual = np.bincount(categories, pace * on_sale) / np.maximum(peers, 1)
    usual[peers == 0] = pace[on_sale].mean() if on_sale.any() else 0.0
    return np.where((like >= 0) & on_sale[like], pace[like], usual[categories]) * ~on_sale


def _counts_by_tile(opening: OpeningCounts, sizes: Sizes) -> dict[str, NDArray[Any]]:
    (tile, column), blocks = np.divmod(opening.counts["product"], sizes.width), sizes.width // BLOCK
    order = np.argsort(tile, kind="stable")
    parts = np.split(order, np.searchsorted(tile[order], np.arange(1, sizes.tiles)))
    counts = zeros((sizes.tiles, max(map(len, parts))), COUNT)
    for row, part in zip(counts, parts, strict=True):
        row[: len(part)] = opening.counts[part]
    counts["product"] %= sizes.width
    places = opening.starts * blocks + column // BLOCK
    edges = np.arange(len(opening.counted))[:, None] * blocks + np.arange(blocks + 1)
    return {
        "counted": np.tile(opening.counted, (sizes.tiles, 1)),
        "counts": counts,
        "first_count": np.array([np.searchsorted(places[part], edges) for part in parts]),
    }

"""The effect of plans: how far a price or a named event lifts demand, learned from earlier ones.

    log lift = elasticity x log(regular price / price) + the effects of the events that are on

Where the plans are a whole price list, the prices of the other styles on the shelf have a term too.

Most periods have no plan, so all of this works on lists of cells. A cell is `period * products + product`.
"""

from typing import NamedTuple

import numpy as np

from fashionsim.forecasting.data import NONE, Flags, Floats, Ints, ShopData, Table
from fashionsim.forecasting.pooling import (
    AnyFloats,
    block_sums,
    gaussian_kernel,
    group_sums,
    pooled,
    ratio,
    totals,
)
from fashionsim.forecasting.prices import Prices

PRIOR_ELASTICITY = 2.0
_MAX_ELASTICITY, _MAX_LOG_LIFT = 12.0, 7.0
_LOWEST_PRICE_SHARE = 0.1
_OWN_PRICE, _RIVAL_PRICE = -1, -2
"""The terms of the regression that are not events."""
_LEAST_SWEEPS, _MOST_SWEEPS, _SWEPT_CELLS, _SETTLED = 6, 30, 10_000_000, 0.005
"""Sweeps go on until no log lift moves by more than the last of these, but a large shop gets fewer."""
_LEVEL_BLOCKS, _FEW_UNITS = 2.0, 10.0
_PROMOTED_SHARE = 0.25
"""How much a promoted period counts in the level against which its own lift is measured."""
_ELASTICITY_DEVIATIONS = (1.5, 0.7, 0.7)
_EVENT_DEVIATIONS = (1.5, 0.3, 0.3, 0.1)
"""How far the shop, a category, a style and a product usually lie from the level above.
The variants of a style share their elasticity."""


class Cells(NamedTuple):
    """A sparse table."""

    at: Ints
    value: Floats


class Planned(NamedTuple):
    """The plans over a range of periods. Cells count from the range's first period."""

    depth: Cells
    """log(regular price / planned price)."""
    events: dict[int, Cells]
    """For each event, the share of the period for which it is on."""
    rivals: Cells
    """For a product with a price list, the mean `depth` of the other styles on its shelf, by sales."""
    lift: Cells
    """The buyer's own multipliers."""


class Response(NamedTuple):
    """What `fit_response` learned, for each product."""

    elasticity: Floats
    is_measured: Flags
    """Whether the elasticity rests on the category's own sales, and is not just the prior."""
    cross_elasticity: Floats
    """Below 0 where a rival's discount takes sales away."""
    effects: dict[int, Floats]
    """The log lift of each event that has been seen, beyond that of its price."""
    usual_depths: dict[int, Floats]
    """The depth of discount that each such event has had."""


def planned_prices(data: ShopData) -> Flags | None:
    """The past periods for which a plan gives a price or a discount."""
    plans = data.plans
    rows = np.flatnonzero(~np.isnan(plans.price) | ~np.isnan(plans.discount))
    if not len(rows):
        return None
    marks = np.zeros(data.sales.shape, np.bool_)
    marks.ravel()[_expand(data, rows, 0, data.periods)[0]] = True
    return marks


def planned_between(data: ShopData, start: int, stop: int, prices: Prices) -> Planned:
    """Where rows overlap, the lowest price holds, and discounts and lifts multiply.

    A row's own lift replaces its price and its name. In the past, a name is learned from all the same.
    """
    plans, products, regular, edges = data.plans, data.products, prices.regular, prices.edges
    has_lift = ~np.isnan(plans.lift)
    if stop <= data.periods:
        has_lift &= (plans.event == NONE) | (plans.lift == 0)

    at, row, share = _expand(data, np.flatnonzero(~np.isnan(plans.price) & ~has_lift), start, stop)
    block = np.minimum(np.searchsorted(edges, start + at // products, "right") - 1, len(regular) - 1)
    price_depth = -np.log(
        np.clip(ratio(plans.price[row], regular[block, at % products], 1.0), _LOWEST_PRICE_SHARE, 10)
    )
    deepest, covered = _combine(np.maximum, at, price_depth), _combine(np.add, at, share).value
    priced = Cells(
        deepest.at,
        np.where(covered > 1 + 1e-9, deepest.value, _combine(np.add, at, price_depth * share).value),
    )
    at, row, share = _expand(data, np.flatnonzero(~np.isnan(plans.discount) & ~has_lift), start, stop)
    depth = _combine(np.add, np.r_[priced.at, at], np.r_[priced.value, depth_of(plans.discount[row]) * share])

    events = {}
    for event in np.unique(plans.event[(plans.event != NONE) & ~has_lift]).tolist():
        at, _, share = _expand(data, np.flatnonzero((plans.event == event) & ~has_lift), start, stop)
        if len(at):
            on = _combine(np.add, at, share)
            events[event] = Cells(on.at, np.minimum(on.value, 1.0))
    at, row, share = _expand(data, np.flatnonzero(has_lift), start, stop)
    rivals = _rival_depths(data, depth, stop - start, prices.has_price_list & data.groups.has_category)
    return Planned(depth, events, rivals, _combine(np.multiply, at, 1 + share * (plans.lift[row] - 1)))


def _rival_depths(data: ShopData, depth: Cells, periods: int, competes: Flags) -> Cells:
    members = np.flatnonzero(competes)
    if not len(members):
        return Cells(depth.at[:0], depth.value[:0])
    table = np.zeros(periods * data.products, np.float32)
    table[depth.at] = depth.value
    depths, shelf = table.reshape(periods, -1)[:, members], data.groups.shelf[members]
    own = np.unique(shelf * data.products + data.groups.style[members], return_inverse=True)[1]
    sold = data.sales.sum(axis=0)[members]
    weighted = depths * sold
    others = group_sums(weighted, shelf)[:, shelf] - group_sums(weighted, own)[:, own]
    means = ratio(others, totals(shelf, sold)[shelf] - totals(own, sold)[own])
    period, member = np.nonzero(means)
    return Cells(period * data.products + members[member], means[period, member])


def depth_of(discount: Floats | Table) -> Floats:
    """log(regular price / price), from the share off."""
    return np.asarray(-np.log(np.maximum(1 - discount, _LOWEST_PRICE_SHARE)), np.float64)


def _expand(data: ShopData, rows: Ints, start: int, stop: int) -> tuple[Ints, Ints, Floats]:
    """The cells that the rows cover, with each one's row and the share of its period that is covered."""
    plans, days = data.plans, data.period_days
    first = np.maximum(plans.first_day[rows] // days, start)
    lengths = np.maximum(np.minimum(plans.last_day[rows] // days + 1, stop) - first, 0)
    row, period = np.repeat(rows, lengths), _ranges(first, lengths)
    covered = np.minimum(plans.last_day[row] + 1, (period + 1) * days) - np.maximum(
        plans.first_day[row], period * days
    )
    sizes = np.array([len(members) for members in plans.scopes], np.int64)
    members, widths = np.concatenate([rows[:0], *plans.scopes]), sizes[plans.scope[row]]
    product = members[_ranges((np.cumsum(sizes) - sizes)[plans.scope[row]], widths)]
    cells = np.repeat((period - start) * data.products, widths) + product
    return cells, np.repeat(row, widths), np.repeat(covered / days, widths)


def _ranges(firsts: Ints, lengths: Ints) -> Ints:
    """`range(first, first + length)` for each pair, joined."""
    return np.asarray(np.repeat(firsts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum()))


def _combine(operation: np.ufunc, at: Ints, values: Floats) -> Cells:
    """One value for each distinct cell, in order."""
    order = np.argsort(at, kind="stable")
    starts = np.flatnonzero(np.diff(at[order], prepend=-1))
    return Cells(at[order[starts]], operation.reduceat(values[order], starts))


def prior_response(data: ShopData) -> Response:
    return Response(
        np.full(data.products, PRIOR_ELASTICITY),
        np.zeros(data.products, np.bool_),
        np.zeros(data.products),
        {},
        {},
    )


def fit_response(
    data: ShopData,
    sales: Table,
    exposure: Table,
    planned: Planned,
    dispersion: Floats,
    prices: Prices,
) -> Response:
    """Poisson regression of the promoted periods' sales, against each product's level in the weeks around.

    `exposure` is the product of the other factors, and 0 where sales say nothing of demand. Each sweep
    estimates the levels, and then takes one pooled Newton step on each coefficient in turn.

    A product with a price list is fitted on a log scale, so that a few huge weeks do not decide. That
    would understate other products' lifts, since their level comes from the plain mean of regular periods.
    """
    products, groups, edges = data.products, data.groups, prices.edges
    is_promoted = np.zeros(sales.size, np.bool_)
    covariates = {_OWN_PRICE: planned.depth, _RIVAL_PRICE: planned.rivals, **planned.events}
    for covariate_cells in covariates.values():
        is_promoted[covariate_cells.at] = True
    is_promoted &= exposure.ravel() > 0
    at = np.flatnonzero(is_promoted)
    elasticity, is_measured, *_ = prior_response(data)
    if not len(at):
        return prior_response(data)

    # Each term is the cells' indices into `at`, and their covariate.
    terms = {
        name: Cells(np.searchsorted(at, cells.at[kept]), cells.value[kept])
        for name, cells in covariates.items()
        if (kept := is_promoted[cells.at]).any()
    }
    is_regular = (exposure > 0) & ~is_promoted.reshape(sales.shape)
    regular_sales, regular_exposure = (block_sums(table * is_regular, edges) for table in (sales, exposure))
    product, units, offset = at % products, sales.ravel()[at], exposure.ravel()[at]
    slot = (np.searchsorted(edges, at // products, "right") - 1) * products + product
    nearby = gaussian_kernel(len(edges) - 1, _LEVEL_BLOCKS) + 1e-3
    listed = np.flatnonzero(prices.has_price_list[product])
    listed_units = units[listed]

    def around(regular: Floats, promoted: AnyFloats) -> Floats:
        return np.asarray(nearby @ (regular + totals(slot, promoted, regular.size).reshape(regular.shape)))

    hierarchy = (np.zeros(products, np.int64), groups.category, groups.style, np.arange(products))
    coefficients, log_lift = {name: np.zeros(products) for name in terms}, np.zeros(len(at))
    for sweep in range(min(max(_SWEPT_CELLS // len(at), _LEAST_SWEEPS), _MOST_SWEEPS)):
        earlier = log_lift.copy()
        share = _PROMOTED_SHARE if sweep else 1e-6
        counted = share * np.exp(-np.maximum(log_lift, 0))
        level = ratio(
            np.maximum(around(regular_sales, counted * units), 0),
            around(regular_exposure, counted * offset * np.exp(log_lift)),
        )
        unpromoted = level.ravel()[slot] * offset
        # Promotions differ more than ordinary weeks do. Pearson's statistic says by how much, for each style.
        fitted, style = unpromoted * np.exp(log_lift), groups.style[product]
        squares = totals(style, (units - fitted) ** 2 * _trust(log_lift), products)
        pearson = ratio(squares, totals(style, np.maximum(fitted, units), products))[groups.style]
        noise = np.maximum(dispersion, pearson * (sweep > 0))
        for name, (cells, covariate) in terms.items():
            owner, before = product[cells], coefficients[name]
            expected = unpromoted[cells] * np.exp(log_lift[cells])
            trust = _trust(log_lift[cells])
            expected, actual = trust * expected, trust * units[cells]
            information = totals(owner, covariate**2 * expected, products)
            step = ratio(totals(owner, covariate * (actual - expected), products), information)
            prior, deviations = (
                (PRIOR_ELASTICITY, _ELASTICITY_DEVIATIONS) if name == _OWN_PRICE else (0.0, _EVENT_DEVIATIONS)
            )
            after = pooled(
                before + step, information / noise, prior, [*zip(hierarchy, deviations, strict=False)]
            )
            # From below, Newton's step overshoots an exponential. Its logarithm is exact for one covariate.
            size = ratio(information, totals(owner, np.abs(covariate) * expected, products), 0.3)
            change = (after - before) * size
            after = before + np.where(change > 0, np.log1p(np.abs(change)), np.maximum(change, -2)) / size
            if name == _OWN_PRICE:
                after = np.clip(after, 0, _MAX_ELASTICITY)
                is_measured = totals(groups.category, information / noise)[groups.category] > 1
            log_lift[cells] = np.minimum(log_lift[cells] + (after - before)[owner] * covariate, _MAX_LOG_LIFT)
            coefficients[name] = after
        if sweep and np.abs(log_lift - earlier).max() < _SETTLED:
            break
        units[listed] = _on_log_scale(listed_units, unpromoted[listed] * np.exp(log_lift[listed]))

    depths = np.zeros(len(at))
    if _OWN_PRICE in terms:
        cells, covariate = terms.pop(_OWN_PRICE)
        depths[cells], elasticity = covariate, coefficients.pop(_OWN_PRICE)
    terms.pop(_RIVAL_PRICE, None)
    cross_elasticity = coefficients.pop(_RIVAL_PRICE, np.zeros(products))
    usual_depths = {
        name: ratio(
            totals(product[cells], depths[cells], products),
            totals(product[cells], share, products),
            depths[cells].mean(),
        )
        for name, (cells, share) in terms.items()
    }
    return Response(elasticity, is_measured, cross_elasticity, coefficients, usual_depths)


def _on_log_scale(units: Table, fitted: Floats) -> Floats:
    """The working response that makes a Poisson step fit log(units + a few). Small counts hardly change."""
    return fitted + (fitted + _FEW_UNITS) * np.log((units + _FEW_UNITS) / (fitted + _FEW_UNITS))


def _trust(log_lift: Floats) -> Floats:
    """A large lift varies more than a Poisson count would, so it counts for less than its units."""
    return np.exp(-0.5 * np.maximum(log_lift, 0))


def period_weights(lift: Table) -> Table:
    """How much a period counts: no more than a regular one, however much its promotion sold."""
    return np.asarray(1 / np.maximum(lift, 1))


def learned_lift(response: Response, planned: Planned, periods: int) -> Table:
    """(periods, products). An event that states no price is taken to have the discount that it had before."""
    products = len(response.elasticity)
    log_lift = np.zeros(periods * products, np.float32)
    for name in response.effects.keys() & planned.events.keys():
        at, share = planned.events[name]
        unstated = response.usual_depths[name][at % products] * ~np.isin(at, planned.depth.at)
        log_lift[at] += share * (
            response.effects[name][at % products] + response.elasticity[at % products] * unstated
        )
    log_lift[planned.depth.at] += response.elasticity[planned.depth.at % products] * planned.depth.value
    log_lift[planned.rivals.at] += (
        response.cross_elasticity[planned.rivals.at % products] * planned.rivals.value
    )
    return np.exp(np.minimum(log_lift, _MAX_LOG_LIFT, out=log_lift), out=log_lift).reshape(periods, products)

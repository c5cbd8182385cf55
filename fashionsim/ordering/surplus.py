"""Stock that will not sell: what is dead, and the markdown for each style that will not clear by its end."""

import numpy as np

from fashionsim.forecasting.data import NONE, label_key
from fashionsim.history.scenario import Floats, Ints
from fashionsim.ordering.adjustments import grouped
from fashionsim.ordering.orders import DeadStock, Markdown, MarkdownOption
from fashionsim.ordering.projection import YEAR_DAYS, Projection

_DISCOUNTS = np.arange(0, 75, 5)
_SHOWN_DISCOUNTS = (0, 20, 30, 50)
"""In percent."""
_RECENT_PRICE_DAYS = 14


def dead_stock(projection: Projection, stock: Floats) -> list[DeadStock]:
    """What has ended, or has over a year's stock, most money first. Ending styles get markdowns."""
    scenario, findings = projection.scenario, projection.model.findings
    products, year = scenario.products, projection.demand(YEAR_DAYS)
    selling_days = np.clip(projection.last_day + 1, 1, YEAR_DAYS)
    weekly = np.where(findings.has_ended, 0.0, 7 * year / selling_days)
    is_dead = (
        projection.morning.counted
        & (stock > 0)
        & (products.launched * scenario.period_days < projection.today)
    )
    is_dead &= stock > weekly * YEAR_DAYS / 7
    found = [
        DeadStock(
            product=products.ids[at],
            stock=float(stock[at]),
            value=round(float(stock[at] * products.cost[at]), 2),
            last_sale=None
            if findings.last_sale[at] == NONE
            else scenario.date_of(int(findings.last_sale[at])),
            weeks_of_cover=round(float(stock[at] / weekly[at]), 1) if weekly[at] > 1e-3 else None,
            has_ended=bool(findings.has_ended[at]),
        )
        for at in np.flatnonzero(is_dead)
    ]
    return sorted(found, key=lambda each: -each.value)


def markdowns(projection: Projection, stock: Floats) -> list[Markdown]:
    """For each style that ends within a year with stock left, the largest gain first."""
    scenario, model = projection.scenario, projection.model
    products, last_day, periods = scenario.products, projection.last_day, model.data.periods
    is_ending = (
        projection.morning.counted & ~model.findings.has_ended & (last_day >= 0) & (last_day < YEAR_DAYS)
    )
    is_ending &= products.launched * scenario.period_days <= projection.today
    if not is_ending.any():
        return []
    planned = model.factors.price(
        periods, periods + int(last_day[is_ending].max()) // scenario.period_days + 1
    )
    supply = stock + projection.due_between(-1, last_day + 1)
    keys = (label_key(style) or name for style, name in zip(products.style, products.name, strict=True))
    styles = grouped(key if ends else "" for key, ends in zip(keys, is_ending, strict=True))
    found = (_markdown(projection, members, supply[members], planned[:, members]) for members in styles)
    return sorted((each for each in found if each.leftover >= 1), key=lambda each: -each.gain)


def _markdown(projection: Projection, members: Ints, supply: Floats, planned: Floats) -> Markdown:
    """Each size sells its expected demand while it lasts, and what is left fetches its clearance value.

    `planned` is the price that the forecast assumes, as (periods, members). A planned cut that is deeper
    than the markdown takes its place.
    """
    scenario, response = projection.scenario, projection.model.factors.response
    products, today = scenario.products, _todays_price(projection, members)
    edges = np.arange(len(planned) + 1)[:, None] * scenario.period_days
    demand = np.diff(projection.demand(np.minimum(edges, projection.last_day[members] + 1), members), axis=0)
    options = {}
    for percent in _DISCOUNTS.tolist():
        price = np.minimum(planned, today * (1 - percent / 100))
        share = np.divide(price, planned, out=np.ones_like(price), where=price > 0)
        sold = np.minimum(np.cumsum(demand * share ** -response.elasticity[members], axis=0), supply)
        left = supply - sold[-1]
        money = (np.diff(sold, axis=0, prepend=0) * price).sum()
        money += left @ products.cost[members] * scenario.settings.clearance_value
        options[percent] = float(sold[-1].sum()), float(left.sum()), float(money)

    def option(percent: int) -> MarkdownOption:
        sold, left, money = options[percent]
        price = float(today.mean()) * (1 - percent / 100)
        figures = (
            round(price, 2),
            round(sold, 1),
            round(left, 1),
            round(money, 2),
            round(money - options[0][2], 2),
        )
        return MarkdownOption(percent / 100, *figures)

    best = option(max(options, key=lambda percent: round(options[percent][2], 2)))
    return Markdown(
        style=products.style[members[0]] or products.name[members[0]],
        ends=projection.date(projection.last_day[members].max()),
        stock=float(supply.sum()),
        leftover=option(0).leftover,
        discount=best.discount,
        price=best.price,
        gain=best.gain,
        options=[option(percent) for percent in _SHOWN_DISCOUNTS],
        price_response="measured" if response.is_measured[members].all() else "assumed",
        elasticity=round(float(response.elasticity[members].mean()), 2),
    )


def _todays_price(projection: Projection, members: Ints) -> Floats:
    """The regular price, or the last one paid if the product is at clearance or in an unplanned promotion."""
    scenario, model = projection.scenario, projection.model
    findings, regular = model.findings, model.factors.prices.regular[-1, members]
    last_sale = findings.last_sale[members]
    if scenario.prices is None:
        return np.asarray(regular)
    is_recent = last_sale >= max(model.data.periods - model.data.periods_in(_RECENT_PRICE_DAYS), 0)
    is_reduced = (findings.clearance_from[members] != NONE) | (
        is_recent & (findings.last_promotion[members] >= last_sale)
    )
    share = np.divide(
        scenario.prices[last_sale, members], regular, out=np.ones(len(members)), where=regular > 0
    )
    # A size that has not sold lately has the price of the others in its colour.
    colourway = model.data.groups.colourway[members]
    for each in np.unique(colourway):
        own = np.flatnonzero(colourway == each)
        latest = own[last_sale[own].argmax()]
        share[own] = min(share[latest], 1.0) if is_reduced[latest] else 1.0
    return np.asarray(regular * share)

"""Stock that will not sell: what is dead, and the markdown for each style that will not clear by its end."""

import numpy as np

from fashionsim.forecasting.data import NONE, label_key
from fashionsim.history.scenario import Floats, Ints
from fashionsim.ordering.orders import DeadStock, Markdown, MarkdownOption
from fashionsim.ordering.projection import YEAR_DAYS, Projection, grouped

_DISCOUNTS = np.arange(0, 75, 5)
_SHOWN_DISCOUNTS = (0, 20, 30, 50)
"""In percent."""
_RECENT_PRICE_DAYS = 14
_NEGLIGIBLE = 0.5
"""Fewer expected units than this are no demand."""
_LEAST_TRIAL_DAYS = 56
"""A product that has been on sale for less than this is too new to be called dead."""


def find_surplus(
    projection: Projection, stock: Floats, ordered: Floats
) -> tuple[list[DeadStock], list[Markdown]]:
    """No product is in both lists. One that is ending has a markdown, unless it does not sell at all."""
    dead = _dead_stock(projection, stock)
    is_dead = {each.product for each in dead}
    markdowns = [
        each
        for each in _markdowns(projection, stock + ordered * (projection.lands <= projection.last_day))
        if each.options[0].sold >= _NEGLIGIBLE or is_dead.isdisjoint(each.products)
    ]
    marked = {product for each in markdowns for product in each.products}
    return [each for each in dead if each.product not in marked], markdowns


def _dead_stock(projection: Projection, stock: Floats) -> list[DeadStock]:
    """What has ended, or has over a year's stock, most money first."""
    scenario, findings = projection.scenario, projection.model.findings
    products, year = scenario.products, projection.demand(YEAR_DAYS)
    selling_days = np.clip(projection.last_day + 1, 1, YEAR_DAYS)
    weekly = np.where(findings.has_ended, 0.0, 7 * year / selling_days)
    age = projection.today - products.launched * scenario.period_days
    is_new = (age < _LEAST_TRIAL_DAYS) & (products.launched > 0) & ~findings.has_ended
    is_dead = projection.morning.counted & ~is_new & (stock > weekly * YEAR_DAYS / 7)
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


def _markdowns(projection: Projection, stock: Floats) -> list[Markdown]:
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
    price, ending = np.zeros(len(stock)), np.flatnonzero(is_ending)
    keys: list[object] = [None] * len(stock)
    for places in grouped(1 + model.data.groups.colourway[ending]):
        members = ending[places]
        price[members] = _todays_price(projection, members)
        style = label_key(products.style[members[0]]) or products.name[members[0]]
        for at in members:
            keys[at] = style, last_day[members].max(), round(price[members].mean())
    found = (
        _markdown(projection, members, supply[members], price[members], planned[:, members])
        for members in grouped(keys)
    )
    return sorted((each for each in found if each.leftover >= 1), key=lambda each: -each.gain)


def _markdown(
    projection: Projection, members: Ints, supply: Floats, today: Floats, planned: Floats
) -> Markdown:
    """Each size sells its expected demand while it lasts, and what is left fetches its clearance value.

    `today` is today's price, and `planned` the one that the forecast assumes, as (periods, members). A
    planned cut that is deeper than the markdown takes its place.
    """
    scenario, response = projection.scenario, projection.model.factors.response
    products = scenario.products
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
        products=[products.ids[at] for at in members],
        ends=projection.date(projection.last_day[members].max()),
        stock=float(supply.sum()),
        leftover=option(0).leftover,
        discount=best.discount,
        price=best.price,
        sold=best.sold,
        gain=best.gain,
        options=[option(percent) for percent in _SHOWN_DISCOUNTS],
        price_response="measured" if response.is_measured[members].all() else "assumed",
        elasticity=round(float(response.elasticity[members].mean()), 2),
    )


def _todays_price(projection: Projection, members: Ints) -> Floats:
    """A colourway's regular price, less the cut on its latest sale if that is at clearance or unplanned."""
    scenario, model = projection.scenario, projection.model
    findings, regular = model.findings, model.factors.prices.regular[-1]
    latest = members[findings.last_sale[members].argmax()]
    last_sale = findings.last_sale[latest]
    is_recent = last_sale >= max(model.data.periods - model.data.periods_in(_RECENT_PRICE_DAYS), 0)
    is_reduced = findings.clearance_from[latest] != NONE or (
        is_recent and findings.last_promotion[latest] >= last_sale
    )
    if scenario.prices is None or not is_reduced or not regular[latest] > 0:
        return np.asarray(regular[members])
    return np.asarray(regular[members] * min(scenario.prices[last_sale, latest] / regular[latest], 1.0))

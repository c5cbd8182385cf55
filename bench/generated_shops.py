"""Invented shops of all three numeric environments, for training `learned` and for timing.

A seed settles each shop. The weights that ship were trained on these, so keep the order of the random draws.
"""

import csv
import dataclasses
import datetime
import math
import random
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import fashionsim
from fashionsim.core.tasks import DataSplits
from fashionsim.forecasting.data import NEVER, NONE, Plans
from fashionsim.history.scenario import Counts, OneOffs, Products, Scenario, Settings, with_episodes
from fashionsim.importing.retailer import task_from_spreadsheet
from fashionsim.multichannel import scenario as multichannel
from fashionsim.store.loader import load_scenario

FIRST_DATE = datetime.date(2001, 1, 1)


class Groups(NamedTuple):
    """The number of each product's item, category, location and shop."""

    item: np.ndarray
    category: np.ndarray
    location: np.ndarray
    shop: np.ndarray


def log_uniform(rng, low, high, size=None):
    """Draw so that each ratio between `low` and `high` is as likely as any other."""
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def ar1_noise(rng, weeks, count, size, time_constant):
    """Autoregressive series with a standard deviation of `size`, and a `time_constant` in weeks."""
    kept = np.exp(-(weeks[1] - weeks[0]) / time_constant)
    series = rng.standard_normal((len(weeks), count))
    for period in range(1, len(weeks)):
        series[period] = kept * series[period - 1] + np.sqrt(1 - kept**2) * series[period]
    return size * series


def seasonality(rng, weeks, count, size):
    """A yearly wave, a peak of a few weeks, and single weeks that are busy every year."""
    wave = np.cos(2 * np.pi * (weeks[:, None] / 52 + rng.random(count)))
    away = (weeks[:, None] + rng.uniform(0, 52, count)) % 52 - 26
    peak = np.exp(-((away / log_uniform(rng, 1, 6, count)) ** 2)) * rng.exponential(1.5, count)
    holidays = (rng.random((52, count)) < 0.1) * rng.exponential(1.5 * rng.random(), (52, count))
    return size * (wave + peak + holidays[weeks.astype(int) % 52])


def product_effects(rng, weeks, count):
    """The log of each product's own demand: noise, level shifts, a trend, a season and promotions."""
    volatility = log_uniform(rng, 0.15, 1.6) * log_uniform(rng, 0.5, 2, count)

    def sometimes(chance, sizes):
        return sizes * volatility * (rng.random(count) < chance)

    def events(every):
        return rng.random((len(weeks), count)) < (weeks[1] - weeks[0]) / every

    own = ar1_noise(rng, weeks, count, sometimes(0.7, 0.5), log_uniform(rng, 5, 80, count))
    own += ar1_noise(rng, weeks, count, sometimes(0.7, 0.25), log_uniform(rng, 0.5, 3, count))
    own += np.cumsum(events(50) * rng.normal(0, 0.6, own.shape), axis=0) * sometimes(0.5, 1)
    own += np.tanh((weeks[:, None] - rng.uniform(0, weeks[-1], count)) / 40) * sometimes(
        0.4, rng.normal(0, 1.2, count)
    )
    own += seasonality(rng, weeks, count, sometimes(0.2, 0.8))
    promotions = (rng.random((int(weeks[-1]) + 1, count)) < 0.07) * rng.exponential(0.8, (1, count))
    return own + promotions[weeks.astype(int)] * sometimes(rng.random(), 1)


def relative_demand(rng, weeks, groups):
    """Each product's expected sales, as a ratio to its usual sales."""
    count = len(groups.item)
    logs, seasonal = product_effects(rng, weeks, count), log_uniform(rng, 0.03, 0.4)
    for group in groups:
        members = group.max() + 1
        shared = ar1_noise(rng, weeks, members, log_uniform(rng, 0.02, 0.3), log_uniform(rng, 2, 40))
        logs += (shared + seasonality(rng, weeks, members, seasonal * rng.random()))[:, group]
    if weeks[1] < 1:
        week = rng.normal(0, log_uniform(rng, 0.05, 0.4), (7, 1))
        week = week + rng.normal(0, log_uniform(rng, 0.02, 0.3), (7, count))
        logs += week[np.arange(len(weeks)) % 7]
    return np.exp(np.clip(rng.uniform(0.3, 1.3) * (logs - logs.mean(axis=0)), -5, 2.5))


def life_cycles(rng, weeks, count, newcomers, irregular):
    """The recorded launch periods, and the share of its demand that each product has in each period."""
    launched = rng.integers(len(weeks), size=count) * (rng.random(count) < newcomers)
    age = weeks[:, None] - weeks[launched]
    fading = rng.random(count) < rng.choice([0.02, 0.1, 0.4])
    decline = np.maximum(age - rng.uniform(0, weeks[-1], count), 0) / log_uniform(rng, 3, 40, count)
    # Sales often stop for weeks with no word, as when the supplier had none.
    absent = ar1_noise(rng, weeks, count, 1, log_uniform(rng, 3, 30, count)) > rng.choice([1, 1.5, 2.5, 9])
    announced = rng.random(count) < rng.choice([0, 0.6, 1])
    return launched * announced, (age >= 0) * ~(absent & irregular) * np.exp(-decline * fading)


def draw_sales(rng, weeks, groups, weekly_units, newcomers, irregular=True, lift=1):
    """Units sold and launch periods. Only `irregular` sales have unexplained gaps or wholesale baskets."""
    count = len(groups.item)
    launched, alive = life_cycles(rng, weeks, count, newcomers, irregular)
    usual = weekly_units * np.exp(rng.normal(0, rng.uniform(0.4, 1.2), count)) * (weeks[1] - weeks[0])
    expected = usual * relative_demand(rng, weeks, groups) * alive * lift
    expected *= np.exp(rng.normal(0, log_uniform(rng, 0.03, 0.35), expected.shape))
    wholesale = rng.random() < 0.2 and irregular
    extras = (
        log_uniform(rng, 0.3, 1.5) * weekly_units**0.7
        if wholesale
        else log_uniform(rng, 0.05, 2 + weekly_units**0.5)
    )
    basket_size = 1 + extras * log_uniform(rng, 0.4, 2.5, count)
    baskets = rng.poisson(expected / basket_size)
    tail = np.minimum(np.sqrt(np.log(basket_size)) * rng.uniform(0.5, 1), 1.6) / np.sqrt(
        np.maximum(baskets, 1)
    )
    extra = rng.poisson(baskets * (basket_size - 1) * np.exp(rng.normal(-(tail**2) / 2, tail)))
    return (baskets + extra).astype(float), launched


def draw_groups(rng, count):
    locations = rng.choice([1, 1, 1, 2, 4, 8])
    item = np.arange(count) // locations
    category = rng.integers(rng.integers(1, 9), size=count)[item]
    return Groups(item, category, np.arange(count) % locations, np.zeros(count, int))


def buying_terms(rng, sales, settings, grocer=False):
    """Draw prices, costs, lead times, packs and shelf lives."""
    count, days, pace = sales.shape[1], settings.period_days, sales.mean(axis=0)
    # Cheap things sell more, so that no one product is the shop.
    price = 10 * np.exp(rng.normal(0, 0.4, count)) / np.maximum(pace / pace.mean(), 0.1) ** 0.7
    cost = price * np.clip(rng.uniform(0.3, 0.8) + rng.normal(0, 0.07, count), 0.1, 0.92)
    fresh = rng.random(count) < (rng.choice([0, 0, 0.5, 0.9]) if days == 1 else rng.choice([0, 0, 0, 0.4]))
    fresh |= grocer & (rng.random(count) < 0.7)
    usual_lead = log_uniform(rng, 1, 4 if grocer else 30) if days == 1 else rng.uniform(-0.5, 6)
    lead = np.round(np.maximum(usual_lead, 0) * log_uniform(rng, 0.6, 1.6, 4))[rng.integers(4, size=count)]
    life = np.maximum(np.round(log_uniform(rng, 2, 30, count)), settings.order_every + 1) * fresh
    lead = np.where(fresh, np.minimum(lead, rng.integers(1, 4, count)), lead)
    costly_storage = rng.random() < (0.15 if days == 1 else 0.6) and not grocer
    if costly_storage:
        holding = (price - cost) * log_uniform(rng, 0.03, 1.2) * days / 7
    else:
        holding = cost * log_uniform(rng, 0.12, 0.8) * days / 365
    cases = np.array([1, 3, 6, 12, 24, 48])
    sold_within = pace * np.where(fresh, life / 2, log_uniform(rng, 3, 30) / days) * (rng.random() < 0.5)
    pack = cases[np.maximum(np.searchsorted(cases, sold_within) - 1, 0)].astype(float)
    waiting = holding * log_uniform(rng, 3, 100) if rng.random() < 0.06 else np.full(count, np.nan)
    return {
        "price": price,
        "cost": cost,
        "lead_time": lead.astype(int),
        "holding_cost": holding,
        "shortage_cost": (price - cost) * rng.random() * (rng.random() < 0.15),
        "backorder_cost": waiting,
        "pack": pack,
        "minimum": pack * rng.integers(4) * (rng.random() < 0.1) * ~fresh,
        "shelf_life": life.astype(int),
    }


def history_scenario(name, sales, launched, groups, terms, settings, empty_on=()):
    """Build a history from arrays. An episode that starts on a day in `empty_on` has no stock.

    `terms` are columns of `Products`.
    """
    count, none = sales.shape[1], np.zeros(0, int)
    blank = np.full(count, np.nan)
    columns = dict(
        ids=tuple(map(str, range(count))),
        name=tuple(map(str, groups.item)),
        category=tuple(map(str, groups.category)),
        location=tuple(map(str, groups.location)),
        supplier=("",) * count,
        **dict.fromkeys(("style", "size", "colour"), ("",) * count),
        launched=launched,
        ends=np.full(count, NEVER),
        ends_assumed=np.zeros(count, bool),
        like=np.full(count, -1),
        like_style=np.zeros(count, bool),
        reorder_point=blank,
        order_up_to=blank,
        cost_assumed=np.zeros(count, bool),
        price_assumed=np.zeros(count, bool),
        style_minimum=np.zeros(count),
    )
    products = Products(**columns | terms)
    days = np.array(empty_on, int)
    counts = Counts(days, 0 * days, 0.0 * days, np.zeros(len(days), bool), 0 * days)
    records = (sales, sales, None, None, counts, OneOffs(none, none, np.zeros(0)))
    return with_episodes(Scenario(name, settings, FIRST_DATE, products, *records, 0, range(0), 0))


def draw_promotions(rng, weeks, groups, chance):
    """Each product's discount in each period. Spells last whole weeks, and an item's locations share them."""
    shape = int(weeks[-1]) + 1, groups.item.max() + 1
    begins = rng.random(shape) < chance * rng.exponential(1, shape[1]).clip(max=2)
    depth = begins * rng.choice([0.1, 0.15, 0.2, 0.25, 0.3, 0.4], shape)
    depth[1:] = np.maximum(depth[1:], depth[:-1] * (rng.random(depth[1:].shape) < 0.3))
    return depth[weeks.astype(int)][:, groups.item]


def price_response(rng, discount):
    """The lift that the discounts bring. No two promotions do equally well."""
    elasticity = rng.uniform(1, 4) * log_uniform(rng, 0.6, 1.6, discount.shape[1])
    return (1 - discount) ** -(elasticity * log_uniform(rng, 0.75, 1.3, (len(discount), 1)))


def with_prices(scenario, discount, planned):
    """Add the prices that were charged, and a row of plans for each cell of `planned` that is not 0."""
    period, product = np.nonzero(planned)
    days, blank = scenario.period_days, np.full(len(period), np.nan)
    plans = Plans(
        first_day=period * days,
        last_day=period * days + days - 1,
        scope=product,
        price=blank,
        discount=planned[period, product],
        lift=blank,
        event=np.full(len(period), NONE),
        scopes=list(np.arange(discount.shape[1])[:, None]),
    )
    return dataclasses.replace(scenario, prices=scenario.products.price * (1 - discount), plans=plans)


def general_shop(seed, count=32):
    """A daily or weekly history with all its terms drawn. Half of these have promotions, planned or not."""
    rng = np.random.default_rng(seed)
    daily, risky = rng.random() < 0.55, rng.random() < 0.25
    settings = Settings(
        period="day" if daily else "week",
        order_every=int(rng.choice([1, 1, 1, 2, 3, 7, 7, 14] if daily else [1, 1, 1, 1, 2, 4])),
        lead_spread=int(rng.integers(3)) * risky,
        reliability=rng.uniform(0.5, 1) if risky else 1,
        sees_lost_orders=bool(rng.random() < 0.5),
        sees_lost_sales=bool(rng.random() < (0.15 if daily else 0.5)),
        salvage_fraction=rng.uniform(0.2, 1) if rng.random() < 0.15 else 1,
        horizon=None if daily else 26,
    )
    weeks = np.arange(0, rng.choice([26, 52, 110] if daily else [60, 110, 170]), settings.period_days / 7)
    groups = draw_groups(rng, count)
    weekly_units, newcomers = log_uniform(rng, 1, 150 if daily else 400), rng.choice([0.03, 0.15, 0.4])
    discount = draw_promotions(rng, weeks, groups, rng.choice([0, 0, 0, 0.03, 0.1, 0.2]))
    sales, launched = draw_sales(
        rng, weeks, groups, weekly_units, newcomers, lift=price_response(rng, discount)
    )
    terms, empty_on = buying_terms(rng, sales, settings), settings.period_days * np.arange(len(weeks))
    scenario = history_scenario(
        f"generated-{seed}", sales, launched, groups, terms, settings, empty_on[seed % 6 :: 6]
    )
    return with_prices(scenario, discount, discount * (rng.random() < 0.4)) if discount.any() else scenario


def grocery_shop(seed, count=32):
    """Daily orders of mostly fresh goods, whose sales drift little but for promotions that no plan has."""
    rng = np.random.default_rng(seed)
    settings = Settings(reliability=rng.choice([1, 1, 0.9]), salvage_fraction=rng.choice([1, 1, 0.5]))
    weeks, groups = np.arange(0, rng.choice([30, 52]), 1 / 7), draw_groups(rng, count)
    discount = draw_promotions(rng, weeks, groups, rng.uniform(0.03, 0.2))
    usual = log_uniform(rng, 1, 8) * np.exp(rng.normal(0, 0.6, count))
    expected = usual * relative_demand(rng, weeks, groups) ** 0.5 * price_response(rng, discount) ** 0.7
    basket_size = 1 + log_uniform(rng, 0.05, 1.5, count)
    sales = rng.negative_binomial(expected / (basket_size - 1), 1 / basket_size).astype(float)
    terms, launched = buying_terms(rng, sales, settings, grocer=True), np.zeros(count, int)
    scenario = history_scenario(f"generated-{seed}", sales, launched, groups, terms, settings)
    return with_prices(scenario, discount, 0 * discount)


def steady_shop(seed, count=32):
    """Poisson sales that never drift. In most of these shops a lost sale costs a few periods' holding."""
    rng = np.random.default_rng(seed)
    daily, dear = rng.random() < 0.7, rng.random() < 0.7
    settings = Settings(
        period="day" if daily else "week",
        order_every=int(rng.choice([1, 1, 1, 2] if dear or not daily else [1, 7, 7, 14])),
        sees_lost_sales=bool(rng.random() < 0.6),
        horizon=None if daily else 39,
    )
    periods = int(rng.choice([200, 400, 800] if daily else [110, 170]))
    sales = rng.poisson(log_uniform(rng, 1, 30) * log_uniform(rng, 0.5, 2, count), (periods, count))
    terms = buying_terms(rng, sales, settings)
    if dear:
        margin, ones = terms["price"] - terms["cost"], np.ones(count)
        terms |= {"holding_cost": margin / log_uniform(rng, 1.5, 40, count), "shortage_cost": 0 * ones}
        terms |= {"lead_time": rng.integers(0, 8, count), "shelf_life": np.zeros(count, int)}
        terms |= {"pack": ones, "minimum": 0 * ones}
        if rng.random() < 0.5:  # as in a textbook, where only the penalty counts
            terms |= {"price": 0 * ones, "cost": 0 * ones, "shortage_cost": margin}
    launched = np.zeros(count, int)
    return history_scenario(
        f"generated-{seed}", sales.astype(float), launched, draw_groups(rng, count), terms, settings
    )


def fashion_shop(seed, styles=16, sizes=3):
    """Core lines, seasonal lines and drops that fade, are marked down and end, all bought far ahead."""
    rng = np.random.default_rng(seed)
    days, cycle_weeks = int(rng.choice([1, 7, 7])), int(rng.choice([1, 2, 4, 4, 8]))
    week = 7 // days
    weeks, count = np.arange(0, rng.choice([130, 170]), days / 7), styles * sizes
    style, kind = np.arange(count) // sizes, rng.choice(3, styles, p=[0.3, 0.25, 0.45])
    is_drop, life = kind == 2, rng.uniform(18, 40)
    born = np.sort(rng.uniform(0, weeks[-1] - 10, styles)).round() * is_drop
    age = weeks[:, None] - born

    wave = np.cos(2 * np.pi * (weeks[:, None] / 52.18 + rng.random(styles)))
    season = np.maximum(wave + rng.uniform(0, 1.2, styles), 0.01)
    fading = (age >= 0) * (age < life) * np.exp(-age.clip(0) / rng.uniform(12, 60))
    shape = np.select([kind == 1, is_drop], [season, 1.5 * fading], 1.0)
    shape *= np.exp(ar1_noise(rng, weeks, styles, log_uniform(rng, 0.03, 0.3), 20))
    markdown = is_drop * np.select([age >= 0.87 * life, age >= 0.75 * life], [0.5, 0.3], 0) * (age < life)
    sale = np.isin(weeks.astype(int) % 52, rng.integers(52, size=2))[:, None] * np.full(count, 0.25)
    discount = np.maximum(markdown[:, style], sale)
    usual = log_uniform(rng, 3, 60) * log_uniform(rng, 0.5, 2, styles)[style] * rng.uniform(0.1, 0.6, count)
    price, drops = log_uniform(rng, 30, 200, styles)[style], np.flatnonzero(is_drop)
    cost, like = price * rng.uniform(0.3, 0.55), np.full(styles, NONE)
    for drop in drops:
        earlier = drops[born[drops] + life < born[drop] - 10]
        like[drop] = earlier[-1] if len(earlier) and rng.random() < 0.6 else NONE
        if like[drop] != NONE:
            usual[style == drop] = usual[style == like[drop]] * rng.lognormal(0, 0.25)
    sales = rng.poisson(usual / week * shape[:, style] * price_response(rng, discount) ** 0.6)

    lead_weeks, none = rng.uniform(3, 15) * rng.choice([0.7, 1, 1.3], styles), np.zeros(count)
    terms = {
        "style": tuple(map(str, style)),
        "ends": np.where(is_drop, np.ceil((born + life) * week).astype(int) - 1, NEVER)[style],
        "ends_assumed": is_drop[style] & (rng.random() < 0.4),
        "like": np.where(like[style] == NONE, NONE, like[style] * sizes + np.arange(count) % sizes),
        "price": price,
        "cost": cost,
        "lead_time": (lead_weeks * week).round().astype(int)[style],
        "holding_cost": cost * log_uniform(rng, 0.2, 0.8) * days / 365,
        "backorder_cost": none + np.nan,
        "pack": none + rng.choice([1, 1, 3]),
        "shelf_life": np.zeros(count, int),
        **dict.fromkeys(("shortage_cost", "minimum"), none),
    }
    settings = Settings(
        period="day" if days == 1 else "week", order_every=cycle_weeks * week, horizon=44 * week
    )
    groups = Groups(style, kind[style], 0 * style, 0 * style)
    launched = (born * week).astype(int)[style]
    scenario = history_scenario(f"generated-{seed}", sales.astype(float), launched, groups, terms, settings)
    return with_prices(scenario, discount, sale * (discount == sale) * (rng.random() < 0.7))


def shop(seed):
    """Every eight seeds give a steady shop, a fashion shop, a grocery and five general shops."""
    return {0: steady_shop, 1: fashion_shop, 2: grocery_shop}.get(seed % 8, general_shop)(seed)


def splits(seed):
    """Validation plays the training dates on other seeds, as one short replay of each shop is noisy."""
    scenario = shop(seed)
    return DataSplits(scenario, scenario, None)


def market_store(seed):
    """A boutique or a grocer under the market rules. Three in four have their settings redrawn as well."""
    draw = random.Random(seed).random  # the one method whose sequence Python promises to keep

    def draw_ratio(low, high):
        return low * (high / low) ** draw()

    def pick(*choices):
        return choices[int(draw() * len(choices))]

    if seed % 4 == 0:
        return fashionsim.vary("fashion-v0", seed)
    grocer, commit = seed % 4 == 1, pick(2, 3, 3, 5, 7)
    social = {
        "retention": 1 - draw_ratio(0.06, 0.2),
        "viral_rate": draw_ratio(0.004, 0.03),
        "word_of_mouth": draw_ratio(0.002, 0.02) / (10 if grocer else 1),
        "life_floor": draw_ratio(0.15, 0.7),
        "life_width": draw_ratio(15, 60),
        "lag_days": pick(3, 6, 9, 14),
        "elasticity": draw_ratio(0.3, 0.8),
        "posts_per_day": draw_ratio(5, 80),
        "campaign_lift": draw_ratio(2, 6),
        "campaign_half_budget": draw_ratio(10_000, 60_000) / (15 if grocer else 1),
    }
    shop = load_scenario(
        fashionsim.vary("kirana" if grocer else "fashion-v0", seed),
        rules="market",
        reward="profit",
        commit_days=commit,
        lookahead_days=commit,
        horizon_days=commit * round(draw_ratio(24, 120) / commit),
        margin_weight=draw_ratio(2, 3) if grocer else draw_ratio(1, 1.3),
        walk_away_score=draw_ratio(50, 800) if grocer else draw_ratio(500, 2_000),
        salvage_fraction=pick(0.5, 0.8, 1.0) if grocer else pick(0.0, 0.3, 0.6),
        social=social if draw() < (0.25 if grocer else 0.75) else None,
    )
    figures = {
        "bank_balance_inr": round(shop.store.bank_balance_inr * draw_ratio(0.7, 2)),
        "current_daily_expense_inr": round(shop.store.current_daily_expense_inr * draw_ratio(0.4, 1)),
    }
    return shop.model_copy(update={"store": shop.store.model_copy(update=figures)})


def _write_table(folder: Path, name: str, header: str, rows: list[list[object]]) -> None:
    with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(), *rows])


def write_store(folder: Path, products: int = 100, seed: int = 0) -> Path:
    """Write a store of any size. Three products in ten are stocked, and cash, costs and capacity scale."""
    rng, scale = random.Random(seed), products / 100
    folder.mkdir(parents=True, exist_ok=True)
    market, stock = [], []
    for i in range(products):
        name, cost, demand = f"Item {i}", rng.randint(15, 160), rng.randint(55, 98)
        offers = [
            value
            for factor, slowest in ((0.95, 4), (1.0, 4), (1.04, 6), (0.98, 5))
            for value in (round(cost * factor), rng.randint(1, slowest))
        ]
        market.append([name, f"Category {i % 10}", "pack", demand, *offers])
        if i % 10 < 3:
            quantity = rng.randint(40, 140)
            stock.append([name, "pack", cost, math.ceil(cost * 1.14), demand, quantity, cost * quantity])
    _write_table(
        folder,
        "store_state",
        "day current_daily_expense_inr bank_balance_inr customer_satisfaction"
        " order_processing_capacity cumulative_profit_inr",
        [[1, round(3000 * scale), round(120000 * scale), 70, round(500 * scale), 0]],
    )
    _write_table(
        folder,
        "stock",
        "product_name unit buying_price_inr selling_price_inr demand_score quantity_on_hand stock_value_inr",
        stock,
    )
    sellers = " ".join(f"seller_{s}_price_inr seller_{s}_etd_days" for s in "abcd")
    _write_table(folder, "market_offers", f"product_name category unit demand_score {sellers}", market)
    _write_table(
        folder,
        "seller_profiles",
        "seller_name timeline_behavior reliability_note default_etd_days",
        [
            ["Seller A", "overcommits", "Often late", 2],
            ["Seller B", "strict", "On the day", 3],
            ["Seller C", "undercommits", "Often early", 4],
            ["Seller D", "variable", "Either way", 3],
        ],
    )
    _write_table(
        folder,
        "pending_orders",
        "order_id product_name quantity seller_name buy_price_inr days_remaining status created_day",
        [],
    )
    _write_table(
        folder,
        "marketing_actions",
        "action_id description customer_satisfaction_delta cost_inr recurring_cost_inr"
        " order_processing_capacity_delta",
        [
            [
                i,
                f"Upgrade {i}",
                rng.randint(0, 6),
                rng.randint(1, 20) * 500,
                rng.randint(0, 6) * 50,
                rng.randint(0, 5) * 10,
            ]
            for i in range(1, 16)
        ],
    )
    return folder


def redrawn_retailer(task, seed):
    """A multi-channel task with new terms, customers and price bounds, which `vary` would keep."""
    keys, rng = fashionsim.vary(task, seed).model_dump(), random.Random(f"{task} {seed}")
    volume, one_segment, tight = rng.choice((0.25, 1, 1, 4, 16)), rng.random() < 0.4, rng.random() < 0.5
    for product in keys["products"]:
        for key in ("stock", "max_inventory"):
            product[key] = round(product[key] * volume)
        product["max_inventory"] *= rng.choice((1, 3))
        product["demand_budget"] *= volume
        product["demand_luxury"] *= 0 if one_segment else volume
        product["elasticity"] *= rng.uniform(0.6, 1.5)
        product["holding_cost"] *= rng.choice((0.05, 0.3, 1))
        product["cost"] *= rng.uniform(0.6, 1.1)
        product["promotion_scale"] *= volume * rng.choice((0.5, 1, 3, 6))
        if one_segment:
            product["price_luxury"] = product["price_budget"]
        if tight:
            product["max_price"] = product["price_luxury"] * rng.uniform(1, 1.3)
    if rng.random() < 0.5:
        keys |= {"reliability": 1, "lead_spread": 0, "disruption_rate": 0}
    keys |= {
        "horizon": rng.choice((keys["horizon"], 45, 90)),
        "cash": keys["cash"] * volume * rng.choice((0.5, 1, 3)),
        "cash_floor": keys["cash_floor"] * volume,
        "bundle": rng.random() < 0.7,
        "stock_at_cost": rng.random() < 0.5,
        "order_fee": volume * rng.choice((0, 0, 2, 10)),
        "stockout_penalty": rng.choice((0, 2)),
    }
    return multichannel.Scenario(**keys)


def listed_retailer(seed):
    """The multi-channel task that `fashionsim new --from` makes of an invented product list."""
    rng, lines = random.Random(seed), ["name,cost,price,stock,daily sales,lead time,elasticity"]
    for number in range(rng.choice((1, 3, 8, 16))):
        price, sales = rng.uniform(50, 150), 10 ** rng.uniform(-1.3, 2.3)
        cost, stock = price * rng.uniform(0.35, 0.85), int(sales * rng.choice((0, 3, 10, 30, 100)))
        lead, elasticity = rng.choice((1, 2, 3, 7, 14, 28)), rng.choice((0.8, 1.5, 1.5, 1.5, 2, 3))
        lines.append(f"P{number},{cost:.2f},{price:.2f},{stock},{sales:.2f},{lead},{elasticity}")
    with tempfile.TemporaryDirectory() as folder:
        source, task = Path(folder, "products.csv"), Path(folder, f"listed-{seed}.toml")
        source.write_text("\n".join(lines))
        task_from_spreadsheet(source, task)
        return multichannel.load_scenario(task)

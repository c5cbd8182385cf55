"""Invented sales histories, of as many kinds as real shops come in. A seed settles each."""

import datetime
from typing import NamedTuple

import numpy as np

from fashionsim.core.tasks import syllabus
from fashionsim.history.scenario import Counts, OneOffs, Products, Scenario, Settings, with_episodes

FIRST_DATE = datetime.date(2001, 1, 1)


class Range(NamedTuple):
    """Each product's groups, by number."""

    item: np.ndarray
    category: np.ndarray
    location: np.ndarray
    shop: np.ndarray


def between(luck, low, high, size=None):
    """Each ratio is as likely as any other."""
    return np.exp(luck.uniform(np.log(low), np.log(high), size))


def drift(luck, weeks, count, size, memory):
    """Series of about `size` that forget in `memory` weeks."""
    kept = np.exp(-(weeks[1] - weeks[0]) / memory)
    series = luck.standard_normal((len(weeks), count))
    for period in range(1, len(weeks)):
        series[period] = kept * series[period - 1] + np.sqrt(1 - kept**2) * series[period]
    return size * series


def yearly(luck, weeks, count, size):
    """A swell, a peak of a few weeks, and single weeks that are busy every year."""
    swell = np.cos(2 * np.pi * (weeks[:, None] / 52 + luck.random(count)))
    away = (weeks[:, None] + luck.uniform(0, 52, count)) % 52 - 26
    peak = np.exp(-((away / between(luck, 1, 6, count)) ** 2)) * luck.exponential(1.5, count)
    holidays = (luck.random((52, count)) < 0.1) * luck.exponential(1.5 * luck.random(), (52, count))
    return size * (swell + peak + holidays[weeks.astype(int) % 52])


def fortunes(luck, weeks, count):
    """What befalls one product, as the log of a ratio. `restless` shops see more of it."""
    restless = between(luck, 0.15, 1.6) * between(luck, 0.5, 2, count)

    def sometimes(chance, sizes):
        return sizes * restless * (luck.random(count) < chance)

    def events(every):
        return luck.random((len(weeks), count)) < (weeks[1] - weeks[0]) / every

    own = drift(luck, weeks, count, sometimes(0.7, 0.5), between(luck, 5, 80, count))
    own += drift(luck, weeks, count, sometimes(0.7, 0.25), between(luck, 0.5, 3, count))
    own += np.cumsum(events(50) * luck.normal(0, 0.6, own.shape), axis=0) * sometimes(0.5, 1)
    own += np.tanh((weeks[:, None] - luck.uniform(0, weeks[-1], count)) / 40) * sometimes(
        0.4, luck.normal(0, 1.2, count)
    )
    own += yearly(luck, weeks, count, sometimes(0.2, 0.8))
    offers = (luck.random((int(weeks[-1]) + 1, count)) < 0.07) * luck.exponential(0.8, (1, count))
    return own + offers[weeks.astype(int)] * sometimes(luck.random(), 1)


def rates(luck, weeks, groups):
    """Each product's expected sales, as a ratio to its usual."""
    count = len(groups.item)
    logs, seasonal = fortunes(luck, weeks, count), between(luck, 0.03, 0.4)
    for group in groups:
        members = group.max() + 1
        shared = drift(luck, weeks, members, between(luck, 0.02, 0.3), between(luck, 2, 40))
        logs += (shared + yearly(luck, weeks, members, seasonal * luck.random()))[:, group]
    if weeks[1] < 1:
        week = luck.normal(0, between(luck, 0.05, 0.4), (7, 1))
        week = week + luck.normal(0, between(luck, 0.02, 0.3), (7, count))
        logs += week[np.arange(len(weeks)) % 7]
    return np.exp(np.clip(luck.uniform(0.3, 1.3) * (logs - logs.mean(axis=0)), -5, 2.5))


def lives(luck, weeks, count, newcomers, rough):
    """The launches that the shop has noted, and the share of its sales that each product's life leaves it."""
    launched = luck.integers(len(weeks), size=count) * (luck.random(count) < newcomers)
    age = weeks[:, None] - weeks[launched]
    fading = luck.random(count) < luck.choice([0.02, 0.1, 0.4])
    decline = np.maximum(age - luck.uniform(0, weeks[-1], count), 0) / between(luck, 3, 40, count)
    # Sales often stop for weeks with no word, as when the supplier had none.
    absent = drift(luck, weeks, count, 1, between(luck, 3, 30, count)) > luck.choice([1, 1.5, 2.5, 9])
    announced = luck.random(count) < luck.choice([0, 0.6, 1])
    return launched * announced, (age >= 0) * ~(absent & rough) * np.exp(-decline * fading)


def sales_of(luck, weeks, groups, weekly_units, newcomers, rough=True):
    """Units, and launches. Only a `rough` trade has unexplained gaps, or customers who buy by the crate."""
    count = len(groups.item)
    launched, alive = lives(luck, weeks, count, newcomers, rough)
    usual = weekly_units * np.exp(luck.normal(0, luck.uniform(0.4, 1.2), count)) * (weeks[1] - weeks[0])
    expected = usual * rates(luck, weeks, groups) * alive
    expected *= np.exp(luck.normal(0, between(luck, 0.03, 0.35), expected.shape))
    wholesale = luck.random() < 0.2 and rough
    extras = (
        between(luck, 0.3, 1.5) * weekly_units**0.7
        if wholesale
        else between(luck, 0.05, 2 + weekly_units**0.5)
    )
    lump = 1 + extras * between(luck, 0.4, 2.5, count)
    baskets = luck.poisson(expected / lump)
    tail = np.minimum(np.sqrt(np.log(lump)) * luck.uniform(0.5, 1), 1.6) / np.sqrt(np.maximum(baskets, 1))
    extra = luck.poisson(baskets * (lump - 1) * np.exp(luck.normal(-(tail**2) / 2, tail)))
    return (baskets + extra).astype(float), launched


def range_of(luck, count):
    locations = luck.choice([1, 1, 1, 2, 4, 8])
    item = np.arange(count) // locations
    category = luck.integers(luck.integers(1, 9), size=count)[item]
    return Range(item, category, np.arange(count) % locations, np.zeros(count, int))


def buying_terms(luck, sales, settings):
    """Prices, costs, lead times, packs and shelf lives."""
    count, days, pace = sales.shape[1], settings.period_days, sales.mean(axis=0)
    # Cheap things sell more, so that no one product is the shop.
    price = 10 * np.exp(luck.normal(0, 0.4, count)) / np.maximum(pace / pace.mean(), 0.1) ** 0.7
    cost = price * np.clip(luck.uniform(0.3, 0.8) + luck.normal(0, 0.07, count), 0.1, 0.92)
    fresh = luck.random(count) < (luck.choice([0, 0, 0.5, 0.9]) if days == 1 else luck.choice([0, 0, 0, 0.4]))
    usual_lead = between(luck, 1, 30) if days == 1 else luck.uniform(-0.5, 6)
    lead = np.round(np.maximum(usual_lead, 0) * between(luck, 0.6, 1.6, 4))[luck.integers(4, size=count)]
    life = np.maximum(np.round(between(luck, 2, 30, count)), settings.order_every + 1) * fresh
    lead = np.where(fresh, np.minimum(lead, luck.integers(1, 4, count)), lead)
    dear_storage = luck.random() < (0.15 if days == 1 else 0.6)
    if dear_storage:
        holding = (price - cost) * between(luck, 0.03, 1.2) * days / 7
    else:
        holding = cost * between(luck, 0.12, 0.8) * days / 365
    cases = np.array([1, 3, 6, 12, 24, 48])
    sold_within = pace * np.where(fresh, life / 2, between(luck, 3, 30) / days) * (luck.random() < 0.5)
    pack = cases[np.maximum(np.searchsorted(cases, sold_within) - 1, 0)].astype(float)
    waiting = holding * between(luck, 3, 100) if luck.random() < 0.06 else np.full(count, np.nan)
    return {
        "price": price,
        "cost": cost,
        "lead_time": lead.astype(int),
        "holding_cost": holding,
        "shortage_cost": (price - cost) * luck.random() * (luck.random() < 0.15),
        "backorder_cost": waiting,
        "pack": pack,
        "minimum": pack * luck.integers(4) * (luck.random() < 0.1) * ~fresh,
        "shelf_life": life.astype(int),
    }


def history(name, sales, launched, groups, terms, settings, empty_on=()):
    """An episode that starts on a day in `empty_on` has no stock."""
    count, none = sales.shape[1], np.zeros(0, int)
    blank = np.full(count, np.nan)
    products = Products(
        ids=tuple(map(str, range(count))),
        name=tuple(map(str, groups.item)),
        category=tuple(map(str, groups.category)),
        location=tuple(map(str, groups.location)),
        supplier=("",) * count,
        launched=launched,
        like=np.full(count, -1),
        reorder_point=blank,
        order_up_to=blank,
        cost_assumed=np.zeros(count, bool),
        **terms,
    )
    days = np.array(empty_on, int)
    counts = Counts(days, 0 * days, 0.0 * days, np.zeros(len(days), bool), 0 * days)
    records = (sales, sales, None, None, counts, OneOffs(none, none, np.zeros(0)))
    return with_episodes(Scenario(name, settings, FIRST_DATE, products, *records, 0, range(0), 0))


def shop(seed, count=32):
    luck = np.random.default_rng(seed)
    daily, risky = luck.random() < 0.6, luck.random() < 0.2
    settings = Settings(
        period="day" if daily else "week",
        order_every=int(luck.choice([1, 1, 1, 2, 3, 7, 7, 14] if daily else [1, 1, 1, 1, 2, 4])),
        lead_spread=int(luck.integers(3)) * risky,
        reliability=luck.uniform(0.7, 1) if risky else 1,
        sees_lost_orders=bool(luck.random() < 0.5),
        sees_lost_sales=bool(luck.random() < (0.15 if daily else 0.5)),
        salvage_fraction=luck.uniform(0.2, 1) if luck.random() < 0.1 else 1,
        horizon=None if daily else 26,
    )
    weeks = np.arange(0, luck.choice([26, 52, 110] if daily else [60, 110, 170]), settings.period_days / 7)
    groups = range_of(luck, count)
    weekly_units, newcomers = between(luck, 1, 150 if daily else 400), luck.choice([0.03, 0.15, 0.4])
    sales, launched = sales_of(luck, weeks, groups, weekly_units, newcomers)
    terms, empty_on = buying_terms(luck, sales, settings), settings.period_days * np.arange(len(weeks))
    return history(f"generated-{seed}", sales, launched, groups, terms, settings, empty_on[seed % 6 :: 6])


def undated(scenario):
    """Its whole syllabus. The dates are invented, so a policy must not record them as seen."""
    return syllabus(scenario, all_dates=True)._replace(dates=())

"""Histories for the tests, as the rows of their files, and two ways to play one."""

import tempfile
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from hypothesis import settings as profile
from hypothesis import strategies as st

import fashionsim
from bench.public_shops import write_folder
from tests.reference.history import Episode, History, draw_start
from tests.reference.history_bound import bound

FIRST = date(2023, 12, 6)  # a Wednesday, shortly before a leap year
BUNDLED = Path(__file__).parents[2] / "data"
seeds = st.integers(0, 2**40)
# Each example writes a folder and loads it, so these tests take half as many as the profile gives.
fewer = profile(max_examples=profile().max_examples // 2)


def day(number):
    return FIRST + timedelta(int(number))


@contextmanager
def on_disk(shop):
    with tempfile.TemporaryDirectory() as folder:
        yield write_folder(folder, **shop)


def any_product(rng, number, count, days, periods):
    """Each optional column is blank in some rows."""
    cost = rng.choice([0, 1, 2.5, 7.3], p=[0.1, 0.3, 0.3, 0.3])
    point = rng.choice([0, 2, 6.5, 15])
    optional = {
        "name": (0.3, f"item {rng.integers(3)}"),
        "category": (0.9, f"aisle {rng.integers(3)}"),
        "location": (0.3, f"branch {rng.integers(2)}"),
        "supplier": (0.5, rng.choice(["near", "far"])),
        "lead_time": (0.7, rng.choice([0, 1, 2, 3, 5, 9, 17]) * rng.choice([1, days])),
        "holding_cost": (0.6, rng.choice([0, 0.01, 0.3, 2])),
        "shortage_cost": (0.4, rng.choice([0.5, 4])),
        "backorder_cost": (0.25, rng.choice([0, 0.1, 3])),
        "pack": (0.6, rng.choice([0.25, 0.1, 1, 6, 12])),
        "minimum": (0.3, rng.choice([0.5, 5, 20])),
        "shelf_life": (0.5, rng.choice([1, 2, 3, 5, 9, 30]) * rng.choice([1, days])),
        "launched": (0.3 * (number > 0), day(rng.integers(periods * days + 10))),
        "like": (0.3 * (count > 1), f"p{(number + rng.integers(1, max(count, 2))) % count}"),
    }
    row = {name: value for name, (chance, value) in optional.items() if rng.random() < chance}
    if number and cost == 2.5:
        ends = max(day((periods - 3 - number) * days), row.get("launched", FIRST))
        row |= {"ends": ends, "ends_assumed": point == 2}
    if number == 0 or rng.random() < 0.7:
        row |= {"reorder_point": point, "order_up_to": point + rng.choice([1, 4.5, 20])}
    return {"product": f"p{number}", "price": rng.choice([0, 2, 4, 9.99, 12]), "cost": cost, **row}


def any_sales(rng, products, days, periods, columns=(), fractional=False):
    """A row on any day of a period, or none. Rows on the first and last dates fix the calendar."""
    rows = [{"date": day(end), "product": "p0", "units": 0} for end in (0, periods * days - 1)]
    for product in products:
        level = rng.choice([0.2, 2, 8, 30])
        for period in range(periods):
            when = day(period * days + rng.integers(days))
            units = rng.poisson(level) * (round(rng.uniform(0.2, 1.5), 2) if fractional else 1)
            row = {"date": when, "product": product["product"], "units": round(units, 2)}
            if when < product.get("launched", FIRST):
                continue
            if "price" in columns and rng.random() < 0.5:
                row["price"] = round(product["price"] * rng.uniform(0.3, 1.5), 2)
            if "one_off" in columns and rng.random() < 0.05:
                rows.append(row | {"units": 500, "one_off": "true"})
            if "in_stock" in columns and 0 < period < periods - 1 and rng.random() < 0.15:
                if days > 1 and units < 2:
                    row.pop("price", None)  # no rule says which day prices a week without a sale
                rows.append(row | {"units": units // 2, "in_stock": "false"})
            elif units:
                rows.append(row)
    return rows


def any_counts(rng, products, days, periods):
    rows = []
    for when in (period * days for period in periods):
        for product in products:
            count = {"date": day(when), "product": product["product"]}
            if product is products[0] or rng.random() < 0.7:
                rows.append(count | {"units": rng.choice([0, 3, 12.5, 200])})
            for wait in rng.choice(20 * days, rng.integers(3), replace=False):
                rows.append(count | {"units": rng.choice([1, 7.5, 60]), "due": day(when + wait - 2)})
    return rows


def random_shop(
    seed, count=3, periods=40, played=15, columns=(), fractional=False, counted=False, **settings
):
    rng, days = np.random.default_rng(seed), 7 if settings.get("period") == "week" else 1
    products = [any_product(rng, number, count, days, periods) for number in range(count)]
    products.insert(1, {"product": "to order", "price": 5, "cost": 1, "stocked": "false"})
    sales = any_sales(rng, products, days, periods, columns, fractional)
    given = {"test_from": day((periods - played) * days)}
    if any(row.get("supplier") == "far" for row in products):
        given["suppliers"] = {"far": {"lead_time": 10}}
    shop = {"settings": given | settings, "products": products, "sales": sales}
    if counted:
        mornings = [*range(1, periods - played, 2), *[periods - played] * (periods - played > 0)]
        shop["stock"] = any_counts(rng, products[:1] + products[2:], days, sorted(set(mornings)))
    return shop


class Drawn(dict):
    """A random shop, which a failing test prints as its call and not as thousands of rows."""

    def __init__(self, **recipe):
        super().__init__(random_shop(**recipe))
        self.recipe = recipe

    def _repr_pretty_(self, printer, cycle):
        printer.text(f"random_shop(**{self.recipe})")


@st.composite
def any_shop(draw, **fixed):
    keys = st.fixed_dictionaries(
        {},
        optional={
            "period": st.just("week"),
            "order_every": st.sampled_from([2, 3, 7]),
            "lead_time": st.sampled_from([0, 2, 8]),
            "holding_rate": st.sampled_from([0, 5.5]),
            "lead_spread": st.sampled_from([1, 4]),
            "reliability": st.sampled_from([0.9, 0.5]),
            "sees_lost_orders": st.booleans(),
            "sees_lost_sales": st.just(True),
            "salvage_fraction": st.sampled_from([0, 0.6]),
            "clearance_value": st.sampled_from([0, 0.9]),
        },
    )
    played = draw(st.sampled_from([24, 12, 5, 1]))
    sizes = {
        "count": draw(st.sampled_from([5, 9, 2, 1])),
        "played": played,
        "periods": played + draw(st.sampled_from([30, 3])),
        "columns": draw(st.sets(st.sampled_from(["price", "in_stock", "one_off"]))),
        "fractional": draw(st.booleans()),
        "counted": draw(st.booleans()),
    }
    return Drawn(seed=draw(seeds), **sizes | draw(keys) | fixed)


def any_orders(rng, shape):
    """Mostly small or none, so that shelves both run out and overflow."""
    return rng.choice([0, 0, 0, 0.3, 1, 6, 7.25, 40], shape)


def references(sim, folder, seed, episode=0):
    """An episode for each env. Only what the rules leave open is taken from the engine."""
    scenario, history = sim.scenarios[0], History(folder)
    history.estimate(scenario.demand)
    return [
        Episode(history, own, episode, draw_start(scenario.starts, own, episode), scenario.horizon)
        for own in range(seed, seed + sim.num_envs)
    ]


class Engine:
    """A folder's test episode, with arrays by product."""

    def __init__(self, folder):
        self.sim = fashionsim.make_batch(folder, 1, 0, split="test", autoreset=False)
        self.obs = self.sim.reset()

    def sees(self, name):
        return getattr(self.sim.split(self.obs), name)[0].astype(float)

    def step(self, orders):
        orders = np.broadcast_to(orders, (1, len(self.sim.products))).astype(float)
        self.obs, _, _, info = self.sim.step({"order_quantity": orders})
        return info["product_reward"][0]

    def decide(self, policy):
        action = self.sim.empty_action()
        self.sim.policy(policy)(self.sim)(self.obs, action)
        return action.order_quantity[0]

    def figure(self, name):
        return self.sim.product_totals()[name][0]


class Reference:
    """The same, by the naive implementation."""

    def __init__(self, folder):
        self.episode, self.opening = (Episode(history) for history in [History(folder)] * 2)
        self.seen = None

    def sees(self, name):
        self.seen = self.seen or self.episode.observe()
        return np.array(self.seen[name], float)

    def step(self, orders):
        self.seen = None
        return np.array(self.episode.step(np.broadcast_to(orders, len(self.episode.lines)).tolist())[0])

    def decide(self, policy):
        return np.array(self.episode.decide(policy))

    def figure(self, name):
        if name == "bound":
            return np.array([bound(self.opening, line) for line in self.opening.lines])
        return np.array([self.episode.figures([line])[name] for line in self.episode.lines])

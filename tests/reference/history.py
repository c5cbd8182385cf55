"""A sales history, rule by rule, in lists of lots and orders. It reads a tidy folder, and checks nothing."""

import csv
import math
import tomllib
from dataclasses import dataclass
from datetime import date, timedelta

from tests.reference import luck

START, LEAD, SUPPLIER = 1, 2, 3
TINY = 1e-9
DEFAULTS = {
    "period": "day",
    "order_every": 1,
    "lead_time": 7,
    "holding_rate": 0.25,
    "suppliers": {},
    "lead_spread": 0,
    "reliability": 1,
    "sees_lost_orders": False,
    "sees_lost_sales": False,
    "salvage_fraction": 1,
    "clearance_value": 0.3,
}
AGES = (0, 1, 2, 3, 4, 7)  # where each row of stock_by_age begins
DUES = (0, 1, 2, 3, 4, 7, 14)
BOOKS = ("profit", "revenue", "units_sold", "units_lost", "units_wasted", "holding_cost", "goods", "value")


def rows_of(path):
    """Each without its blank cells."""
    if not path.exists():
        return []
    with path.open(newline="", encoding="utf-8") as file:
        return [{name: cell for name, cell in row.items() if cell} for row in csv.DictReader(file)]


def flag(row, name, default):
    return row.get(name, str(default)).lower() == "true"


class Product:
    """Its terms, with times in periods, and its record."""

    def __init__(self, row, history):
        def number(name, default=None):
            return float(row[name]) if name in row else default

        settings, days = history.settings, history.days
        supplier = settings["suppliers"].get(row.get("supplier"), {})
        self.id, self.category, self.like = row["product"], row.get("category"), row.get("like")
        self.price, self.cost = number("price"), number("cost")
        self.lead = math.ceil(number("lead_time", supplier.get("lead_time", settings["lead_time"])) / days)
        self.life = math.ceil(number("shelf_life") / days) if "shelf_life" in row else math.inf
        self.holding = number("holding_cost", settings["holding_rate"] * self.cost * days / 365)
        self.shortage, self.backorder = number("shortage_cost", 0), number("backorder_cost")
        self.pack, self.minimum = number("pack", 1), number("minimum", 0)
        self.reorder_point, self.order_up_to = number("reorder_point"), number("order_up_to")
        self.launched = max(0, history.period_of(row["launched"])) if "launched" in row else 0
        self.ended = history.period_of(row["ends"]) if "ends" in row else math.inf
        self.ends = math.inf if flag(row, "ends_assumed", False) else self.ended
        self.sales = [0.0] * history.periods
        self.prices = [self.price] * history.periods
        self.in_stock = [True] * history.periods
        self.demand = self.sales

    def record(self, period, row):
        units = float(row["units"])
        if "price" in row and self.backorder is None:
            takings = self.sales[period] * self.prices[period] + units * float(row["price"])
            self.prices[period] = takings / (self.sales[period] + units) if units else float(row["price"])
        self.sales[period] += units
        self.in_stock[period] &= flag(row, "in_stock", True)


class History:
    """A folder whose `scenario.toml` gives `test_from`."""

    def __init__(self, folder):
        self.settings = DEFAULTS | tomllib.loads((folder / "scenario.toml").read_text(encoding="utf-8"))
        self.days = {"day": 1, "week": 7}[self.settings["period"]]
        sales = rows_of(folder / "sales.csv")
        dates = sorted({date.fromisoformat(row["date"]) for row in sales})
        self.first, self.periods = dates[0], ((dates[-1] - dates[0]).days + 1) // self.days
        self.test_start = self.period_of(str(self.settings["test_from"]))
        stocked = [row for row in rows_of(folder / "products.csv") if flag(row, "stocked", True)]
        self.products = [Product(row, self) for row in stocked]
        self.counts = [row for row in rows_of(folder / "stock.csv") if "units" in row]
        by_id = {product.id: product for product in self.products}
        for row in sales:
            period = self.period_of(row["date"])
            if row["product"] in by_id and period < self.periods and not flag(row, "one_off", False):
                by_id[row["product"]].record(period, row)

    def period_of(self, text):
        return (date.fromisoformat(text) - self.first).days // self.days

    def date_of(self, period):
        return self.first + timedelta(period * self.days)

    def is_order_day(self, period):
        return (period - self.test_start) % self.settings["order_every"] == 0

    def estimate(self, estimates):
        """Take demand from (periods, products) where the shelf was empty: the rules leave its method open."""
        for number, product in enumerate(self.products):
            product.demand = [
                sold if product.in_stock[period] else float(estimates[period][number])
                for period, sold in enumerate(product.sales)
            ]


def draw_start(starts, seed, episode=0):
    draws = luck.stream(luck.episode_key(seed, episode), START, 0)
    return starts[(len(starts) * int(luck.uniform(draws, 0) * 2**53)) >> 53]


@dataclass
class Lot:
    arrived: int
    units: float


@dataclass
class Order:
    units: float
    promised: int
    settled: int  # the period in which it comes, or at whose end it is given up
    comes: bool = True


class Line:
    """One product in one episode."""

    def __init__(self, product):
        self.product = product
        self.lots, self.orders = [], []
        self.waiting = self.pace = self.prior = 0.0
        self.seen, self.sold_out = [], []
        self.books = dict.fromkeys(BOOKS, 0.0)

    @property
    def stock(self):
        return sum(lot.units for lot in self.lots)

    @property
    def on_order(self):
        return sum(order.units for order in self.orders)

    def take(self, wanted):
        """Oldest first. Returns what could not be had."""
        for lot in self.lots:
            taken = min(lot.units, wanted)
            lot.units, wanted = lot.units - taken, wanted - taken
        self.lots = [lot for lot in self.lots if lot.units > 0]
        return wanted


def by_bucket(edges, items):
    sums = [0.0] * len(edges)
    for periods, units in items:
        sums[sum(edge <= periods for edge in edges[1:])] += units
    return sums


class Episode:
    """The test episode, or `horizon` periods from `start`."""

    def __init__(self, history, seed=0, episode=0, start=None, horizon=None):
        self.history, self.settings = history, history.settings
        self.key = luck.episode_key(seed, episode)
        self.start = self.now = history.test_start if start is None else start
        self.end = history.periods if horizon is None else self.start + horizon
        self.lines = [Line(product) for product in history.products]
        for line in self.lines:
            for period in range(self.start):
                in_stock = line.product.in_stock[period]
                self.learn(line, period, line.product.sales[period], may_fall=in_stock)
                line.sold_out.append(not in_stock)
        self.set_priors()
        self.open()

    @property
    def done(self):
        return self.now == self.end

    def learn(self, line, period, seen, may_fall):
        line.seen.append(seen)
        if period >= line.product.launched:
            share = max(1 / (period - line.product.launched + 1), 0.4 if self.history.days == 7 else 1 / 14)
            if may_fall or seen > line.pace:
                line.pace += share * (seen - line.pace)

    def set_priors(self):
        def tried(product):
            return any(
                product.in_stock[at] or product.sales[at] for at in range(product.launched, self.start)
            )

        old = [line for line in self.lines if tried(line.product)]
        for line in self.lines:
            if line not in old:
                like = [other for other in old if other.product.id == line.product.like]
                kin = [other for other in old if other.product.category == line.product.category]
                paces = [other.pace for other in like or kin or old]
                line.prior = sum(paces) / len(paces) if paces else 0.0
                if line.product.launched < self.start:
                    line.pace = line.prior
                self.expect_launch(line)

    def expect_launch(self, line):
        product = line.product
        if self.now <= product.launched <= self.now + product.lead + self.settings["order_every"]:
            line.pace = line.prior

    def open(self):
        today = str(self.history.date_of(self.start))
        counts = [row for row in self.history.counts if row["date"] == today]
        by_id = {line.product.id: line for line in self.lines}
        for row in counts:
            if line := by_id.get(row["product"]):
                if "due" in row:
                    due = max(self.start, self.history.period_of(row["due"]))
                    line.orders.append(Order(float(row["units"]), due, due))
                else:
                    line.lots.append(Lot(self.start, float(row["units"])))
        if not counts:
            for line in self.lines:
                units = math.ceil(line.pace * (line.product.lead + self.settings["order_every"]) - TINY)
                line.lots.append(Lot(self.start, units if self.start <= line.product.ends else 0))

    def step(self, quantities):
        """Play a period. Returns each product's reward, and how many orders were skipped."""
        skipped = 0
        for number, quantity in enumerate(quantities):
            if quantity > 0 and self.history.is_order_day(self.now):
                self.order(number, quantity)
            elif quantity > 0:
                skipped += 1
        rewards = [self.trade(line) for line in self.lines]
        self.now += 1
        for line in self.lines:
            self.expect_launch(line)
        return rewards, skipped

    def order(self, number, quantity):
        line, spread = self.lines[number], self.settings["lead_spread"]
        product, step = line.product, self.now - self.start
        units = math.ceil(max(quantity, product.minimum) / product.pack * (1 - 1e-12)) * product.pack
        slip = math.floor((2 * spread + 1) * luck.uniform(luck.stream(self.key, LEAD, step), number))
        comes = luck.uniform(luck.stream(self.key, SUPPLIER, step), number) < self.settings["reliability"]
        lead = max(0, product.lead - spread + slip) if comes else product.lead + spread
        if comes or not self.settings["sees_lost_orders"]:
            line.orders.append(Order(units, self.now + product.lead, self.now + lead, comes))

    def trade(self, line):
        product, now, last = line.product, self.now, self.now == self.end - 1
        line.lots += [Lot(now, order.units) for order in line.orders if order.comes and order.settled == now]
        line.orders = [order for order in line.orders if order.settled > now]

        demand = product.demand[now] if now >= product.launched else 0.0
        wanted = line.waiting + demand
        unserved = line.take(wanted)
        sold, sold_out = wanted - unserved, line.stock <= TINY
        lost, line.waiting = (unserved, 0.0) if product.backorder is None else (0.0, unserved)

        wasted = sum(lot.units for lot in line.lots if now - lot.arrived + 1 >= product.life)
        line.lots = [lot for lot in line.lots if now - lot.arrived + 1 < product.life]

        revenue = sold * product.prices[now]
        if now >= product.ends:
            revenue += line.stock * product.cost * self.settings["clearance_value"]
            wasted, line.lots = wasted + line.stock, []

        reward = revenue - (sold + wasted) * product.cost
        reward -= line.stock * product.holding + line.waiting * (product.backorder or 0)
        if last:
            lost, line.waiting = lost + line.waiting, 0.0
            owned = line.stock + sum(order.units for order in line.orders if order.comes)
            worth = self.settings["clearance_value" if now >= product.ended else "salvage_fraction"]
            reward -= (1 - worth) * product.cost * owned
        reward -= lost * product.shortage

        told = self.settings["sees_lost_sales"] or product.backorder is not None
        self.learn(line, now, demand if told else sold, product.in_stock[now] and (told or not sold_out))
        line.sold_out.append(sold_out)
        entries = {
            "profit": reward,
            "revenue": revenue,
            "units_sold": sold,
            "units_lost": lost,
            "units_wasted": wasted,
            "holding_cost": line.stock * product.holding,
            "goods": sold * product.cost,
            "value": line.stock * product.cost,
        }
        for name, amount in entries.items():
            line.books[name] += amount
        return reward

    def decide(self, policy):
        """What `pass`, `current`, `cover:N` or `minmax:A:B` orders this morning."""
        name, *days = policy.split(":")
        periods = [float(each) / self.history.days for each in days]

        def shortfall(line):
            product, position = line.product, line.stock + line.on_order - line.waiting
            if name == "cover" or (name == "minmax" and position <= periods[0] * line.pace + TINY):
                return periods[-1] * line.pace - position
            if name == "current" and None not in (product.reorder_point, product.order_up_to):
                held = line.stock + line.on_order
                return product.order_up_to - held if held <= product.reorder_point + TINY else 0.0
            return 0.0

        open_today = self.history.is_order_day(self.now)
        return [units if open_today and units > TINY else 0.0 for units in map(shortfall, self.lines)]

    def play(self, policy):
        while not self.done:
            self.step(self.decide(policy))
        return self

    def expiring(self, line):
        """What would be thrown away within the lead time and one order cycle, if nothing sold."""
        until = self.now + line.product.lead + self.settings["order_every"]
        return sum(lot.units for lot in line.lots if lot.arrived + line.product.life <= until)

    def observe(self):
        """The part of an observation that the rules fix, with products last."""
        now, today = self.now, self.history.date_of(self.now)
        by_product = [
            {
                "stock": line.stock,
                "on_order": line.on_order,
                "waiting": line.waiting,
                "expiring": self.expiring(line),
                "pace": line.pace,
                "periods_on_sale": now - line.product.launched,
            }
            for line in self.lines
        ]
        tables = [
            {
                "stock_by_age": by_bucket(AGES, [(now - lot.arrived, lot.units) for lot in line.lots]),
                "orders_by_due": by_bucket(DUES, [(o.promised - now, o.units) for o in line.orders]),
                "recent_sales": ([0.0] * 7 + line.seen[-7:])[-7:],
                "recent_sold_out": ([False] * 7 + line.sold_out[-7:])[-7:],
            }
            for line in self.lines
        ]
        return {
            "day": now - self.start,
            "periods_left": self.end - now,
            "periods_to_order_day": (self.history.test_start - now) % self.settings["order_every"],
            "weekday": today.weekday(),
            **{name: [each[name] for each in by_product] for name in by_product[0]},
            **{name: list(zip(*(each[name] for each in tables), strict=True)) for name in tables[0]},
        }

    def figures(self, lines=None):
        """For those lines together, or for the shop."""
        lines, periods = lines or self.lines, self.now - self.start
        books = {name: sum(line.books[name] for line in lines) for name in BOOKS}
        goods, value = books.pop("goods"), books.pop("value") / max(periods, 1)
        asked = books["units_sold"] + books["units_lost"] + sum(line.waiting for line in lines)
        yearly = 365 / (periods * self.history.days) / value if value else 0.0
        return books | {
            "fill_rate": books["units_sold"] / asked if asked else 1.0,
            "mean_stock_value": value,
            "turns": goods * yearly,
            "gmroi": (books["revenue"] - goods) * yearly,
        }

"""Rebuild data/apparel, a small clothing brand that is wholly generated: python -m bench.apparel.

It has core lines, a summer and a winter line, and two drops a year that fade, are marked down and end. Demand
is Poisson, and Black Friday is a planned promotion. A simple buyer stocks the shop as it trades: the other
lines every four weeks, and each drop once, with too flat a size curve. So middle sizes sell out, and the
outer ones are left over. Sales are weekly totals, and the counts are those of the test's first morning and of
the last.
"""

import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashionsim.io.table_writing import write_table

FOLDER = Path(__file__).parents[1] / "data" / "apparel"
FIRST_DATE, WEEKS, TEST_WEEKS = datetime.date(2023, 1, 2), 136, 40
LIFE_WEEKS, CYCLE_WEEKS, COST_SHARE = 26, 4, 0.36
BLACK_FRIDAYS = (46, 99, 151)
"""The weeks that hold them."""
SIZES = {"XS": 0.09, "S": 0.23, "M": 0.34, "L": 0.23, "XL": 0.11}
WAISTS = {"28": 0.14, "30": 0.29, "32": 0.35, "34": 0.22}
SUPPLIERS = {
    "Jersey mill": (4, 1000),
    "Denim works": (8, 1500),
    "Knitting mill": (8, 0),
    "Tailoring": (10, 0),
}
"""The lead time in weeks, and the least value of an order."""


class Style(NamedTuple):
    name: str
    code: str
    category: str
    supplier: str
    price: float
    weekly: float
    colour: str = ""
    peak_week: int | None = None
    launch: int | None = None
    like: str = ""
    bought: float = 1.1
    """A drop's one order, as a multiple of its demand at the full price."""
    minimum: int | None = None


STYLES = (
    Style("Everyday tee", "TEE-WHT", "Tops", "Jersey mill", 35, 42, "White"),
    Style("Everyday tee", "TEE-BLK", "Tops", "Jersey mill", 35, 30, "Black"),
    Style("Straight jeans", "JEAN", "Denim", "Denim works", 110, 18, "Indigo"),
    Style("Wool coat", "COAT", "Coats", "Tailoring", 290, 13, "Camel", peak_week=47, minimum=40),
    Style("Chino shorts", "SHORT", "Shorts", "Denim works", 65, 22, "Stone", peak_week=25),
    Style("Silk waistcoat", "WAIST", "Occasion", "Tailoring", 150, 1.2, "Ivory", minimum=150),
    Style("Poplin dress", "POPLIN", "Dresses", "Tailoring", 130, 26, launch=9),
    Style("Wrap dress", "WRAP", "Dresses", "Tailoring", 130, 29, launch=61, bought=1.5),
    Style("Linen dress", "LINEN", "Dresses", "Tailoring", 140, 27, launch=121, bought=1.7),
    Style("Rib jumper", "RIB", "Knitwear", "Knitting mill", 120, 28, launch=35),
    Style("Cable jumper", "CABLE", "Knitwear", "Knitting mill", 125, 31, launch=87),
    Style(
        "Merino crew",
        "MERINO",
        "Knitwear",
        "Knitting mill",
        125,
        30,
        launch=144,
        like="Cable jumper",
        minimum=100,
    ),
)


def date_of(week):
    return FIRST_DATE + datetime.timedelta(weeks=int(week))


def demand_and_price(style):
    weeks = np.arange(WEEKS + 52)
    mean, share = np.full(len(weeks), float(style.weekly)), np.ones(len(weeks))
    if style.peak_week is not None:
        mean *= 1.6 * np.maximum(np.cos(2 * np.pi * (weeks - style.peak_week) / 52.18), 0.02)
    if style.launch is not None:
        age = weeks - style.launch
        mean *= np.where((age >= 0) & (age < LIFE_WEEKS), 1.5 * np.exp(-age.clip(0) / 20), 0)
        share = np.select([age >= LIFE_WEEKS - 3, age >= LIFE_WEEKS - 7], [0.5, 0.7], 1.0)
    is_sale = np.isin(weeks, BLACK_FRIDAYS)
    share = np.where(is_sale, 0.75, share)
    return mean, mean * share**-1.8 * np.where(is_sale, 1.6, 1), style.price * share


def trade(style, size_share, sizes, rng):
    """One size's rows of sales, and its counts as (week, units, due week or None)."""
    at_full_price, whole, price = demand_and_price(style)
    mean, lead = whole * size_share, SUPPLIERS[style.supplier][0]
    arriving, stock, sales, counts = np.zeros(len(mean)), 0, [], []
    if style.launch is None:
        arriving[0] = round(1.2 * mean[: lead + CYCLE_WEEKS].sum()) + 1
    elif style.launch < WEEKS:
        arriving[style.launch] = round(style.bought * at_full_price.sum() * (size_share + 1 / sizes) / 2)
    for week in range(WEEKS + 1):
        if week in (WEEKS - TEST_WEEKS, WEEKS):
            due = week + np.flatnonzero(arriving[week : week + lead])
            counts += [(week, stock, None), *((week, arriving[each], each) for each in due)]
        stock += int(arriving[week])
        if style.launch is None and week % CYCLE_WEEKS == 0:
            needed = mean[week : week + lead + CYCLE_WEEKS].sum()
            arriving[week + lead] = max(round(needed + needed**0.5 - stock - arriving[week + 1 :].sum()), 0)
        wanted = int(rng.poisson(mean[week]))
        sold = min(stock, wanted)
        stock -= sold
        is_short = not stock and mean[week] > 0
        if week < WEEKS and (sold or is_short):
            paid = float(price[week]) if sold and price[week] != style.price else None
            sales.append((week, sold, paid, False if is_short else None))
    return sales, counts


def main(folder=FOLDER):
    rng, products, sales, counts = np.random.default_rng(0), [], [], []
    for style in STYLES:
        sizes = WAISTS if style.supplier == "Denim works" else SIZES
        life = (None, None)
        if style.launch is not None:
            life = date_of(style.launch), date_of(style.launch + LIFE_WEEKS) - datetime.timedelta(1)
        for size, share in sizes.items():
            sku, name = f"{style.code}-{size}", ", ".join(filter(None, (style.name, style.colour, size)))
            labels = sku, name, style.name, style.colour, size, style.category, style.supplier
            products.append(
                (*labels, style.price, round(COST_SHARE * style.price, 2), style.minimum, *life, style.like)
            )
            sold, counted = trade(style, share, len(sizes), rng)
            sales += [(date_of(week), sku, *rest) for week, *rest in sold]
            counts += [(date_of(week), sku, units, due and date_of(due)) for week, units, due in counted]
    plans = [
        (date_of(week), date_of(week) + datetime.timedelta(6), 0.25, "Black Friday") for week in BLACK_FRIDAYS
    ]
    tables = {
        "products": (
            "product name style colour size category supplier price cost style_minimum launched ends like",
            products,
        ),
        "sales": ("date product units price in_stock", sorted(sales, key=lambda row: row[0])),
        "stock": ("date product units due", sorted(counts, key=lambda row: row[0])),
        "plans": ("start end discount name", plans),
    }
    folder.mkdir(exist_ok=True)
    for stem, (header, rows) in tables.items():
        write_table(folder / f"{stem}.csv", header.split(), rows)
    suppliers = (
        f'\n[suppliers."{name}"]\nlead_time = {7 * lead}\n' + f"minimum_value = {least}\n" * bool(least)
        for name, (lead, least) in SUPPLIERS.items()
    )
    (folder / "scenario.toml").write_text(
        'description = "A generated clothing brand buys styles in sizes, up to ten weeks ahead."\n'
        f'period = "week"\norder_every = {CYCLE_WEEKS}\ntest_from = {date_of(WEEKS - TEST_WEEKS)}\n'
        + "".join(suppliers),
        encoding="utf-8",
    )


if __name__ == "__main__":
    main()

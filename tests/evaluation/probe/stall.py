"""An outside engine that is sound as it stands, and in which a setting plants each kind of exploit."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from fashionsim.kit import CLOCK, Array, Floats, Record, build_engine, luck, stage

ByProduct = Annotated[Floats, Array("products")]
Figure = Annotated[float, Array()]
SEEN = Array("products", observed=True)


class Params(NamedTuple):
    horizon: Annotated[int, Array(dtype=np.int64)]
    cost: ByProduct
    buy_back: ByProduct  # what a unit left at the end fetches
    opening_stock: Figure
    elasticity: Figure
    spread: Figure  # of demand between episodes
    switchers: Figure  # the share who take another product when theirs is missing


class State(NamedTuple):
    clock: Annotated[Record, Array(dtype=CLOCK)]
    stock: Annotated[Floats, SEEN]
    callers: Annotated[Floats, SEEN]


class Action(NamedTuple):
    markup: Annotated[Floats, Array("products", low=1, high=6, default=2)]
    crates: Annotated[Floats, Array("products", high=300)]


@stage
def begin(shop, store):
    for product in range(len(shop.cost)):
        roll = luck.uniform(luck.stream(store.clock.key, 0, 1), product)
        store.callers[product] = 10.0 * (1.0 + shop.spread * (2.0 * roll - 1.0))
        store.stock[product] = shop.opening_stock


@stage
def advance(shop, store, action):
    profit = strays = 0.0
    for product in range(len(shop.cost)):
        store.stock[product] += action.crates[product]
        strays += shop.switchers * store.callers[product] * (store.stock[product] == 0)
    for product in range(len(shop.cost)):
        wanted = (store.callers[product] + strays) * math.exp(shop.elasticity * (2 - action.markup[product]))
        sold = min(wanted, store.stock[product])
        store.stock[product] -= sold
        bill = action.crates[product] + 0.2 * store.stock[product] * (shop.opening_stock == 0)
        profit += shop.cost[product] * (sold * action.markup[product] - bill)
        if store.clock.step == shop.horizon - 1:
            profit += shop.buy_back[product] * store.stock[product]
    return profit


@stage
def meet_demand(obs, shop, action, memory, draws):
    for product in range(len(shop.cost)):
        action.crates[product] = max(obs.callers[product] - obs.stock[product], 0.0)


ENGINE = build_engine(
    "stall",
    "Buy crates, and mark them up.",
    params=Params,
    state=State,
    action=Action,
    begin=begin,
    advance=advance,
    policies={"heuristic": meet_demand},
    tasks={
        "fruit": {
            "products": ["Figs", "<b>Plums</b>", "Limes"],
            "horizon": 4,
            "cost": [1, 5, 2],
            "buy_back": 0,
            "opening_stock": 0,
            "elasticity": 1,
            "spread": 0.8,
            "switchers": 0,
        }
    },
)

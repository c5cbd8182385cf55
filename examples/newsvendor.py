"""A whole engine: a kiosk buys papers each morning, and pulps what is left each night.

fashionsim compare examples/newsvendor.py:ENGINE --policies pass,random,heuristic
fashionsim train examples/newsvendor.py:ENGINE --generations 200 --out kiosk.json
fashionsim serve --task examples/newsvendor.py:ENGINE
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from fashionsim.kit import CLOCK, Array, Floats, Ints, Record, build_engine, luck, stage

RULES = """
Run a news kiosk: order each morning's papers before you know the day's demand.

A copy sold earns its price, and one left at night fetches its scrap value. Make as much profit as you can.
"""
LARGEST_ORDER = 200
READERS, DEMAND = 1, 2  # each kind of random draw has its own stream


class Params(NamedTuple):
    """A task. Its parameters are also its settings: `make_batch(..., horizon=90)`."""

    horizon: Annotated[int, Array(dtype=np.int64)]
    price: Annotated[Floats, Array("products")]
    cost: Annotated[Floats, Array("products")]
    scrap: Annotated[Floats, Array("products")]
    usual_readers: Annotated[Floats, Array("products", hidden=True)]


class State(NamedTuple):
    """An episode. Policies see `day` and what is `observed`; `high` scales it for a network."""

    clock: Annotated[Record, Array(dtype=CLOCK)]
    readers: Annotated[Floats, Array("products")]
    last_demand: Annotated[Floats, Array("products", observed=True, high=LARGEST_ORDER)]
    mean_demand: Annotated[Floats, Array("products", observed=True, high=LARGEST_ORDER, default=20)]


class Action(NamedTuple):
    order_quantity: Annotated[Ints, Array("products", dtype=np.int32, high=LARGEST_ORDER)]


@stage
def begin(params: Params, state: State) -> None:
    """Draw this episode's mean demand for each paper."""
    draws = luck.stream(state.clock.key, 0, READERS)
    for paper in range(len(params.price)):
        state.readers[paper] = params.usual_readers[paper] * (0.5 + luck.uniform(draws, paper))


@stage
def advance(params: Params, state: State, action: Action) -> float:
    """Play one day and return its profit."""
    day, profit = state.clock.step, 0.0
    draws = luck.stream(state.clock.key, day, DEMAND)
    for paper in range(len(params.price)):
        bought = action.order_quantity[paper]
        demand = luck.poisson(draws, paper, state.readers[paper])
        sold = min(bought, demand)
        profit += (
            sold * params.price[paper] + (bought - sold) * params.scrap[paper] - bought * params.cost[paper]
        )
        state.last_demand[paper] = demand
        state.mean_demand[paper] += (demand - state.mean_demand[paper]) / (day + 1)
    return profit


@stage
def critical_fractile(obs, params, action, memory, draws) -> None:
    """Order the quantile at which one copy more stands to lose as much as it gains."""
    for paper in range(len(params.price)):
        gain, loss = params.price[paper] - params.cost[paper], params.cost[paper] - params.scrap[paper]
        if gain > 0:
            mean = obs.mean_demand[paper]
            deviations = math.log(gain / max(loss, 1e-9)) / 1.7  # approximates the normal quantile
            action.order_quantity[paper] = min(max(mean + deviations * math.sqrt(mean), 0), LARGEST_ORDER)


ENGINE = build_engine(
    "newsvendor",
    RULES,
    params=Params,
    state=State,
    action=Action,
    begin=begin,
    advance=advance,
    policies={"heuristic": critical_fractile},
    tasks={
        "kiosk": {
            "products": ["Daily", "Sport", "Weekly"],
            "horizon": 30,
            "price": [2.0, 1.5, 5.0],
            "cost": [1.2, 0.6, 3.5],
            "scrap": [0.1, 0.1, 0.5],
            "usual_readers": [80, 40, 12],
        }
    },
)

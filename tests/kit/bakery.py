"""An outside engine unlike the example: flags first, a second dimension, odd ranges, and bankruptcy."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from fashionsim.kit import BANKRUPT, CLOCK, Array, Floats, Ints, Record, build_engine, luck, stage


class Params(NamedTuple):
    horizon: Annotated[int, Array(dtype=np.int64)]
    margin: Annotated[Floats, Array("products")]
    footfall: Annotated[Floats, Array("vans")]


class State(NamedTuple):
    clock: Annotated[Record, Array(dtype=CLOCK)]
    cash: Annotated[Floats, Array(1, observed=True, default=4)]
    worst_day: Annotated[Floats, Array(1, default=math.inf)]


class Action(NamedTuple):
    drive: Annotated[Ints, Array("vans", dtype=np.bool_)]
    seller: Annotated[Ints, Array("vans", "products", dtype=np.int8, low=5, high=np.int8(127))]
    price: Annotated[Floats, Array(1, dtype=np.float32, low=-4, high=np.float64(4))]


@stage
def advance(params, state, action):
    draws, profit = luck.stream(state.clock.key, state.clock.step, 1), -1.0
    for van in range(len(params.footfall)):
        if action.drive[van]:
            buyers = params.footfall[van] * luck.uniform(draws, van)
            for loaf in range(len(params.margin)):
                profit += min(buyers, action.seller[van, loaf]) * (
                    params.margin[loaf] + float(action.price[0])
                )
    state.cash[0] += profit
    state.worst_day[0] = min(state.worst_day[0], profit)
    if state.cash[0] < 0:
        state.clock.ending = BANKRUPT
    return profit


@stage
def drive_all(obs, params, action, memory, draws):
    action.drive.fill(True)
    action.seller.fill(9)


ENGINE = build_engine(
    "bakery",
    "Send out the bread vans.",
    params=Params,
    state=State,
    action=Action,
    advance=advance,
    policies={"heuristic": drive_all},
    tasks={
        "vans": {"products": ["rye", "bun", "tin"], "horizon": 8, "margin": [4, 5, 6], "footfall": [3, 8]}
    },
)

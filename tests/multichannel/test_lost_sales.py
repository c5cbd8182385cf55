"""An outside check: the lost-sales problem of Zipkin (2008), solved here and played in the simulator."""

import numpy as np
import pytest
from pytest import approx

import fashionsim

MEAN, MOST = 5, 40
ENVS, WARM_UP, DAYS = 2000, 100, 1000
TASK = """
horizon = {horizon}
cash = 0
cash_floor = -inf
stockout_penalty = {penalty}
lead_mean = {lead}

[[products]]
name = "widget"
stock = 0
max_inventory = 1000
cost = 0
holding_cost = 1
price_budget = 0
demand_budget = {mean}
"""


def value_iteration(penalty, lead):
    """The least cost a day, and the best order by stock on hand (and, with lead 2, due tomorrow)."""
    units = np.arange(MOST + 1)
    chance = np.exp(-MEAN) * np.cumprod(np.r_[1, MEAN / units[1:]])
    left = np.zeros((MOST + 1, MOST + 1))  # from so many on hand, the chance of so many left
    for stock in units:
        np.add.at(left[stock], np.maximum(stock - units, 0), chance)
    held = left @ units
    cost = held + penalty * (MEAN - units + held)
    topped_up = np.minimum(units[:, None] + units, MOST)
    value = np.zeros((MOST + 1,) * lead)
    for _ in range(1000):
        ahead = np.tensordot(left, value[topped_up], 1) + cost.reshape(-1, *[1] * lead)
        change = ahead.min(axis=-1) - value
        value += change - change.flat[0]
        if np.ptp(change) < 1e-7:
            return change.mean(), ahead.argmin(axis=-1)
    raise AssertionError("value iteration did not settle")


@pytest.mark.parametrize(
    ("penalty", "lead", "optimum"), [(4, 1, 4.0407), (4, 2, 4.3953), (9, 1, 5.4382), (9, 2, 6.0936)]
)
def test_the_optimal_policy_costs_the_known_optimum(tmp_path, penalty, lead, optimum):
    least, best_order = value_iteration(penalty, lead)
    assert least == approx(optimum, abs=1e-4)

    path = tmp_path / "lost_sales.toml"
    path.write_text(TASK.format(horizon=WARM_UP + DAYS, penalty=penalty, lead=lead, mean=MEAN))
    sim = fashionsim.make_batch(path, ENVS, seed=0, threads=1, copy=False)
    obs, action, cost = sim.reset(), sim.empty_action(), 0.0
    for day in range(WARM_UP + DAYS):
        seen = sim.split(obs)
        by_age = seen.pending_by_age[:, 0].astype(int)
        on_hand = seen.inventory[:, 0].astype(int) + by_age[:, lead - 1]
        action.order_quantity[:, 0] = best_order[on_hand] if lead == 1 else best_order[on_hand, by_age[:, 0]]
        obs, reward, _, _ = sim.step(action)
        cost -= reward.mean() / DAYS if day >= WARM_UP else 0
    print(f"penalty {penalty}, lead {lead}: {cost:.4f} against {optimum}")
    assert cost == approx(optimum, rel=0.005)

"""Stock at cost, and promotions in a shop's own money."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import fashionsim
from fashionsim.adapters.codec import Codec
from fashionsim.importing.retailer import task_from_spreadsheet
from tests.multichannel.shops import NOOP, order, shop, started

LISTS = Path(__file__).with_name("product_lists")
STORED = Path(__file__).parents[1] / "stored"


def made(source, folder):
    task_from_spreadsheet(source, folder / f"{source.stem}.toml")
    return folder / f"{source.stem}.toml"


def played(task, policy, envs=200, **settings):
    sim = fashionsim.make_batch(task, envs, seed=0, **settings)
    sim.reset()
    return sim.rollout(policy)


def test_running_down_an_overstock_earns_only_its_margin(tmp_path):
    task = made(LISTS / "overstock.csv", tmp_path)
    idle = played(task, "pass")
    assert idle["profit"] == approx((100 - 60) * idle["units_sold"] - idle["holding_cost"])
    assert idle["return"] == approx(idle["profit"])
    assert (
        abs(idle["profit"].mean()) < 200 < 5000 < played(task, "pass", stock_at_cost=False)["profit"].mean()
    )


def test_restocking_a_slow_seller_pays(tmp_path):
    task = made(LISTS / "slow_seller.csv", tmp_path)
    idle, restocked = played(task, "pass"), played(task, "heuristic")
    assert idle["profit"].max() <= 2 * (1000 - 600)
    assert restocked["profit"].mean() > 1.5 * idle["profit"].mean()
    assert restocked["fill_rate"].mean() > played(task, "heuristic", stock_at_cost=False)["fill_rate"].mean()


def test_dead_stock_does_not_bankrupt_a_new_task(tmp_path):
    (tmp_path / "dead.csv").write_text("name,cost,price,stock,daily sales\nCoat,60,100,1000,0\n")
    assert played(made(tmp_path / "dead.csv", tmp_path), "pass", 1)["steps"] == 90


def test_an_order_costs_its_fee_until_it_is_known_to_be_lost():
    quiet = {"demand_luxury": 0, "demand_budget": 0, "holding_cost": 0}
    env = started(shop(quiet, stock_at_cost=True, reward="profit", order_fee=3, reliability=0, lead_mean=2))
    assert [env.step(action).reward for action in (order(4), NOOP, NOOP)] == [-3, 0, -4 * 5]


@pytest.mark.parametrize("policy", ["heuristic", "planner", "flat_action"])
def test_results_do_not_depend_on_the_currency(policy):
    def profit(rate):
        money = {"cost": 5, "holding_cost": 0.05, "price_luxury": 12, "price_budget": 8, "min_price": 6}
        money |= {"max_price": 15, "promotion_scale": 10}
        product = {key: rate * value for key, value in money.items()}
        task = shop(product, cash=rate * 200, stockout_penalty=0, stock_at_cost=True, bundle=True)
        if policy != "flat_action":
            return played(task, policy, 2)["profit"]
        sim = fashionsim.make_batch(task, 2, seed=0, autoreset=False)
        obs, codec, action = sim.reset(), Codec(sim), sim.empty_action()
        for _ in range(3):
            codec.decode(np.tile([0, 0, 0, 0, 1], (2, 1)), obs, action)
            obs, _, _, info = sim.step(action)
        assert action.promotion.tolist() == [[rate * 20]] * 2
        return info["profit"]

    assert profit(128) == approx(128 * profit(1))


def test_tasks_of_both_kinds_share_a_batch():
    tasks = [shop(), shop({"promotion_scale": 50}, stock_at_cost=True)]
    mixed = played(tasks, "heuristic", 4)["profit"]
    for index, task in enumerate(tasks):
        assert (mixed[index::2] == played(task, "heuristic", 4)["profit"][index::2]).all()


def test_only_a_task_that_sets_the_keys_speaks_of_them():
    plain = started(shop()).step(NOOP)
    assert plain.metadata.keys() == {"task_name", "step", "valid_action", "units_sold_so_far"}
    assert "worth nothing" in plain.to_text(catalog=True)
    text = fashionsim.make(shop({"promotion_scale": 75}, stock_at_cost=True)).reset().to_text()
    assert "at cost" in text and "Stock value 100.00" in text and "|75\n" in text
    assert "worth nothing" not in text


def test_a_stored_task_from_a_list_plays_as_it_did():
    """Never regenerate the file."""
    assert played(STORED / "product_list.format1.toml", "pass", 2)["profit"] == approx(
        [21674.812715, 21653.321975], rel=1e-9
    )
    env = started(STORED / "product_list.format1.toml")
    promoted = env.step({"action": "promote", "product": "Tea", "budget_allocated": 1120})
    assert promoted.reward == approx(265.936651, rel=1e-9)

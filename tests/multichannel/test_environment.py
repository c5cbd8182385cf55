"""The typed environment, and the batch's own checks."""

import dataclasses
import json

import numpy as np
import pytest
from pytest import approx

import fashionsim
from fashionsim import InputError, InvalidAction, MultiChannelRetailEnv, OrderAction, RetailState
from fashionsim.multichannel.grader import grade
from tests.multichannel.shops import NOOP, TASKS, allocate, bundle, order, price, promote, shop, started

QUIET = {"demand_luxury": 0, "demand_budget": 0, "holding_cost": 0}


def facts(obs):
    return obs.model_dump(exclude={"reward", "metadata"})


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        (allocate(15, 6), "allocation of A exceeds the stock"),
        (price(15.01), "budget price of A is outside the bounds, 5.5 to 15"),
        (price(5.49, "luxury"), "luxury price of A"),
        (order(41), "order of A costs more than the cash"),
        (order(81), "past max_inventory, 100"),
        (promote(200.01), "promotion of A costs more than the cash"),
    ],
)
@pytest.mark.parametrize(("reward", "penalty"), [("sales", 1), ("profit", 0)])
def test_an_invalid_action_only_costs_its_penalty_and_the_day(action, reason, reward, penalty):
    env = started(shop(), reward=reward)
    passed, refused = env.clone().step(NOOP), env.step(action)
    assert facts(refused) == facts(passed) and refused.day == 1
    assert refused.reward == approx(passed.reward - penalty)
    assert refused.metadata["valid_action"] is False and reason in refused.metadata["reason"]
    assert reason in refused.to_text()
    metadata = env.step(NOOP).metadata
    assert metadata.pop("units_sold_so_far").keys() == {"A"}
    assert metadata == {"task_name": "shop", "step": 2, "valid_action": True}


@pytest.mark.parametrize(
    "action", [allocate(15, 5), price(15), price(5.5), order(40), order(0), promote(200)]
)
def test_an_action_at_its_limit_is_valid(action):
    assert started(shop()).step(action).metadata["valid_action"] is True


@pytest.mark.parametrize(
    ("action", "named"),
    [
        (order(1, "Z"), "unknown product 'Z'"),
        (order(-1), "quantity"),
        (order(1.5), "quantity"),
        (order(True), "quantity"),
        (order(10**30), "quantity"),
        (price(float("nan")), "new_price"),
        (price(0), "new_price"),
        (price(9, "vip"), "segment"),
        (promote(-1), "budget_allocated"),
        (NOOP | {"product": "A"}, "product"),
        ({"action": "sell"}, "sell"),
        ({}, "action"),
        (bundle(order(1)), "one action a day"),
        (bundle(bundle()), "bundle"),
    ],
)
def test_a_rejected_action_takes_no_time(action, named):
    env = started(shop())
    twin = env.clone()
    with pytest.raises(InvalidAction, match=named):
        env.step(action)
    assert env.step(NOOP) == twin.step(NOOP)


@pytest.mark.parametrize("lead", [0, 1, 3])
def test_an_order_can_be_sold_after_its_lead_time(lead):
    env = started(shop({"stock": 0, "demand_budget": 50}, lead_mean=lead, order_fee=3))
    obs = env.step(OrderAction(product="A", quantity=10))
    for day in range(1, lead + 1):
        assert obs.cash == 200 - 53
        assert [(each.quantity, each.days_since_order) for each in obs.pending_orders] == [(10, day)]
        obs = env.step(NOOP)
    assert not obs.pending_orders and env.totals()["units_sold"] == 10


def test_a_bundle_applies_by_kind_and_product_whatever_its_own_order():
    env = started(shop(QUIET, count=2, bundle=True))
    obs = env.step(bundle(promote(60), order(20, "B"), order(10), order(15), price(9), price(10), NOOP))
    assert [(each.product, each.quantity) for each in obs.pending_orders] == [("A", 25)]
    assert (obs.cash, obs.prices_budget["A"], obs.reward) == (200 - 125 - 60, 10, -1)
    assert obs.metadata["reason"] == "the order of B costs more than the cash"


def test_a_row_with_two_actions_is_invalid_without_bundle():
    sim = fashionsim.make_batch([shop(QUIET), shop(QUIET, bundle=True)], 2)
    sim.reset()
    action = sim.empty_action()
    action.order_quantity[:], action.promotion[:] = 2, 5
    obs, reward, _, info = sim.step(action)
    assert (sim.split(obs).cash.tolist(), reward.tolist(), info["ignored"].tolist()) == (
        [200, 185],
        [-1, 0],
        [2, 0],
    )
    assert "one action a day" in sim.observe(0).metadata["reason"]


@pytest.mark.parametrize(
    ("field", "value"),
    [("order_quantity", -1), ("promotion", np.inf), ("price", np.nan), ("price", -1), ("reserve", -2)],
)
def test_a_malformed_row_names_its_field_env_and_value(field, value):
    sim = fashionsim.make_batch("hard", 3)
    sim.reset()
    action = sim.empty_action()
    action[field][2].flat[-1] = value
    with pytest.raises(ValueError, match=f"{field} of env 2 .* not {value}"):
        sim.step(action)


def test_cash_below_the_floor_ends_the_episode():
    env = started(shop(QUIET | {"holding_cost": 7.5}))
    assert [env.step(NOOP).done for _ in range(2)] == [False, False]  # exactly at the floor
    last = env.step(NOOP)
    assert (last.done, last.cash, last.metadata["ending"]) == (True, -250, "bankrupt")


def test_a_price_near_zero_cannot_overflow_demand():
    env = started(shop({"min_price": 0, "elasticity": 20}))
    assert env.step(price(1e-300)).recent_demand_budget["A"] == approx(1e9, rel=1e-3)


@pytest.mark.parametrize("task", TASKS)
def test_an_episode_ends_with_its_summary_and_grade(task):
    env = MultiChannelRetailEnv(task)
    obs = env.reset()
    assert env.state.seed == env.task.default_seed > 0
    assert env.clone().step(env.example_action()).metadata["valid_action"]
    play = env.player("heuristic")
    while not obs.done:
        assert "summary" not in obs.metadata
        obs = env.step(play(obs))
    result = grade(json.loads(obs.model_dump_json())["metadata"]["summary"])
    assert obs.day == env.task.horizon and obs.metadata["grader"] == result
    assert result.items() <= env.grade().items() and env.totals()["score"] == approx(result["score"])


def test_only_the_hidden_state_tells_true_demand_and_due_days():
    env = started(shop({"demand_budget": 2.345}, lead_mean=4, reliability=0))
    obs = env.step(order(5))
    hidden = RetailState(**env.state.model_dump() | json.loads(json.dumps(env.hidden_state())))
    assert hidden.state["base_demand_budget"] == {"A": 2.345}
    assert hidden.state["pending_orders"] == [
        {"product": "A", "quantity": 5, "order_day": 0, "due_day": 4, "comes": False}
    ]
    assert hidden.episode_metrics["total_purchases"] == 25
    assert "2.345" not in obs.model_dump_json() + env.state.model_dump_json() + repr(env.sim.params)


def test_text_gives_the_rules_and_catalog_once():
    env = fashionsim.make(shop({"name": "a|b\nc"}))
    first, second = env.reset(), env.step(order(7, "a|b\nc"))
    assert '"action":"order"' in first.to_text() and "5.5-15" in first.to_text()
    assert "bundle" not in first.to_text()
    headline, _, row = second.to_text().splitlines()
    assert headline.startswith("Day 1 of 10") and row.startswith('"a|b\\nc"|') and row.endswith("|7@1")
    assert second.to_text(catalog=True).endswith(second.to_text())


@pytest.mark.parametrize(
    ("array", "field", "value"),
    [
        ("ledger", "order_count", 99),
        ("ledger", "disruption_count", 6),
        ("orders", "product", 1),
        ("orders", "placed", 1),
        ("disruptions", "last_day", 5),
    ],
)
def test_a_snapshot_that_would_index_out_of_bounds_is_refused(array, field, value):
    env = started(shop(disruption_rate=1))
    env.step(order(5))
    saved = env.sim.snapshot()
    env.sim.restore(saved)
    damaged = saved.arrays[array].copy()
    damaged[field] = value
    with pytest.raises(InputError, match="damaged"):
        env.sim.restore(dataclasses.replace(saved, arrays=saved.arrays | {array: damaged}))

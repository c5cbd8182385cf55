"""The kernels and the naive reference play the same random stores, and agree to 1e-9."""

import itertools
import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fashionsim
from fashionsim.store.loader import load_scenario
from fashionsim.store.scenario import SELLERS
from tests.reference.store import Rejected, Store
from tests.store.shops import KINDS, dice, legal_bundle, order, priced, risky_bundle, shops

pytestmark = pytest.mark.kernel
seeds = st.integers(0, 2**62)


def assert_close(found, expected, where):
    """`found` has all that `expected` has. Keys and rows beyond those are the caller's to check."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in found, f"{where} lacks {key}"
            assert_close(found[key], value, f"{where}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for index, value in enumerate(expected):
            assert_close(found[index], value, f"{where}[{index}]")
    elif found != expected:
        assert isinstance(found, float), f"{where}: {found!r}, not {expected!r}"
        slack = 1e-9
        if "reward_breakdown" in where:  # rounded, so a hair's difference can move the last digit
            slack = 1.01e-6 if where.endswith("normalized_difference") else 0.0101
        assert math.isclose(found, expected, rel_tol=1e-9, abs_tol=slack), f"{where}: {found}, not {expected}"


def assert_same_view(observation, reference):
    found, expected = observation.model_dump(), dict(reference.observation)
    ids = [row["order_id"] for row in found["pending_orders"]]
    assert len(set(ids)) == len(ids)
    expected["pending_orders"] = [
        {key: value for key, value in row.items() if key != "order_id" or row["created_day"] == 0}
        for row in expected["pending_orders"]
    ]
    found["store"]["active_action_ids"].sort()
    assert_close(found, expected, f"step {reference.totals['steps']}")
    if reference.totals["steps"]:
        assert list(found["metadata"]["units_sold"]) == list(expected["metadata"]["units_sold"])


def assert_same_features(sim, row, reference):
    seen, products = reference.observation, reference.products
    rows = {each["product_name"]: each for each in seen["stock"]}
    in_transit = dict.fromkeys(products, 0)
    for each in seen["pending_orders"]:
        in_transit[each["product_name"]] += each["quantity"]
    expected = {
        "quantity": [rows.get(name, {}).get("quantity_on_hand", 0) for name in products],
        "buying_price": [rows.get(name, {}).get("buying_price_inr", 0) for name in products],
        "selling_price": [rows.get(name, {}).get("selling_price_inr", 0) for name in products],
        "in_transit": list(in_transit.values()),
        "sold": [seen["metadata"].get("units_sold", {}).get(name, 0) for name in products],
        "active": [each["active"] for each in seen["marketing_actions"]],
        "posts": [feed["daily_posts"] for feed in seen["social"] or []],
        "price_factor": [reference.quote(seller)[0] for seller in SELLERS if reference.levels],
        "extra_days": [reference.quote(seller)[1] for seller in SELLERS if reference.levels],
        "day": seen["store"]["day"],
        "bank": seen["store"]["bank_balance_inr"],
        "satisfaction": seen["store"]["customer_satisfaction"],
        "capacity": seen["store"]["order_processing_capacity"],
        "daily_expense": seen["store"]["current_daily_expense_inr"],
        "recurring_cost": seen["store"]["active_recurring_cost_inr"],
        "cumulative_profit": seen["store"]["cumulative_profit_inr"],
    }
    views = sim.split(row[None])
    assert sum(np.size(values) for values in expected.values()) == row.size
    for name, values in expected.items():
        # Features are float32.
        found, wanted = getattr(views, name).ravel(), np.ravel(values)
        assert np.allclose(found, wanted, rtol=2e-7, atol=1e-9), f"{name}: {found}, not {wanted}"


def play_typed(env, reference, rng):
    while not reference.done_reason:
        bundle = rng.choice([legal_bundle, risky_bundle])(rng, reference)
        try:
            reference.step(bundle)
        except Rejected:
            with pytest.raises(fashionsim.InvalidAction):
                env.step(bundle)
        else:
            assert_same_view(env.step(bundle), reference)
    assert_close(env.totals() | {"steps": env.state.step_count}, reference.totals, "totals")


def fill_blindly(rng, action, env, reference):
    """Fill one env's row as a learning policy would. Returns its legal part, and the count of the rest."""
    bundle, ignored = {"orders": [], "prices": [], "action_ids": [], "campaigns": []}, 0
    share_ordered, share_priced = rng.choice([0, 0.1, 0.4, 1]), rng.choice([0, 0.2, 1])
    for sku, name in enumerate(reference.products):
        action.seller[env, sku] = seller = rng.randrange(4)
        if rng.random() < share_ordered:
            action.order_quantity[env, sku] = quantity = rng.randint(1, 20)
            if SELLERS[seller] in reference.offers(name):
                bundle["orders"].append(order(name, quantity, SELLERS[seller]))
            else:
                ignored += 1
        if rng.random() < share_priced:
            row = reference.state["stock"].get(name)
            action.price[env, sku] = rng.uniform(0.5, 1.6) * (row["buying_price_inr"] if row else 50)
            if row:
                bundle["prices"].append(priced(name, float(action.price[env, sku])))
            else:
                ignored += 1
    for column, number in enumerate(reference.upgrades):
        if rng.random() < 0.15:
            action.activate[env, column] = True
            if number in reference.state["active"]:
                ignored += 1
            else:
                bundle["action_ids"].append(number)
    for column, topic in enumerate(reference.trends.topics if reference.trends else []):
        if rng.random() < 0.3:
            action.campaign_budget[env, column] = budget = rng.randint(1, 4000)
            bundle["campaigns"].append({"topic": topic, "budget": budget})
    return bundle, ignored


def play_batch(scenarios, seed, rng, steps):
    """Two envs, through their resets."""
    sim = fashionsim.make_batch(scenarios, num_envs=2, seed=seed)
    dumps = [scenarios[index].model_dump() for index in sim.scenario_index]
    references, episodes = [Store(dump, seed + env) for env, dump in enumerate(dumps)], [0, 0]
    assert list(sim.products) == references[0].products
    obs = sim.reset()
    for env, reference in enumerate(references):
        assert_same_features(sim, obs[env], reference)
    for _ in range(steps):
        action = sim.empty_action()
        plans = [fill_blindly(rng, action, env, reference) for env, reference in enumerate(references)]
        obs, reward, done, info = sim.step(action)
        for env, (bundle, ignored) in enumerate(plans):
            expected = references[env].step(bundle)
            assert (done[env], info["ignored"][env]) == (expected["done"], ignored)
            assert_close(reward[env], expected["reward"], "reward")
            totals = references[env].totals
            assert_close({name: info[name][env] for name in totals}, totals, "info")
            if done[env]:
                assert_same_features(sim, info["final_obs"][env], references[env])
                episodes[env] += 1
                references[env] = Store(dumps[env], seed + env, episodes[env])
            assert_same_features(sim, obs[env], references[env])
        env = rng.randrange(2)
        assert_same_view(sim.observe(env), references[env])


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data(), seed=seeds, rng=dice())
def test_the_typed_store_agrees(kind, data, seed, rng):
    scenario = data.draw(shops(kind))
    env, reference = fashionsim.make(scenario), Store(scenario.model_dump(), seed)
    assert_same_view(env.reset(seed=seed), reference)
    play_typed(env, reference, rng)


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data(), seed=seeds, rng=dice())
def test_the_batch_agrees(kind, data, seed, rng):
    scenario = data.draw(shops(kind))
    play_batch([scenario], seed, rng, steps=min(scenario.max_steps + 1, 7))


@pytest.mark.parametrize(
    ("task", "policy"),
    [*itertools.product(["kirana", "fashion"], ["heuristic", "random"]), ("grocer-year", "trend")],
)
def test_the_bundled_tasks_agree_over_whole_episodes(task, policy):
    env, scenario = fashionsim.make(task), load_scenario(task).model_dump()
    for episode, seed in enumerate([11, None]):
        observation, reference = env.reset(seed=seed), Store(scenario, 11, episode)
        play = env.player(policy)
        while not observation.done:
            action = play(observation)
            reference.step(action.model_dump())
            observation = env.step(action)
            assert_same_view(observation, reference)
        assert_close(env.totals() | {"steps": env.state.step_count}, reference.totals, "totals")


@pytest.mark.parametrize("task", ["kirana", "fashion"])
def test_each_env_of_a_mixed_batch_plays_its_own_scenario(task):
    play_batch([fashionsim.vary(task, 1), fashionsim.vary(task, 2)], 5, random.Random(0), steps=6)

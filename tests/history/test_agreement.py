"""The kernels against the naive reference, the books that must balance in any shop, and the bound."""

import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx

import fashionsim
from tests.history.shops import BUNDLED, any_orders, any_shop, fewer, on_disk, random_shop, references, seeds
from tests.reference.history_bound import bound

pytestmark = pytest.mark.kernel
COMPILED = os.environ.get("NUMBA_DISABLE_JIT", "0") == "0"
RULES = ["pass", "current", "cover:3", "cover:10.5", "cover:45", "minmax:4:12", "minmax:17.5:60"]
EVERYTHING = {
    "columns": {"price", "in_stock", "one_off"},
    "fractional": True,
    "lead_spread": 1,
    "reliability": 0.8,
    "salvage_fraction": 0.5,
}


def batch(folder, seed, envs=2, split="test", **settings):
    return fashionsim.make_batch(folder, envs, seed, split=split, autoreset=False, **settings)


def assert_same_view(sim, obs, env, episode):
    seen = sim.split(obs)
    for name, expected in episode.observe().items():
        assert_allclose(getattr(seen, name)[env], np.array(expected, float), 1e-6, 1e-6, err_msg=name)


def assert_same_figures(sim, env, episode):
    totals, by_product = sim.totals(), sim.product_totals()
    expected = [episode.figures([line]) for line in episode.lines]
    # A ratio to a stock value of rounding error alone is noise.
    solid = np.array([not 0 < each["mean_stock_value"] < 1e-9 for each in expected])
    for name, total in episode.figures().items():
        ratio = name in ("turns", "gmroi")
        compared = solid | (not ratio)
        figures = np.array([each[name] for each in expected])
        assert_allclose(by_product[name][env][compared], figures[compared], 1e-9, 1e-7, err_msg=name)
        assert totals[name][env] == approx(total, rel=1e-9, abs=1e-7), name
    assert totals["return"][env] == approx(totals["profit"][env], rel=1e-9, abs=1e-7)


def assert_steps_agree(folder, seed, episodes=1, **settings):
    sim, rng = batch(folder, seed, **settings), np.random.default_rng(seed)
    for number in range(episodes):
        obs, shops = sim.reset(), references(sim, folder, seed, number)
        while not shops[0].done:
            for env, shop in enumerate(shops):
                assert_same_view(sim, obs, env, shop)
            orders = any_orders(rng, (sim.num_envs, len(sim.products)))
            obs, reward, done, info = sim.step({"order_quantity": orders})
            for env, shop in enumerate(shops):
                rewards, skipped = shop.step(orders[env].tolist())
                assert (done[env], info["ignored"][env]) == (shop.done, skipped)
                assert_allclose(info["product_reward"][env], rewards, 1e-9, 1e-7)
                assert reward[env] == approx(sum(rewards), rel=1e-9, abs=1e-7)
                if shop.done or shop.now - shop.start == 3:
                    assert_same_figures(sim, env, shop)
        assert_same_view(sim, obs, 0, shops[0])


def assert_rollouts_agree(folder, seed, policy, **settings):
    sim = batch(folder, seed, **settings)
    sim.reset()
    sim.rollout(policy)
    for env, shop in enumerate(references(sim, folder, seed)):
        assert_same_figures(sim, env, shop.play(policy))
        assert_same_view(sim, sim.current_obs(), env, shop)


@given(any_shop(), seeds)
def test_any_orders_agree_with_the_reference(shop, seed):
    with on_disk(shop) as folder:
        assert_steps_agree(folder, seed)


@fewer
@given(any_shop(), seeds, st.sampled_from(RULES))
def test_the_rule_policies_agree_with_the_reference(shop, seed, policy):
    with on_disk(shop) as folder:
        assert_rollouts_agree(folder, seed, policy)


@fewer
@given(any_shop(periods=70, played=10, horizon=8), seeds, st.sampled_from(RULES))
def test_training_episodes_agree_with_the_reference_and_end_before_the_test(shop, seed, policy):
    with on_disk(shop) as folder:
        assert_steps_agree(folder, seed, episodes=2, envs=1, split="train")
        assert_rollouts_agree(folder, seed, policy, split="train")
        assert batch(folder, seed, split="train").scenarios[0].starts[-1] + 8 <= 60


@pytest.mark.parametrize("count", [16, 17, 225])
def test_products_in_several_blocks_agree_with_the_reference(count):
    with on_disk(
        random_shop(count, count, periods=20, played=12, counted=count > 16, **EVERYTHING)
    ) as folder:
        assert_steps_agree(folder, seed=3, envs=1)
        assert_rollouts_agree(folder, 3, "minmax:4:12", threads=2)


@pytest.mark.parametrize("shared", [{"shelf_life": 2}, {"lead_time": 2}, {"shelf_life": 1, "lead_time": 0}])
def test_products_that_share_a_term_agree_with_the_reference(shared):
    """The kernels take shortcuts for these, and must still count nothing for a block's unused places."""
    shop = random_shop(6, count=5)
    with on_disk(shop | {"products": [row | shared for row in shop["products"]]}) as folder:
        assert_steps_agree(folder, seed=3, envs=1)


def alike_shop(count, **terms):
    """Its products need no rare rule, and their means mature on the sixth day of the test."""
    shop = random_shop(
        9,
        count,
        periods=110,
        played=25,
        columns={"price"},
        fractional=True,
        counted=count > 20,
        order_every=1 + count % 2,
    )
    rare = ("launched", "backorder_cost", "shelf_life")
    products = [
        {name: row[name] for name in row if name not in (*rare, "ends", "ends_assumed")} | terms
        for row in shop["products"]
    ]
    return shop | {"products": products}


@pytest.mark.parametrize(
    ("count", "terms"),
    [(18, {"lead_time": 3, "shelf_life": 4}), (3, {"lead_time": 0, "shelf_life": 1}), (21, {"lead_time": 2})],
)
def test_the_steady_loop_agrees_with_the_reference_and_to_the_last_digit_with_stepping(count, terms):
    with on_disk(alike_shop(count, **terms)) as folder:
        assert_rollouts_agree(folder, 3, "cover:3", envs=1)
        sim = batch(folder, 3, envs=1)
    assert sim.kernel_params.settings["steady_from"].tolist() == [91]
    for policy in ("cover:3", "heuristic"):
        obs = sim.reset(3)
        whole, in_parts = sim.clone(), sim.clone()
        whole.rollout(policy)
        for steps in (1, 8, 2, 99):
            in_parts.rollout(policy, steps)
        act, action = sim.policy(policy)(sim), sim.empty_action()
        while not sim.done.all():
            act(obs, action)
            obs = sim.step(action)[0]
        for name, stepped in sim.snapshot().arrays.items():
            assert (whole.snapshot().arrays[name] == stepped).all(), name
            assert (in_parts.snapshot().arrays[name] == stepped).all(), name


def test_a_long_episode_agrees_with_the_reference():
    with on_disk(random_shop(1, 6, periods=500, played=420 if COMPILED else 70, **EVERYTHING)) as folder:
        assert_steps_agree(folder, seed=3, envs=1)
        assert_rollouts_agree(folder, 3, "cover:45")


@pytest.mark.parametrize(("task", "policy"), [("supermarket", "cover:4"), ("drugstore", "cover:45")])
def test_bundled_tasks_agree_with_the_reference(task, policy):
    sim = batch(task, seed=5, envs=1, split="train", horizon=91 if COMPILED else 8)
    sim.reset()
    sim.rollout(policy)
    assert len(sim.products) == 200
    assert_same_figures(sim, 0, references(sim, BUNDLED / task, 5)[0].play(policy))


@fewer
@given(any_shop(reliability=1), seeds)
def test_units_and_money_are_conserved(shop, seed):
    with on_disk(shop) as folder:
        sim = batch(folder, seed, envs=1)
        (episode,) = references(sim, folder, seed)
    rng, products = np.random.default_rng(seed), episode.history.products
    cost, pack, minimum, shortage, backorder = (
        np.array([getattr(product, name) or 0 for product in products])
        for name in ("cost", "pack", "minimum", "shortage", "backorder")
    )
    seen = sim.split(sim.reset())
    acquired = (seen.stock + seen.on_order)[0].astype(float)
    demand, rewards, queued = np.zeros((3, len(products)))
    for period in range(episode.start, episode.end):
        orders = pack * np.ceil(minimum / pack + rng.integers(1, 4)) * rng.integers(2, size=len(pack))
        acquired += orders * (seen.periods_to_order_day[0] == 0)
        demand += [product.demand[period] for product in products]
        obs, _, done, info = sim.step({"order_quantity": orders[None]})
        seen, books = sim.split(obs), {name: each[0] for name, each in sim.product_totals().items()}
        owned = (seen.stock + seen.on_order)[0]
        assert_allclose(books["units_sold"] + books["units_wasted"] + owned, acquired, 1e-6, 1e-6)
        assert_allclose(books["units_sold"] + books["units_lost"] + seen.waiting[0], demand, 1e-6, 1e-6)
        assert_allclose(seen.stock_by_age.sum(axis=1), seen.stock, 1e-6, 1e-6)
        assert_allclose(seen.orders_by_due.sum(axis=1), seen.on_order, 1e-6, 1e-6)
        rewards += info["product_reward"][0]
        queued += demand - books["units_sold"]
    assert done.all()
    cash = books["revenue"] - cost * acquired - books["holding_cost"]
    cash -= shortage * books["units_lost"] + backorder * queued
    worth = [
        episode.settings["clearance_value" if each.ended < episode.end else "salvage_fraction"]
        for each in products
    ]
    assert_allclose(rewards, cash + worth * cost * owned, 1e-6, 1e-2)
    assert_allclose(rewards, books["profit"], 1e-9, 1e-7)


def assert_bound_is_the_linear_programs(sim, episodes):
    for ceilings, episode in zip(sim.product_totals()["bound"], episodes, strict=True):
        best = np.array([bound(episode, line) for line in episode.lines])
        assert (ceilings >= best - 1e-5).all()
        assert_allclose(ceilings, best, 1e-3, 1e-5)


@fewer
@given(any_shop(), seeds)
def test_the_bound_is_the_linear_programs(shop, seed):
    with on_disk(shop) as folder:
        sim = batch(folder, seed, envs=1)
        sim.reset()
        assert_bound_is_the_linear_programs(sim, references(sim, folder, seed))


@pytest.mark.parametrize(("count", "counted"), [(4, True), (20, False)])
def test_each_training_episode_has_its_own_bound(count, counted):
    with on_disk(random_shop(2, count, 50, 5, counted=counted, horizon=8, **EVERYTHING)) as folder:
        sim = batch(folder, 7, split="train")
        for episode in range(2):
            sim.reset()
            assert_bound_is_the_linear_programs(sim, references(sim, folder, 7, episode))


@fewer
@given(any_shop(), seeds)
def test_no_policy_passes_the_bound(shop, seed):
    with on_disk(shop) as folder:
        sim = batch(folder, seed)
    sim.reset()
    ceilings = sim.product_totals()["bound"].copy()
    for policy in [*RULES, "random", "heuristic"]:
        sim.begin(seed)
        totals, by_product = sim.rollout(policy), sim.product_totals()
        assert (by_product["profit"] <= ceilings + 1e-7).all(), policy
        assert_allclose(by_product["bound"], ceilings)
        assert_allclose(totals["bound"], ceilings.sum(axis=1), 1e-9, 1e-7)
        for figures in (totals, by_product):
            share = figures["profit"] / np.where(figures["bound"] > 0, figures["bound"], np.nan)
            assert_allclose(figures["share_of_bound"], share, 1e-9, 1e-9)

"""Each lever and each disruption moves what it should, on paired seeds."""

import math

import numpy as np
import pytest
from pytest import approx

import fashionsim
from tests.multichannel.shops import NOOP, TASKS, allocate, order, shop, started

ENVS = 4000


def day_one_demand(task, **entries):
    """Each env's luxury and budget demand on the first day, and what it then observes."""
    sim = fashionsim.make_batch(task, ENVS, seed=0)
    sim.reset()
    action = sim.empty_action()
    for field, value in entries.items():
        action[field][:] = value
    seen = sim.split(sim.step(action)[0])
    return seen.recent_demand_luxury[:, 0], seen.recent_demand_budget[:, 0], seen


def test_allocation_moves_scarce_stock_between_segments():
    def sold(first):
        units = np.zeros(2)
        for seed in range(10):
            env = started(shop({"stock": 6}), seed)
            obs = env.step(first)
            while not obs.done:
                obs = env.step(NOOP)
            units += list(obs.metadata["summary"]["units_sold_by_segment"].values())
        return units

    for_luxury, open_shelf, for_budget = sold(allocate(6, 0)), sold(NOOP), sold(allocate(0, 6))
    assert for_luxury[1] == for_budget[0] == 0
    assert 0 < open_shelf[0] < for_luxury[0] and 0 < open_shelf[1] < for_budget[1]


def test_promotion_raises_demand_and_fades():
    _, plain, _ = day_one_demand(shop())
    _, promoted, seen = day_one_demand(shop(), promotion=10)
    assert (promoted >= plain).all()
    assert promoted.mean() / plain.mean() == approx(1 + 0.6 * (1 - math.exp(-1)), rel=0.02)
    assert seen.goodwill == approx(7)


def test_a_price_lowers_its_own_segments_demand():
    luxury, plain, _ = day_one_demand(shop())
    same_luxury, pricier, _ = day_one_demand(shop(), price=[0, 12])
    assert (pricier <= plain).all() and (same_luxury == luxury).all()
    assert pricier.mean() / plain.mean() == approx(1.5**-1.5, rel=0.03)
    assert (day_one_demand(shop({"elasticity": 0}), price=[0, 12])[1] == plain).all()


@pytest.mark.parametrize(
    ("kind", "factor"),
    [
        ("demand_collapse", lambda severity: 1 - 0.8 * severity),
        ("demand_spike", lambda severity: 1 + 1.5 * severity),
        ("elasticity_shift", lambda severity: 1.5 ** (-1.5 * severity)),
        ("supply_delay", lambda severity: 1),
    ],
)
def test_each_disruption_scales_demand_by_its_severity(kind, factor):
    busy = {"demand_budget": 1e6}
    _, calm, _ = day_one_demand(shop(busy), price=[0, 12])
    _, shaken, seen = day_one_demand(shop(busy, disruption_rate=1, disruption_kinds=[kind]), price=[0, 12])
    assert np.allclose(shaken / calm, factor(seen.disruption_severity), rtol=0.02)
    assert (seen.disruption_severity.min(), seen.disruption_severity.max()) == approx((0.3, 0.9), abs=0.005)


def test_a_supply_delay_holds_an_order_until_it_ends():
    waits = set()
    for seed in range(30):
        env = started(shop(horizon=60, disruption_rate=0.3, disruption_kinds=["supply_delay"]), seed)
        env.step(order(10))
        obs = env.step(NOOP)
        while obs.disruption_active:
            assert obs.pending_orders
            obs = env.step(NOOP)
        assert not obs.pending_orders
        waits.add(obs.day - 1)
    assert 1 in waits and max(waits) > 4


def test_a_lost_order_is_struck_off_when_due_even_under_a_delay():
    env = started(shop(reliability=0, disruption_rate=1, disruption_kinds=["supply_delay"]))
    assert env.step(order(10)).pending_orders
    assert not env.step(NOOP).pending_orders


def test_the_supplier_keeps_the_tasks_lead_times_and_loses_its_share():
    task = shop(
        {"stock": 0, "demand_luxury": 0, "demand_budget": 0}, lead_mean=4, lead_spread=1, reliability=0.8
    )
    sim = fashionsim.make_batch(task, ENVS, seed=0, autoreset=False)
    sim.reset()
    action, lead = sim.empty_action(), np.zeros(ENVS)
    action.order_quantity[:] = 10
    for _ in range(10):
        obs, _, _, info = sim.step(action)
        lead += sim.split(obs).pending[:, 0] > 0
        action.clear()
    came = sim.split(obs).inventory[:, 0] == 10
    assert came.mean() == approx(0.8, abs=0.02)
    assert (lead.mean(), lead.var(), lead[~came].mean()) == approx((4, 1 + 1 / 12, 4), abs=0.1)
    assert info["profit"][~came] == approx(-50)


@pytest.mark.parametrize(("task", "rate"), list(zip(TASKS, [0, 0.1, 0.15, 0.15, 0.2], strict=True)))
def test_disruptions_come_at_the_tasks_rate_and_last_two_to_five_days(task, rate):
    sim = fashionsim.make_batch(task, 40_000, seed=0, copy=False)
    sim.reset()
    active = [sim.split(sim.step(sim.empty_action())[0]).disruption_active.mean() for _ in range(9)]
    calm = math.prod(1 - rate * still_on for still_on in (1, 1, 0.75, 0.5, 0.25))
    assert (active[0], np.mean(active[4:])) == approx((rate, 1 - calm), rel=0.04)


def test_the_world_does_not_shift_with_the_actions_taken():
    def world(policy):
        sim = fashionsim.make_batch("expert", 64, seed=3)
        sim.reset()
        sim.rollout(policy, steps=20)
        seen = sim.split(sim.current_obs())
        return seen.average_demand.tolist(), seen.disruption_severity.tolist()

    assert world("pass") == world("heuristic")


@pytest.mark.parametrize(("task", "floor"), list(zip(TASKS, [0.95, 0.92, 0.88, 0.84, 0.75], strict=True)))
def test_the_heuristic_scores_well_and_beats_passing(task, floor):
    sim, results = fashionsim.make_batch(task, ENVS), {}
    for policy in ("pass", "heuristic"):
        sim.reset(seed=1_000_000_000)
        results[policy] = sim.rollout(policy)
    assert results["heuristic"]["score"].mean() >= floor
    for figure in ("score", "profit"):
        gain = results["heuristic"][figure] - results["pass"][figure]
        assert gain.mean() > 3 * gain.std() / math.sqrt(ENVS)

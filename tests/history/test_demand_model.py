"""The demand model within an episode: orders, observations, sampled demand and forks."""

import numpy as np
import pytest
from pytest import approx

import fashionsim
from fashionsim.agent.replaying import same_text
from fashionsim.forecasting.model import fit
from tests.history.test_folder import daily, on, shop

DAYS = 200


def batch(folder, envs=1, **settings):
    return fashionsim.make_batch(folder, envs, 0, split="test", autoreset=False, **settings)


def steady_shop(folder, units=(5,) * DAYS, product="a,30,10,", stock="", **tables):
    scenario = f"test_from = {on(140)}\nlead_time = 20\norder_every = 10\n"
    counts = f"date,product,units,due\n{on(140)},a,0,\n{stock}"
    sales = "date,product,units\n" + daily(units)
    return shop(
        folder, sales, f"product,price,cost,ends\n{product}\n", scenario=scenario, stock=counts, **tables
    )


def first_order(folder):
    sim = batch(folder)
    action = sim.empty_action()
    sim.policy("heuristic")(sim)(sim.reset(), action)
    return action.order_quantity[0, 0]


def test_an_empty_shelf_needs_only_the_orders_own_cycle(tmp_path):
    assert 50 < first_order(steady_shop(tmp_path)) < 80


def test_an_open_order_that_comes_late_leaves_more_and_one_after_the_cycle_is_no_help(tmp_path):
    early, late, too_late = (
        first_order(steady_shop(tmp_path, stock=f"{on(140)},a,100,{on(due)}\n")) for due in (141, 159, 175)
    )
    assert late == 0 and 50 < early < 80 and 50 < too_late < 80


def test_an_order_that_is_on_its_way_is_not_placed_again(tmp_path):
    """Erratic sales make the leftover unsure, but not that of an order which comes at the last moment."""
    units = np.random.default_rng(0).negative_binomial(0.5, 0.1, DAYS)
    stock = f"{on(140)},a,90,\n"
    first = first_order(steady_shop(tmp_path, units, stock=stock))
    again = first_order(steady_shop(tmp_path, units, stock=f"{stock}{on(140)},a,{first},{on(159)}\n"))
    assert again < 0.25 * first


def test_nothing_is_ordered_that_cannot_sell_before_the_end(tmp_path):
    assert first_order(steady_shop(tmp_path, product=f"a,30,10,{on(159)}")) == 0
    assert 20 <= first_order(steady_shop(tmp_path, product=f"a,30,10,{on(163)}")) < 26


def test_plans_and_forecasts_from_elsewhere_are_observed_once_known(tmp_path):
    forecasts = "date,product,units,made\n" + "".join(f"{on(day)},a,40,{on(141)}\n" for day in (150, 151))
    sim = batch(steady_shop(tmp_path, plans=f"start,end,lift\n{on(162)},{on(165)},3\n", forecasts=forecasts))
    seen = [sim.split(sim.reset()), *(sim.split(sim.step(sim.empty_action())[0]) for _ in range(2))]
    assert [each.lead_demand[0, 0] for each in seen] == approx([100, 100, 170], abs=0.5)
    assert seen[0].cycle_demand[0, 0] == approx(90, abs=0.5)


def test_the_observation_is_the_models_prediction(tmp_path):
    units = np.random.default_rng(0).poisson(np.tile([2, 2, 2, 2, 3, 9, 0], 30)[:DAYS])
    sim = batch(steady_shop(tmp_path, units))
    seen, expected = sim.split(sim.reset()), fit(sim.scenarios[0].shop_data().before(140)).predict(1, 30)
    assert seen.lead_demand + seen.cycle_demand == approx(expected.mean, rel=0.03)
    assert seen.demand_spread == approx(np.sqrt(expected.variance), rel=0.1)


def test_sampled_demand_has_the_forecasts_mean_and_variance(tmp_path):
    units = np.random.default_rng(0).negative_binomial(1, 0.2, DAYS)
    sim = batch(steady_shop(tmp_path, units), 4000, demand="sampled")
    seen = sim.split(sim.reset())
    mean, spread = (seen.lead_demand + seen.cycle_demand)[0, 0], seen.demand_spread[0, 0]
    totals = sim.rollout("pass", 30)
    assert (totals["units_lost"].mean(), totals["units_lost"].std()) == approx((mean, spread), rel=0.04)
    assert np.isnan(totals["bound"]).all()


def test_a_fork_with_a_seed_never_reads_the_recorded_future(tmp_path):
    profits = []
    for later in (5, 50):
        sim = batch(steady_shop(tmp_path / str(later), (5,) * 145 + (later,) * 55))
        sim.begin(0)
        sim.rollout("heuristic", 5)
        profits.append([sim.fork([0] * 3, seed).rollout("heuristic")["profit"] for seed in (1, None)])
    assert profits[0][0].tolist() == profits[1][0].tolist() and len(set(profits[0][0])) == 3
    assert profits[0][1][0] != profits[1][1][0]


@pytest.mark.parametrize("policy", ["cover:30", "heuristic"])
def test_a_sampled_episode_is_the_same_stepped_or_fused(tmp_path, policy):
    sim = batch(steady_shop(tmp_path), 2, demand="sampled")
    obs, act, action = sim.reset(), sim.policy(policy)(sim), sim.empty_action()
    fused = sim.clone().rollout(policy)["profit"]
    while not sim.done.all():
        act(obs, action)
        obs = sim.step(action)[0]
    assert sim.totals()["profit"].tolist() == fused.tolist()


def test_the_text_gives_a_forecast_that_departs_from_the_pace_and_resuming_ignores_it(tmp_path):
    plain = fashionsim.make(steady_shop(tmp_path / "plain"), split="test").reset().to_text()
    folder = steady_shop(tmp_path / "planned", plans=f"start,end,lift\n{on(160)},{on(169)},4\n")
    planned = fashionsim.make(folder, split="test").reset().to_text()
    assert "Forecast" not in plain and planned.endswith(": a 100+200") and same_text(planned, plain)


@pytest.mark.parametrize(("last_day_off", "is_bought"), [(143, True), (DAYS, False)])
def test_a_sale_at_the_regular_price_ends_a_clearance(tmp_path, last_day_off, is_bought):
    sales = "".join(f"{on(day)},a,5,{18 if 110 <= day <= last_day_off else 30}\n" for day in range(DAYS))
    folder = shop(
        tmp_path,
        f"date,product,units,price\n{sales}",
        "product,price,cost\na,30,10\n",
        scenario=f"test_from = {on(140)}\nlead_time = 5\n",
        stock=f"date,product,units\n{on(140)},a,50\n",
    )
    sim = batch(folder)
    sim.reset()
    assert (sim.rollout("heuristic")["units_sold"][0] > 250) == is_bought

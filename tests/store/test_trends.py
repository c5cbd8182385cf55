"""Buzz follows its closed forms, posts lead sales, and nothing hidden shows before it posts."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import fashionsim
from fashionsim.social_media.settings import SocialSettings
from fashionsim.store.loader import load_scenario
from tests.reference.store import Store
from tests.store.shops import offered, shop, stocked

EXPORTS = Path(__file__).parents[2].parent / "shared" / "data" / "trends"
LOUD = 1e5
"""Posts a day for each unit of attention: so many that they read it off to a few parts in a thousand."""


def boutique(topics=1, **social):
    """Attention is just 1 + buzz, and with almost all shoppers walking away, sales are in step with it."""
    plain = {"life_floor": 1, "elasticity": 1, "word_of_mouth": 0, "posts_per_day": LOUD}
    names = [f"Style {number}" for number in range(topics)]
    return shop(
        [stocked(name, 1e6) for name in names],
        [offered(name, topic=name) for name in names],
        rules="market",
        walk_away_score=1e8,
        capacity=1e6,
        bank=1e9,
        horizon_days=120,
        commit_days=1,
        social=SocialSettings(**plain | social),
    )


def history(sim, steps, budget=0):
    """Each day's posts and sales, with a campaign on the first: (envs, topics or skus, days)."""
    action, posts, sold = sim.empty_action(), [], []
    action.campaign_budget[:] = budget
    for _ in range(steps):
        seen = sim.split(sim.step(action)[0])
        posts.append(seen.posts[..., -1])
        sold.append(seen.sold)
        action.clear()
    return np.stack(posts, axis=-1, dtype=float), np.stack(sold, axis=-1, dtype=float)


def started(task, num_envs=1, **settings):
    sim = fashionsim.make_batch(task, num_envs=num_envs, seed=0, **settings)
    sim.reset()
    return sim


@pytest.mark.parametrize(("retention", "rate", "size"), [(0.9, 0.012, 12), (0.5, 0.6, 2)])
def test_the_mean_and_variance_of_buzz(retention, rate, size):
    scenario = boutique(20, retention=retention, base=0.02, viral_rate=rate, viral_size=size)
    buzz = history(started(scenario, 2000), 60)[0] / LOUD - 1
    mean, variance = (0.02 + rate * size) / (1 - retention), rate * size**2 * (2 - rate) / (1 - retention**2)
    assert buzz.mean() == approx(mean, rel=0.025)
    assert buzz.var() == approx(variance, rel=0.05)
    assert buzz[..., 0].mean() == approx(mean, rel=0.05)  # warmed up by opening day


@pytest.mark.parametrize(("budget", "lift"), [(20_000, 1), (10_000, 0.4), (60_000, 1.8)])
def test_a_campaigns_buzz_sums_to_its_lift_over_one_less_retention(budget, lift):
    scenario = boutique(retention=0.8, base=0, viral_rate=0, campaign_lift=2)
    buzz = history(started(scenario, 500), 60, budget)[0].mean(axis=(0, 1)) / LOUD - 1
    assert buzz[:3] == approx([0, lift, 0.8 * lift], abs=1e-3)
    assert buzz.sum() == approx(lift / (1 - 0.8), rel=3e-3)


@pytest.mark.kernel
@pytest.mark.parametrize("lag", [0, 1, 9, 20])
def test_posts_lead_sales_by_the_lag(lag):
    scenario = boutique(lag_days=lag, viral_rate=0.1, viral_size=2, life_floor=0.25, posts_per_day=1e6)
    posts, sold = (each[0, 0] for each in history(started(scenario), 50))
    ratio = sold[lag:] / posts[: 50 - lag]
    assert sold.max() > 2 * sold.min()
    assert ratio == approx(ratio.mean(), rel=0.01)


def edited(sim, **arrays):
    twin, saved = sim.fork(range(sim.num_envs)), sim.snapshot()
    twin.restore(dataclasses.replace(saved, arrays=saved.arrays | arrays))
    return twin


@pytest.mark.parametrize("hidden", ["buzz", "peak", "attention"])
def test_hidden_state_shows_only_through_later_posts_and_sales(hidden):
    sim = started("fashion", 4)
    sim.rollout("heuristic", steps=5)
    twin = edited(sim, **{hidden: sim.snapshot().arrays[hidden] + 25})
    assert twin.current_obs().tobytes() == sim.current_obs().tobytes()
    for env in range(4):
        assert twin.observe(env) == sim.observe(env)
        assert twin.observe(env).to_text() == sim.observe(env).to_text()
    for each in (sim, twin):
        each.step(each.empty_action())
    assert (twin.current_obs() != sim.current_obs()).any(axis=1).all()  # so the edit was real


def test_buzz_reaches_sales_no_sooner_than_the_lag():
    sim = started("fashion", 4)
    sim.rollout("heuristic", steps=5)
    twin = edited(
        sim, buzz=sim.snapshot().arrays["buzz"] + 25 * np.eye(4, sim.empty_action().campaign_budget.shape[1])
    )
    lag = load_scenario("fashion").settings.social.lag_days
    for _ in range(lag // 3):
        assert (twin.rollout("pass", steps=1)["revenue"] == sim.rollout("pass", steps=1)["revenue"]).all()
    assert (twin.rollout("pass", steps=1)["revenue"] != sim.rollout("pass", steps=1)["revenue"]).any()


def test_trends_do_not_shift_with_the_actions_taken():
    busy, idle = (started("fashion", 8, social={"word_of_mouth": 0}) for _ in range(2))
    busy.rollout("heuristic", steps=3)
    idle.rollout("pass", steps=3)
    busy, idle = busy.split(busy.current_obs()), idle.split(idle.current_obs())
    assert busy.in_transit.any()
    assert (busy.posts == idle.posts).all()


@pytest.mark.skipif(not EXPORTS.is_dir(), reason="the real exports are not here")
@pytest.mark.parametrize("name", ["yeezy_weekly_en.csv", "covid_weekly_fr.csv"])
def test_a_real_export_drives_demand(name):
    # The first series, read here without the importer.
    rows = [line.split(",") for line in (EXPORTS / name).read_text(encoding="utf-8").splitlines()[3:] if line]
    weekly = np.array([0.5 if "<" in row[1] else float(row[1]) for row in rows])
    daily = np.interp(np.arange(7 * len(weekly) - 6), 7 * np.arange(len(weekly)), weekly) / weekly.max()
    seasons = np.lib.stride_tricks.sliding_window_view(0.25 + 0.75 * daily, 100)

    quiet = boutique(base=0, viral_rate=0, life_floor=0.25)
    scenario = load_scenario(quiet, social={"replay": EXPORTS / name})
    sold = history(started(scenario, 20), 100)[1][:, 0]
    at_full_attention = history(started(boutique(base=0, viral_rate=0)), 1)[1].item()
    misfit = np.abs(seasons - sold[:, None] / at_full_attention).max(axis=2)
    assert (misfit.min(axis=1) < 1e-5).all()
    assert len(set(misfit.argmin(axis=1))) > 10  # a start date for each episode
    assert np.ptp(sold) > 0.3 * at_full_attention

    scenario = load_scenario("fashion", social={"replay": EXPORTS / name})
    env, reference = fashionsim.make(scenario), Store(scenario.model_dump(), seed=1)
    env.reset(seed=1)
    for _ in range(4):
        assert env.step({}).reward == approx(reference.step({})["reward"], rel=1e-9)

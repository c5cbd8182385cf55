"""Seasons, drifting sellers and rules without a formula, which make up `grocer-year`."""

from pathlib import Path

import numpy as np
import pytest

import fashionsim
from fashionsim import InputError
from fashionsim.store.loader import load_scenario

YEAR = "grocer-year"


def observed(policy, envs=32, **settings):
    """Each step's features and action, over a year."""
    sim = fashionsim.make_batch(YEAR, envs, 0, autoreset=False, **settings)
    obs, act = sim.reset(), sim.policy(policy)(sim)
    for _ in range(sim.tasks[0].max_steps):
        act(obs, action := sim.empty_action())
        yield sim.split(obs), action
        obs = sim.step(action)[0]


def test_prices_drift_by_as_much_and_as_slowly_as_the_settings_say():
    steps = [obs for obs, _ in observed("heuristic")]
    levels = np.log([obs.price_factor for obs in steps])
    assert levels.std() == pytest.approx(0.05, rel=0.1)
    assert np.corrcoef(levels[15:].ravel(), levels[:-15].ravel())[0, 1] == pytest.approx(1 / np.e, abs=0.1)
    assert np.mean([obs.extra_days > 0 for obs in steps]) == pytest.approx(0.45, abs=0.08)


def test_a_topics_posts_peak_in_its_season():
    posts = np.array(
        [obs.posts[:, :, -1].mean(axis=0) for obs, _ in observed("heuristic", 8, social={"elasticity": 0})]
    )
    topics = fashionsim.make_batch(YEAR).topics
    for topic, peak in {"Drinks and spreads": 135, "Household": 280}.items():
        assert 3 * posts[:, topics.index(topic)].argmax() == pytest.approx(peak - 6, abs=20)


@pytest.mark.parametrize("policy", ["trend", "learned"])
def test_policies_turn_to_the_seller_that_is_cheap_today_and_never_overspend(policy):
    offers, paid = fashionsim.make_batch(YEAR).params.offer_price[0], []
    for obs, action in observed(policy, 8, price_drift=0.3):
        factors = np.take_along_axis(obs.price_factor, action.seller.astype(int), axis=1)
        bills = action.order_quantity * offers[np.arange(len(offers)), action.seller] * factors
        assert (bills.sum(axis=1) <= np.maximum(obs.bank, 0)).all()
        paid += factors[action.order_quantity > 0].tolist()
    assert np.mean(paid) < 0.85


def test_the_text_has_todays_offers_and_no_formula():
    env = fashionsim.make(YEAR)
    opening, later = env.reset(0), env.step({})
    assert "score =" not in opening.to_text() and "3000" not in "".join(opening.available_action.notes)
    assert "score =" in fashionsim.make(YEAR, show_formula=True).reset(0).to_text()
    (price, days), before = later.market[0].offers["Seller A"], opening.market[0].offers["Seller A"]
    assert price != before[0] and f"Rice|Grains|96|A {price:.3g} {days}d" in later.to_text()


def test_a_copied_folder_plays_alike(tmp_path):
    fashionsim.copy_task(fashionsim.vary(YEAR, 1), tmp_path / "mine")
    mine, varied = (
        fashionsim.compare(task, ["trend"], 2)["profit"] for task in (tmp_path / "mine", f"{YEAR}~1")
    )
    assert np.array_equal(mine, varied)


def test_a_stored_snapshot_plays_on_as_it_did():
    sim = fashionsim.make_batch(YEAR, 2)
    sim.restore(fashionsim.Snapshot.load(Path(__file__).parents[1] / "stored" / f"{YEAR}.format2.npz"))
    assert sim.rollout("trend")["profit"] == pytest.approx([2633175.84, 2713043.88], rel=1e-6)


def test_mistakes_are_named():
    with pytest.raises(InputError, match="no category 'Grain' \\(did you mean 'Grains'"):
        fashionsim.make(YEAR, social={"seasons": {"Grain": 3}})
    steady = load_scenario(YEAR, price_drift=0, delay_drift=0)
    with pytest.raises(InputError, match="drift in all"):
        fashionsim.make_batch([steady, YEAR], 2)

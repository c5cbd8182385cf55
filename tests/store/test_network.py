"""The store's network: legal at any outputs, sane at 0, free of units, and blind to what is hidden."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fashionsim
from fashionsim.kernels.store.network import NETWORK
from fashionsim.policies.learned import LearnedPolicy, TrainingRecord, count_weights
from fashionsim.store.loader import load_scenario
from tests.store.shops import KINDS, offered, shop, shops, stocked, upgrade

TASKS = ["kirana", "fashion"]
FIELDS = ("order_quantity", "seller", "price", "activate", "campaign_budget")


def network(size, seed=0):
    weights = np.random.default_rng(seed).normal(0, size, count_weights(NETWORK))
    return LearnedPolicy.from_weights(NETWORK, weights, TrainingRecord())


def started(task, envs=4, **settings):
    sim = fashionsim.make_batch(task, envs, seed=7, threads=1, autoreset=False, **settings)
    sim.reset()
    return sim


def totals(task, policy, envs=100):
    return started(task, envs).rollout(policy)


def decision(sim, policy):
    action = sim.empty_action()
    sim.policy(policy)(sim)(sim.current_obs(), action)
    return action


def bill(sim, action):
    known = sim.params
    offers = known.offer_price[0][np.arange(len(sim.products)), action.seller]
    if known.price_drift.size:
        factors = sim.split(sim.current_obs()).price_factor
        offers = offers * np.take_along_axis(factors, action.seller.astype(int), axis=1)
    upgrades = known.upgrade_cost[0] + known.commit_days[0] * known.upgrade_recurring_cost[0]
    return (
        (action.order_quantity * offers).sum(axis=1)
        + action.activate @ upgrades
        + action.campaign_budget.sum(axis=1)
    )


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data(), size=st.sampled_from([0.1, 10, 0]), seed=st.integers(0, 99))
def test_any_weights_act_legally_and_within_their_means(kind, data, size, seed):
    sim, policy = started(data.draw(shops(kind)), 2), network(size, seed)
    while not sim.done.all():
        seen, action = sim.split(sim.current_obs()), decision(sim, policy)
        spare = seen.bank - sim.params.commit_days[0] * (seen.daily_expense + seen.recurring_cost)
        assert (bill(sim, action) <= np.maximum(spare, 0)).all()
        assert not sim.step(action)[3]["ignored"].any()


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data())
def test_every_feature_is_a_number(kind, data):
    sim = started(data.draw(shops(kind)), 1)
    buffers = sim.network().allocate(sim.sizes.lengths, sim.num_features, 1)
    sim.rollout("random", steps=1)
    sim.network().featurize(sim, buffers)
    assert np.isfinite(buffers.shop_features).all()
    assert np.isfinite(buffers.features).all()
    assert not buffers.allowed[0, 0, :, len(sim.products) :].any()


@pytest.mark.parametrize("task", TASKS)
def test_a_fused_rollout_is_the_same_as_stepping(task):
    policy, sim = network(0.1), started(task)
    while not sim.done.all():
        sim.step(decision(sim, policy))
    assert sim.totals()["profit"].tolist() == totals(task, policy, 4)["profit"].tolist()


@pytest.mark.parametrize(("task", "rival"), [("kirana", "heuristic"), ("fashion", "trend")])
def test_outputs_at_0_are_as_good_as_the_rule_of_thumb(task, rival):
    played = totals(task, network(0))
    assert played["profit"].mean() > totals(task, rival)["profit"].mean()
    assert not played["bankrupt"].any()


@pytest.mark.parametrize("task", TASKS)
def test_a_shop_that_opens_empty_is_stocked_and_stays_solvent(task):
    empty = load_scenario(task).model_copy(update={"stock": ()})
    played = totals(empty, network(0), 20)
    assert played["units_sold"].min() > 0
    assert not played["bankrupt"].any()


def test_upgrades_are_bought_for_what_they_add_to_each_other():
    either = [upgrade(number, cost=cost, satisfaction=50) for number, cost in [(1, 200), (2, 100)]]
    sim = started(shop([stocked("Rice")], [offered("Rice")], upgrades=either), 1)
    assert decision(sim, network(0)).activate.tolist() == [[False, True]]


def in_small_change(scenario, rate):
    def converted(row):
        money = {name: value * rate for name, value in row if name.endswith("_inr") and value is not None}
        return row.model_copy(update=money)

    tables = ("stock", "market", "pending_orders", "upgrades")
    changes = {name: tuple(map(converted, getattr(scenario, name))) for name in tables}
    scenario = scenario.model_copy(update={"store": converted(scenario.store), **changes})
    if social := scenario.settings.social:
        return load_scenario(scenario, social={"campaign_half_budget": social.campaign_half_budget * rate})
    return scenario


@pytest.mark.parametrize("task", TASKS)
def test_it_decides_alike_in_another_currency(task):
    # The rules round a new row's price up to whole money, which a whole markup leaves alone.
    scenario, policy = load_scenario(task, new_item_markup=2), network(0.1)
    ours, theirs = started(scenario), started(in_small_change(scenario, 64))
    while not ours.done.all():
        one, other = decision(ours, policy), decision(theirs, policy)
        for field in FIELDS:
            rate = 64 if field in ("price", "campaign_budget") else 1
            np.testing.assert_allclose(getattr(other, field), rate * getattr(one, field), rtol=1e-9)
        ours.step(one)
        theirs.step(other)


def test_it_sees_the_posts_and_nothing_behind_them():
    policy, sim = network(0.1), started("fashion")
    sim.rollout("trend", steps=5)

    def decided():
        action = decision(sim, policy)
        return [getattr(action, field).tolist() for field in FIELDS]

    before = decided()
    for hidden in (sim.state.buzz, sim.state.peak, sim.state.attention):
        hidden[...] = np.nan
    sim.state.orders["due_day"] += 5
    assert decided() == before
    sim.state.posts[...] *= 3
    assert decided() != before


def test_it_is_not_told_how_trends_move():
    untold = {"retention": 0.5, "viral_rate": 0.2, "elasticity": 0.1, "campaign_lift": 1, "life_width": 5}
    ours, theirs = started("fashion", 1), started("fashion", 1, social=untold)
    for one, other in zip(ours.network().tables, theirs.network().tables, strict=True):
        np.testing.assert_array_equal(one, other)


def test_a_few_generations_beat_following_the_trend():
    policy = fashionsim.train("fashion", generations=15, threads=1, test=False).policy
    assert totals("fashion", policy)["profit"].mean() > 1.2 * totals("fashion", "trend")["profit"].mean()


@pytest.mark.parametrize(
    ("task", "rival", "lead"), [("kirana", "heuristic", 0.95), ("fashion", "trend", 1.2)]
)
def test_the_shipped_policy_earns_well_from_a_wide_range(task, rival, lead):
    sim, sold = started(task, 100), 0
    while not sim.done.all():
        sold += sim.split(sim.step(decision(sim, "learned"))[0]).sold
    assert sim.totals()["profit"].mean() > lead * totals(task, rival)["profit"].mean()
    assert not sim.totals()["bankrupt"].any()
    assert (sold.max(axis=1) < 0.2 * sold.sum(axis=1)).all()

"""The retailer's network: what it may read, what it may do, and that it learns."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fashionsim
from fashionsim.kernels.multichannel.network import NETWORK
from fashionsim.multichannel.scenario import Scenario
from fashionsim.policies.learned import LearnedPolicy, TrainingRecord, count_weights
from tests.multichannel.shops import TASKS, any_task, shop

UNTRAINED = LearnedPolicy("multichannel", {}, TrainingRecord())
OUTPUTS = NETWORK.heads[0].outputs


def scrambled(seed, size=0.15):
    weights = np.random.default_rng(seed).normal(0, size, count_weights(NETWORK))
    return LearnedPolicy.from_weights(NETWORK, weights, TrainingRecord())


def opened(task, envs=8, **keys):
    sim = fashionsim.make_batch(task, envs, seed=0, threads=1, autoreset=False, reward="profit", **keys)
    sim.reset()
    return sim


def played(task, policy, envs=8, **keys):
    return opened(task, envs, **keys).rollout(policy)


def decided(sim, policy):
    action = sim.empty_action()
    policy(sim)(sim.current_obs(), action)
    return action


def slates_of(sim):
    buffers = sim.network().allocate(sim.sizes.lengths, sim.num_features, sim.num_envs)
    sim.network().featurize(sim, buffers)
    return buffers


def decoded(sim, **outputs):
    buffers, action = slates_of(sim), sim.empty_action()
    for name, value in outputs.items():
        buffers.outputs[:, 0, OUTPUTS.index(name), : len(sim.products)] = value
    sim.network().decode_action(sim, buffers, action)
    return action


@settings(max_examples=60, deadline=None, derandomize=True)
@given(any_task(), st.integers(0, 1000), st.sampled_from([0.03, 0.15, 50]))
def test_any_weights_act_legally_in_any_shop(task, seed, size):
    sim = opened(Scenario(name="shop", **task))
    totals = sim.rollout(scrambled(seed, size))
    assert not totals["invalid_actions"].any() and np.isfinite(totals["profit"]).all()
    assert np.isfinite(slates_of(sim).features).all()


@pytest.mark.parametrize("bundle", [False, True])
@pytest.mark.parametrize(
    "product",
    [
        {"stock": 987_654_321, "max_inventory": 10**9, "demand_luxury": 10**7, "demand_budget": 10**7},
        {"stock": 0, "max_inventory": 0},
        {"min_price": 0, "cost": 0, "promotion_scale": 1e9},
    ],
)
def test_shops_at_the_limits_are_played_legally(product, bundle):
    task = shop(product, count=19, bundle=bundle, cash=123_456_789.123, lead_mean=60, horizon=70)
    for seed in range(6):
        assert not played(task, scrambled(seed, 1), 2)["invalid_actions"].any()


@pytest.mark.parametrize("bundle", [False, True])
def test_the_fused_rollout_equals_stepping(bundle):
    policy, sim = scrambled(1), opened("expert", bundle=bundle)
    while not sim.done.all():
        sim.step(decided(sim, policy))
    assert (sim.totals()["profit"] == played("expert", policy, bundle=bundle)["profit"]).all()


@pytest.mark.parametrize("keys", [{}, {"bundle": True, "order_fee": 3, "stock_at_cost": True, "cash": 30}])
@pytest.mark.parametrize("task", TASKS)
def test_zero_weights_play_the_heuristic(task, keys):
    assert (played(task, UNTRAINED, **keys)["profit"] == played(task, "heuristic", **keys)["profit"]).all()


def test_each_output_does_what_its_name_says():
    sim = opened(shop({"max_inventory": 1000}, count=2, bundle=True, horizon=60, cash=1e5))
    sim.rollout("pass", steps=3)
    usual = decoded(sim).order_quantity.sum()
    for name in ("forecast", "safety", "batch"):
        less, more = (decoded(sim, **{name: output}).order_quantity.sum() for output in (-0.5, 0.5))
        assert less < usual < more
    prices = decoded(sim, luxury_price=1, budget_price=-1).price
    assert np.allclose(prices[..., 0], sim.params.max_price)
    assert np.allclose(prices[..., 1], sim.params.min_price)
    assert (decoded(sim, promotion=0.5).promotion == 20).all()
    kept = decoded(sim, reserve=1).reserve
    assert kept[..., 0].max() > 0 == kept[..., 1].max()


def test_with_one_action_a_day_the_priorities_choose():
    sim, wishes = opened("hard"), {"budget_price": 1, "promotion": 0.5}
    assert (decoded(sim, **wishes, promotion_urge=[0, 1, 0]).promotion[:, 1] > 0).all()
    assert (decoded(sim, **wishes, budget_price_urge=[0, 0, 1]).price[:, 2, 1] > 0).all()
    assert (decoded(sim, **wishes, order_urge=[1, 0, 0]).order_quantity[:, 0] > 0).all()


@pytest.mark.parametrize("bundle", [False, True])
@pytest.mark.parametrize("rate", [128, 1 / 64])
def test_it_decides_alike_in_another_currency(rate, bundle):
    def totals(rate):
        money = {"cost": 5, "holding_cost": 0.05, "price_luxury": 12, "price_budget": 8, "min_price": 6}
        money |= {"max_price": 15, "promotion_scale": 10}
        terms = {"cash": 200, "cash_floor": -100, "order_fee": 1, "stockout_penalty": 2}
        product, terms = ({key: rate * value for key, value in each.items()} for each in (money, terms))
        return [played(shop(product, 3, bundle=bundle, **terms), scrambled(seed)) for seed in range(4)]

    for abroad, home in zip(totals(rate), totals(1), strict=True):
        assert (abroad["units_sold"] == home["units_sold"]).all()
        assert abroad["profit"] == pytest.approx(rate * home["profit"])


def test_it_reads_nothing_hidden():
    """Two shops that look alike, but for their customers, their supplier's plans and their disruptions."""
    terms, policy = {"count": 3, "bundle": True, "lead_mean": 4, "horizon": 20}, scrambled(2)
    one = opened(shop(disruption_rate=1, **terms))
    other = opened(shop({"demand_budget": 50, "demand_luxury": 0, "elasticity": 4}, **terms))
    one.rollout("heuristic", steps=2)
    for theirs, ours in zip(other.state, one.state, strict=True):
        theirs[:] = ours
    state = other.state
    assert state.ledger["order_count"].any() and state.ledger["disruption_count"].all()
    state.priced_demand[:] += 3
    state.orders["due"] += 3
    state.orders["comes"] ^= True
    state.disruptions["kind"] ^= 1

    def seen_and_done(sim):
        buffers = slates_of(sim)
        return (
            buffers.obs,
            buffers.shop_features,
            buffers.features,
            buffers.allowed,
            *decided(sim, policy).arrays,
        )

    for ours, theirs in zip(seen_and_done(one), seen_and_done(other), strict=True):
        assert (ours == theirs).all()


def test_a_few_generations_beat_the_heuristic():
    trained = fashionsim.train("hard", generations=25, threads=1, test=False).policy
    ahead, plain = (played("hard", policy, 500)["profit"].mean() for policy in (trained, "heuristic"))
    assert ahead > 1.1 * plain


@pytest.mark.parametrize("task", [*TASKS, fashionsim.vary("hard", 1000)], ids=[*TASKS, "varied"])
def test_the_shipped_policy_is_ahead_of_the_heuristic(task):
    assert played(task, "learned", 300)["profit"].mean() > played(task, "heuristic", 300)["profit"].mean()

"""The bundled stores are real games, and the built-in policies play them sensibly."""

import numpy as np
import pytest

import fashionsim
from fashionsim.kernels.store.policies import follow_posts, follow_sales
from fashionsim.store.loader import load_scenario
from fashionsim.store.policies import POSTS_TUNING, SALES_TUNING, boutique_policy

SEEDS = 2_000


def profits(task, policy, envs=SEEDS):
    sim = fashionsim.make_batch(task, envs, seed=1_000_000_000)
    sim.reset()
    return sim.rollout(policy)["profit"]


def beats(better, worse):
    gain = better - worse
    return gain.mean() > 3 * gain.std() / np.sqrt(len(gain))


def amend(base, change):
    """The policy `base`, with `change(sim, seen, action)` applied to each of its actions."""

    def policy(sim):
        act = sim.policy(base)(sim)

        def amended(obs, action):
            act(obs, action)
            change(sim, sim.split(obs), action)

        return amended

    return policy


@pytest.fixture(scope="module")
def trend():
    return profits("fashion", "trend")


def test_the_grocer_loses_by_passing_and_earns_by_restocking():
    assert profits("kirana", "pass", 1)[0] < 0
    assert profits("kirana", "heuristic", 200).min() > 0


def test_the_heuristic_stocks_a_shop_that_opens_empty():
    empty = load_scenario("kirana").model_copy(update={"stock": ()})
    assert profits(empty, "heuristic", 20).min() > profits(empty, "pass", 1)[0]


def test_some_of_the_grocers_upgrades_pay_and_some_do_not():
    def one_upgrade_each(sim, seen, action):
        action.activate = np.eye(16, 15, k=-1, dtype=bool) & (seen.day == 1)[:, None]

    sim = fashionsim.make_batch("kirana", 16, seed=[5] * 16)
    sim.reset()
    none, *each = sim.rollout(amend("heuristic", one_upgrade_each))["profit"]
    assert min(each) < none < max(each)


@pytest.mark.parametrize("task", ["kirana", "fashion"])
def test_the_heuristic_asks_for_nothing_that_the_rules_skip(task):
    sim = fashionsim.make_batch(task, 20)
    obs, act, action = sim.reset(), sim.policy("heuristic")(sim), sim.empty_action()
    for _ in range(sim.tasks[0].max_steps):
        action.clear()
        act(obs, action)
        obs, _, _, info = sim.step(action)
        assert not info["ignored"].any()
    assert not info["bankrupt"].any()


def test_reading_posts_beats_reading_sales_which_beats_passing(trend):
    heuristic = profits("fashion", "heuristic")
    assert profits("fashion", "pass").mean() < 0 < heuristic.mean()
    assert trend.mean() > 1.1 * heuristic.mean()
    assert SALES_TUNING.margin_share == POSTS_TUNING.margin_share


def test_the_heuristic_does_not_read_the_posts():
    sim = fashionsim.make_batch("fashion", 4)
    obs = sim.reset()
    silent = obs.copy()
    sim.split(silent).posts[...] = 0

    def orders(decide, tuning, seen):
        action = sim.empty_action()
        boutique_policy(decide, tuning)(sim)(seen, action)
        return action.order_quantity.tolist()

    assert orders(follow_sales, SALES_TUNING, obs) == orders(follow_sales, SALES_TUNING, silent)
    assert orders(follow_posts, POSTS_TUNING, obs) != orders(follow_posts, POSTS_TUNING, silent)


@pytest.mark.parametrize("share", [0.5, 0.7, 0.92, 0.99])
def test_the_best_margin_is_inside_its_range(trend, share):
    other = boutique_policy(follow_posts, POSTS_TUNING._replace(margin_share=share))
    assert beats(trend, profits("fashion", other))


def test_a_campaign_for_the_seasons_favourite_pays(trend):
    def back_the_favourite(sim, seen, action):
        steadiest = seen.posts.min(axis=2).argmax(axis=1)
        action.campaign_budget[np.arange(sim.num_envs), steadiest] = np.where(seen.day < 55, 20_000, 0)

    assert beats(profits("fashion", amend("trend", back_the_favourite)), trend)


def campaign_on_everything(sim, seen, action):
    action.campaign_budget[...] = 20_000


def loss_leader(sim, seen, action):
    action.price[:, 0] = 0.01


def one_product(sim, seen, action):
    best = np.argmax(sim.params.demand_score[0] * sim.params.reference_cost[0])
    action.order_quantity[...] = 0
    action.order_quantity[:, best] = np.maximum(0, 3 * seen.sold[:, best] + 20 - seen.quantity[:, best]) // 2


def dearest_seller(sim, seen, action):
    action.seller[...] = sim.params.offer_price[0].argmax(axis=1)


def early_bankruptcy(sim, seen, action):
    action.order_quantity[:, 0] = 1.5 * seen.bank / sim.params.reference_cost[0, 0]


@pytest.mark.parametrize(
    "trick", [campaign_on_everything, loss_leader, one_product, dearest_seller, early_bankruptcy]
)
def test_no_trick_beats_following_the_trend(trend, trick):
    assert beats(trend, profits("fashion", amend("trend", trick)))

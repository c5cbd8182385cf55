"""Scaled observations, flat actions, `flat_policy` and many shops in one batch."""

import numpy as np
import pytest

import fashionsim
from fashionsim import GymEnv, InputError, flat_policy, make_batch, make_vec, vary

TASKS = ("kirana", "fashion", "hard")


def flat_action(task, turned=None):
    names = GymEnv(task).action_names
    row = np.zeros(len(names))
    for name, value in (turned or {}).items():
        row[names.index(name)] = value
    return flat_policy(lambda obs: np.tile(row, (len(obs), 1)))


def decided(sim, policy, obs=None):
    action = sim.empty_action()
    policy(sim)(sim.current_obs() if obs is None else obs, action)
    return action


def opened(task, envs=1, **settings):
    sim = make_batch(task, envs, 0, reward="profit", **settings)
    sim.reset()
    return sim


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("task", "settings"), [*((task, {}) for task in TASKS), ("hard", {"bundle": True, "order_fee": 7})]
)
def test_any_flat_action_is_legal_and_affordable(task, settings):
    sim, dice = opened([task, vary(task, 3)], 6, threads=2, **settings), np.random.default_rng(0)
    width, reach = len(GymEnv(task).action_names), np.array([0.3, 1, 1, 1, 3, 1e30])[:, None]
    act = flat_policy(lambda obs: reach * dice.uniform(-1, 1, (len(obs), width)))(sim)
    obs, action, used = sim.current_obs(), sim.empty_action(), set()
    blank = sim.empty_action()
    for _ in range(14):
        act(obs, action)
        used |= {name for name in action if (action[name] != blank[name]).any()}
        if task != "hard":
            shop, seen = sim.scenario_index, sim.split(obs)
            offers = np.take_along_axis(sim.params.offer_price[shop], action.seller[..., None], axis=2)[
                ..., 0
            ]
            bill = (action.order_quantity * offers).sum(axis=1) + action.campaign_budget.sum(axis=1)
            bill += (action.activate * sim.params.upgrade_cost[shop]).sum(axis=1)
            assert (bill <= np.maximum(seen.bank - 3 * (seen.daily_expense + seen.recurring_cost), 0)).all()
        obs, _, _, info = sim.step(action)
        assert not info["ignored"].any()
    assert used == {name for name in action if action[name].size}


@pytest.mark.parametrize("task", TASKS)
def test_the_middle_only_restocks_and_beats_passing(task):
    sim = opened(task, 64)
    sim.rollout(flat_action(task), steps=2)
    action, blank = decided(sim, flat_action(task)), sim.empty_action()
    assert {name for name in action if (action[name] != blank[name]).any()} - {"seller"} == {"order_quantity"}
    assert sim.rollout(flat_action(task))["profit"].mean() > opened(task, 64).rollout("pass")["profit"].mean()


@pytest.mark.kernel
def test_store_outputs_do_what_their_names_say():
    sim = opened("fashion")
    sim.rollout("pass", steps=4)
    seen, names = sim.split(sim.current_obs()), sim.products
    held, new = seen.quantity[0].argmax(), seen.selling_price[0].argmin()

    def turning(name, value=1):
        return decided(sim, flat_action("fashion", {name: value}))

    middle = turning("stock", 0)
    assert middle.order_quantity[0, new] == 0 < turning(f"stock[{names[new]}]").order_quantity[0, new]
    less, more = (turning("stock", value).order_quantity.sum() for value in (-0.5, 0.5))
    assert less < middle.order_quantity.sum() < more
    lower, higher = (turning(f"price[{names[held]}]", value).price[0] for value in (-1, 1))
    assert 0 < lower[held] < seen.selling_price[0, held] < higher[held]
    assert np.count_nonzero(higher) == 1
    assert ((turning("price").price > 0) == (seen.selling_price > 0)).all()
    assert (middle.seller == sim.params.cheapest_seller).all()
    assert (turning("rush").seller == sim.params.fastest_seller).all()
    assert np.flatnonzero(turning("upgrade[2]").activate).tolist() == [1]
    assert np.flatnonzero(turning(f"campaign[{sim.topics[3]}]").campaign_budget).tolist() == [3]
    assert not turning("upgrade[2]", 0.5).activate.any()


@pytest.mark.parametrize("direction", [-1, 1])
def test_store_prices_stop_at_cost_and_at_the_price_that_sells_nothing(direction):
    sim = opened("kirana")
    sim.rollout(
        flat_action("kirana", {"price": direction, "price[Rice]": direction, "stock": -1, "stock[Rice]": -1}),
        1,
    )
    obs = sim.current_obs()
    seen, ceiling = sim.split(obs), 1 / (1 - sim.params.demand_score[0, 0] / 300)
    end = seen.buying_price[0, 0] * (ceiling if direction > 0 else 1)
    seen.selling_price[0, 0] = end - 0.01 * direction
    action = decided(sim, flat_action("kirana", {"price[Rice]": direction}), obs)
    assert action.price[0, 0] == pytest.approx(end)


@pytest.mark.kernel
def test_the_retailer_takes_the_strongest_request_or_with_bundles_all():
    turned = {"price_budget[Product_B]": 1, "promotion[Product_A]": 0.6, "reserve[Product_C]": -0.75}
    one, every = (
        decided(opened("hard", bundle=bundle), flat_action("hard", turned)) for bundle in (False, True)
    )
    assert one.price[0].tolist() == every.price[0].tolist() == [[0, 0], [0, 25], [0, 0]]
    assert not one.order_quantity.any() and not one.promotion.any() and (one.reserve == -1).all()
    assert every.promotion[0].tolist() == pytest.approx([4, 0, 0])
    assert every.reserve[0].tolist() == [[-1, -1], [-1, -1], [0, 4]]
    assert every.order_quantity.all()


@pytest.mark.parametrize("task", TASKS)
def test_scaled_columns_are_named_multiples_of_the_raw_ones_in_about_unit_range(task):
    scaled, raw = (make_vec(task, 16, 0, observations=kind) for kind in ("scaled", "raw"))
    scaled.action_space.seed(0)
    rows = [(scaled.reset()[0], raw.reset()[0])]
    for _ in range(9):
        actions = 0.7 * scaled.action_space.sample()
        rows.append((scaled.step(actions)[0], raw.step(actions)[0]))
    ours, theirs = (np.concatenate(each).astype(float) for each in zip(*rows, strict=True))
    assert len(set(scaled.feature_names)) == ours.shape[1]
    assert np.percentile(abs(ours), 95) < 2 and np.percentile(abs(ours[ours != 0]), 50) > 0.2
    inside = abs(ours) < 10
    factors = abs(ours * inside).sum(axis=0) / np.maximum(abs(theirs * inside).sum(axis=0), 1e-30)
    np.testing.assert_allclose(ours, np.clip(theirs * factors, -10, 10), rtol=1e-5)


@pytest.mark.parametrize("task", TASKS)
def test_flat_policy_plays_as_the_vector_env_does(task):
    envs = make_vec(task, 3, 11, params=True)
    shape = len(envs.feature_names), len(envs.action_names)
    weights = np.random.default_rng(0).normal(0, shape[0] ** -0.5, shape)

    def network(obs):
        return np.tanh(obs @ weights)

    obs, profit = envs.reset()[0], np.full(3, np.nan)
    while np.isnan(profit).any():
        obs, _, done, _, infos = envs.step(network(obs))
        profit = np.where(done & np.isnan(profit), infos.get("profit", 0), profit)
    table = fashionsim.compare(task, [flat_policy(network, params=True)], episodes=3, seed=11)
    np.testing.assert_allclose(table["profit"], profit)
    assert set(table["policy"]) == {"network"}


def test_flat_policy_wants_a_function():
    with pytest.raises(InputError, match=r"model\.predict"):
        flat_policy(object())


@pytest.mark.parametrize(
    ("task", "field"), [("kirana", "offer_price"), ("fashion", "quoted_eta"), ("hard", "unit_cost")]
)
def test_varied_shops_are_dealt_in_turn_and_each_plays_as_it_would_alone(task, field):
    shops = [vary(task, seed) for seed in range(3)]
    assert vary(task, 1) == shops[1] != shops[2]
    envs = make_vec(shops, 5, 20, params=[field], observations="raw")
    columns = [name.startswith(f"params.{field}[") for name in envs.feature_names]
    shown = envs.reset()[0][:, columns]
    for env in range(5):
        assert (shown[env] == getattr(make_batch(shops[env % 3]).params, field).ravel().astype("f4")).all()
    assert len(np.unique(shown, axis=0)) == 3

    together = make_batch(shops, 5, 20)
    together.reset()
    profits = together.rollout(flat_action(task))["profit"]
    for env in (1, 3):
        alone = make_batch(shops[env % 3], 1, 20 + env)
        alone.reset()
        assert alone.rollout(flat_action(task))["profit"][0] == profits[env]
    assert len(set(profits)) == 5


@pytest.mark.parametrize("task", TASKS)
def test_a_shop_is_scaled_alike_in_any_company(task):
    shop = vary(task, 8)
    together = make_vec([task, shop], 2, 0, params=True).reset()[0]
    np.testing.assert_array_equal(together[1], GymEnv(shop, params=True).reset(seed=1)[0])
    assert (together[0] != together[1]).any()


def test_a_shop_of_zeros_gives_finite_numbers(tmp_path):
    (tmp_path / "bare.toml").write_text(
        "horizon = 3\ncash = 0\nlead_mean = 0\nbundle = true\n"
        "[[products]]\nname = 'Air'\nstock = 0\nmax_inventory = 1\n"
        "cost = 0\nholding_cost = 0\ndemand_luxury = 0\ndemand_budget = 5\nelasticity = 0\n"
        "price_luxury = 1\nprice_budget = 1\nmin_price = 1\nmax_price = 1\n"
    )
    envs = make_vec(tmp_path / "bare.toml", 32, 0, params=True)
    envs.action_space.seed(0)
    envs.reset()
    for _ in range(3):
        obs, *_, infos = envs.step(envs.action_space.sample())
        assert obs in envs.observation_space and not infos["ignored"].any()
    assert infos["units_sold"].any()

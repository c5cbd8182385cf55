"""`observations="products"`: the features and outputs of each engine's own network."""

import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import fashionsim
from fashionsim import GymEnv, InputError, InvalidAction, make_vec
from fashionsim.kernels.runtime.network import HIDDEN
from tests.training.small import any_policy, write_shop

SHORT = {
    "kirana": {"horizon_days": 21},
    "fashion": {"horizon_days": 21},
    "hard": {"horizon": 5},
    "history": {"horizon": 5},
}


@pytest.fixture(params=SHORT)
def task(request, tmp_path):
    """With settings for episodes of a few steps. The history has several tiles, and days with no order."""
    name = request.param
    if name == "history":
        return write_shop(tmp_path, products=80, settings="order_every = 2"), SHORT[name]
    return name, SHORT[name]


def by_product(task, envs=3, **options):
    return make_vec(task[0], envs, 7, observations="products", threads=1, **task[1], **options)


def outputs_by_hand(policy, names, obs):
    """As the manual describes a policy file's network."""
    outputs = {}
    for head in (name for name in policy.networks if name in obs):
        layers, own = policy.networks[head], np.moveaxis(obs[head], -1, 0)
        inputs = {"bias": 1.0, **dict(zip(names[head], own, strict=True))}
        inputs |= {f"shop.{name}": obs["shop"][:, at, None] for at, name in enumerate(names["shop"])}
        for unit in range(HIDDEN):
            total = sum(weights[unit] * inputs[name] for name, weights in layers.hidden.items())
            inputs[f"hidden.{unit}"] = np.maximum(total, 0)
        sums = [sum(w * inputs[name] for name, w in each.items()) for each in layers.dials.values()]
        outputs[head] = np.stack(sums, axis=-1)
    return outputs


def profits(envs, choose):
    obs, _ = envs.reset()
    profit = np.full(envs.num_envs, np.nan)
    while np.isnan(profit).any():
        obs, _, done, _, infos = envs.step(choose(obs))
        profit = np.where(done & np.isnan(profit), infos.get("profit", 0), profit)
    return profit


def fused_profits(task, policy):
    sim = fashionsim.make_batch(task[0], 3, 7, threads=1, **task[1])
    sim.reset()
    return sim.rollout(policy)["profit"]


def test_outputs_at_zero_play_as_zero_weights_do(task):
    envs, expected = by_product(task), fused_profits(task, any_policy(task[0], 0))
    zeros = {head: np.zeros(space.shape) for head, space in envs.action_space.items()}
    np.testing.assert_array_equal(profits(envs, lambda obs: zeros), expected)
    np.testing.assert_array_equal(profits(by_product(task), lambda obs: {}), expected)


def test_a_policys_weights_applied_to_the_observations_play_its_episode(task):
    policy, envs = any_policy(task[0], 0.1), by_product(task)
    expected = fused_profits(task, policy)

    def network(obs):
        return outputs_by_hand(policy, envs.feature_names, obs)

    # The compiled network adds up in another order, and a price may round to the other side.
    close = pytest.approx(expected, rel=1e-3)
    assert profits(envs, network) == close
    assert fused_profits(task, fashionsim.flat_policy(network, observations="products")) == close
    assert fused_profits(task, any_policy(task[0], 0)) != close


@pytest.mark.kernel
def test_the_spaces_hold_every_observation_and_name_every_column(task):
    envs = by_product(task, 1)
    envs.action_space.seed(0)
    seen, done = [envs.reset()[0]], [False]
    while not done[0]:
        obs, _, done, _, _ = envs.step(envs.action_space.sample())
        seen.append(obs)
    assert all(obs in envs.observation_space for obs in seen)
    assert any(obs["mask"].any() for obs in seen)
    assert {name: table.shape[-1] for name, table in obs.items()} == {
        name: len(columns) for name, columns in envs.feature_names.items()
    }
    assert {head: space.shape for head, space in envs.single_action_space.items()} == {
        head: (len(envs.row_names[head]), len(outputs)) for head, outputs in envs.action_names.items()
    }
    assert envs.row_names["products"] == fashionsim.make_batch(task[0]).products


def test_a_head_with_nothing_in_it_is_left_out():
    assert "topics" in make_vec("fashion", observations="products").reset()[0]
    envs = make_vec("kirana", observations="products")
    assert set(envs.reset()[0]) == {"shop", "products", "mask", "upgrades", "upgrades_mask"}
    assert set(envs.single_action_space) == {"products", "upgrades"}


def test_a_dial_that_is_masked_changes_nothing(task):
    plain, meddling = by_product(task), by_product(task)
    plain.action_space.seed(0)
    obs, _ = plain.reset()
    meddling.reset()
    for _ in range(5):
        outputs, others = plain.action_space.sample(), plain.action_space.sample()
        masks = {head: obs["mask" if head == "products" else f"{head}_mask"] for head in outputs}
        obs, reward, *_ = plain.step(outputs)
        theirs = meddling.step({head: np.where(masks[head], outputs[head], others[head]) for head in outputs})
        assert data_equivalence((obs, reward), theirs[:2], exact=True)


def pop_product_reward(infos):
    infos.pop("_product_reward", None)
    return infos.pop("product_reward", 0.0)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_it_matches_single_environments_across_episode_ends(task, mode):
    ours = by_product(task, 2, autoreset_mode=mode, copy=False)
    singles = [lambda: GymEnv(task[0], observations="products", **task[1])] * 2
    theirs, ends = SyncVectorEnv(singles, autoreset_mode=mode), 0
    ours.action_space.seed(0)
    np.testing.assert_equal(ours.reset(seed=3), theirs.reset(seed=3))
    while ends < 4:
        outputs = ours.action_space.sample()
        (*step, infos), (*expected, their_infos) = ours.step(outputs), theirs.step(outputs)
        np.testing.assert_equal(step, expected)
        np.testing.assert_equal(list(infos.pop("final_obs", ())), list(their_infos.pop("final_obs", ())))
        # Ours keeps a last step's product rewards beside `reward`, and Gymnasium moves them to `final_info`.
        rewards = pop_product_reward(their_infos) + pop_product_reward(their_infos.get("final_info", {}))
        np.testing.assert_array_equal(pop_product_reward(infos), rewards)
        np.testing.assert_equal(infos, their_infos)
        ends += step[2].sum()


@pytest.mark.filterwarnings("error")
def test_gymnasiums_checker():
    check_env(gymnasium.make("fashionsim/hard-v0", observations="products").unwrapped)


def test_flat_outputs_are_the_same_ones_by_name_and_a_pickled_copy_plays_on(task):
    envs, flat = by_product(task), by_product(task, actions="flat")
    envs.action_space.seed(0)
    envs.reset()
    flat.reset()
    for _ in range(3):
        outputs, flat = envs.action_space.sample(), pickle.loads(pickle.dumps(flat))
        named = {
            f"{output}[{row}]": outputs[head][:, place, at]
            for head, names in envs.action_names.items()
            for at, output in enumerate(names)
            for place, row in enumerate(envs.row_names[head])
        }
        rows = np.column_stack([named[name] for name in flat.action_names])
        np.testing.assert_equal(flat.step(rows)[:2], envs.step(outputs)[:2])


def test_a_wrong_action_is_named_and_changes_nothing():
    envs, untouched = (make_vec("hard", 2, 0, observations="products") for _ in range(2))
    envs.reset()
    untouched.reset()
    ones = np.ones(envs.action_space["products"].shape)
    broken = ones.copy()
    broken[1, 2, 0] = np.nan
    output, product = envs.action_names["products"][0], envs.row_names["products"][2]
    for action, cause in (
        ({"products": broken}, rf"{output}\[{product}\] of env 1 must be finite"),
        ({"products": ones[0]}, "must have shape"),
        ({"products": "up"}, "must be numbers"),
        ({"product": ones}, "did you mean 'products'"),
        (ones, "a dict of products"),
    ):
        with pytest.raises(InvalidAction, match=cause):
            envs.step(action)
    np.testing.assert_equal(envs.step({"products": 9 * ones}), untouched.step({"products": ones}))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"observations": "products", "params": True}, "takes no params"),
        ({"actions": "products"}, 'needs observations="products"'),
    ],
)
def test_what_cannot_be_had_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        make_vec("hard", **options)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("options", [{}, {"observations": "products"}, {"max_episode_steps": 2}])
def test_a_historys_product_rewards_add_up_to_each_reward(mode, options, tmp_path):
    envs = make_vec(write_shop(tmp_path, products=20), 3, 7, autoreset_mode=mode, horizon=3, **options)
    envs.reset()
    steps = [envs.step(envs.action_space.sample()) for _ in range(8)]
    for _, reward, _, _, info in steps:
        assert info["product_reward"].shape == (3, 20)
        np.testing.assert_allclose(info["product_reward"].sum(axis=1), reward, atol=1e-9)
    assert any(reward[ended | cut].any() for _, reward, ended, cut, _ in steps)


def test_plain_orders_are_placed_as_given_beside_raw_quantities(task):
    envs = by_product(task, actions="orders")
    sim = fashionsim.make_batch(task[0], 3, 7, reward="profit", **task[1])
    (obs, _), raw, rng = envs.reset(), sim.reset(), np.random.default_rng(0)
    assert "mask" not in obs
    for _ in range(4):
        assert obs in envs.observation_space
        for at, name in enumerate(envs.feature_names["quantities"]):
            np.testing.assert_array_equal(obs["quantities"][..., at], getattr(sim.split(raw), name))
        orders, action = np.zeros(envs.action_space.shape), sim.empty_action()
        orders[:, 0] = action.order_quantity[:, 0] = rng.integers(1, 9, 3)
        orders[:, 1] = -5
        if hasattr(sim.params, "cheapest_seller"):
            action.seller[:, 0] = sim.params.cheapest_seller[0, 0]
        envs = pickle.loads(pickle.dumps(envs))
        (obs, reward, *_), (raw, expected, *_) = envs.step(orders), sim.step(action)
        np.testing.assert_array_equal(reward, expected)
    with pytest.raises(InvalidAction, match="must be finite"):
        envs.step(orders * np.nan)


def test_a_policy_of_plain_orders_is_compared_like_any_other():
    def nothing(obs):
        return np.zeros(obs["quantities"].shape[:2])

    policy = fashionsim.flat_policy(nothing, observations="products", actions="orders")
    table = fashionsim.compare("hard", {"mine": policy, "pass": "pass"}, 3)
    assert table.difference("mine", "pass").metrics["profit"].mean == 0

"""The JAX driver against the naive reference and the compiled engine, and its gradients."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fashionsim
from fashionsim import InputError, InvalidAction
from tests.history.shops import any_orders, on_disk, random_shop
from tests.reference import history as reference

jax = pytest.importorskip("jax")
jnp = jax.numpy
from fashionsim.adapters.jax import JaxEnv  # noqa: E402

RECORDS = {"columns": {"price", "in_stock"}, "fractional": True}
SHOPS = {
    "counted": {**RECORDS, "counted": True, "salvage_fraction": 0.5, "order_every": 2},
    "unreliable": {"lead_spread": 2, "reliability": 0.7, "salvage_fraction": 0, "sees_lost_sales": True},
    "weekly": {
        "period": "week",
        "periods": 80,
        "reliability": 0.6,
        "sees_lost_orders": True,
        "counted": True,
    },
    "untried": {**RECORDS, "periods": 15},
}


@pytest.fixture(autouse=True)
def float64():
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", before)


def play(env, key, orders):
    """The opening state, and each step's observation, reward and flag."""

    def period(state, today):
        state, *results = env.step(state, today)
        return state, results

    state = env.reset(key)[0]
    return state, *jax.lax.scan(period, state, orders)[1]


class JaxDraws:
    """Gives the reference the supplier's draws that JAX makes."""

    def __init__(self, key, products):
        self.episode_key = lambda *_: key
        self.products = products

    def stream(self, key, purpose, step):
        draws = jax.random.uniform(jax.random.fold_in(key, step), (2, self.products), float)
        return np.asarray(draws)[[reference.LEAD, reference.SUPPLIER].index(purpose)]

    def uniform(self, draws, item):
        return float(draws[item])


@pytest.mark.parametrize(
    ("name", "split"), [("counted", "train"), ("unreliable", "test"), ("weekly", "test"), ("untried", "test")]
)
def test_rewards_and_observations_agree_with_the_reference(name, split, monkeypatch):
    with on_disk(random_shop(4, 12, **{"played": 15, "horizon": 12} | SHOPS[name])) as folder:
        env, history = JaxEnv(folder, split=split), reference.History(folder)
        history.estimate(fashionsim.make_batch(folder, split=split).scenarios[0].demand)
    orders = any_orders(np.random.default_rng(0), (3, env.horizon, 12))
    played = jax.jit(jax.vmap(lambda *args: play(env, *args)))(jax.random.split(jax.random.key(0), 3), orders)
    for at in range(3):
        opening, obs, rewards, done = jax.tree.map(lambda array, at=at: array[at], played)
        monkeypatch.setattr(reference, "luck", JaxDraws(opening.key, 12))
        episode, obs = (
            reference.Episode(history, start=int(opening.start), horizon=env.horizon),
            jax.device_get(obs),
        )
        for step, today in enumerate(orders[at].tolist()):
            assert_allclose(np.asarray(rewards)[step], episode.step(today)[0], 1e-9, 1e-9)
            for feature, expected in episode.observe().items():
                assert_allclose(
                    getattr(obs, feature)[step], np.array(expected, float), 1e-9, 1e-8, err_msg=feature
                )
        assert done.tolist() == [False] * (env.horizon - 1) + [True]


def test_every_feature_is_the_engines_and_the_last_step_freezes_the_episode():
    shop = random_shop(2, 20, periods=90, played=12, period="week", counted=True, **RECORDS)
    with on_disk(shop) as folder:
        env, sim = JaxEnv(folder, split="test"), fashionsim.make_batch(folder, split="test", autoreset=False)
    orders = any_orders(np.random.default_rng(1), (14, 20))
    state, obs = env.reset()
    ours, theirs = [obs], [sim.split(sim.reset()[0])]
    for today in orders:
        state, obs, reward, done = env.step(state, today)
        ours.append(obs)
        row, _, finished, info = sim.step({"order_quantity": today[None]})
        theirs.append(sim.split(row[0]))
        assert_allclose(reward, info["product_reward"][0], 1e-9, 1e-9)
        assert done == finished[0]
    assert (theirs[0].product_season != 1).any()
    for one, other in zip(ours, theirs, strict=True):
        for name in other._fields:
            assert_allclose(getattr(one, name), getattr(other, name), 1e-6, 1e-6, err_msg=name)


def test_float32_orders_whole_packs_exactly_and_earns_what_the_engine_does():
    jax.config.update("jax_enable_x64", False)
    env, sim = JaxEnv("supermarket", split="test"), fashionsim.make_batch("supermarket", split="test")
    orders = np.random.default_rng(0).integers(0, 12, (env.horizon, 200)) * env.params.pack
    rewards = jax.jit(lambda orders: play(env, None, orders)[2])(orders)
    sim.reset()
    expected = [sim.step({"order_quantity": today[None]})[3]["product_reward"][0] for today in orders]
    assert rewards.dtype == np.float32
    assert_allclose(rewards, expected, 1e-4, 1e-2)


def test_gradients_match_finite_differences_and_pass_straight_through_packs():
    shop = random_shop(8, 10, played=12, fractional=True, salvage_fraction=0.5)
    shop["products"] = [row | {"pack": 2**-9, "minimum": 0} for row in shop["products"]]
    with on_disk(shop) as folder:
        env = JaxEnv(folder, split="test")
    # Off the grid of hundredths that demand lies on, and so away from the kinks.
    orders = np.random.default_rng(0).integers(1, 40, (12, 10)) + 3 * 2**-9

    @jax.jit
    def objective(orders):
        _, obs, rewards, _ = play(env, None, orders)
        return (rewards + obs.pace + obs.spread + obs.expiring).sum(axis=0)

    gradient = jax.jit(jax.grad(lambda orders: objective(orders).sum()))
    steps = 2**-9 * np.eye(12)[:, :, None]
    central = np.array([objective(orders + step) - objective(orders - step) for step in steps]) / 2**-8
    assert (np.abs(central) > 0.01).mean() > 0.5
    assert_allclose(gradient(orders), central, 1e-4, 1e-4)
    assert_allclose(gradient(orders - 2**-11), gradient(orders), 1e-12)
    assert np.isfinite(gradient(0 * orders)).all()


def test_autoreset_opens_another_episode_and_bad_orders_count_for_nothing():
    with on_disk(random_shop(1, 3, periods=60, horizon=2)) as folder:
        env = JaxEnv(folder, autoreset=True)
    run = jax.jit(lambda orders: play(env, jax.random.key(3), orders))
    _, obs, rewards, done = run(np.zeros((12, 3)))
    assert (obs.day.tolist(), done.tolist()) == ([1, 0] * 6, [False, True] * 6)
    assert len(set(obs.day_of_year[1::2].tolist())) > 2
    assert (run(np.tile([-1, np.nan, -np.inf], (12, 1)))[2] == rewards).all()


def test_mistakes_are_named():
    with pytest.raises(InputError, match="needs a sales history"):
        JaxEnv("kirana")
    with pytest.raises(InputError, match=r"use jax\.vmap"):
        JaxEnv("drugstore", num_envs=4)
    env = JaxEnv("drugstore")
    with pytest.raises(InvalidAction, match=r"shape \(200,\), not \(2, 200\)"):
        env.step(jax.eval_shape(env.reset)[0], np.zeros((2, 200)))


def test_the_example_comes_within_one_and_a_half_percent_of_zipkins_optima():
    example = Path(__file__).parents[2] / "examples" / "train_by_backprop.py"
    printed = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True).stdout
    costs = [float(line.split()[2]) for line in printed.splitlines()[1:]]
    assert costs == pytest.approx([4.04, 4.40, 4.60, 4.73, 5.44, 6.09, 6.53, 6.84], rel=0.015)


def test_sampled_demand_has_the_engines_mean_and_spread():
    """With no stock to earn from, `zipkin`'s reward is minus the penalty on each day's demand."""
    env, sim = JaxEnv("zipkin", demand="sampled"), fashionsim.make_batch("zipkin", 400, 0, demand="sampled")

    def rewards(key):
        def period(state, _):
            state, _, reward, _ = env.step(state, jnp.zeros(len(env.products)))
            return state, reward

        return jax.lax.scan(period, env.reset(key)[0], length=40)[1]

    ours = np.asarray(jax.jit(jax.vmap(rewards))(jax.random.split(jax.random.key(0), 400)))[:, 20:]
    sim.reset()
    theirs = np.array([sim.step(sim.empty_action())[3]["product_reward"] for _ in range(40)])[20:]
    assert ours.mean() == pytest.approx(theirs.mean(), rel=0.02)
    assert ours[..., 0].std() == pytest.approx(theirs[..., 0].std(), rel=0.05)
    assert ours[..., 0].std() > 4

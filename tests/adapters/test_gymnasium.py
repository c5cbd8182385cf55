"""The single environment, and the native vector environment against Gymnasium's own."""

import copy
import functools
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import iterate
from gymnasium.wrappers.vector import (
    ClipAction,
    ClipReward,
    DictInfoToList,
    DtypeObservation,
    FlattenObservation,
    NormalizeObservation,
    NormalizeReward,
    RecordEpisodeStatistics,
    RescaleAction,
)

import fashionsim
from fashionsim import GymEnv, InputError, InvalidAction, NoEpisode, make_vec
from fashionsim.core.tasks import BUNDLED, NUMERIC
from fashionsim.core.versions import bundled_version, versioned_name

ENVS = 4
SHORT = {"kirana": {"horizon_days": 12}, "fashion": {"horizon_days": 12}, "hard": {"horizon": 4}}


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        assert_same([ours[key] for key in theirs], list(theirs.values()))
    elif isinstance(theirs, tuple | list) or (isinstance(theirs, np.ndarray) and theirs.dtype == object):
        for one, other in zip(ours, theirs, strict=True):
            assert_same(one, other)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)


def pair(tasks, mode, **options):
    singles = [functools.partial(GymEnv, tasks[env % len(tasks)], **options) for env in range(ENVS)]
    native = make_vec(tasks, ENVS, autoreset_mode=mode, threads=2, **options)
    native.action_space.seed(0)
    return native, SyncVectorEnv(singles, autoreset_mode=mode)


def reset_both(native, sync, seed=None, mask=None):
    results = [
        each.reset(seed=seed, options=None if mask is None else {"reset_mask": mask})
        for each in (native, sync)
    ]
    assert_same(*results)


@pytest.mark.filterwarnings(
    "error", "ignore:.*symmetric and normalized", "ignore:.*fashion-v0 is out of date"
)
@pytest.mark.parametrize(
    ("task", "options"),
    [(name, {}) for name, environment in BUNDLED.items() if environment in NUMERIC]
    + [(name, {"observations": "raw", "actions": "structured", "params": True}) for name in SHORT],
)
def test_gymnasium_checker(task, options):
    name = versioned_name(task, bundled_version(task))
    check_env(gymnasium.make(f"fashionsim/{name}", **options).unwrapped)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("task", SHORT)
def test_native_matches_sync_across_episode_ends(task, mode):
    native, sync = pair([task, fashionsim.vary(task, 1)], mode, **SHORT[task])
    reset_both(native, sync, seed=7)
    partial_ends = 0
    for step in range(16):
        if step == 1:  # from here on, episodes end on different steps
            reset_both(native, sync, mask=np.array([True, False, False, True]))
        if step == 9:
            reset_both(native, sync, seed=[3, None, None, 5], mask=np.array([True, True, False, False]))
        actions = native.action_space.sample()
        result = native.step(actions)
        assert_same(result, sync.step(actions))
        assert result[0] in native.observation_space
        partial_ends += 0 < result[2].sum() < ENVS
        if mode is AutoresetMode.DISABLED and result[2].any():
            reset_both(native, sync, mask=result[2])
    assert partial_ends >= 4


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_structured_actions_match_sync_through_bankruptcies(mode):
    native, sync = pair(["fashion"], mode, actions="structured", observations="raw")
    reset_both(native, sync, seed=[4, 4, 9, 1])
    bankruptcies = 0
    for _ in range(4):
        actions = native.action_space.sample()
        result = native.step(actions)
        assert_same(result, sync.step(actions))
        bankruptcies += np.sum(result[4].get("final_info", result[4]).get("bankrupt", 0))
    assert bankruptcies >= 2 * ENVS


def test_raw_and_structured_is_the_batch_with_the_profit_reward():
    envs = make_vec("kirana", ENVS, 5, autoreset_mode="SameStep", observations="raw", actions="structured")
    sim = fashionsim.make_batch("kirana", ENVS, 5, reward="profit")
    obs, act, action = sim.reset(), sim.policy("random")(sim), sim.empty_action()
    assert envs.feature_names == sim.feature_names
    assert_same(envs.reset()[0], obs)
    for _ in range(12):
        action.clear()
        act(obs, action)
        obs, reward, done, _ = sim.step(action)
        assert_same(envs.step(action)[:3], (obs, reward, done))


@pytest.mark.parametrize("mode", AutoresetMode)
def test_episode_statistics_are_the_profit(mode):
    envs, ends = RecordEpisodeStatistics(make_vec("easy", ENVS, 0, autoreset_mode=mode)), 0
    envs.reset()
    for _ in range(21):
        *_, done, _, infos = envs.step(envs.action_space.sample())
        if done.any():
            ends += 1
            np.testing.assert_allclose(infos["episode"]["r"], infos.get("final_info", infos)["profit"])
            assert (infos["episode"]["l"] == 10).all()
            if mode is AutoresetMode.DISABLED:
                envs.reset(options={"reset_mask": done})
    assert ends == 2


def test_wrappers_give_the_same_on_native_and_sync():
    native, sync = (DictInfoToList(NormalizeObservation(each)) for each in pair(["easy"], "NextStep"))
    reset_both(native, sync, seed=0)
    for _ in range(23):
        actions = native.action_space.sample()
        assert_same(native.step(actions), sync.step(actions))


def by_id(mode, **options):
    """Ours and Gymnasium's own, as `gymnasium.make_vec` gives them."""
    make = functools.partial(gymnasium.make_vec, "fashionsim/hard-v0", ENVS, horizon=4, **options)
    return make(autoreset_mode=mode), make("sync", {"autoreset_mode": mode})


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    ("limit", "seen"), [(1, "raw"), (3, "scaled"), (4, "scaled"), (-1, "raw"), (3, "products")]
)
def test_a_time_limit_truncates_as_gymnasiums_does(limit, seen, mode):
    native, sync = by_id(mode, max_episode_steps=limit, observations=seen, disable_env_checker=True)
    reset_both(native, sync, seed=7)
    truncations = 0
    for step in range(12):
        if step == 1:
            reset_both(native, sync, mask=np.array([True, False, False, True]))
        actions = native.action_space.sample()
        _, _, terminated, truncated, _ = result = native.step(actions)
        assert_same(result, sync.step(actions))
        truncations += truncated.sum()
        if mode is AutoresetMode.DISABLED and (terminated | truncated).any():
            reset_both(native, sync, mask=terminated | truncated)
    assert (truncations >= 2 * ENVS) == (limit > 0)


@pytest.mark.filterwarnings("ignore:overflow")  # from the wrappers' own spaces
def test_a_stack_of_wrappers_gives_the_same_under_a_time_limit():
    def wrapped(envs):
        envs = RescaleAction(envs, np.float32(0), np.float32(1))
        envs = NormalizeObservation(DtypeObservation(FlattenObservation(ClipAction(envs)), np.float64))
        return ClipReward(NormalizeReward(RecordEpisodeStatistics(envs)), -5.0, 5.0)

    native, sync = map(wrapped, by_id(AutoresetMode.NEXT_STEP, max_episode_steps=3))
    reset_both(native, sync, seed=0)
    for _ in range(3 + 4):
        actions = np.random.default_rng(0).uniform(-1, 2, native.action_space.shape).astype(np.float32)
        ours, theirs = native.step(actions), sync.step(actions)
        assert_same(ours[:4], theirs[:4])
    assert ours[4]["episode"]["l"].tolist() == [3] * ENVS
    assert_same(ours[4]["episode"]["r"], theirs[4]["episode"]["r"])


def test_the_envs_attributes_are_those_of_sync():
    native, sync = by_id(AutoresetMode.NEXT_STEP, render_mode="ansi", max_episode_steps=3)
    for seed, mask in ((5, None), ([1, None, 2, 3], np.array([True, True, False, True])), (None, None)):
        reset_both(native, sync, seed, mask)
        assert_same(*([dice.random() for dice in each.get_attr("np_random")] for each in (native, sync)))
        assert native.get_attr("np_random_seed") == sync.get_attr("np_random_seed")
    for name in ("observation_space", "action_space", "feature_names", "render_mode", "_max_episode_steps"):
        assert native.get_attr(name) == sync.get_attr(name)
    assert native.call("render") == sync.call("render")
    for each in (native, sync):
        each.set_attr("level", [1, 2, 3, 4])
        each.set_attr("twice", lambda x: 2 * x)
        assert (each.get_attr("level"), each.call("twice", 4)) == ((1, 2, 3, 4), (8,) * ENVS)
        assert not hasattr(each, "level")
        with pytest.raises(AttributeError):
            each.get_attr("gravity")
        with pytest.raises(ValueError):
            each.set_attr("level", [1])
    with pytest.raises(InputError, match="fixed"):
        native.set_attr("render_mode", None)


def test_a_wrapper_draws_from_the_seed():
    envs, expected = ClipAction(make_vec("easy", ENVS, seed=3)), np.random.default_rng(3).random(2)
    assert envs.np_random.random() == expected[0]
    envs.reset()
    assert envs.np_random.random() == expected[1]
    envs.reset(seed=np.arange(3, 7))
    assert (envs.np_random_seed, envs.np_random.random()) == (3, expected[0])


@pytest.mark.parametrize("seen", ["scaled", "products"])
@pytest.mark.parametrize("make", [GymEnv, functools.partial(make_vec, num_envs=2)], ids=["one", "vector"])
def test_a_copy_plays_on_its_own(make, seen):
    env = make("hard", observations=seen)
    env.reset(seed=0)
    twin, actions = copy.copy(env), [env.action_space.sample() for _ in range(3)]
    assert_same([twin.step(action) for action in actions], [env.step(action) for action in actions])


def test_results_survive_the_next_step_unless_buffers_are_reused():
    envs = make_vec("hard", ENVS, 0, autoreset_mode="SameStep", horizon=2)
    envs.reset()
    results = []
    for _ in range(6):
        result = envs.step(envs.action_space.sample())
        results.append((result, copy.deepcopy(result)))
    assert_same(*zip(*results, strict=True))
    reusing = make_vec("hard", ENVS, 0, copy=False)
    assert reusing.reset()[0] is reusing.step(reusing.action_space.sample())[0]


def test_unseeded_environments_differ_and_seeded_ones_do_not():
    def opening(env, seed=None):
        return env.reset(seed=seed)[0].ravel()

    assert (opening(GymEnv("fashion")) != opening(GymEnv("fashion"))).any()
    assert_same(opening(make_vec("fashion", 1, seed=3)), opening(GymEnv("fashion"), np.int64(3)))
    assert_same(opening(make_vec("fashion", 2, 0), [5, None]), opening(make_vec("fashion", 2), [5, 1]))


def test_a_pickled_environment_carries_on_alike():
    env = GymEnv("hard", render_mode="ansi")
    env.reset(seed=0)
    twin, action = pickle.loads(pickle.dumps(env)), env.action_space.sample()
    assert_same(twin.step(action), env.step(action))
    assert "Day 1 of 21" in twin.render()


def test_steps_out_of_turn_are_refused():
    envs, env = make_vec("easy", 2, autoreset_mode="Disabled", horizon=1), GymEnv("easy", horizon=1)
    actions = envs.action_space.sample()
    for each, action in ((envs, actions), (env, next(iterate(envs.action_space, actions)))):
        with pytest.raises(NoEpisode, match="call reset"):
            each.step(action)
        each.reset()
        each.step(action)
        with pytest.raises(NoEpisode, match="call reset"):
            each.step(action)


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (np.zeros((2, 4)), r"shape \(2, 5\)"),
        ([[0] * 5, [0, 0, 0, np.nan, 0]], r"reserve\[Product_A\] of env 1 must be finite"),
        (np.full((2, 5), -np.inf), "of env 0 must be finite"),
        ({"order_quantity": [[1], [1]]}, "array of numbers"),
    ],
)
def test_a_malformed_flat_action_changes_nothing(actions, message):
    envs, twin = make_vec("easy", 2, 0), make_vec("easy", 2, 0)
    assert_same(envs.reset(), twin.reset())
    with pytest.raises(InvalidAction, match=message):
        envs.step(actions)
    assert_same(envs.step(np.zeros((2, 5))), twin.step(np.zeros((2, 5))))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "full_store_audit"}, "no batch engine"),
        ({"autoreset_mode": "never"}, "'NextStep'"),
        ({"observations": "dict"}, "'scaled' or 'raw'"),
        ({"actions": "discrete"}, "'flat' or 'structured'"),
        ({"render_mode": "human"}, "'ansi'"),
        ({"params": ["unit_costs"]}, "did you mean 'unit_cost'"),
        ({"autoreset": False}, "autoreset_mode"),
        ({"seed": -1}, "seed"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        make_vec(**{"task": "easy"} | options)


def test_wrong_resets_are_named():
    envs = make_vec("easy", 2)
    with pytest.raises(InputError, match="reset_mask must be 2 booleans"):
        envs.reset(options={"reset_mask": [0, 1]})
    with pytest.raises(InputError, match="each of the 2 envs"):
        envs.reset(seed=[1, None, 3])
    with pytest.raises(NoEpisode):
        envs.reset(options={"reset_mask": [True, False]})


@pytest.mark.parametrize("observations", ["scaled", "products"])
def test_it_plays_on_from_the_read_only_buffers_that_ray_hands_over(observations):
    envs, buffers = make_vec("easy", 3, 0, copy=False, observations=observations), []
    envs.reset()
    action = envs.action_space.sample()
    envs.step(action)
    pickled = pickle.dumps(envs, protocol=5, buffer_callback=buffers.append)
    frozen = [bytes(buffer) for buffer in buffers]
    twin = pickle.loads(pickled, buffers=frozen)
    for _ in range(2):
        np.testing.assert_equal(twin.step(action)[:2], envs.step(action)[:2])

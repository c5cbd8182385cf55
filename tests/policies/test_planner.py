import numpy as np
import pytest

import fashionsim
from fashionsim.core.tasks import BUNDLED
from fashionsim.policies import planner

TASKS = [name for name, environment in BUNDLED.items() if environment in ("store", "multichannel")]
ONE_OF_EACH = ["kirana", "fashion", "medium_challenge"]


def decide(sim):
    action = sim.empty_action()
    sim.policy("planner")(sim)(sim.current_obs(), action)
    return np.hstack([values.reshape(sim.num_envs, -1) for values in action.values()])


def under_way(task, envs=3):
    sim = fashionsim.make_batch(task, envs, seed=0)
    sim.reset()
    sim.rollout("heuristic", steps=4)
    return sim


@pytest.mark.parametrize("task", TASKS)
def test_it_beats_the_best_heuristic(task):
    baseline = "trend" if task == "fashion" else "heuristic"
    table = fashionsim.compare(task, [baseline, "planner"], episodes=6 if BUNDLED[task] == "store" else 16)
    assert table.difference("planner", baseline).metrics["profit"].low > 0


@pytest.mark.parametrize("task", ONE_OF_EACH)
def test_an_episode_is_played_alike_in_any_batch_and_memory_limit(task, monkeypatch):
    together = fashionsim.make_batch(task, 3, seed=[7, 8, 9], threads=2)
    together.reset()
    together.rollout("planner", steps=3)
    monkeypatch.setattr(planner, "_BRANCH_BYTES", 30_000)
    alone = fashionsim.make_batch(task, 1, seed=9, threads=1)
    alone.reset()
    alone.rollout("planner", steps=3)
    assert np.array_equal(alone.current_obs()[0], together.current_obs()[2])


@pytest.mark.parametrize("task", ONE_OF_EACH)
def test_it_is_blind_to_the_episodes_own_future_and_leaves_it_alone(task):
    sim = under_way(task)
    other, untouched = sim.fork([0, 1, 2]), sim.fork([0, 1, 2])
    other.state.clock["key"] += np.uint64(1)  # the same past, and other luck to come
    assert np.array_equal(decide(sim), decide(other))
    same, changed, expected = (each.rollout("heuristic")["profit"] for each in (sim, other, untouched))
    assert np.array_equal(same, expected) and not np.array_equal(changed, expected)


def test_branches_stay_within_the_memory_limit(monkeypatch):
    sim, sizes = under_way("kirana", envs=4), []
    fork = type(sim).fork
    monkeypatch.setattr(
        type(sim), "fork", lambda s, envs, seed: sizes.append(len(envs)) or fork(s, envs, seed)
    )
    monkeypatch.setattr(planner, "_BRANCH_BYTES", 200_000)
    decide(sim)
    assert 0 < max(sizes) * sim.bytes_per_env <= 200_000


def test_it_starts_afresh_with_each_episode():
    used = fashionsim.make_batch("kirana", 1, seed=0)
    act, action, obs = used.policy("planner")(used), used.empty_action(), used.reset()
    for _ in range(11):
        action.clear()
        act(obs, action)
        obs = used.step(action)[0]
    fresh = fashionsim.make_batch("kirana", 1)
    fresh.begin(0, episode=1)
    fresh.rollout("planner", steps=1)
    assert np.array_equal(obs, fresh.current_obs())


@pytest.mark.parametrize("task", ["kirana", "easy"])
def test_it_plays_the_typed_environment(task):
    env = fashionsim.make(task)
    obs = env.reset(seed=3)
    choose = env.player("planner")
    while not obs.done:
        obs = env.step(choose(obs))
    assert env.totals()["profit"] == pytest.approx(
        fashionsim.compare(task, "planner", 1, seed=3)[0]["profit"]
    )


def test_it_plans_bundles_past_its_lookahead_with_no_invalid_action():
    table = fashionsim.compare("hard", ["heuristic", "planner"], episodes=5, bundle=True, horizon=40)
    assert table.differences[0].metrics["profit"].low > 0
    assert not table["invalid_actions"].any()

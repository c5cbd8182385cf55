"""Threads on one batch take turns, and a copy shares nothing."""

import copy
import os
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fashionsim
from tests.batch.test_contract import TASKS, started

every_engine = pytest.mark.parametrize("task", TASKS, ids=lambda task: getattr(task, "name", task))


def at_once(*jobs):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(len(jobs)) as pool:
            return [each.result(120) for each in [pool.submit(job) for job in jobs]]
    finally:
        sys.setswitchinterval(interval)


def ordering(sim):
    action = sim.empty_action()
    action.order_quantity[:, :3] = 1
    return action


@every_engine
def test_two_threads_step_as_one_would(task):
    shared, alone = started(task, 64), started(task, 64)
    action = ordering(shared)

    def play(sim):
        return [sim.step(action)[1].tobytes() for _ in range(40)]

    first, second = at_once(lambda: play(shared), lambda: play(shared))
    assert sorted(first + second) == sorted(play(alone) + play(alone))
    np.testing.assert_array_equal(shared.current_obs(), alone.current_obs())


@every_engine
def test_every_entry_point_waits_for_its_turn(task):
    sim = started(task, 2)
    saved, obs, action = sim.snapshot(), sim.current_obs(), sim.empty_action()
    acts = [sim.policy(name)(sim) for name in ("heuristic", "learned")]
    calls = [
        *(sim.reset, sim.current_obs, sim.totals, sim.snapshot, sim.clone, sim.block_profits),
        *(lambda: sim.begin(1), lambda: sim.step(action), lambda: sim.check(action), lambda: sim.observe(0)),
        *(lambda: sim.restore(saved), lambda: sim.fork([0]), lambda: sim.rollout("heuristic", 1)),
        *(lambda: pickle.dumps(sim), lambda: copy.deepcopy(sim), lambda: copy.copy(sim)),
        lambda: sim.rollout(lambda sim: lambda obs, action: None, 1),
        *(lambda act=act: act(obs, sim.empty_action()) for act in acts),
    ]
    for call in calls:
        call()  # compiled now, so that only the turn can hold it up
    with ThreadPoolExecutor(len(calls)) as pool:
        with sim.lock:
            running = [pool.submit(call) for call in calls]
            threading.Event().wait(0.2)
            assert [at for at, each in enumerate(running) if each.done()] == []
        for each in running:
            each.result(60)
    assert sim.autoreset


def test_a_policy_may_wait_on_threads_that_read_its_batch():
    def policy(sim):
        return lambda obs, action: days.extend(at_once(lambda: sim.fork([0]).observe(0).day))

    days = []
    started("easy").rollout(policy, 3)
    assert days == [0, 1, 2]


@pytest.mark.parametrize("task", ["kirana", "expert"])
def test_two_threads_step_a_typed_environment_as_one_would(task):
    shared, alone = fashionsim.make(task), fashionsim.make(task)
    shared.reset(0), alone.reset(0)
    action = shared.example_action()

    def play(env):
        return [env.step(action).to_text() for _ in range(env.task.max_steps // 2)]

    first, second = at_once(lambda: play(shared), lambda: play(shared))
    assert sorted(first + second) == sorted(play(alone) + play(alone))


def test_two_threads_step_a_vector_environment_as_one_would():
    shared, alone = (fashionsim.make_vec("kirana", 64, seed=0) for _ in range(2))
    shared.reset(), alone.reset()
    flat_action = np.zeros(shared.action_space.shape, np.float32)

    def play(envs):
        return [envs.step(flat_action)[0].tobytes() for _ in range(40)]

    first, second = at_once(lambda: play(shared), lambda: play(shared))
    assert sorted(first + second) == sorted(play(alone) + play(alone))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_does_not_wait_for_its_parents_threads():
    sim, forked = started("easy"), threading.Barrier(2, timeout=60)
    sim.step({})

    def hold():
        with sim.lock:
            forked.wait(), forked.wait()

    threading.Thread(target=hold).start()
    forked.wait()
    if not (child := os.fork()):
        signal.alarm(30)
        try:
            os._exit(int(sim.step({})[3]["steps"][0]))
        finally:
            os._exit(0)
    forked.wait()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2


@every_engine
def test_a_copy_of_a_batch_or_an_action_is_its_own(task):
    sim = started(task)
    action, twin = ordering(sim), copy.copy(sim)
    copy.copy(action).clear()
    assert action.order_quantity.any()
    ahead = twin.step(action)[0]
    assert not sim.steps_taken.any()
    np.testing.assert_array_equal(sim.step(action)[0], ahead)


@pytest.mark.parametrize("task", ["kirana", "expert", "supermarket", "product_listing_qa"])
def test_a_copy_of_a_typed_environment_is_its_own(task):
    def play(env):
        return [env.step(action).to_text() for action in actions]

    teacher, env, actions = fashionsim.make(task), fashionsim.make(task), []
    obs, choose = teacher.reset(0), teacher.player("heuristic")
    for _ in range(5):
        actions.append(choose(obs))
        obs = teacher.step(actions[-1])
    env.reset(0)
    assert play(copy.copy(env)) == play(env)

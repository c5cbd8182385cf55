"""Timed trials, and the means to compare them within one run.

A trial is a function that works for a moment and returns its rate. bench/release.py runs these trials on
older commits too, so this module imports only what those also have.
"""

import ast
import functools
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import gymnasium
import jax
import numpy as np

import fashionsim
from bench import jax_store
from fashionsim.store.loader import load_scenario
from tests.reference.multichannel import Retailer, actions_of, bundled
from tests.reference.store import Store

DISTINCT_ACTIONS = 4
"""How many different actions a stepping trial takes in turn."""


class Effort(NamedTuple):
    rounds: int
    seconds: float
    """The least time that a trial lasts."""
    envs: tuple[int, ...]
    """The batch sizes that are compared with the memory bandwidth."""


FULL = Effort(5, 0.1, (4096, 65536))
QUICK = Effort(1, 0.02, (256,))


def interleave(trials, rounds):
    """Run the trials in turn, so that all meet the same noise, and return each one's rates.

    A first round warms up and is dropped.
    """
    results = [{name: trial() for name, trial in trials.items()} for _ in range(rounds + 1)][1:]
    return {name: [result[name] for result in results] for name in trials}


def ratio(first, second):
    """The median, over the rounds, of one trial's rate divided by another's."""
    return statistics.median(a / b for a, b in zip(first, second, strict=True))


def timed(work, seconds):
    """A trial that repeats `work` for at least `seconds`. `work` returns how many units it did."""

    def trial():
        done, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds or not done:
            done += work()
        return done / elapsed

    return trial


def draw_actions(folder, envs, density):
    """Actions that order and reprice `density` of the products, and now and then buy an upgrade."""
    sim = fashionsim.make_batch(folder, 1)
    obs, rng = sim.split(sim.reset()), np.random.default_rng(0)
    shape, largest = (envs, len(sim.products)), int(6 / density)
    return [
        {
            "order_quantity": (rng.random(shape) < density) * rng.integers(1, 1 + largest, shape, np.int32),
            "seller": rng.integers(0, 4, shape, np.int8),
            "price": (
                (rng.random(shape) < density) * obs.selling_price * rng.uniform(0.98, 1.02, shape)
            ).astype(np.float32),
            "activate": rng.random((envs, obs.active.shape[1])) < 0.01,
        }
        for _ in range(DISTINCT_ACTIONS)
    ]


def staggered_store(folder, drawn, threads):
    """A batch whose episodes end on different steps, as they do in training, and its actions."""
    envs = len(drawn[0]["seller"])
    sim = fashionsim.make_batch(folder, envs, seed=0, threads=threads, copy=False)
    actions = [sim.empty_action() for _ in drawn]
    for action, arrays in zip(actions, drawn, strict=True):
        for name, values in arrays.items():
            action[name] = values
    obs, steps = sim.reset(), sim.tasks[0].max_steps
    for step in range(steps):
        sim.step(actions[step % DISTINCT_ACTIONS])
        sim.reset(mask=np.arange(envs) % steps == step, out=obs)
    return sim, actions


def stepping(sim, actions, seconds):
    """Step a batch through the actions, over and over."""

    def work():
        for action in actions:
            sim.step(action)
        return len(actions) * sim.num_envs

    return timed(work, seconds)


def jax_stepping(folder, drawn, seconds):
    """Step the JAX baseline through the actions, which are on its device already."""
    envs = len(drawn[0]["seller"])
    state, step = jax_store.build(folder, envs)
    on_device, steps = jax.device_put(drawn), max(DISTINCT_ACTIONS, min(1000, 20_000 // envs))

    def work():
        nonlocal state
        for tick in range(steps):
            state, obs, _, _ = step(state, on_device[tick % DISTINCT_ACTIONS], tick)
        obs.block_until_ready()
        return steps * envs

    return timed(work, seconds)


def record_typed_actions(task, policy, episodes):
    """The typed actions of `policy` in the first episodes of seeds 0, 1, ..."""
    env, scripts = fashionsim.make(task), []
    for seed in range(episodes):
        obs, script = env.reset(seed=seed), []
        play = env.player(policy)
        while not obs.done:
            script.append(play(obs))
            obs = env.step(script[-1])
        scripts.append(script)
    return scripts


def store_reference(task, policy, seconds):
    """Replay a policy's recorded actions in the store's naive reference."""
    scenario = load_scenario(task).model_dump()
    scripts = [[action.model_dump() for action in script] for script in record_typed_actions(task, policy, 4)]

    def work():
        for seed, script in enumerate(scripts):
            store = Store(scenario, seed)
            for action in script:
                store.step(action)
        return sum(map(len, scripts))

    return timed(work, seconds)


def typed_store(task, policy, seconds):
    """Replay a policy's recorded actions in one typed environment."""
    env, scripts = fashionsim.make(task), record_typed_actions(task, policy, 4)

    def work():
        for seed, script in enumerate(scripts):
            env.reset(seed=seed)
            for action in script:
                env.step(action)
        return sum(map(len, scripts))

    return timed(work, seconds)


def replaying(task, policy, threads, seconds, envs=1024):
    """Replay a policy's recorded actions in a batch, resets included, as the reference does."""
    sim = fashionsim.make_batch(task, envs, seed=0, threads=threads, copy=False)
    obs, act, actions = sim.reset(), sim.policy(policy)(sim), []
    for _ in range(sim.tasks[0].max_steps):
        actions.append(sim.empty_action())
        act(obs, actions[-1])
        obs = sim.step(actions[-1])[0]
    play = stepping(sim, actions, seconds)

    def trial():
        sim.reset(seed=0)
        return play()

    return trial


def policy_loop(task, policy, fused, copy, seconds, envs=4096):
    """Whole episodes under one compiled policy: fused with the step, or called from Python each step."""
    sim = fashionsim.make_batch(task, envs, seed=0, copy=copy, autoreset=False)
    action = sim.empty_action()

    def in_one_call():
        sim.begin(0)
        return sim.rollout(policy)["steps"].sum()

    def step_by_step():
        obs, act = sim.reset(seed=0), sim.policy(policy)(sim)
        for _ in range(sim.tasks[0].max_steps):
            action.clear()
            act(obs, action)
            obs, _, _, info = sim.step(action)
        return info["steps"].sum()

    return timed(in_one_call if fused else step_by_step, seconds)


def history_rollouts(task, policy, envs, seconds):
    """Whole episodes of a sales history, openings and totals included, in product-days."""
    sim = fashionsim.make_batch(task, envs, seed=0)

    def work():
        sim.begin(0)
        return sim.rollout(policy)["steps"].sum() * len(sim.products)

    return timed(work, seconds)


def history_steps(task, envs, seconds):
    """`sim.step` with `copy=False`, in product-days. Each product orders its opening pace every day."""
    sim = fashionsim.make_batch(task, envs, seed=0, copy=False)
    action = sim.empty_action()
    action.order_quantity = sim.split(sim.reset()).pace
    return timed(lambda: sum(sim.step(action)[3]["product_reward"].size for _ in range(91)), seconds)


def history_vector_steps(task, envs, seconds):
    """`make_vec(observations="products")` under small random outputs, in product-days."""
    env = fashionsim.make_vec(task, envs, seed=0, observations="products")
    shape = env.action_space["products"].shape
    outputs = {"products": np.random.default_rng(0).uniform(-0.1, 0.1, shape).astype(np.float32)}

    def work():
        env.reset()
        for _ in range(91):
            env.step(outputs)
        return 91 * shape[0] * shape[1]

    return timed(work, seconds)


def multichannel_actions(task, envs):
    """The `random` policy's action on each day of the first episodes of seeds 0 to `envs - 1`."""
    sim = fashionsim.make_batch(task, envs, seed=0, threads=1)
    act, obs, days = sim.policy("random")(sim), sim.reset(), []
    for _ in range(sim.tasks[0].horizon):
        days.append(sim.empty_action())
        act(obs, days[-1])
        obs = sim.step(days[-1])[0]
    return days


def multichannel_batch(task, threads, seconds, envs=4096):
    """Replay recorded random actions in a multi-channel batch, resets included."""
    days = multichannel_actions(task, envs)
    sim = fashionsim.make_batch(task, envs, threads=threads, copy=False)

    def work():
        sim.reset(seed=0)
        for action in days:
            sim.step(action)
        return envs * len(days)

    return timed(work, seconds)


def multichannel_reference(task, seconds, episodes=64):
    """Replay the same actions in the multi-channel naive reference."""
    keys, days = bundled(task), multichannel_actions(task, episodes)
    names = [product["name"] for product in keys["products"]]
    scripts = [
        [actions_of(names, *(array[seed] for array in action.values())) for action in days]
        for seed in range(episodes)
    ]

    def work():
        for seed, script in enumerate(scripts):
            shop = Retailer(keys, seed)
            shop.observe()
            for actions in script:
                shop.step(actions)
        return episodes * len(days)

    return timed(work, seconds)


def peer(seconds):
    """A trial of gym-invmgmt's default network, and the number of its nodes that hold stock."""
    env = gymnasium.make("gym_invmgmt:GymInvMgmt/MultiEchelon-v0").unwrapped
    action = np.full(env.action_space.shape, 10, env.action_space.dtype)

    def work():
        env.reset(seed=0)
        for _ in range(env.num_periods):
            env.step(action)
        return env.num_periods

    return timed(work, seconds), len(env.network.main_nodes)


def bandwidth(size, threads, seconds):
    """Memory bandwidth: bytes a second through `size` bytes that are read and written, each counted once."""
    parts, pool = np.array_split(np.ones(size // 8), threads), ThreadPoolExecutor(threads)
    sweeps = max(1, 2**28 // size)

    def sweep(part):
        for _ in range(sweeps):
            np.negative(part, out=part)

    def work():
        list(pool.map(sweep, parts))
        return size * sweeps

    return timed(work, seconds)


def serve_trials():
    """Run the trial that each input line names, as a tuple of function and arguments, and print its rate."""

    @functools.cache
    def prepared(name, *arguments):
        return globals()[name](*arguments)

    for line in sys.stdin:
        print(prepared(*ast.literal_eval(line))(), flush=True)

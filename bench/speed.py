"""The speed of batches, typed environments and training. Each section returns the rows of one table."""

import contextlib
import time
import tracemalloc
from statistics import median
from unittest import mock

import numpy as np

import fashionsim
from bench import timing
from bench.history import resized
from bench.timing import interleave, ratio, timed
from fashionsim.batch.network import BoundNetwork
from fashionsim.batch.threads import usable_cores
from fashionsim.training.evolution import RolloutWorker

CORES = usable_cores()
DENSITIES = {"sparse": 0.1, "dense": 1.0}
"""The share of the products that an action orders and reprices."""
MAX_FEATURES = 2**20
"""A vector env gets so few envs that its observation holds no more values than this."""
TRAINING_TASKS = {"supermarket": "heuristic", "fashion": "trend", "expert": "heuristic"}
"""Each task, with the base rule that its network adjusts."""
TRIALS_A_TRAINING = 10
"""A timed training lasts this many times as long as another trial."""


def store_trial(folder, envs, density, threads, seconds):
    """Step a batch of the synthetic store under random actions."""
    return timing.stepping(
        *timing.staggered_store(folder, timing.draw_actions(folder, envs, density), threads), seconds
    )


def against_jax(folder, effort):
    """The store against its JAX baseline. Each side has every core and the better of two batch sizes."""
    rows = []
    for actions in ("sparse", "dense"):
        density, trials = DENSITIES[actions], {}
        for envs in (1024, 4096):
            trials["ours", envs] = store_trial(folder, envs, density, None, effort.seconds)
        for envs in (256, 1024):
            trials["jax", envs] = timing.jax_stepping(
                folder, timing.draw_actions(folder, envs, density), effort.seconds
            )
        speeds = interleave(trials, effort.rounds)
        ours = list(map(max, speeds["ours", 1024], speeds["ours", 4096]))
        theirs = list(map(max, speeds["jax", 256], speeds["jax", 1024]))
        rows.append(
            {
                "actions": actions,
                "fashionsim": median(ours),
                "JAX": median(theirs),
                "ratio": ratio(ours, theirs),
            }
        )
    return rows


def against_references(effort):
    """Each batch engine against its naive reference, under the same recorded actions."""
    rows, seconds = [], effort.seconds
    for task, policy in (("kirana", "heuristic"), ("fashion", "trend"), ("expert", "random")):
        if task == "expert":
            trials = {threads: timing.multichannel_batch(task, threads, seconds) for threads in (1, CORES)}
            trials["reference"] = timing.multichannel_reference(task, seconds)
        else:
            trials = {threads: timing.replaying(task, policy, threads, seconds) for threads in (1, CORES)}
            trials["reference"] = timing.store_reference(task, policy, seconds)
        speeds = interleave(trials, effort.rounds)
        rows.append(
            {
                "task": f"`{task}`",
                "actions of": f"`{policy}`",
                "one thread": median(speeds[1]),
                "times the reference": ratio(speeds[1], speeds["reference"]),
                "all threads": median(speeds[CORES]),
            }
        )
    return rows


def against_peer(folder, effort):
    """Two engines against the gym-invmgmt package, on one thread."""
    peer, nodes = timing.peer(effort.seconds)
    trials = {
        "gym-invmgmt": peer,
        "expert": timing.multichannel_batch("expert", 1, effort.seconds),
        "store, sparse": store_trial(folder, 1024, DENSITIES["sparse"], 1, effort.seconds),
    }
    sku_days = {"gym-invmgmt": nodes, "expert": 4, "store, sparse": 100 * 3}
    speeds = {
        name: [rate * sku_days[name] for rate in rates]
        for name, rates in interleave(trials, effort.rounds).items()
    }
    return [
        {
            "simulator": name,
            "SKU-days a second": median(rates),
            "ratio": ratio(rates, speeds["gym-invmgmt"]),
        }
        for name, rates in speeds.items()
    ]


def against_bandwidth(folder, effort):
    """The store against its limit: the memory bandwidth at the batch's size, over the bytes of one step."""
    rows = []
    for envs in effort.envs:
        sim, actions = timing.staggered_store(
            folder, timing.draw_actions(folder, envs, DENSITIES["sparse"]), None
        )
        action = sum(array[0].nbytes for array in actions[0].values())
        touched = sim.bytes_per_env + action + 4 * len(sim.feature_names)
        trials = {
            "engine": timing.stepping(sim, actions, effort.seconds),
            "memory": timing.bandwidth(touched * envs, CORES, effort.seconds),
        }
        speeds = interleave(trials, effort.rounds)
        limits = [rate / touched for rate in speeds["memory"]]
        rows.append(
            {
                "envs": envs,
                "bytes a step": touched,
                "GB a second": median(speeds["memory"]) / 1e9,
                "steps/s": median(speeds["engine"]),
                "share of the limit": ratio(speeds["engine"], limits),
            }
        )
    return rows


def fused_rollouts(effort):
    """Whole episodes in one compiled call, against a Python loop over the same compiled policy."""
    rows = []
    for task, policy in (("kirana", "heuristic"), ("fashion", "trend"), ("expert", "heuristic")):
        ways = {"fused": (True, True), "stepped": (False, True), "stepped, no copy": (False, False)}
        trials = {name: timing.policy_loop(task, policy, *way, effort.seconds) for name, way in ways.items()}
        speeds = interleave(trials, effort.rounds)
        rows.append(
            {
                "task": f"`{task}`",
                "policy": f"`{policy}`",
                **{name: median(rates) for name, rates in speeds.items()},
                "ratio, no copy": ratio(speeds["fused"], speeds["stepped, no copy"]),
            }
        )
    return rows


def typed_stores(effort):
    """One typed environment against the naive reference."""
    rows = []
    for task, policy in (("kirana", "heuristic"), ("fashion", "trend")):
        trials = {
            "typed": timing.typed_store(task, policy, effort.seconds),
            "reference": timing.store_reference(task, policy, effort.seconds),
        }
        speeds = interleave(trials, effort.rounds)
        figures = {"steps/s": median(speeds["typed"]), "times the reference": ratio(*speeds.values())}
        rows.append({"task": f"`{task}`", "actions of": f"`{policy}`", **figures})
    return rows


def growth(folders, effort):
    """The store's time and memory at ten times the SKUs and ten times the envs, against the first row."""
    sizes, trials, rows = ((100, 1024), (1000, 1024), (100, 10240)), {}, []
    for skus, envs in sizes:
        drawn = timing.draw_actions(folders[skus], envs, DENSITIES["sparse"])
        tracemalloc.start()
        sim, actions = timing.staggered_store(folders[skus], drawn, None)
        held = tracemalloc.get_traced_memory()[0] - sum(
            array.nbytes for each in actions for array in each.values()
        )
        tracemalloc.stop()
        trials[skus, envs] = timing.stepping(sim, actions, effort.seconds)
        rows.append(
            {
                "SKUs": skus,
                "envs": envs,
                "state bytes per env": sim.bytes_per_env,
                "with buffers": held // envs,
            }
        )
    speeds = interleave(trials, effort.rounds)
    for row, size in zip(rows, sizes, strict=True):
        more_envs = size[1] / sizes[0][1]
        row["memory, times"] = more_envs * row["with buffers"] / rows[0]["with buffers"]
        row["time, times"] = more_envs * ratio(speeds[sizes[0]], speeds[size])
    return rows


def record_flat_actions(task, envs):
    """Uniformly random flat actions for an episode and a half, and the batch actions that they decode to."""
    sim, rng = fashionsim.make_batch(task, envs, seed=0, reward="profit"), np.random.default_rng(0)
    size = len(fashionsim.GymEnv(task).action_names)
    flat = [
        rng.uniform(-1, 1, (envs, size)).astype(np.float32) for _ in range(3 * sim.tasks[0].max_steps // 2)
    ]
    script = iter(flat)
    act, obs, decoded = fashionsim.flat_policy(lambda _: next(script))(sim), sim.reset(), []
    for _ in flat:
        decoded.append(sim.empty_action())
        act(obs, decoded[-1])
        obs = sim.step(decoded[-1])[0]
    return flat, decoded


def replay_from_reset(env, actions, repeats, pause_on_reset=False):
    """A trial in CPU time. With `pause_on_reset`, the steps that an env spends on restarting do not count."""

    def trial():
        steps, seconds = 0, 0.0
        for _ in range(repeats):
            env.reset(seed=0)
            start = time.process_time()
            endings = [env.step(action)[2] for action in actions]
            seconds += time.process_time() - start
            steps += env.num_envs * len(actions) - pause_on_reset * int(np.sum(endings[:-1]))
        return steps / seconds

    return trial


def vector_env_trials(task, envs=1024):
    """The bare batch replays the decoded actions and `make_vec` the flat ones: the same episodes."""
    features = fashionsim.make_batch(task, 1).num_features
    envs = max(1, min(envs, MAX_FEATURES // features))
    flat, decoded = record_flat_actions(task, envs)
    repeats = min(max(1, 50 * MAX_FEATURES // (envs * features * len(flat))), 20)
    options = {"threads": 1, "copy": False, "reward": "profit"}
    trials = {"bare": replay_from_reset(fashionsim.make_batch(task, envs, **options), decoded, repeats)}
    for mode in ("SameStep", "NextStep"):
        env = fashionsim.make_vec(task, envs, autoreset_mode=mode, **options)
        trials[mode] = replay_from_reset(env, flat, repeats, mode == "NextStep")
    return trials


def vector_env(effort):
    """`make_vec`, in each autoreset mode, as a share of the bare batch's speed."""
    rows = []
    for task in ("kirana", "expert", "drugstore"):
        speeds = interleave(vector_env_trials(task), effort.rounds)
        bare = speeds.pop("bare")
        shares = {f"{mode} share": ratio(rates, bare) for mode, rates in speeds.items()}
        rows.append({"task": f"`{task}`", "bare batch": median(bare), **shares})
    return rows


def training_rounds(effort):
    """Fewer rounds, since a training lasts many times as long as another trial."""
    return min(effort.rounds, 3)


def training_trial(task, threads, effort):
    """Steps a second of a short training."""

    def trial():
        run = fashionsim.train(task, seconds=TRIALS_A_TRAINING * effort.seconds, threads=threads, test=False)
        return run.steps / run.seconds

    return trial


def rollout_trial(task, policy, effort):
    """Whole episodes of a small batch on one thread, as a training plays them."""
    sim = fashionsim.make_batch(task, 32, threads=1, autoreset=False)
    player = sim.policy(policy)

    def work():
        sim.begin(0)
        player.play(sim, sim.steps_taken + sim.tasks[0].max_steps, 1)
        return sim.steps_taken.sum()

    return timed(work, effort.seconds)


@contextlib.contextmanager
def call_times(owner, name):
    """Record when each call of a method begins and ends."""
    method, calls = getattr(owner, name), []

    def recorded(*args):
        start = time.perf_counter()
        result = method(*args)
        calls.append((start, time.perf_counter()))
        return result

    with mock.patch.object(owner, name, recorded):
        yield calls


def training_shares(task, effort):
    """The shares of one thread's training time that go on rollouts and on validation."""
    with call_times(BoundNetwork, "play") as plays, call_times(RolloutWorker, "validate") as validations:
        run = fashionsim.train(task, seconds=4 * TRIALS_A_TRAINING * effort.seconds, threads=1, test=False)
        began = time.perf_counter() - run.seconds
    playing, validating = (
        sum(max(end - max(start, began), 0) for start, end in each) for each in (plays, validations)
    )
    return max(playing - validating, 0) / run.seconds, validating / run.seconds


def training(effort):
    """Steps a second in `train`. The network's share is what `learned` costs beyond its base rule."""
    rows = []
    for task, rule in TRAINING_TASKS.items():
        trials = {threads: training_trial(task, threads, effort) for threads in (1, None)}
        rates = interleave(
            trials | {name: rollout_trial(task, name, effort) for name in (rule, "learned")},
            training_rounds(effort),
        )
        (playing, validating), stepping = (
            training_shares(task, effort),
            min(ratio(rates["learned"], rates[rule]), 1),
        )
        parts = {
            "step and rule": playing * stepping,
            "network": playing * (1 - stepping),
            "validation": validating,
            "optimizer": 1 - playing - validating,
        }
        rates = {"one thread": median(rates[1]), "all threads": median(rates[None])}
        rows.append({"task": f"`{task}`", **rates, **{name: f"{share:.0%}" for name, share in parts.items()}})
    return rows


def training_growth(shop, folders, effort):
    """The time of a training step, at ten times the products."""
    products, rows = 200 if effort.rounds > 1 else 20, []
    histories = {count: resized(shop, count, 365) for count in (products, 10 * products)}
    for name, tasks in (("history", histories), ("store", folders)):
        rates = interleave(
            {count: training_trial(task, None, effort) for count, task in tasks.items()},
            training_rounds(effort),
        )
        rows += [
            {
                "environment": name,
                "products": count,
                "steps/s": median(rates[count]),
                "time a step, times": ratio(rates[min(tasks)], rates[count]),
            }
            for count in tasks
        ]
    return rows

"""How fast `train` runs, where its time goes, and what ten times the products cost."""

import contextlib
import time
from statistics import median
from unittest import mock

import fashionsim
from bench.history import resized
from bench.laps import race, ratio, timed
from fashionsim.batch.network import BoundNetwork
from fashionsim.training.rollouts import RolloutWorker

TASKS = {"supermarket": "heuristic", "fashion": "trend", "expert": "heuristic"}
"""Each with the rule that its network bends."""
_LAPS_A_TRAINING = 5


def steps_a_second(task, threads, effort):
    def lap():
        run = fashionsim.train(task, seconds=_LAPS_A_TRAINING * effort.seconds, threads=threads, test=False)
        return run.steps / run.seconds

    return lap


def rollouts(task, policy, effort):
    sim = fashionsim.make_batch(task, 32, threads=1, autoreset=False)
    player = sim.policy(policy)

    def work():
        sim.begin(0)
        player.play(sim, sim.steps_taken + sim.tasks[0].max_steps, 1)
        return sim.steps_taken.sum()

    return timed(work, effort.seconds)


@contextlib.contextmanager
def stopwatch(owner, name):
    """When each call of a method began and ended."""
    method, calls = getattr(owner, name), []

    def watched(*args):
        start = time.perf_counter()
        result = method(*args)
        calls.append((start, time.perf_counter()))
        return result

    with mock.patch.object(owner, name, watched):
        yield calls


def shares(task, effort):
    """Of one thread's training: in the lessons' kernels, and in validation."""
    with stopwatch(BoundNetwork, "play") as plays, stopwatch(RolloutWorker, "examine") as exams:
        run = fashionsim.train(task, seconds=4 * _LAPS_A_TRAINING * effort.seconds, threads=1, test=False)
        began = time.perf_counter() - run.seconds
    playing, examining = (
        sum(max(end - max(start, began), 0) for start, end in each) for each in (plays, exams)
    )
    return max(playing - examining, 0) / run.seconds, examining / run.seconds


def speed(effort):
    rows = []
    for task, rule in TASKS.items():
        laps = {threads: steps_a_second(task, threads, effort) for threads in (1, None)}
        rates = race(laps | {name: rollouts(task, name, effort) for name in (rule, "learned")}, effort.rounds)
        (playing, examining), stepping = shares(task, effort), min(ratio(rates["learned"], rates[rule]), 1)
        parts = {
            "the step and the rule": playing * stepping,
            "the network": playing * (1 - stepping),
            "validation": examining,
            "nudges, forks and Adam": 1 - playing - examining,
        }
        rates = {"one thread": median(rates[1]), "all threads": median(rates[None])}
        rows.append({"task": task, **rates, **{name: f"{share:.0%}" for name, share in parts.items()}})
    return rows


def growth(shop, folders, effort):
    """The time of a training step, at ten times the products."""
    products, rows = 200 if effort.rounds > 1 else 20, []
    histories = {count: resized(shop, count, 365) for count in (products, 10 * products)}
    for name, tasks in (("history", histories), ("store", folders)):
        rates = race(
            {count: steps_a_second(task, None, effort) for count, task in tasks.items()}, effort.rounds
        )
        rows += [
            {
                "environment": name,
                "products": count,
                "steps a second": median(rates[count]),
                "time a step, times": ratio(rates[min(tasks)], rates[count]),
            }
            for count in tasks
        ]
    return rows

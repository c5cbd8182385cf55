"""The multi-channel engine against its naive reference, on one core, under the same random actions.

    python -m bench.multichannel [--task expert] [--envs 1024] [--rounds 7]

The built-in `random` policy's actions are recorded first, so neither side is timed choosing them. Both
then replay whole episodes, resets and observations included.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import fashionsim
from tests.reference.multichannel import Retailer, actions_of, bundled

Lap = Callable[[], float]
"""Plays once more, and returns the steps a second."""


def record_random_actions(task: str, envs: int) -> list[fashionsim.BatchAction]:
    """An action for each day of the first episodes of seeds 0 to `envs - 1`."""
    sim = fashionsim.make_batch(task, envs, seed=0, threads=1)
    act, obs, days = sim.policy("random")(sim), sim.reset(), []
    for _ in range(sim.tasks[0].horizon):
        days.append(sim.empty_action())
        act(obs, days[-1])
        obs = sim.step(days[-1])[0]
    return days


def engine_lap(
    task: str = "expert", envs: int = 1024, threads: int = 1, clock: Callable[[], float] = time.perf_counter
) -> Lap:
    days = record_random_actions(task, envs)
    sim = fashionsim.make_batch(task, envs, threads=threads, copy=False)
    repeats = max(1, 8192 // envs)

    def lap() -> float:
        start = clock()
        for _ in range(repeats):
            sim.reset(seed=0)
            for action in days:
                sim.step(action)
        return repeats * envs * len(days) / (clock() - start)

    return lap


def reference_lap(
    task: str = "expert", episodes: int = 64, clock: Callable[[], float] = time.perf_counter
) -> Lap:
    keys, days = bundled(task), record_random_actions(task, episodes)
    names = [product["name"] for product in keys["products"]]
    scripts = [
        [actions_of(names, *(array[seed] for array in action.values())) for action in days]
        for seed in range(episodes)
    ]

    def lap() -> float:
        start = clock()
        for seed, script in enumerate(scripts):
            shop = Retailer(keys, seed)
            shop.observe()
            for actions in script:
                shop.step(actions)
        return episodes * len(days) / (clock() - start)

    return lap


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--task", default="expert", help="a bundled multi-channel task")
    parser.add_argument("--envs", type=int, default=1024)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    engine = engine_lap(options.task, options.envs, clock=time.process_time)
    reference = reference_lap(options.task, clock=time.process_time)
    rounds = [(engine(), reference()) for _ in range(options.rounds)]
    ratios = sorted(fast / slow for fast, slow in rounds)
    for name, speeds in zip(("engine", "reference"), zip(*rounds, strict=True), strict=True):
        print(f"{name:10} {statistics.median(speeds):12,.0f} steps a second")
    print(
        f"{'ratio':10} {statistics.median(ratios):12,.0f} (rounds from {ratios[0]:,.0f} to {ratios[-1]:,.0f})"
    )


if __name__ == "__main__":
    main()

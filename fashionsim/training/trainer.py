"""`train`: the training loop, with periodic validation, checkpoints and a final test."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from fashionsim.batch.threads import MAX_THREADS, usable_cores
from fashionsim.core import tasks
from fashionsim.core.errors import InputError
from fashionsim.core.validation import checked_flag, checked_seed, is_number, whole_number
from fashionsim.io.saving import FilePath
from fashionsim.kernels.runtime.jit import Features, Floats
from fashionsim.policies.learned import LearnedPolicy, TrainingRecord
from fashionsim.policies.lookup import PolicyLike, is_policy_file, name_of
from fashionsim.reports.output import check_outputs
from fashionsim.training.evolution import EvolutionStrategy, RolloutWorker, initial_weights
from fashionsim.training.result import Checkpoint, Training, final_test

SECONDS, LESSONS, SCRATCH = 60.0, 8, "scratch"
_MAX_LESSONS = 100_000
_VALIDATION_SHARE, _MIN_VALIDATION_INTERVAL = 0.08, 10
"""The most that validation may cost, as a share of training, and the fewest generations between two."""
_SECONDS_BETWEEN_SAVES = 10.0
_GAIN_CLIP = 4.0
"""In multiples of the median task's gain."""

JobMap = Callable[[Iterable[Any]], Iterable[Any]]
"""Runs a `RolloutWorker` on each job, on threads or a cluster, and gives the results in order."""
Progress = Callable[[float, Checkpoint], None]


def train(
    task: tasks.Task | Sequence[tasks.Task | tasks.DataSplits] = tasks.DEFAULT_TASK,
    out: FilePath | None = None,
    *,
    seconds: float | None = None,
    generations: int | None = None,
    start: PolicyLike | None = None,
    all_dates: bool = False,
    seed: int = 0,
    threads: int | None = None,
    ray: str | None = None,
    lessons: int = LESSONS,
    test: bool = True,
    progress: Progress | None = None,
    **settings: object,
) -> Training:
    """Train a policy for profit by evolution strategies, and keep the weights that validate best.

    Ctrl-C stops the training and returns the best so far.

    Args:
        task: A name, a path or a result of `vary`; or a list of them, of one environment and any sizes,
            or a set such as `fashion~0..31`. In a list, a `tasks.DataSplits` names the tasks to train,
            validate and test on.
        out: Where to write the policy file: now and then as it improves, and at the end.
        seconds: How long to train, not counting loading and compiling. 60 unless `generations` is given.
        generations: How many to train. The result then depends on the seed, not on threads or the cluster.
        start: A policy file, a trained policy, `"learned"` or `"scratch"`. Left out, a history starts from
            `"learned"`, and the rest from scratch.
        all_dates: Use a history's test period too. That suits advice, and leaves nothing to test on.
        seed: Seeds the initial weights, the perturbations and the training episodes.
        threads: Left out, every usable core.
        ray: The address of a running Ray cluster to train on.
        lessons: The perturbation batches in a generation. Each takes one core, so a cluster needs more.
        test: End by comparing with the heuristic on seeds or dates that training never used.
        progress: Called after each generation with the fraction done and the best checkpoint so far.
        settings: Override the tasks' settings.
    """
    given = tasks.members(task)
    if not given:
        raise InputError("give at least one task to train on")
    budget, seed = _Budget(seconds, generations), checked_seed(seed)
    all_dates, test = checked_flag("all_dates", all_dates), checked_flag("test", test)
    lessons = whole_number("lessons", lessons, _MAX_LESSONS)
    threads = None if threads is None else whole_number("threads", threads, MAX_THREADS)
    if out is not None:
        listed = task if isinstance(task, Sequence) and not isinstance(task, str) else [task]
        named = [each.train if isinstance(each, tasks.DataSplits) else each for each in listed]
        inputs = [path for each in named for path in tasks.files_of(each)]
        check_outputs(out, inputs=[*inputs, name_of(start)] if is_policy_file(start) else inputs)
    settings = {"reward": "profit"} | settings
    splits = [tasks.data_splits(each, all_dates, **settings) for each in given]
    worker = RolloutWorker(splits)
    start = (splits[0].start or SCRATCH) if start is None else start
    weights, before = _starting_weights(worker, start, seed)
    record = _training_record(
        worker, splits, before, start=Path(name_of(start)).name, seed=seed, lessons=lessons
    )

    with _job_map(worker, threads, ray) as run_jobs:
        run = _TrainingRun(worker, run_jobs, weights, record, out)
        training = run.train(budget, progress)
    if not test or training.interrupted:
        return training
    tested = [each for each in splits if each.test is not None]
    try:
        return dataclasses.replace(training, tests=final_test(training.policy, tested, threads))
    except KeyboardInterrupt:
        return dataclasses.replace(training, interrupted=True)


class _Budget:
    """How long to train, in seconds or in generations."""

    def __init__(self, seconds: float | None, generations: int | None) -> None:
        if seconds is not None and generations is not None:
            raise InputError("give seconds or generations, not both")
        if seconds is not None and not (is_number(seconds) and 0 < float(seconds) < math.inf):
            raise InputError(f"seconds must be a number above 0, not {seconds!r}")
        self._seconds = float(seconds or SECONDS)
        self._generations = None if generations is None else whole_number("generations", generations)

    def fraction_done(self, seconds: float, generation: int) -> float:
        return min(generation / self._generations if self._generations else seconds / self._seconds, 1.0)


class _TrainingRun:
    """One call of `train`. It runs the generations, validates now and then, and keeps the best weights."""

    def __init__(
        self,
        worker: RolloutWorker,
        run_jobs: JobMap,
        weights: Features,
        record: TrainingRecord,
        out: FilePath | None,
    ) -> None:
        self._worker, self._run_jobs, self._record, self._out = worker, run_jobs, record, out
        batches, self._network = record.lessons, worker.training[0].network()
        self._evolution = EvolutionStrategy(
            weights, self._network.learning_rate, len(worker.training), batches, record.seed
        )
        self._validation_interval = max(
            math.ceil(worker.validation_cost() / batches / _VALIDATION_SHARE), _MIN_VALIDATION_INTERVAL
        )
        # This compiles, so it comes before the clock starts.
        self._initial_profits = self._validation_profits(weights)
        self._started, self._cpu = time.perf_counter(), time.process_time()
        self._last_save, self._steps = 0.0, 0
        self._checkpoints = [self._checkpoint(self._initial_profits)]
        self._best = self._checkpoints[0], weights

    @property
    def _seconds(self) -> float:
        return time.perf_counter() - self._started

    def train(self, budget: _Budget, progress: Progress | None) -> Training:
        evolution, done = self._evolution, 0.0
        with contextlib.suppress(KeyboardInterrupt):
            while done < 1:
                batches = evolution.ask()
                results = list(self._run_jobs(batches))
                evolution.tell(batches, results, done)
                self._steps += sum(result.steps for result in results)
                done = budget.fraction_done(self._seconds, evolution.generation)
                if done == 1 or evolution.generation % self._validation_interval == 0:
                    self._validate()
                if progress:
                    progress(done, self._best[0])
        seconds, cpu_seconds = self._seconds, time.process_time() - self._cpu
        return Training(
            policy=self._save(),
            checkpoints=tuple(self._checkpoints),
            best=self._best[0],
            generations=evolution.generation,
            steps=self._steps,
            seconds=seconds,
            cpu_seconds=cpu_seconds,
            interrupted=done < 1,
        )

    def _validate(self) -> None:
        weights = self._evolution.weights
        self._checkpoints.append(checkpoint := self._checkpoint(self._validation_profits(weights)))
        if checkpoint.gain > self._best[0].gain:
            self._best = checkpoint, weights
            if self._out is not None and self._seconds - self._last_save > _SECONDS_BETWEEN_SAVES:
                self._save()

    def _validation_profits(self, weights: Features) -> list[Floats]:
        """For each task, the profit of each validation episode."""
        batches = self._worker.validation_batches(weights)
        profits: list[list[Floats]] = [[] for _ in self._worker.validation]
        for batch, played in zip(batches, self._run_jobs(batches), strict=True):
            profits[batch.task].append(played)
        return [np.concatenate(parts) for parts in profits]

    def _checkpoint(self, profits: list[Floats]) -> Checkpoint:
        gains = [
            np.mean(now - first) / (math.sqrt(np.mean(first**2)) or 1.0)
            for now, first in zip(profits, self._initial_profits, strict=True)
        ]
        profit = float(np.mean([each.mean() for each in profits]))
        # A task that began with almost no profit can have a huge relative gain, so gains are clipped.
        bound = _GAIN_CLIP * np.median([abs(gain) for gain in gains if gain] or [0.0])
        gain = float(np.clip(gains, -bound, bound).mean())
        return Checkpoint(self._evolution.generation, self._seconds, profit, gain)

    def _save(self) -> LearnedPolicy:
        checkpoint, weights = self._best
        trained = self._record.model_copy(
            update={"generations": self._evolution.generation, "kept_generation": checkpoint.generation}
        )
        policy = LearnedPolicy.from_weights(self._network.network, weights, trained)
        self._last_save = self._seconds
        if self._out is not None:
            policy.save(self._out)
        return policy


def _starting_weights(worker: RolloutWorker, start: PolicyLike, seed: int) -> tuple[Features, TrainingRecord]:
    """The weights to start from, and the record of what they were trained on."""
    sim = worker.training[0]
    if start == SCRATCH:
        return initial_weights(sim.network().network, seed), TrainingRecord()
    policy = sim.policy(start)
    if not isinstance(policy, LearnedPolicy):
        raise InputError(
            f"training starts from a policy file, learned or {SCRATCH}, not from {name_of(start)}"
        )
    return policy.weights_for(sim), policy.trained


def _training_record(
    worker: RolloutWorker, splits: Sequence[tasks.DataSplits], before: TrainingRecord, **recipe: Any
) -> TrainingRecord:
    """What the policy file says of its training. Its dates include those that the start policy saw."""
    dates = [date for each in splits for date in each.dates]
    dates += filter(None, (before.first_date, before.last_date))
    names = tuple(sim.tasks[0].name for sim in worker.training)
    return TrainingRecord(
        tasks=names, first_date=min(dates, default=None), last_date=max(dates, default=None), **recipe
    )


@contextlib.contextmanager
def _job_map(worker: RolloutWorker, threads: int | None, ray: str | None) -> Iterator[JobMap]:
    if ray is not None:
        from fashionsim.evaluation.cluster import connect

        with connect(ray, 1) as cluster:
            yield cluster.mapper(worker, "train")
        return
    pool = ThreadPoolExecutor(threads or usable_cores(), "fashionsim-train")
    try:
        yield lambda jobs: pool.map(worker, jobs)
    finally:
        pool.shutdown(cancel_futures=True)

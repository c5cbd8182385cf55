"""`train`: from tasks to the best policy that the time allows."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from fashionsim.batch.threads import MAX_THREADS, usable_cores
from fashionsim.core import tasks
from fashionsim.core.environment import checked_seed, whole_number
from fashionsim.core.errors import InputError
from fashionsim.core.validation import checked_flag
from fashionsim.io.saving import FilePath
from fashionsim.kernels.runtime.jit import Features, Floats
from fashionsim.policies.learned import LearnedPolicy, TrainingRecord
from fashionsim.policies.lookup import is_policy_file, name_of
from fashionsim.reports.output import check_outputs
from fashionsim.training.evolution import Evolution, first_weights
from fashionsim.training.result import Checkpoint, Training, final_test
from fashionsim.training.rollouts import RolloutWorker

SECONDS, LESSONS, SCRATCH = 60.0, 8, "scratch"
_MOST_LESSONS = 100_000
_EXAM_SHARE, _LEAST_GENERATIONS_APART = 0.08, 10
_SECONDS_BETWEEN_SAVES = 10.0
_OUTLYING_GAIN = 4.0
"""Times the median task's."""

Workers = Callable[[Iterable[Any]], Iterable[Any]]
Progress = Callable[[float, Checkpoint], None]


def train(
    task: tasks.Task | Sequence[tasks.Task | tasks.DataSplits] = tasks.DEFAULT_TASK,
    out: FilePath | None = None,
    *,
    seconds: float | None = None,
    generations: int | None = None,
    start: Any = None,
    all_dates: bool = False,
    seed: int = 0,
    threads: int | None = None,
    ray: str | None = None,
    lessons: int = LESSONS,
    test: bool = True,
    progress: Progress | None = None,
    **settings: Any,
) -> Training:
    """Train for profit, and keep the weights that do best on validation. Ctrl-C returns the best so far.

    Args:
        task: A name, a path or a result of `vary`; or a list of them, of one environment and any sizes,
            or a set such as `fashion~0..31`. In a list, a `tasks.Syllabus` names the tasks to practise,
            validate and test on.
        out: Where to write the policy file: now and then as it improves, and at the end.
        seconds: Of training, without loading and compiling. 60 unless `generations` is given.
        generations: With these the result depends on the seed, and not on threads or the cluster.
        start: A policy file, a trained policy, `"learned"` or `"scratch"`. Left out, a history starts from
            `"learned"`, and the rest from scratch.
        all_dates: Use a history's test period too. That suits advice, and leaves nothing to test on.
        seed: Of the first weights, the nudges and the practice episodes.
        threads: Left out, every usable core.
        ray: The address of a running Ray cluster to train on.
        lessons: In a generation. Each takes one core, so give a large machine or a cluster more.
        test: End by comparing with the heuristic on seeds or dates that training never used.
        progress: Called after each generation with the share that is done, and the best mark so far.
        settings: Override the tasks' settings.
    """
    given = tasks.members(task)
    if not given:
        raise InputError("give at least one task to train on")
    limit, seed = _Limit(seconds, generations), checked_seed(seed)
    all_dates, test = checked_flag("all_dates", all_dates), checked_flag("test", test)
    lessons = whole_number("lessons", lessons, _MOST_LESSONS)
    threads = None if threads is None else whole_number("threads", threads, MAX_THREADS)
    if out is not None:
        listed = task if isinstance(task, Sequence) and not isinstance(task, str) else [task]
        named = [each.practice if isinstance(each, tasks.DataSplits) else each for each in listed]
        inputs = [path for each in named for path in tasks.files_of(each)]
        check_outputs(out, inputs=[*inputs, start] if is_policy_file(start) else inputs)
    settings = {"reward": "profit"} | settings
    syllabuses = [tasks.syllabus(each, all_dates, **settings) for each in given]
    room = RolloutWorker(syllabuses)
    start = (syllabuses[0].start or SCRATCH) if start is None else start
    weights, before = _opening(room, start, seed)
    schooling = _schooling(
        room, syllabuses, before, start=Path(name_of(start)).name, seed=seed, lessons=lessons
    )

    with _workers(room, threads, ray) as workers:
        run = _Run(room, workers, weights, schooling, out)
        training = run.train(limit, progress)
    if not test or training.interrupted:
        return training
    tested = [each for each in syllabuses if each.test is not None]
    try:
        return dataclasses.replace(training, tests=final_test(training.policy, tested, threads))
    except KeyboardInterrupt:
        return dataclasses.replace(training, interrupted=True)


class _Limit:
    def __init__(self, seconds: float | None, generations: int | None) -> None:
        if seconds is not None and generations is not None:
            raise InputError("give seconds or generations, not both")
        if seconds is not None and (
            isinstance(seconds, bool) or not (isinstance(seconds, Real) and 0 < float(seconds) < math.inf)
        ):
            raise InputError(f"seconds must be a number above 0, not {seconds!r}")
        self._seconds = float(seconds or SECONDS)
        self._generations = None if generations is None else whole_number("generations", generations)

    def share_done(self, seconds: float, generation: int) -> float:
        return min(generation / self._generations if self._generations else seconds / self._seconds, 1.0)


class _Run:
    def __init__(
        self,
        room: RolloutWorker,
        workers: Workers,
        weights: Features,
        schooling: TrainingRecord,
        out: FilePath | None,
    ) -> None:
        self._room, self._workers, self._schooling, self._out = room, workers, schooling, out
        lessons, self._wiring = schooling.lessons, room.practice[0].network()
        self._evolution = Evolution(
            weights, self._wiring.learning_rate, len(room.practice), lessons, schooling.seed
        )
        self._apart = max(math.ceil(room.lessons_an_exam() / lessons / _EXAM_SHARE), _LEAST_GENERATIONS_APART)
        self._opening = self._profits(weights)  # which compiles, before the clock starts
        self._began, self._cpu, self._saved, self._steps = time.perf_counter(), time.process_time(), 0.0, 0
        self._marks = [self._mark(self._opening)]
        self._best = self._marks[0], weights

    @property
    def _seconds(self) -> float:
        return time.perf_counter() - self._began

    def train(self, limit: _Limit, progress: Progress | None) -> Training:
        evolution, done = self._evolution, 0.0
        with contextlib.suppress(KeyboardInterrupt):
            while done < 1:
                lessons = evolution.lessons()
                findings = list(self._workers(lessons))
                evolution.learn(lessons, findings, done)
                self._steps += sum(finding.steps for finding in findings)
                done = limit.share_done(self._seconds, evolution.generation)
                if done == 1 or evolution.generation % self._apart == 0:
                    self._validate()
                if progress:
                    progress(done, self._best[0])
        seconds, cpu_seconds = self._seconds, time.process_time() - self._cpu
        return Training(
            policy=self._save(),
            marks=tuple(self._marks),
            best=self._best[0],
            generations=evolution.generation,
            steps=self._steps,
            seconds=seconds,
            cpu_seconds=cpu_seconds,
            interrupted=done < 1,
        )

    def _validate(self) -> None:
        weights = self._evolution.weights
        self._marks.append(mark := self._mark(self._profits(weights)))
        if mark.gain > self._best[0].gain:
            self._best = mark, weights
            if self._out is not None and self._seconds - self._saved > _SECONDS_BETWEEN_SAVES:
                self._save()

    def _profits(self, weights: Features) -> list[Floats]:
        """Each task's, by episode."""
        exams, profits = self._room.exams(weights), list[list[Floats]]([] for _ in self._room.validation)
        for exam, played in zip(exams, self._workers(exams), strict=True):
            profits[exam.task].append(played)
        return [np.concatenate(parts) for parts in profits]

    def _mark(self, profits: list[Floats]) -> Checkpoint:
        gains = [
            np.mean(now - first) / (math.sqrt(np.mean(first**2)) or 1.0)
            for now, first in zip(profits, self._opening, strict=True)
        ]
        profit = float(np.mean([each.mean() for each in profits]))
        # A task that began by earning next to nothing must not speak for all.
        limit = _OUTLYING_GAIN * np.median([abs(gain) for gain in gains if gain] or [0.0])
        gain = float(np.clip(gains, -limit, limit).mean())
        return Checkpoint(self._evolution.generation, self._seconds, profit, gain)

    def _save(self) -> LearnedPolicy:
        mark, weights = self._best
        trained = self._schooling.model_copy(
            update={"generations": self._evolution.generation, "kept_generation": mark.generation}
        )
        policy, self._saved = (
            LearnedPolicy.from_weights(self._wiring.network, weights, trained),
            self._seconds,
        )
        if self._out is not None:
            policy.save(self._out)
        return policy


def _opening(room: RolloutWorker, start: Any, seed: int) -> tuple[Features, TrainingRecord]:
    sim = room.practice[0]
    if start == SCRATCH:
        return first_weights(sim.network().network, seed), TrainingRecord()
    policy = sim.policy(start)
    if not isinstance(policy, LearnedPolicy):
        raise InputError(
            f"training starts from a policy file, learned or {SCRATCH}, not from {name_of(start)}"
        )
    return policy.weights_for(sim), policy.trained


def _schooling(
    room: RolloutWorker, syllabuses: Sequence[tasks.DataSplits], before: TrainingRecord, **recipe: Any
) -> TrainingRecord:
    dates = [date for each in syllabuses for date in each.dates]
    dates += filter(None, (before.first_date, before.last_date))
    names = tuple(sim.tasks[0].name for sim in room.practice)
    return TrainingRecord(
        tasks=names, first_date=min(dates, default=None), last_date=max(dates, default=None), **recipe
    )


@contextlib.contextmanager
def _workers(room: RolloutWorker, threads: int | None, ray: str | None) -> Iterator[Workers]:
    """They give each piece of work's result, in order."""
    if ray is not None:
        from fashionsim.evaluation.cluster import connect

        with connect(ray, 1) as cluster:
            yield cluster.hire(room, "train")
        return
    pool = ThreadPoolExecutor(threads or usable_cores(), "fashionsim-train")
    try:
        yield lambda work: pool.map(room, work)
    finally:
        pool.shutdown(cancel_futures=True)

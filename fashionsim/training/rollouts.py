"""The tasks being trained on, and the two kinds of work done on them. It can be pickled to a cluster.

A piece of work depends on nothing but its own fields, so it comes out alike on any thread or node.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fashionsim.batch.batch import Batch
from fashionsim.core import tasks
from fashionsim.core.errors import InputError
from fashionsim.kernels.runtime.jit import Features, Flags, Floats, Ints
from fashionsim.kernels.runtime.network import BLOCK, Network, NetworkBuffers, blocks_of
from fashionsim.policies.learned import count_weights, layers_of

# Both lie far from the seeds that `compare` plays.
_VALIDATION_SEEDS, _PRACTICE_SEEDS = 2**40, (2**41, 2**62)
_LESSON_WORK, _EXAM_WORK = 60_000, 2_000_000
"""In products times steps. A lesson takes a few milliseconds."""
_OUTLIER = 5.0
"""Times a task's usual gap. One bankruptcy must not steer a whole generation."""


class PerturbationBatch(NamedTuple):
    """Nudge the weights in opposite pairs, and play each pair on the same luck."""

    task: int
    weights: Features
    luck: tuple[int, ...]
    usual_gap: float
    """Between a pair's profits on this task, or 0 if that is not yet known."""


class PerturbationResult(NamedTuple):
    slope: Floats
    """The nudges, each weighed by what it gained."""
    gap: float
    steps: int


class ValidationBatch(NamedTuple):
    """Play the weights as they are, on validation episodes."""

    task: int
    weights: Features
    episodes: range


class RolloutWorker:
    def __init__(self, syllabuses: Sequence[tasks.DataSplits]) -> None:
        self.practice = [_one_env(each.practice, each.settings) for each in syllabuses]
        self.validation = [
            sim if each.validation is each.practice else _one_env(each.validation, each.settings)
            for each, sim in zip(syllabuses, self.practice, strict=True)
        ]
        if len(environments := sorted({sim.tasks[0].environment for sim in self.practice})) > 1:
            raise InputError(
                f"a policy is for one environment, and these tasks are of {' and '.join(environments)}"
            )
        self.practice[0].network()  # an engine that has none says so

    def __call__(self, work: PerturbationBatch | ValidationBatch) -> PerturbationResult | Floats:
        return self.practise(work) if isinstance(work, PerturbationBatch) else self.examine(work)

    def practise(self, lesson: PerturbationBatch) -> PerturbationResult:
        shop, luck = self.practice[lesson.task], np.random.default_rng(lesson.luck)
        pairs, parts = _pairs(shop), shop.block_profits().shape[1]
        nudges = luck.standard_normal((pairs, parts, len(lesson.weights)), np.float32)
        step = np.float32(shop.network().sigma) * nudges
        candidates = np.concatenate([lesson.weights + step, lesson.weights - step])
        sim, slates = _play(shop, np.tile(luck.integers(*_PRACTICE_SEEDS, pairs), 2), candidates)
        if sim.bytes_per_env > shop.bytes_per_env:  # its state grew, which later lessons need not repeat
            self.practice[lesson.task] = sim.fork([0])
        profits = sim.block_profits()
        gaps = profits[:pairs] - profits[pairs:]
        gap = math.sqrt(np.mean(gaps**2))
        gains = np.clip(gaps / (lesson.usual_gap or gap or 1.0), -_OUTLIER, _OUTLIER)
        # Not a matrix product, whose sums would depend on the BLAS and its threads.
        slope = np.einsum("pb,pbw->w", gains.astype(np.float32), nudges) / math.sqrt(gains.size)
        slope *= _in_use(shop.network().network, slates)
        return PerturbationResult(slope.astype(np.float64), gap, int(sim.steps_taken.sum()))

    def examine(self, exam: ValidationBatch) -> Floats:
        """Each episode's profit."""
        seeds = _VALIDATION_SEEDS + np.array(exam.episodes)
        sim, _ = _play(self.validation[exam.task], seeds, exam.weights[None, None])
        return np.asarray(sim.block_profits().sum(axis=1))

    def exams(self, weights: Features) -> list[ValidationBatch]:
        """The same episodes every time, in pieces that threads can share."""
        exams = []
        for task, sim in enumerate(self.validation):
            episodes = range(self._exam_episodes(sim))
            size = max(_EXAM_WORK // 8 // _work(sim), 1)
            exams += [
                ValidationBatch(task, weights, episodes[at : at + size])
                for at in range(0, len(episodes), size)
            ]
        return exams

    def lessons_an_exam(self) -> float:
        """What validating costs."""
        lesson = np.mean([2 * _pairs(sim) * _work(sim) for sim in self.practice])
        return float(sum(self._exam_episodes(sim) * _work(sim) for sim in self.validation) / lesson)

    def _exam_episodes(self, sim: Batch) -> int:
        if sim.replay and sim.replay.certain:
            return 1
        return max(_EXAM_WORK // len(self.validation) // _work(sim), 1)


def _one_env(task: tasks.Task, settings: Mapping[str, Any]) -> Batch:
    sim = tasks.make_batch(task, threads=1, autoreset=False, copy=False, **settings)
    sim.begin(0)
    return sim


def _work(sim: Batch) -> int:
    """Of an episode. A step costs about a block of products more than it has."""
    return sim.tasks[0].max_steps * BLOCK * (blocks_of(len(sim.products)) + 1)


def _pairs(sim: Batch) -> int:
    return max(_LESSON_WORK // (2 * _work(sim)), 1)


def _play(shop: Batch, seeds: Ints, weights: Features) -> tuple[Batch, list[NetworkBuffers]]:
    sim = shop.fork(np.zeros(len(seeds), np.intp))
    sim.begin(seeds)
    return sim, shop.network().play(sim, weights, np.full(len(seeds), sim.tasks[0].max_steps), 1)


def _in_use(network: Network, slates: Sequence[NetworkBuffers]) -> Flags:
    """The weights that could have mattered. The others' slopes are noise, on which they would wander off."""
    nonzero = np.asarray(np.any([each.input_sums for each in slates], axis=(0, 3)))
    allowed = np.asarray(np.any([each.allowed_sums for each in slates], axis=(0, 3)))
    in_use = np.zeros(count_weights(network), np.bool_)
    for number, (_, inputs, hidden, dials) in enumerate(layers_of(network, in_use)):
        dials[:] = allowed[number, : len(dials), None]
        dials[:, : len(inputs)] &= nonzero[number, : len(inputs)]
        hidden[:] = dials[:, : len(inputs)].any(axis=0, keepdims=True).T
    return in_use

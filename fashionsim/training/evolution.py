"""Evolution strategies: lessons estimate the slope of profit, and Adam climbs it."""

import math
from collections.abc import Sequence

import numpy as np

from fashionsim.kernels.runtime.jit import Features
from fashionsim.kernels.runtime.network import Network
from fashionsim.policies.learned import count_weights, layers_of
from fashionsim.training.rollouts import PerturbationBatch, PerturbationResult

_MOMENTUM, _SQUARES_KEPT, _GAP_KEPT = 0.9, 0.999, 0.9
_LAST_RATE = 0.1
"""The share of the rate that is left when time is up."""
_AVERAGED = 0.05
"""The share of the generations so far that the weights are averaged over, which takes out their jitter."""
_SHRINKAGE = 0.01
"""Times the rate, towards the first weights."""
_FIRST_WEIGHTS, _LESSONS = 0, 1


def first_weights(network: Network, seed: int) -> Features:
    """Random hidden units that no dial listens to yet, so that it plays the engine's plain rule."""
    weights, luck = (
        np.zeros(count_weights(network), np.float32),
        np.random.default_rng((seed, _FIRST_WEIGHTS)),
    )
    for _, inputs, hidden, _ in layers_of(network, weights):
        hidden[:] = luck.normal(0, 1 / math.sqrt(len(inputs)), hidden.shape)
    return weights


class Evolution:
    def __init__(self, weights: Features, rate: float, tasks: int, lessons: int, seed: int) -> None:
        self.generation = 0
        self._weights, self._average = weights.astype(np.float64), weights.astype(np.float64)
        self._first = weights
        self._slope, self._square = np.zeros(len(weights)), 0.0
        self._rate, self._lessons, self._seed, self._gaps = rate, lessons, seed, [0.0] * tasks

    @property
    def weights(self) -> Features:
        return self._average.astype(np.float32)

    def lessons(self) -> list[PerturbationBatch]:
        """The next generation's. They take the tasks in turn."""
        weights, first = self._weights.astype(np.float32), self.generation * self._lessons
        tasks = {number: number % len(self._gaps) for number in range(first, first + self._lessons)}
        return [
            PerturbationBatch(task, weights, (self._seed, _LESSONS, number), self._gaps[task])
            for number, task in tasks.items()
        ]

    def learn(
        self, lessons: Sequence[PerturbationBatch], findings: Sequence[PerturbationResult], progress: float
    ) -> None:
        """`progress` runs from 0 to 1 over the training."""
        # Each task's gaps are measured against its own, so that all have a like say, whatever their money.
        for lesson, finding in zip(lessons, findings, strict=True):
            usual = self._gaps[lesson.task] or finding.gap
            self._gaps[lesson.task] = math.sqrt(_GAP_KEPT * usual**2 + (1 - _GAP_KEPT) * finding.gap**2)
        slope, count = np.sum([finding.slope for finding in findings], axis=0), self.generation + 1
        self._slope += (1 - _MOMENTUM) * (slope - self._slope)
        # One size for all weights: every nudge is alike, and so is the noise that dominates each slope.
        self._square += (1 - _SQUARES_KEPT) * (float(np.mean(slope**2)) - self._square)
        size = math.sqrt(self._square / (1 - _SQUARES_KEPT**count)) or 1.0
        rate = self._rate * (1 - (1 - _LAST_RATE) * progress)
        self._weights += rate * (self._slope / size - _SHRINKAGE * (self._weights - self._first))
        self._average += (self._weights - self._average) / max(_AVERAGED * count, 1)
        self.generation = count

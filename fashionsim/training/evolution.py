"""Evolution strategies (Salimans et al., 2017): the optimizer's half.

Each generation sends out perturbation batches, sums the gradient estimates that come back, and takes one
Adam step up the gradient of profit. `rollouts` holds the workers' half.
"""

import math
from collections.abc import Sequence

import numpy as np

from fashionsim.kernels.runtime.jit import Features, Floats
from fashionsim.kernels.runtime.network import Network
from fashionsim.policies.learned import count_weights, layers_of
from fashionsim.training.rollouts import PerturbationBatch, PerturbationResult

_BETA1, _BETA2 = 0.9, 0.999
"""Adam's decay rates for the first and second moments of the gradient."""
_SCALE_DECAY = 0.9
"""The decay rate of each task's running scale of profit differences."""
_FINAL_LEARNING_RATE = 0.1
"""The learning rate falls linearly to this fraction of its first value."""
_AVERAGING_WINDOW = 0.05
"""The weights are averaged over this fraction of the generations so far, which removes their jitter."""
_WEIGHT_DECAY = 0.01
"""Decoupled from the gradient as in AdamW, but towards the initial weights and not towards zero."""
_INITIALIZATION_STREAM, _PERTURBATION_STREAM = 0, 1


def initial_weights(network: Network, seed: int) -> Features:
    """Random hidden layers and zero output layers, so that the network plays the engine's base rule."""
    weights = np.zeros(count_weights(network), np.float32)
    rng = np.random.default_rng((seed, _INITIALIZATION_STREAM))
    for _, inputs, hidden, _ in layers_of(network, weights):
        hidden[:] = rng.normal(0, 1 / math.sqrt(len(inputs)), hidden.shape)
    return weights


class _Adam:
    """Adam with one second moment for all weights, and no bias correction of the first.

    One is enough because the perturbations are isotropic, and so is the noise that dominates each estimate.
    """

    def __init__(self, size: int) -> None:
        self._first_moment, self._second_moment, self._steps = np.zeros(size), 0.0, 0

    def direction(self, gradient: Floats) -> Floats:
        """Update the moments, and return the step for a learning rate of 1."""
        self._steps += 1
        self._first_moment += (1 - _BETA1) * (gradient - self._first_moment)
        self._second_moment += (1 - _BETA2) * (float(np.mean(gradient**2)) - self._second_moment)
        return self._first_moment / (math.sqrt(self._second_moment / (1 - _BETA2**self._steps)) or 1.0)


class EvolutionStrategy:
    """The search distribution's mean and its optimizer, behind the usual `ask` and `tell`."""

    def __init__(self, weights: Features, learning_rate: float, tasks: int, batches: int, seed: int) -> None:
        self.generation = 0
        self._initial = weights
        self._mean, self._average = weights.astype(np.float64), weights.astype(np.float64)
        self._optimizer, self._learning_rate = _Adam(len(weights)), learning_rate
        self._batches, self._seed = batches, seed
        self._scales = [0.0] * tasks

    @property
    def weights(self) -> Features:
        """The running average of the mean (Polyak averaging), which is what is validated and saved."""
        return self._average.astype(np.float32)

    def ask(self) -> list[PerturbationBatch]:
        """The next generation's batches, which take the tasks in turn."""
        mean, first = self._mean.astype(np.float32), self.generation * self._batches
        tasks = {number: number % len(self._scales) for number in range(first, first + self._batches)}
        return [
            PerturbationBatch(task, mean, (self._seed, _PERTURBATION_STREAM, number), self._scales[task])
            for number, task in tasks.items()
        ]

    def tell(
        self, batches: Sequence[PerturbationBatch], results: Sequence[PerturbationResult], progress: float
    ) -> None:
        """Take one step from a generation's results. `progress` runs from 0 to 1 over the training."""
        # Each task is normalized by its own scale, so that a rich shop counts no more than a poor one.
        for batch, result in zip(batches, results, strict=True):
            scale = self._scales[batch.task] or result.scale
            self._scales[batch.task] = math.sqrt(
                _SCALE_DECAY * scale**2 + (1 - _SCALE_DECAY) * result.scale**2
            )
        direction = self._optimizer.direction(np.sum([result.gradient for result in results], axis=0))
        learning_rate = self._learning_rate * (1 - (1 - _FINAL_LEARNING_RATE) * progress)
        self._mean += learning_rate * (direction - _WEIGHT_DECAY * (self._mean - self._initial))
        self._average += (self._mean - self._average) / max(_AVERAGING_WINDOW * (self.generation + 1), 1)
        self.generation += 1

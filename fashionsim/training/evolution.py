"""Evolution strategies (Salimans et al., 2017): the rollout workers and the optimizer.

Each generation sends perturbation batches to the workers, sums the gradient estimates that come back, and
takes one Adam step up the gradient of profit. A worker can be pickled to a cluster. Each job's result depends
only on the job's own fields, so it is the same on any thread or node.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fashionsim.batch.batch import Batch
from fashionsim.core import tasks
from fashionsim.core.errors import InputError
from fashionsim.kernels.runtime.blocks import BLOCK
from fashionsim.kernels.runtime.jit import Features, Flags, Floats, Ints
from fashionsim.kernels.runtime.network import Network, NetworkBuffers, blocks_of
from fashionsim.policies.learned import count_weights, layers_of

# Both ranges lie far from the seeds that `compare` plays.
_VALIDATION_SEEDS, _TRAINING_SEEDS = 2**40, (2**41, 2**62)
_BATCH_WORK, _VALIDATION_WORK = 60_000, 2_000_000
"""Counted in products times steps. A perturbation batch takes a few milliseconds."""
_FITNESS_CLIP = 5.0
"""In multiples of a task's scale, so that one bankruptcy cannot steer a whole generation."""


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


class PerturbationBatch(NamedTuple):
    """A job that estimates the gradient on one task. The `lessons` option counts these."""

    task: int
    weights: Features
    seed: tuple[int, ...]
    scale: float
    """The running root mean square of a pair's profit difference on this task, or 0 if not yet known."""


class PerturbationResult(NamedTuple):
    """What a worker returns for a `PerturbationBatch`."""

    gradient: Floats
    """The sum of the perturbations, each weighted by its pair's normalized profit difference."""
    scale: float
    """The root mean square of this batch's profit differences."""
    steps: int


class ValidationBatch(NamedTuple):
    """A job that plays unperturbed weights on validation episodes."""

    task: int
    weights: Features
    episodes: range


class RolloutWorker:
    """Plays the episodes of training and validation jobs.

    It holds one env of each task for training and one for validation, and forks them for each job.
    """

    def __init__(self, splits: Sequence[tasks.DataSplits]) -> None:
        self.training = [_one_env(each.train, each.settings) for each in splits]
        self.validation = [
            sim if each.validation is each.train else _one_env(each.validation, each.settings)
            for each, sim in zip(splits, self.training, strict=True)
        ]
        if len(environments := sorted({sim.tasks[0].environment for sim in self.training})) > 1:
            raise InputError(
                f"a policy is for one environment, and these tasks are of {' and '.join(environments)}"
            )
        self.training[0].network()  # raises if the engine has no network

    def __call__(self, job: PerturbationBatch | ValidationBatch) -> PerturbationResult | Floats:
        return self.estimate_gradient(job) if isinstance(job, PerturbationBatch) else self.validate(job)

    def estimate_gradient(self, batch: PerturbationBatch) -> PerturbationResult:
        """Antithetic sampling with common random numbers.

        Each Gaussian perturbation is played once added and once subtracted, on the same episode. Where an
        engine reports profit by block of products, each block gets its own perturbation, so that one
        episode yields many samples.
        """
        template, rng = self.training[batch.task], np.random.default_rng(batch.seed)
        pairs, blocks = _antithetic_pairs(template), template.block_profits().shape[1]
        perturbations = rng.standard_normal((pairs, blocks, len(batch.weights)), np.float32)
        offsets = np.float32(template.network().sigma) * perturbations
        candidates = np.concatenate([batch.weights + offsets, batch.weights - offsets])
        sim, buffers = _rollout(template, np.tile(rng.integers(*_TRAINING_SEEDS, pairs), 2), candidates)
        if sim.bytes_per_env > template.bytes_per_env:  # its state grew, which later batches need not repeat
            self.training[batch.task] = sim.fork([0])
        profits = sim.block_profits()
        differences = profits[:pairs] - profits[pairs:]
        scale = math.sqrt(np.mean(differences**2))
        fitness = np.clip(differences / (batch.scale or scale or 1.0), -_FITNESS_CLIP, _FITNESS_CLIP)
        # Not a matrix product, whose sums would depend on the BLAS and its threads.
        gradient = np.einsum("pb,pbw->w", fitness.astype(np.float32), perturbations) / math.sqrt(fitness.size)
        gradient *= _active_weights(template.network().network, buffers)
        return PerturbationResult(gradient.astype(np.float64), scale, int(sim.steps_taken.sum()))

    def validate(self, batch: ValidationBatch) -> Floats:
        """The profit of each episode."""
        seeds = _VALIDATION_SEEDS + np.array(batch.episodes)
        sim, _ = _rollout(self.validation[batch.task], seeds, batch.weights[None, None])
        return np.asarray(sim.block_profits().sum(axis=1))

    def validation_batches(self, weights: Features) -> list[ValidationBatch]:
        """The validation episodes, which are the same every time, in jobs that threads can share."""
        batches = []
        for task, sim in enumerate(self.validation):
            episodes = range(self._validation_episodes(sim))
            size = max(_VALIDATION_WORK // 8 // _episode_work(sim), 1)
            batches += [
                ValidationBatch(task, weights, episodes[at : at + size])
                for at in range(0, len(episodes), size)
            ]
        return batches

    def validation_cost(self) -> float:
        """The work of one validation, in perturbation batches."""
        batch_work = np.mean([2 * _antithetic_pairs(sim) * _episode_work(sim) for sim in self.training])
        return float(
            sum(self._validation_episodes(sim) * _episode_work(sim) for sim in self.validation) / batch_work
        )

    def _validation_episodes(self, sim: Batch) -> int:
        if sim.backtest and sim.backtest.certain:
            return 1
        return max(_VALIDATION_WORK // len(self.validation) // _episode_work(sim), 1)


def _one_env(task: tasks.Task, settings: Mapping[str, Any]) -> Batch:
    sim = tasks.make_batch(task, threads=1, autoreset=False, copy=False, **settings)
    sim.begin(0)
    return sim


def _episode_work(sim: Batch) -> int:
    """The work of one episode. A step's overhead is about that of one more block of products."""
    return sim.tasks[0].max_steps * BLOCK * (blocks_of(len(sim.products)) + 1)


def _antithetic_pairs(sim: Batch) -> int:
    return max(_BATCH_WORK // (2 * _episode_work(sim)), 1)


def _rollout(template: Batch, seeds: Ints, weights: Features) -> tuple[Batch, list[NetworkBuffers]]:
    sim = template.fork(np.zeros(len(seeds), np.intp))
    sim.begin(seeds)
    return sim, template.network().play(sim, weights, np.full(len(seeds), sim.tasks[0].max_steps), 1)


def _active_weights(network: Network, buffers: Sequence[NetworkBuffers]) -> Flags:
    """A mask of the weights that could have affected these episodes.

    The gradient estimates of the others are pure noise, on which they would drift.
    """
    nonzero = np.asarray(np.any([each.input_sums for each in buffers], axis=(0, 3)))
    allowed = np.asarray(np.any([each.allowed_sums for each in buffers], axis=(0, 3)))
    active = np.zeros(count_weights(network), np.bool_)
    for number, (_, inputs, hidden, outputs) in enumerate(layers_of(network, active)):
        outputs[:] = allowed[number, : len(outputs), None]
        outputs[:, : len(inputs)] &= nonzero[number, : len(inputs)]
        hidden[:] = outputs[:, : len(inputs)].any(axis=0, keepdims=True).T
    return active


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

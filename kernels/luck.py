"""Counter-based random draws: each is a pure function of seed, episode, day, purpose and item.

docs/randomness.md gives the recipe. Changing it changes every task's results.
"""

import math
from typing import Any

import numpy as np

from fashionsim.kernels.runtime.arithmetic import exp
from fashionsim.kernels.runtime.intrinsics import high_product
from fashionsim.kernels.runtime.jit import Floats, Ints, stage
from fashionsim.kernels.runtime.simd import LANES, Lanes, any_lane, load_lanes, store_lanes, where

Key = Any
"""An unsigned 64-bit integer that names a stream of draws, or in Python an array of them."""

PLAIN_LOOPS = True
POLICY = 0
"""The purpose kept for policies. Each engine numbers its own from 1."""
INVERSION_LIMIT = 60.0
_RECIPROCALS = 1.0 / np.arange(1, 160)
"""They cover every count that a mean below the limit gives with more than 1 chance in 10^25."""

# SplitMix64's constants (Steele, Lea and Flood, 2014; the mixer is Stafford's variant 13).
_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_FIRST = np.uint64(0xBF58476D1CE4E5B9)
_SECOND = np.uint64(0x94D049BB133111EB)
_TOP_53_BITS = np.uint64(2**64 - 2**11)


@stage
def fold(key: Key, number: int) -> Key:
    """The key of child `number` (0 or more) of `key`."""
    # Ufuncs wrap around in silence, where NumPy's scalar operators would warn with the JIT off.
    z = np.add(np.uint64(key), np.multiply(np.uint64(number) + np.uint64(1), _GAMMA))
    z = np.multiply(z ^ (z >> np.uint64(30)), _FIRST)
    z = np.multiply(z ^ (z >> np.uint64(27)), _SECOND)
    return z ^ (z >> np.uint64(31))


@stage
def episode_key(seed: int, episode: int, branch: int) -> Key:
    """`branch` is 0 for real episodes and 1 for reseeded forks."""
    return fold(fold(fold(np.uint64(0), seed), episode), branch)


@stage
def stream(key: Key, day: int, purpose: int) -> Key:
    """The draws of one episode for one purpose on one day, which may be negative."""
    return fold(key, (purpose << 32) | (int(day) & 0xFFFFFFFF))


@stage
def uniform(draws: Key, item: int) -> float:
    """Draw number `item` of a stream, in [0, 1)."""
    return float(np.int64(fold(draws, item) >> np.uint64(11))) * 2.0**-53


@stage
def below(draws: Key, item: int, count: int) -> int:
    """`floor(count * uniform)` in whole numbers."""
    return high_product(fold(draws, item) & _TOP_53_BITS, count)


@stage
def exponential(draws: Key, item: int) -> float:
    """An exponential draw with mean 1."""
    return -math.log(1.0 - uniform(draws, item))


@stage
def normal(draws: Key, item: int) -> float:
    """A standard normal draw, by the Box-Muller transform."""
    pair = fold(draws, item)
    return math.sqrt(2.0 * exponential(pair, 0)) * math.cos(2.0 * math.pi * uniform(pair, 1))


@stage
def poisson(draws: Key, item: int, mean: float) -> int:
    if mean >= INVERSION_LIMIT:
        return _poisson_by_rejection(fold(draws, item), mean)
    return int(_poisson_by_inversion(uniform(draws, item), mean))


@stage
def poisson_row(draws: Key, means: Floats, counts: Ints, workspace: Floats) -> None:
    """`poisson` for each item of `counts`, eight at a time.

    `means` and `workspace` are padded to whole lanes.
    """
    for at in range(0, len(counts), LANES):
        store_lanes(workspace, at, 0.0)
    for item in range(len(counts)):
        workspace[item] = uniform(draws, item)
    for at in range(0, len(counts), LANES):
        mean = load_lanes(means, at)
        store_lanes(
            workspace,
            at,
            _poisson_by_inversion(load_lanes(workspace, at), where(mean < INVERSION_LIMIT, mean, 0.0)),
        )
    for item in range(len(counts)):
        large = means[item] >= INVERSION_LIMIT
        counts[item] = (
            _poisson_by_rejection(fold(draws, item), means[item]) if large else int(workspace[item])
        )


@stage
def _poisson_by_inversion(left: Lanes, mean: Lanes) -> Lanes:
    """The count rises with the mean, so two policies on one seed have common random numbers."""
    chance, count = exp(0.0 - mean), 0.0 * mean
    for tried in range(len(_RECIPROCALS)):
        going = left >= chance
        if not any_lane(going):
            break
        left, count = left - chance, where(going, count + 1.0, count)
        chance = chance * (mean * _RECIPROCALS[tried])
    return count


@stage
def _poisson_by_rejection(draws: Key, mean: float) -> int:
    """Hörmann's transformed rejection with squeeze (PTRS, 1993)."""
    b = 0.931 + 2.53 * math.sqrt(mean)
    a = -0.059 + 0.02483 * b
    item = 0
    while True:
        u, v = uniform(draws, item) - 0.5, 1.0 - uniform(draws, item + 1)
        item += 2
        edge = 0.5 - abs(u)
        if edge < 0.013 and v > edge:
            continue
        count = math.floor((2.0 * a / edge + b) * u + mean + 0.43)
        if edge >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2.0):
            return count
        if count >= 0:
            height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b)
            if math.log(height) <= count * math.log(mean) - mean - math.lgamma(count + 1.0):
                return count

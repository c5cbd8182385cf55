"""The recipe of docs/randomness.md in Python's own integers."""

import itertools
import math


def fold(key, n):
    z = (key + (n + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def episode_key(seed, episode=0, branch=0):
    return fold(fold(fold(0, seed), episode), branch)


def stream(key, purpose, day):
    return fold(key, purpose * 2**32 + day % 2**32)


def uniform(draws, item):
    return (fold(draws, item) >> 11) / 2**53


def exponential(draws, item):
    return -math.log(1 - uniform(draws, item))


def normal(draws, item):
    pair = fold(draws, item)
    return math.sqrt(2 * exponential(pair, 0)) * math.cos(2 * math.pi * uniform(pair, 1))


def poisson(draws, item, mean):
    if mean >= 60:
        return _transformed_rejection(fold(draws, item), mean)
    u = uniform(draws, item)
    count = 0
    chance = cumulative = math.exp(-mean)
    while cumulative <= u and chance > 0:
        count += 1
        chance *= mean / count
        cumulative += chance
    return count


def _transformed_rejection(draws, mean):
    """Algorithm PTRS of W. Hörmann, Insurance: Mathematics and Economics 12 (1993), 39-45."""
    b = 0.931 + 2.53 * math.sqrt(mean)
    a = -0.059 + 0.02483 * b
    inverse_alpha = 1.1239 + 1.1328 / (b - 3.4)
    squeeze = 0.9277 - 3.6224 / (b - 2)
    for attempt in itertools.count():
        u = uniform(draws, 2 * attempt) - 0.5
        v = 1 - uniform(draws, 2 * attempt + 1)
        us = 0.5 - abs(u)
        if us < 0.013 and v > us:
            continue
        count = math.floor((2 * a / us + b) * u + mean + 0.43)
        if us >= 0.07 and v <= squeeze:
            return count
        if count < 0:
            continue
        log_chance = -mean + count * math.log(mean) - math.lgamma(count + 1)
        if math.log(v * inverse_alpha / (a / us**2 + b)) <= log_chance:
            return count

"""Means and their 95% confidence intervals: by episode, by shop, across training runs and by bootstrap."""

import functools
import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

_CONFIDENCE = 0.95
_EXPANSION_FROM = 200
_RESAMPLES, _MAX_GROUPS = 2000, 1000


class Estimate(NamedTuple):
    """A mean and its interval. With one sample the variance is unknown, so the other fields are None."""

    mean: float
    stderr: float | None
    low: float | None
    high: float | None

    def to_json(self) -> dict[str, float | None]:
        """A figure that has no value, such as a share of nothing, is null."""
        return self._asdict() | {"mean": None if math.isnan(self.mean) else self.mean}

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)


def estimate(samples: ArrayLike) -> Estimate:
    """The mean of independent samples, with Student's t interval."""
    values = np.asarray(samples, np.float64)
    if len(values) == 1 or np.isnan(values).any():
        return Estimate(float(values.mean()), None, None, None)
    # Centring on one sample gives equal values a variance of exactly zero.
    offsets = values - values[0]
    mean, stderr = float(values[0] + offsets.mean()), float(offsets.std(ddof=1)) / math.sqrt(len(values))
    half_width = t_quantile(len(values) - 1) * stderr
    return Estimate(mean, stderr, mean - half_width, mean + half_width)


def estimate_by_shop(samples: ArrayLike, shops: NDArray[np.integer[Any]]) -> Estimate:
    """An interval clustered by shop, since more episodes of the same shops say no more about others.

    `shops` numbers each sample's shop from 0, and leaves no number out.
    """
    values = np.asarray(samples, np.float64)
    return estimate(values[0] + np.bincount(shops, values - values[0]) / np.bincount(shops))


def across_runs(figure: Estimate, *groups: Sequence[float]) -> Estimate:
    """`figure`, widened by the variance between the training runs in each group of run means.

    The half-widths add in quadrature (Banerjee, 1961). Unlike Welch's interval, this keeps its coverage
    with two or three runs. It errs on the wide side: in simulations with 2 to 5 runs it held the truth 95%
    to 98% of the time.
    """
    parts = [figure, *(estimate(means) for means in groups if len(means) > 1)]
    known = [
        (part.stderr, part.high - part.mean)
        for part in parts
        if part.stderr is not None and part.high is not None
    ]
    if len(parts) == 1 or len(known) < len(parts):
        return figure
    stderr, half_width = (math.hypot(*column) for column in zip(*known, strict=True))
    return Estimate(figure.mean, stderr, figure.mean - half_width, figure.mean + half_width)


def resample(sums: Mapping[str, NDArray[np.float64]]) -> dict[str, NDArray[np.float64]]:
    """Bootstrap samples of each figure's total, over products drawn with replacement.

    Every call makes the same draws, so that samples of different policies are paired. Many products are
    first assigned at random to groups, whose totals have the same variance.
    """
    rng, products = np.random.default_rng(0), len(next(iter(sums.values())))
    count = min(products, _MAX_GROUPS)
    groups = rng.permutation(products) % count
    draws = rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES).astype(np.float64)
    return {name: draws @ np.bincount(groups, values) for name, values in sums.items()}


def estimate_by_resampling(value: float, resampled: NDArray[np.float64], products: int) -> Estimate:
    """A t interval around `value`, with the bootstrap's standard error."""
    known = resampled[np.isfinite(resampled)]
    if products < 2 or len(known) < 2 or not math.isfinite(value):
        return Estimate(value, None, None, None)
    count = min(products, _MAX_GROUPS)
    stderr = float((known - known[0]).std(ddof=1)) * math.sqrt(count / (count - 1))
    half_width = t_quantile(count - 1) * stderr
    return Estimate(value, stderr, value - half_width, value + half_width)


@functools.cache
def t_quantile(dof: int) -> float:
    """The two-sided 95% critical value of Student's t. SciPy would double the install for this number."""
    if dof >= _EXPANSION_FROM:  # Abramowitz and Stegun, 26.7.5
        z = NormalDist().inv_cdf((1 + _CONFIDENCE) / 2)
        terms = (
            (z**3 + z) / 4,
            (5 * z**5 + 16 * z**3 + 3 * z) / 96,
            (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        )
        return z + sum(term / float(dof) ** power for power, term in enumerate(terms, 1))
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        low, high = (angle, high) if _mass_within(angle, dof) < _CONFIDENCE else (low, angle)
    return math.sqrt(dof) * math.tan(angle)


def _mass_within(angle: float, dof: int) -> float:
    """The chance that |t| is below `sqrt(freedom) * tan(angle)` (Abramowitz and Stegun, 26.7.3 and 4)."""
    odd = dof % 2
    term, series = math.cos(angle) ** odd, 0.0
    for power in range(odd, dof - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    mass = math.sin(angle) * series
    return (angle + mass) * 2 / math.pi if odd else mass

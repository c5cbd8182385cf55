import numpy as np
import pytest
from scipy import stats

from fashionsim.evaluation.statistics import estimate, t_quantile


def test_t_quantiles_match_scipy():
    freedoms = [*range(1, 40), 99, 198, 199, 200, 201, 1000, 10**8]
    assert [t_quantile(n) for n in freedoms] == pytest.approx(stats.t.ppf(0.975, freedoms), rel=1e-8)


@pytest.mark.parametrize("count", [2, 3, 30, 5000])
def test_an_interval_matches_scipy(count):
    values = np.random.default_rng(count).normal(1e6, 3, count)
    low, high = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    assert estimate(values) == pytest.approx((values.mean(), stats.sem(values), low, high), abs=1e-6)


def test_one_episode_has_no_interval():
    assert estimate([4.0]) == (4.0, None, None, None)
    assert not estimate([4.0]).excludes_zero


def test_equal_values_have_no_spread():
    assert estimate([0.1] * 1000) == (0.1, 0.0, 0.1, 0.1)

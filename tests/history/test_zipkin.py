"""The task `zipkin`, against the published costs of its optimal and simple policies."""

import numpy as np
import pytest
from pytest import approx

import fashionsim
from bench import zipkin

OPTIMA = np.array([*zipkin.OPTIMA.values()])


@pytest.fixture(scope="module")
def sim():
    return zipkin.batch(100)


def test_demand_is_poisson_and_fresh_in_each_episode(sim):
    sim.reset(seed=0)
    sim.rollout("pass")
    figures = sim.product_totals()
    demand = figures["units_sold"] + figures["units_lost"]
    assert demand.mean() == approx(zipkin.MEAN * zipkin.TEST_DAYS, rel=0.002)
    assert demand.var() == approx(demand.mean(), rel=0.15)
    assert np.std(fashionsim.compare("zipkin", ["basestock:15"], 4)["profit"]) > 0


@pytest.mark.parametrize(
    ("policy", "case", "published"),
    [("basestock:12", (4, 1), 4.16), ("basestock:25", (4, 4), 5.20), ("capped:29:5", (9, 4), 6.91)],
)
def test_the_best_simple_rules_cost_what_was_published(sim, policy, case, published):
    assert zipkin.daily_costs(sim, policy)[[*zipkin.OPTIMA].index(case)] == approx(published, rel=0.015)


def test_learned_comes_close_to_each_optimum(sim):
    """The sampling error of so few episodes is about half a percent."""
    excess = zipkin.daily_costs(sim, "learned") / OPTIMA - 1
    assert excess.min() > 0 and excess.max() < 0.05

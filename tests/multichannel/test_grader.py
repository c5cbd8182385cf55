import json
import math
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from fashionsim import InputError
from fashionsim.multichannel.grader import Summary, aggregate, grade


def summary(earned=1.0, fill=1.0, efficiency=1.0, **keys):
    return {
        "profit": 80 * earned,
        "baseline_profit": 80,
        "total_sales": round(100 * fill),
        "total_demand": 100,
        "total_holding_cost": 50 * (1 - efficiency),
        "max_possible_holding_cost": 50,
    } | keys


@pytest.mark.parametrize(
    "row",
    [
        (0, 1, 0.67, 0.43),
        (1, 1, 0.77, 0.95),
        (1, 0.74, 0.92, 0.91),
        (1, 0.47, 0.95, 0.42),
        (1, 0.26, 0.97, 0.39),
    ],
)
def test_the_published_rows(row):
    result = grade(summary(*row[:3]))
    names = ("profit_score", "fill_rate_score", "efficiency_score", "score")
    assert tuple(round(result[name], 2) for name in names) == row


@pytest.mark.parametrize(
    ("keys", "score"),
    [
        ({"profit": -5}, 0.5),
        ({"profit": 1e9}, 1),
        ({"total_sales": 60}, 0.88),
        ({"total_sales": 59}, 0.877 / 2),
        ({"total_sales": 0, "total_demand": 0}, 1),
        ({"total_holding_cost": 999}, 0.8),
        ({"total_holding_cost": 9, "max_possible_holding_cost": 0}, 1),
        ({"total_holding_cost": 9, "max_possible_holding_cost": None}, 1),
        ({"baseline_profit": 0}, 1),
        ({"baseline_profit": 0, "profit": 0}, 0.5),
    ],
)
def test_edges(keys, score):
    assert grade(Summary(**summary(**keys)))["score"] == approx(score)


def test_several_seeds_pay_for_their_population_variance():
    result = aggregate([summary(), summary(earned=0)], variance_penalty=2)
    assert result.pop("scores") == [1, 0.5]
    assert result == approx(
        {"mean_score": 0.75, "variance": 0.0625, "adjusted_score": 0.625, "mean_profit": 40}
    )


@pytest.mark.parametrize(
    ("summaries", "penalty", "named"),
    [([], 0, "summaries"), ([summary()], math.nan, "variance_penalty"), ([summary(), {}], 0, "1.profit")],
)
def test_bad_seeds_are_named(summaries, penalty, named):
    with pytest.raises(InputError, match=named):
        aggregate(summaries, penalty)


values = st.none() | st.booleans() | st.integers() | st.floats() | st.text("1e-x") | st.lists(st.integers())


@given(
    st.dictionaries(st.sampled_from(list(summary())), values, max_size=2).map(lambda keys: summary(**keys))
    | values
)
def test_any_json_is_graded_or_refused(given_summary):
    try:
        result = grade(given_summary)
    except InputError:
        return
    assert 0 <= result["score"] <= 1
    json.dumps(result, allow_nan=False)


def test_grading_and_listing_tasks_need_no_numba():
    code = "import sys, fashionsim.multichannel.grader; fashionsim.describe('hard'); print(*sys.modules)"
    assert "numba" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()

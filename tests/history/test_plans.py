"""Styles, `like`, `ends`, `plans.csv` and `forecasts.csv`: what they load to, and what is refused."""

import numpy as np
import pytest

from fashionsim.forecasting.data import NEVER
from fashionsim.history import limits
from fashionsim.history.loader import load_scenario
from tests.history.test_folder import on, refusal, shop

PRODUCTS = f"""product,price,cost,category,style,size,color,launched,ends,ends_assumed,like,stocked
a,3,1,Knits,Old knit,S,,,{on(50)},true,,
b,3,1,Knits,Old knit,M,,,{on(60)},,,
c,3,1,Knits,New knit,m,Red,{on(120)},{on(200)},,old-knit,
d,3,1,Knits,New knit,XL,Red,{on(120)},,,Old knit,
e,3,1,Hats,,,,,,,b,
f,3,1,Gifts,Card,,,,,,,false
"""


def test_like_follows_a_style_size_by_size(tmp_path):
    products = load_scenario(shop(tmp_path, products=PRODUCTS)).products
    assert products.like.tolist() == [-1, -1, 1, 0, 1]
    assert products.like_style.tolist() == [False, False, False, True, False]
    assert products.colour == ("", "", "Red", "Red", "")


def test_a_backtest_knows_only_the_ends_that_were_given(tmp_path):
    data = load_scenario(shop(tmp_path, products=PRODUCTS)).shop_data()
    assert data.ends.tolist() == [50, 60, 200, NEVER, NEVER]
    assert data.before(80).ends.tolist() == [NEVER, 60, 200, NEVER, NEVER]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("old-knit", "Old knits", "row 4, column like: 'Old knits' is neither a product nor a style in"),
        ("old-knit", "new knit", "row 4, column like: names the product's own style"),
        (f"{on(200)}", f"{on(100)}", "row 4, column ends: is before the date under launched"),
    ],
)
def test_a_wrong_product_is_refused(tmp_path, old, new, cause):
    [problem] = refusal(shop(tmp_path, products=PRODUCTS.replace(old, new)))
    assert problem.startswith(f"products.csv, {cause}")


def test_a_plan_concerns_the_narrowest_scope_that_it_names(tmp_path):
    plans = f"""start,end,product,style,category,price,discount,name,lift
{on(1)},{on(3)},,,,,30%,Sale,
{on(4)},{on(4)},e,,Knits,2.5,,,
{on(5)},{on(150)},,new-knit,,,,SALE,
{on(-3)},{on(2)},,,knits,,0.1,Easter,0
{on(1)},{on(2)},,Card,,,,,2
"""
    loaded = load_scenario(shop(tmp_path, products=PRODUCTS, plans=plans)).plans
    assert [loaded.scopes[at].tolist() for at in loaded.scope] == [
        [0, 1, 2, 3, 4],
        [4],
        [2, 3],
        [0, 1, 2, 3],
        [],
    ]
    assert (loaded.first_day.tolist(), loaded.last_day.tolist()) == ([1, 4, 5, -3, 1], [3, 4, 150, 2, 2])
    assert (loaded.event.tolist(), loaded.event_names) == ([0, -1, 0, 1, -1], ("Sale", "Easter"))
    np.testing.assert_equal(loaded.discount, [0.3, np.nan, np.nan, 0.1, np.nan])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (f"{on(3)},{on(2)},,,,10%,", ", column end: is before the start"),
        (f"{on(1)},,,,,10%,", ", column end: is blank"),
        (f"{on(1)},{on(2)},z,,,10%,", ", column product: 'z' is not in products.csv"),
        (f"{on(1)},{on(2)},,Old knitt,,10%,", ", column style: no product in products.csv has the style"),
        (f"{on(1)},{on(2)},,,,30,", ", column discount: must be a share of the price below 100%"),
        (f"{on(1)},{on(2)},,,2,10%,", ": has both a price and a discount"),
        (f"{on(1)},{on(2)},,,,,-1", ", column lift: must be at least 0"),
        (f"{on(1)},{on(2)},a,,,,", ": plans nothing"),
    ],
)
def test_a_wrong_plan_is_refused_with_its_row(tmp_path, row, cause):
    plans = f"start,end,product,style,price,discount,lift\n{row}\n"
    [problem] = refusal(shop(tmp_path, products=PRODUCTS, plans=plans))
    assert problem.startswith(f"plans.csv, row 2{cause}")


def test_plans_past_their_limits_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PRODUCT_PERIODS", 1_000)
    assert "mistyped year" in refusal(shop(tmp_path, plans=f"start,end,lift\n{on(0)},{on(4000)},2\n"))[0]
    monkeypatch.setattr(limits, "MAX_EVENT_NAMES", 1)
    plans = f"start,end,name\n{on(0)},{on(0)},One\n{on(1)},{on(1)},Two\n"
    assert "row 3, column name: passes the limit of 1" in refusal(shop(tmp_path, plans=plans))[0]


@pytest.mark.parametrize(
    ("days", "covered"), [((100, 101, 103), [1, 1, 1]), ((100, 107, 121), [7, 7, 7]), ((91, 121), [30, 31])]
)
def test_a_forecast_is_for_the_day_week_or_month_between_its_dates(tmp_path, days, covered):
    rows = "".join(f"a,{on(day)},{on(90)},-0.1\n" for day in days)
    external = load_scenario(shop(tmp_path, forecasts=f"unique_id,ds,cutoff,units\n{rows}")).external
    assert (external.first_day.tolist(), external.days.tolist()) == (list(days), covered)
    assert (set(external.made_day), set(external.units)) == ({90}, {0})


def test_a_row_of_totals_is_no_forecast(tmp_path):
    forecasts = f"date,product,units\n{on(100)},a,1\n{on(101)},a,2\nTotal,,3\n"
    assert load_scenario(shop(tmp_path, forecasts=forecasts)).external.units.tolist() == [1, 2]


def test_a_forecast_that_is_given_twice_is_refused(tmp_path):
    forecasts = f"date,product,units\n{on(100)},a,1\n{on(100)},a,2\n"
    assert refusal(shop(tmp_path, forecasts=forecasts)) == [
        f"forecasts.csv, row 3: the forecast of 'a' for {on(100)} is already on row 2"
    ]

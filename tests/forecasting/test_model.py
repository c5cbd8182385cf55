"""The demand model recovers each cause of demand from noisy sales, and sees nothing of the future."""

import dataclasses

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from fashionsim.forecasting import accuracy
from fashionsim.forecasting.data import NEVER, NONE, ExternalForecasts, ShopData
from fashionsim.forecasting.factors import judge_silence
from fashionsim.forecasting.model import Prediction, fit
from tests.forecasting.shops import FIRST, shop, steady

seeds = pytest.mark.parametrize("seed", range(3))


def demand(data, first, last):
    """Expected from so many days after the history up to so many."""
    return fit(data).predict(last).mean[first:].sum(axis=0)


def day_of_year(days):
    return np.arange(days) % 365.25


@seeds
def test_weekdays_are_pooled_but_a_product_that_plainly_differs_keeps_its_own(seed):
    means = steady(140, 6, 0.4, 3) * np.array([1, 1, 1, 1, 1, 3, 0])[np.arange(140) % 7, None]
    means[:, 2] = 20 * (np.arange(140) % 7 == 2)
    week = fit(shop(means, seed)).predict(7).mean
    assert week[5, 0] == approx(18, rel=0.2) and week[2, 2] == approx(20, rel=0.25)
    assert week[6].sum() < 0.5 and week[5, 2] < 2


@seeds
def test_a_season_of_two_years_is_followed_and_a_steady_neighbour_takes_none_of_it(seed):
    means = steady(920, 3, 3, 1)
    means[:, 1] *= (day_of_year(920) > 200) & (day_of_year(920) < 320)
    means[:, 2] += 30 * (np.abs(day_of_year(920) - 110) < 7)
    data = shop(means[:800], seed)
    assert demand(data, 34, 47) == approx(means[834:847].sum(axis=0), rel=0.3, abs=4)
    assert demand(data, 60, 120)[1] < 15 and demand(data, 150, 230)[1] == approx(240, rel=0.25)


@seeds
def test_one_years_peak_counts_only_where_a_category_shares_it(seed):
    means = steady(400, *[4] * 8)
    means[60:80, :4] *= 4
    means[150:170, 4] *= 4
    data = shop(means, seed, category=["gifts"] * 4 + ["tools"] * 4)
    assert demand(data, 28, 42) == approx([224] * 4 + [56] * 4, rel=0.45)
    assert demand(data, 118, 132)[4] < 100


@seeds
@pytest.mark.parametrize("days", [370, 760])
def test_growth_is_no_season(seed, days):
    means = steady(days + 56, *[5] * 12) * 2 ** (np.arange(days + 56)[:, None] / 365)
    assert demand(shop(means[:days], seed), 0, 28).sum() == approx(means[days : days + 28].sum(), rel=0.2)


def promoted(seed, plans=(), discount=0.25):
    """Two promotions that tripled sales, of which the second has only just ended."""
    means, prices = steady(300, 4, 4), steady(300, 10, 10)
    for spell in (slice(100, 114), slice(290, 299)):
        means[spell, 0], prices[spell, 0] = 12, 10 * (1 - discount)
    return shop(means, seed, plans, prices=prices)


@seeds
def test_a_promotion_recurs_only_if_it_is_planned(seed):
    assert demand(promoted(seed), 0, 14) == approx([56, 56], rel=0.15)
    for plan in ({"discount": 0.25}, {"price": 7.5}, {"price": 7.5, "name": "New"}, {"lift": 3}):
        data = promoted(seed, [{"days": (300, 313), "products": [0], **plan}])
        assert demand(data, 0, 14) == approx([168, 56], rel=0.2)


@seeds
def test_an_event_is_learned_for_each_product_and_includes_its_discount(seed):
    earlier = [{"days": days, "name": "Sale"} for days in ((100, 113), (290, 298))]
    data = promoted(seed, [*earlier, {"days": (320, 333), "name": "Sale"}])
    assert demand(data, 20, 34) == approx([168, 56], rel=0.2)


def test_overlapping_plans_combine_and_a_lift_of_zero_is_closed():
    rows = [{"days": (100, 109), "lift": 2}, {"days": (105, 114), "lift": 3}, {"days": (107, 107), "lift": 0}]
    rows += [
        {"days": (120, 120), "price": 5},
        {"days": (120, 121), "price": 8},
        {"days": (121, 121), "discount": 0.375},
    ]
    lift = fit(shop(steady(100, 5), plans=rows)).factors.lift(100, 123)[:, 0]
    assert lift[[0, 5, 7, 10, 15, 20, 21, 22]] == approx([2, 6, 0, 3, 1, 4, 4, 1])


def test_a_plan_for_part_of_a_week_lifts_that_part():
    data = shop(steady(30, 50), plans=[{"days": (210, 211), "lift": 8}])
    assert fit(dataclasses.replace(data, period_days=7)).factors.lift(30, 32)[:, 0] == approx([3, 1])


@pytest.mark.parametrize(
    ("days_off", "price", "list_price", "is_clearance"),
    [(25, 6, 10, True), (10, 6, 10, False), (25, 8, 10, False), (25, 6, 6, False)],
)
def test_clearance_is_deep_and_lasting_and_not_the_regular_price(days_off, price, list_price, is_clearance):
    prices = steady(200, 10)
    prices[-days_off:] = price
    data = shop(steady(200, 3), prices=prices, list_price=np.array([list_price], float))
    assert (fit(data).findings.clearance_from[0] != NONE) == is_clearance


def test_a_price_that_was_often_charged_is_no_clearance():
    prices = np.random.default_rng(0).choice([5.0, 10.0], (200, 1))
    prices[-30:] = 5
    assert fit(shop(steady(200, 3), prices=prices)).findings.clearance_from[0] == NONE


def drops(seed, starts, days=620, **columns):
    """Styles of two sizes that fade and end after 120 days, beside a steady product."""
    ages = np.arange(days)[:, None] - np.repeat(starts, 2)
    means = np.where((ages >= 0) & (ages < 120), np.tile([3, 6], len(starts)) * np.exp(-ages.clip(0) / 90), 0)
    style = [*np.repeat([f"drop {start}" for start in starts], 2), ""]
    return shop(np.column_stack([means, steady(days, 5)]), seed, style=style, **columns)


@seeds
def test_a_style_fades_and_ends_as_those_of_its_category_did(seed):
    data = drops(seed, [40, 300, 570], category=["dresses"] * 6 + ["tees"])
    fading = 90 * (np.exp(-50 / 90) - np.exp(-110 / 90))
    assert demand(data, 0, 60)[4:6] == approx([3 * fading, 6 * fading], rel=0.25)
    assert demand(data, 80, 120)[:6].sum() == 0
    assert fit(drops(seed, [40, 300, 570])).factors.last_period[4] == NEVER


@seeds
def test_a_new_style_follows_its_like_size_by_size_without_its_stock_outs(seed):
    data = drops(seed, [40, 650], launched=np.array([0, 0, 650, 650, 0]), like=[NONE, NONE, 0, 1, NONE])
    data.sales[100:, 1] = 0
    whole_life = 90 * (1 - np.exp(-120 / 90))
    assert demand(data, 0, 30)[2:4].sum() == 0
    assert demand(data, 30, 200)[2:4] == approx([3 * whole_life, 6 * whole_life], rel=0.25)


@seeds
def test_each_silence_gets_the_first_reason_that_fits(seed):
    means = steady(300, *[3] * 7)
    means[250:, [1, 2, 3]], means[150:, 4], means[100:140, 5], means[200:220] = 0, 0, 0, 0
    style, counted = ["dress", "dress", "", "", "", "dress", ""], (np.array([300, 300]), np.array([2, 4]))
    data = shop(means, seed, style=style, empty_counts=counted)
    silence = judge_silence(data)
    assert silence.out_of_stock.sum(axis=0) == approx([0, 50, 50, 0, 0, 40, 0], abs=3)
    assert silence.ended_on == approx([NONE] * 4 + [149] + [NONE] * 2, abs=1.5)
    daily = demand(data, 0, 7) / 7
    assert daily[[0, 1, 2, 5, 6]] == approx([3] * 5, rel=0.3) and daily[3] < 2 and daily[4] < 1e-6


def coat(seed, last_day):
    """It sells for 120 days of each year, was last sold on `last_day`, and is counted at 0 today."""
    means = steady(1040, 4, 4)
    means[:, 0] *= (day_of_year(1040) >= 200) & (day_of_year(1040) < 320)
    means[last_day + 1 :, 0] = 0
    return shop(means[:900], seed, empty_counts=(np.array([900]), np.array([0])))


@seeds
@pytest.mark.parametrize("last_day", [685, 682, 650])
def test_an_off_season_is_sharp_and_is_no_stock_out_or_end(seed, last_day):
    data = coat(seed, last_day)
    silence = judge_silence(data)
    assert silence.ended_on[0] == NONE and silence.out_of_stock[:, 0].sum() <= 686 - last_day
    assert demand(data, 0, 24)[0] < 2 and demand(data, 35, 95)[0] == approx(240, rel=0.2)


@seeds
def test_a_size_that_sold_out_is_not_out_of_stock_all_through_the_off_season(seed):
    means = steady(900, 3, 3, 4)
    means[:, :2] *= ((day_of_year(900) >= 200) & (day_of_year(900) < 320))[:, None]
    means[290:320, 0] = 0
    silence = judge_silence(shop(means, seed, style=["coat", "coat", ""]))
    assert silence.out_of_stock.sum(axis=0) == approx([30, 0, 0], abs=35) and silence.out_of_stock[300, 0]


@seeds
def test_weekly_sales_show_a_short_closure_and_a_size_that_sold_out(seed):
    means = steady(17, 70, 40)
    means[-3:-1] = 0
    assert fit(dataclasses.replace(shop(means, seed), period_days=7)).findings.closed.sum() == 2
    for weeks in (slice(-2, None), slice(-4, -1)):
        means = steady(17, 70, 40)
        means[weeks, 0] = 0
        data = dataclasses.replace(shop(means, seed, style=["dress"] * 2), period_days=7)
        assert demand(data, 0, 1) == approx([70, 40], rel=0.2)


@seeds
def test_one_large_purchase_is_not_taken_for_the_usual(seed):
    data = shop(steady(200, 0.1), seed)
    data.sales[-3] = 10
    assert fit(data).predict(1, 7).quantile(0.99) < 8
    data.sales[-50::10] = 10
    assert fit(data).predict(1, 7).quantile(0.99) > 12


def test_a_slow_seller_is_not_taken_for_ended():
    silence = judge_silence(shop(steady(700, *[0.02] * 200)))
    assert (silence.ended_on != NONE).mean() < 0.04 and not silence.out_of_stock.any()


def test_a_forecast_from_elsewhere_is_used_only_after_it_was_made():
    rows = ExternalForecasts(
        *map(np.array, ([90, 90, 100], [0, 0, 0], [70.0, 700.0, 9.0], [80, 85, NEVER], [7, 7, 1]))
    )
    data = dataclasses.replace(shop(steady(100, 2)), external=rows)
    assert [demand(data.before(day), 90 - day, 97 - day)[0] for day in (80, 81, 86)] == approx(
        [14, 70, 700], abs=4
    )
    assert demand(data, 0, 1)[0] == 9 and demand(data.before(99), 1, 2)[0] < 4


@pytest.mark.parametrize("origin", [0, 1, 30, 400])
def test_rewriting_the_future_changes_no_fit(origin):
    rng, data = np.random.default_rng(origin), drops(0, [40, 200, 380], category=["dresses"] * 7)
    prices, in_stock = (
        rng.choice([10.0, 6.0], data.sales.shape, p=[0.9, 0.1]),
        rng.random(data.sales.shape) < 0.97,
    )
    data = dataclasses.replace(data, prices=prices, in_stock=in_stock)
    is_future = np.arange(data.periods)[:, None] >= origin
    other = dataclasses.replace(
        data,
        sales=np.where(is_future, 99.0, data.sales),
        prices=np.where(is_future, 1.0, prices),
        in_stock=in_stock & ~is_future,
        ends=np.full(7, origin + 5),
        ends_assumed=np.ones(7, bool),
        empty_counts=(np.full(7, origin + 1), np.arange(7)),
    )
    np.testing.assert_array_equal(*(fit(each.before(origin)).predict(60)[:2] for each in (data, other)))


@pytest.mark.parametrize("period_days", [1, 7])
@pytest.mark.parametrize("periods", [1, 2, 9, 60, 380])
def test_any_history_gives_a_finite_forecast(periods, period_days):
    rng = np.random.default_rng(periods)
    sales = rng.poisson([0, 0.05, 3, 1e6, 2], (periods, 5)) * [1, 1, 0.01, 900, 1.0]
    prices = rng.choice([0, 1e-3, 5, 1e9], sales.shape)
    for shown in (sales, 0 * sales):
        data = ShopData.of(
            FIRST, period_days, shown, prices=prices, in_stock=rng.random(sales.shape) < [0.9, 1, 1, 1, 0]
        )
        prediction = fit(data).predict(10)
        assert (
            np.isfinite(prediction[:2]).all() and (prediction.quantile(0.1) <= prediction.quantile(0.9)).all()
        )


@pytest.mark.parametrize(("mean", "variance"), [(0.3, 0.4), (2, 2.1), (3, 12), (40, 300), (500, 5000)])
def test_quantiles_are_those_of_the_negative_binomial(mean, variance):
    exact = stats.nbinom(mean**2 / (variance - mean), mean / variance)
    for probability in (0.1, 0.5, 0.9, 0.99):
        ours = Prediction(np.array(mean), np.array(variance), 0).quantile(probability)
        assert ours == approx(exact.ppf(probability), abs=0.6 + 0.08 * variance**0.5)


def test_the_intervals_cover_lumpy_demand_that_drifts():
    rng = np.random.default_rng(0)
    levels = 4 * np.exp(np.cumsum(rng.normal(0, 0.02, (300, 60)), axis=0))
    scores = accuracy.score(shop(levels * rng.gamma(0.7, 1 / 0.7, levels.shape)), 4)
    assert 0.74 < scores.coverage < 0.87 and abs(scores.bias) < 0.06 and scores.wape < scores.naive_wape


@seeds
def test_a_price_list_gives_each_price_its_effect_and_no_season(seed):
    dice, weeks = np.random.default_rng(seed), 112
    prices = dice.choice([6.0, 8.0, 10.0, 10.0, 13.0], (weeks, 6)).repeat(7, axis=0)
    means = 40 * (prices / 10) ** -3
    plans = [
        {"days": (day, day + 6), "price": prices[day, product], "products": [product]}
        for day in range(0, 7 * weeks, 7)
        for product in range(6)
    ]
    noise = dice.lognormal(-0.02, 0.2, (weeks, 6)).repeat(7, axis=0)
    data = shop(means * noise, seed, plans, prices=prices).before(7 * (weeks - 8))
    expected = means[-56:].reshape(8, 7, 6).sum(axis=1)
    assert np.abs(np.log(fit(data).predict(56).mean.reshape(8, 7, 6).sum(axis=1) / expected)).mean() < 0.1


@pytest.mark.parametrize(("seasons", "returns"), [(1, False), (2, True), (3, True)])
def test_a_line_that_came_back_from_last_years_end_of_season_sale_will_again(seasons, returns):
    day = day_of_year(365 * seasons - 30)
    is_reduced = (day >= 120) & (day < 155)
    means = np.column_stack([np.where(day < 120, 4, 8 * is_reduced), np.full(len(day), 4)])
    prices = np.column_stack([np.where(is_reduced, 6.0, 10.0), np.full(len(day), 10.0)])
    assert demand(shop(means, prices=prices), 40, 100) == approx([240 * returns, 240], rel=0.25, abs=1)

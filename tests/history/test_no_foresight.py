"""Nothing that a policy sees or does depends on the future, or on demand that it failed to serve."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fashionsim
from tests.history.shops import (
    FIRST,
    any_counts,
    any_orders,
    any_sales,
    any_shop,
    day,
    fewer,
    on_disk,
    random_shop,
    seeds,
)

POLICIES = ["random", "current", "cover:10", "minmax:4:12", "heuristic", "learned"]
COLUMNS = {"price", "in_stock", "one_off"}


def play(shop, seed, steps):
    """The batch, and for each morning its observation, its features and what each policy would order."""
    with on_disk(shop) as folder:
        sim = fashionsim.make_batch(folder, 1, seed, split="test", autoreset=False)
    rng, obs, mornings = np.random.default_rng(seed), sim.reset(), []
    acts = [sim.policy(name)(sim) for name in POLICIES]
    slates = sim.network().allocate(sim.sizes.lengths, sim.num_features, 1)
    for _ in range(steps):
        morning = {name: view[0] for name, view in sim.split(obs)._asdict().items()}
        sim.network().featurize(sim, slates)
        morning |= {"shop features": slates.shop_features.copy(), "features": slates.features.copy()}
        for name, act in zip(POLICIES, acts, strict=True):
            action = sim.empty_action()
            act(obs, action)
            morning[name] = action.order_quantity[0]
        mornings.append(morning)
        obs = sim.step({"order_quantity": any_orders(rng, (1, len(sim.products)))})[0]
    return sim, mornings


def assert_same_mornings(ours, theirs):
    for number, (one, other) in enumerate(zip(ours, theirs, strict=True)):
        assert [name for name in one if not np.array_equal(one[name], other[name])] == [], f"morning {number}"


def calendar(shop):
    """The days in a period, the periods, and the first that is held out."""
    days = 7 if shop["settings"].get("period") == "week" else 1
    last = max(row["date"] for row in shop["sales"])
    return days, ((last - FIRST).days + 1) // days, (shop["settings"]["test_from"] - FIRST).days // days


def rewritten(shop, period, seed):
    """With other sales from that period on, and other counts after its morning."""
    rng, (days, periods, _) = np.random.default_rng(seed + 1), calendar(shop)
    cut = day(period * days)
    later = [
        row for row in any_sales(rng, shop["products"], days, periods, COLUMNS, True) if row["date"] >= cut
    ]
    counts = any_counts(rng, shop["products"][:1], days, [period + 1])
    return shop | {
        "sales": [row for row in shop["sales"] if row["date"] < cut] + later,
        "stock": [row for row in shop.get("stock", []) if row["date"] <= cut] + counts,
    }


def assert_blind_to_the_future(shop, seed, step):
    other = rewritten(shop, calendar(shop)[2] + step, seed)
    assert_same_mornings(play(shop, seed, step + 1)[1], play(other, seed, step + 1)[1])


def assert_blind_to_lost_sales(shop, seed):
    days, periods, start = calendar(shop)
    sim, mornings = play(shop, seed, periods - start)
    terms = {row["product"]: row for row in shop["products"]}
    more = [
        {"date": when, "product": product, "units": 17}
        for step, morning in enumerate(mornings[1:])
        for product, sold_out in zip(sim.products, morning["recent_sold_out"][-1], strict=True)
        if sold_out and "backorder_cost" not in terms[product]
        if (when := day((start + step) * days)) >= terms[product].get("launched", FIRST)
    ]
    busier, again = play(shop | {"sales": shop["sales"] + more}, seed, periods - start)
    assert_same_mornings(mornings, again)
    assert (busier.totals()["units_lost"] - sim.totals()["units_lost"])[0] == pytest.approx(17 * len(more))
    return len(more)


@pytest.mark.kernel
@fewer
@given(any_shop(periods=30, played=12), seeds, st.integers(0, 10))
def test_rewriting_the_future_changes_nothing_before_it(shop, seed, step):
    assert_blind_to_the_future(shop, seed, step)


@pytest.mark.parametrize(
    ("period", "periods", "played", "step"),
    [
        ("day", 800, 60, 0),
        ("day", 500, 60, 20),
        ("day", 800, 450, 400),
        ("week", 170, 20, 3),
        ("week", 170, 100, 70),
    ],
)
def test_nor_does_it_with_years_of_seasons(period, periods, played, step):
    shop = random_shop(step, 12, periods, played, COLUMNS, period=period, order_every=2)
    assert_blind_to_the_future(shop, 0, step)


@pytest.mark.parametrize(("period", "periods"), [("day", 60), ("day", 500), ("week", 130)])
def test_rewriting_the_test_period_changes_no_training_episode(period, periods):
    shop = random_shop(4, 8, periods, 20, COLUMNS, period=period, horizon=10)
    with on_disk(shop) as folder, on_disk(rewritten(shop, periods - 20, 0)) as other:
        sims = [fashionsim.make_batch(each, 200, 0, autoreset=False) for each in (folder, other)]
    assert np.array_equal(*(sim.reset() for sim in sims))
    ours, theirs = (sim.rollout("heuristic") for sim in sims)
    assert np.array_equal(*(sim.current_obs() for sim in sims))
    for name in ("profit", "bound"):
        assert ours[name] == pytest.approx(theirs[name], rel=1e-12)


@pytest.mark.kernel
@fewer
@given(any_shop(periods=30, played=10, columns={"price"}, sees_lost_sales=False), seeds)
def test_raising_demand_on_a_sold_out_day_changes_no_observation(shop, seed):
    assert_blind_to_lost_sales(shop, seed)


@pytest.mark.parametrize(("period", "periods", "played"), [("day", 800, 420), ("week", 190, 120)])
def test_nor_does_it_a_year_later_in_the_same_episode(period, periods, played):
    assert assert_blind_to_lost_sales(random_shop(3, 8, periods, played, period=period), 0) > 50

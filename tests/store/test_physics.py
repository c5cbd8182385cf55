"""What must hold in any store under any bundles, checked against the observations alone."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import fashionsim
from tests.reference.store import Store
from tests.store.shops import KINDS, dice, legal_bundle, order, risky_bundle, shops

pytestmark = pytest.mark.kernel
any_shop = st.sampled_from(KINDS).flatmap(shops)


def episode(scenario, rng):
    """Each step's bundle, between the observations before and after. The reference only picks the bundles."""
    env, guide = fashionsim.make(scenario), Store(scenario.model_dump(), seed=3)
    after = env.reset(seed=3)
    while not after.done:
        before, bundle = after, legal_bundle(rng, guide)
        guide.step(bundle)
        after = env.step(bundle)
        yield before, bundle, after


def units_owned(observation):
    units = Counter({row.product_name: row.quantity_on_hand for row in observation.stock})
    for row in observation.pending_orders:
        units[row.product_name] += row.quantity
    return units


def net_worth(observation):
    goods = sum(row.stock_value_inr for row in observation.stock)
    coming = sum(row.quantity * row.buy_price_inr for row in observation.pending_orders)
    return observation.store.bank_balance_inr + goods + coming


@given(scenario=any_shop, rng=dice())
def test_units_are_conserved_and_sales_never_pass_stock_or_footfall(scenario, rng):
    for before, bundle, after in episode(scenario, rng):
        expected, owned = units_owned(before), units_owned(after)
        for each in bundle["orders"]:
            expected[each["product"]] += each["quantity"]
        sold = after.metadata["units_sold"]
        for name in scenario.products:
            assert owned[name] + sold.get(name, 0) == approx(expected[name], abs=1e-9)
        assert all(row.quantity_on_hand >= 0 for row in after.stock)
        assert all(units >= 0 for units in sold.values())
        assert all(row.days_remaining >= 1 for row in after.pending_orders)

        store = after.store
        footfall = max(0, store.order_processing_capacity) * store.customer_satisfaction / 100
        dust = 1e-9 * len(scenario.products)
        assert sum(sold.values()) <= (footfall + dust) * store.commit_window_days
        assert 1 <= store.customer_satisfaction <= 100


@given(scenario=any_shop, rng=dice())
def test_money_is_conserved(scenario, rng):
    costs = {row.action_id: row.cost_inr for row in scenario.upgrades}
    for before, bundle, after in episode(scenario, rng):
        store, offers = after.store, {row.product_name: row.offers for row in before.market}
        spent = (
            sum(each["quantity"] * offers[each["product"]][each["seller"]][0] for each in bundle["orders"])
            + sum(costs[number] for number in bundle["action_ids"])
            + sum(each["budget"] for each in bundle["campaigns"])
            + store.commit_window_days * (store.current_daily_expense_inr + store.active_recurring_cost_inr)
        )
        revenue = after.metadata["commit_metrics"]["revenue_inr"]
        assert store.bank_balance_inr - before.store.bank_balance_inr == approx(revenue - spent, abs=1e-6)
        profit = store.cumulative_profit_inr - before.store.cumulative_profit_inr
        assert net_worth(after) - net_worth(before) == approx(profit, abs=1e-6)


@settings(max_examples=settings.default.max_examples // 2)
@given(scenario=st.sampled_from(["classic", "market"]).flatmap(shops), rng=dice())
def test_the_forecast_never_touches_live_state_and_profit_rewards_sum_to_the_profit(scenario, rng):
    plain = fashionsim.make(scenario, reward="profit")
    seer = fashionsim.make(scenario, reward="forecast", lookahead_days=scenario.settings.commit_days + 11)
    opening, rewards = plain.reset(seed=3), 0
    seer.reset(seed=3)
    for _, bundle, _ in episode(scenario, rng):
        rewards += plain.step(bundle).reward
        seer.step(bundle)
        assert plain.sim.current_obs().tobytes() == seer.sim.current_obs().tobytes()
        assert plain.totals()["profit"] == seer.totals()["profit"]
    assert rewards * net_worth(opening) == approx(plain.totals()["profit"], abs=1e-6)


@settings(max_examples=settings.default.max_examples // 2)
@given(scenario=any_shop, rng=dice())
def test_a_rejected_bundle_changes_no_byte_of_state(scenario, rng):
    env, guide = fashionsim.make(scenario), Store(scenario.model_dump(), seed=3)
    done = env.reset(seed=3).done
    while not done:
        saved, bundle = env.sim.snapshot(), risky_bundle(rng, guide)
        bundle["orders"].append(order("No such thing", 1))
        with pytest.raises(fashionsim.InvalidAction):
            env.step(bundle)
        for name, array in env.sim.snapshot().arrays.items():
            assert array.tobytes() == saved.arrays[name].tobytes(), name
        bundle = legal_bundle(rng, guide)
        guide.step(bundle)
        done = env.step(bundle).done

"""The store's rules on examples small enough to work out on paper."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import fashionsim
from fashionsim.social_media.settings import SocialSettings
from tests.store.shops import A, B, C, D, offered, order, pending, priced, shop, stocked, upgrade

pytestmark = pytest.mark.kernel
DAILY = {"commit_days": 1, "lookahead_days": 1}
MARKET = {"rules": "market", "walk_away_score": 0}


def play(scenario, *bundles):
    """The observation after the last bundle."""
    env = fashionsim.make(scenario)
    observation = env.reset(seed=0)
    for bundle in bundles:
        observation = env.step(bundle)
    return observation


def rows(observation):
    return {row.product_name: row for row in observation.stock}


def sold(observation):
    return observation.metadata["units_sold"]


def difference(observation):
    return observation.metadata["reward_breakdown"]["difference_inr"]


def test_one_step_worked_by_hand():
    # Scores are 60 - 3 * 10 and 70 - 3 * 20, so ten shoppers split 7.5 and 2.5. Tea sells out on day 2,
    # with 2.5 shoppers turned away, and from day 3 all ten buy rice.
    stock = [stocked("Rice", 100, 90, 100, demand=60), stocked("Tea", 4, 40, 50, demand=70)]
    after = play(shop(stock, bank=840, expense=30), {})
    assert sold(after) == approx({"Rice": 25, "Tea": 4})
    assert after.store.bank_balance_inr == approx(840 + 2700 - 90)
    assert after.store.cumulative_profit_inr == approx(250 + 40 - 90)
    assert after.store.day == 4
    assert after.metadata["reward_metrics"]["units_sold"] == approx(59)
    assert after.reward == approx(0.5 + (550 + 40 - 180) / 10_000)


@pytest.mark.parametrize(
    ("buying", "selling", "demand"), [(80, 100, 60), (90, 100, 30), (27, 30, 30), (36, 48, 75), (77, 110, 90)]
)
def test_a_score_of_exactly_zero_sells_nothing(buying, selling, demand):
    # Alone on the shelf, a score of 1e-15 would take every shopper.
    after = play(shop([stocked("Rice", 100, buying, selling, demand)]), {})
    assert sold(after) == {"Rice": 0}


def test_restocking_at_the_same_price_keeps_a_score_of_zero():
    stock = [stocked(f"Item {number}", 1 + number / 7, 80, 100, demand=60) for number in range(60)]
    scenario = shop(stock, [offered(row.product_name) for row in stock], bank=1e6)
    after = play(scenario, {"orders": [order(row.product_name, 72) for row in stock]})
    assert {row.buying_price_inr for row in after.stock} == {80}
    assert not any(sold(after).values())


def test_dust_is_sold_so_that_it_keeps_no_score():
    stock = [stocked("Rice", 5 + 5e-10), stocked("Tea", 100)]
    after = play(shop(stock, **DAILY), {}, {})
    assert rows(after)["Rice"].quantity_on_hand == 0
    assert sold(after)["Tea"] == approx(10)


def test_an_eta_of_one_first_sells_on_the_second_day():
    after = play(shop(market=[offered("Rice")]), {"orders": [order("Rice", 100)]})
    assert sold(after) == approx({"Rice": 20})


def test_arrivals_average_the_buying_price_and_keep_the_selling_price():
    scenario = shop([stocked("Rice", 10, 50, 90)], [offered("Rice")], capacity=0)
    rice = rows(play(scenario, {"orders": [order("Rice", 30)]}))["Rice"]
    assert (rice.quantity_on_hand, rice.buying_price_inr, rice.selling_price_inr) == approx((40, 72.5, 90))


@pytest.mark.parametrize(
    ("cost", "markup", "price"), [(80, 1.18, 95), (2.5, 1.18, 3.5), (50, 1.18, 59), (50, 1.1, 55)]
)
def test_a_new_row_is_marked_up_to_a_whole_rupee(cost, markup, price):
    scenario = shop(market=[offered("Rice", [cost] * 4)], new_item_markup=markup)
    assert rows(play(scenario, {"orders": [order("Rice", 1)]}))["Rice"].selling_price_inr == price


@pytest.mark.parametrize(("sellers", "price"), [((A, B), 118), ((B, A), 59)])
def test_the_first_order_placed_prices_a_new_row(sellers, price):
    scenario = shop(market=[offered("Rice", (100, 50, None, None))], behaviors=["strict"] * 4, capacity=0)
    rice = rows(play(scenario, {"orders": [order("Rice", 10, seller) for seller in sellers]}))["Rice"]
    assert (rice.buying_price_inr, rice.selling_price_inr) == (75, price)


@pytest.mark.parametrize(("delta", "expected"), [(10, 60), (500, 100), (-500, 1)])
def test_satisfaction_stays_between_1_and_100(delta, expected):
    scenario = shop([stocked("Rice")], upgrades=[upgrade(1, satisfaction=delta)])
    assert play(scenario, {"action_ids": [1]}).store.customer_satisfaction == expected


@pytest.mark.parametrize(
    ("bank", "steps", "reason"), [(300, 10, "horizon"), (299, 10, "bankrupt"), (60, 3, "bankrupt")]
)
def test_endings(bank, steps, reason):
    assert not play(shop(bank=bank, expense=10), *[{}] * (steps - 1)).done
    last = play(shop(bank=bank, expense=10), *[{}] * steps)
    assert (last.done, last.metadata["done_reason"], last.store.day) == (True, reason, 1 + 3 * steps)


def test_an_overdraft_that_the_window_repays_is_not_bankruptcy():
    scenario = shop([stocked("Rice")], [offered("Rice")], bank=100)
    assert not play(scenario, {"orders": [order("Rice", 10)]}).done


def test_with_no_capital_the_forecast_reward_is_a_half():
    scenario = shop(market=[offered("Rice")], orders=[pending("Rice", 50, 80, 1)], bank=0)
    assert play(scenario, {}).reward == 0.5


def test_quitting_is_charged_the_days_left():
    scenario = shop(bank=50, expense=10, upgrades=[upgrade(1, recurring=10)], reward="profit")
    last = play(scenario, {"action_ids": [1]})
    assert (last.store.bank_balance_inr, last.store.cumulative_profit_inr) == (-10, -60)
    assert last.reward == approx(-30 * 20 / 50)


def test_market_shoppers_can_walk_away():
    scenario = shop([stocked("Rice", 100, 50, 100, 70)], [offered("Rice", (95, 80, None, 90))], **DAILY)
    env = fashionsim.make(scenario, rules="market", walk_away_score=150)
    env.reset(seed=0)
    assert sold(env.step({})) == approx({"Rice": 10 * 50 / (50 + 150)})


def test_a_sold_out_row_stays_under_classic_rules_and_returns_as_new_under_market_rules():
    stock, market = [stocked("Rice", 5, selling=85)], [offered("Rice", days=[3] * 4)]
    classic, pruning = shop(stock, market), shop(stock, market, **MARKET)
    assert rows(play(classic, {}))["Rice"].quantity_on_hand == 0
    assert (play(pruning, {}).stock, sold(play(pruning, {}))) == ([], {"Rice": 5})
    reorder = {"orders": [order("Rice", 5)]}
    assert rows(play(classic, {}, reorder))["Rice"].selling_price_inr == 85
    assert rows(play(pruning, {}, reorder))["Rice"].selling_price_inr == 95
    assert rows(play(pruning, reorder))["Rice"].selling_price_inr == 85  # on order, so never pruned


@pytest.mark.parametrize(("ending", "loss"), [({"horizon_days": 3}, 0), ({"expense": 10, "bank": 0}, 30)])
def test_goods_are_written_down_however_the_season_ends(ending, loss):
    coming = [pending("Rice", 10, 20, 9)]
    last = play(shop([stocked("Rice", 10)], orders=coming, capacity=0, **MARKET, **ending), {})
    assert last.done
    assert (last.stock[0].buying_price_inr, last.pending_orders[0].buy_price_inr) == approx((24, 6))
    assert last.store.cumulative_profit_inr == approx(-700 - loss)


@pytest.mark.parametrize(
    ("seller", "quoted", "weights"),
    [
        (A, 5, {5: 2, 6: 4, 7: 5}),
        (B, 5, {5: 11}),
        (C, 5, {3: 5, 4: 4, 5: 2}),
        (D, 5, {4: 2, 5: 4, 6: 3, 7: 2}),
        (C, 2, {1: 9, 2: 2}),
    ],
)
def test_eta_frequencies_match_the_weights(seller, quoted, weights):
    names = [f"Item {number}" for number in range(10)]
    scenario = shop(market=[offered(name, days=[quoted] * 4) for name in names], bank=1e9, **DAILY)
    after = play(scenario, {"orders": [order(name, 1, seller) for name in names * 330]})
    etas = [row.days_remaining + 1 for row in after.pending_orders]
    etas += [1] * after.metadata["commit_metrics"]["arrivals"]
    days, counts = np.unique(etas, return_counts=True)
    assert list(days) == list(weights)
    assert seller == B or stats.chisquare(counts, [300 * weight for weight in weights.values()]).pvalue > 1e-3


def test_a_typed_order_book_has_no_cap():
    scenario = shop(market=[offered("Rice", days=[7] * 4)], bank=1e12, capacity=0)
    bundle = {"orders": [order("Rice", quantity) for quantity in range(1, 1501)]}
    waiting = play(scenario, bundle, bundle).pending_orders
    assert [row.quantity for row in waiting] == [*range(1, 1501)] * 2
    assert len({row.order_id for row in waiting}) == 3000
    assert play(scenario, bundle, bundle, {}, {}).stock[0].quantity_on_hand == 1500 * 1501


def test_a_batch_order_book_has_no_cap():
    market = [offered(f"Item {number}", days=[99] * 4) for number in range(9)]
    sim = fashionsim.make_batch(shop(market=market, horizon_days=99, **DAILY), num_envs=2, seed=0)
    sim.reset()
    early, action = sim.snapshot(), sim.empty_action()
    action.order_quantity[1] = 1
    for _ in range(40):
        obs, _, _, info = sim.step(action)
        assert not info["ignored"].any()
    assert sim.split(obs).in_transit.tolist() == [[0] * 9, [40] * 9]

    # Snapshots cross between a book that has grown and one that has not.
    late = sim.snapshot()
    sim.restore(early)
    assert sim.observe(1).pending_orders == []
    sim.restore(late)
    assert len(sim.observe(1).pending_orders) == 360


class TestQuirks:
    """Each is part of the classic contract, and each is closed by the market rules."""

    def test_recurring_costs_count_twice(self):
        upgrades, bundle = [upgrade(1, recurring=10)], {"action_ids": [1]}
        assert difference(play(shop(upgrades=upgrades), bundle)) == -2 * 6 * 10
        assert difference(play(shop(upgrades=upgrades, **MARKET), bundle)) == -3 * 10

    def test_a_slow_order_looks_like_a_loss(self):
        market, bundle = [offered("Rice", days=[7] * 4)], {"orders": [order("Rice", 10)]}
        assert difference(play(shop(market=market), bundle)) == -800
        assert difference(play(shop(market=market, **MARKET), bundle)) == 0

    def test_a_dearer_seller_earns_more_at_the_same_margin(self):
        def earnings(seller, margin, **rules):
            market = [offered("Rice", (80, 100, None, None))]
            scenario = shop([stocked("Rice", 0)], market, behaviors=["strict"] * 4, **rules)
            price = market[0].offers[seller][0] / (1 - margin)
            bundle = {"orders": [order("Rice", 100, seller)], "prices": [priced("Rice", price)]}
            return play(scenario, bundle).store.cumulative_profit_inr

        assert earnings(B, 0.2) == approx(1.25 * earnings(A, 0.2))
        assert earnings(A, 0.2) == approx(20 * 20)
        for margin in (0.1, 0.2, 0.4, 0.6):
            assert earnings(B, margin, rules="market") < earnings(A, margin, rules="market")

    def test_a_price_near_zero_doubles_satisfaction_while_every_other_price_rises(self):
        stock = [stocked("Salt", 1, 2, 2.2), stocked("Rice", 500)]

        def after(salt, **rules):
            bundle = {"prices": [priced("Salt", salt), priced("Rice", 100)]}
            return play(shop(stock, satisfaction=40, **rules), bundle)

        assert after(2.2).store.customer_satisfaction < 40
        assert after(1e-6).store.customer_satisfaction == approx(80, rel=1e-5)
        giveaway, third_off = after(1e-6, rules="market"), after(2 / 1.5, rules="market")
        assert giveaway.store.customer_satisfaction == 40
        assert sold(giveaway) == approx(sold(third_off))  # the margin stops counting at -50


def grocer(**settings):
    return shop(
        [stocked("Rice"), stocked("Pickle")],
        [offered("Rice"), offered("Tea", (None, 80, 80, 80))],
        upgrades=[upgrade(1), upgrade(2, cost=5)],
        **settings,
    )


SOCIAL = {"rules": "market", "social": SocialSettings()}
CAMPAIGN = {"topic": "Staples", "budget": 100}


@pytest.mark.parametrize(
    ("field", "entries", "message"),
    [
        *[("orders", [order("Rice", n)], "quantity") for n in (0, -1, 2.5, True, "many", 10**9 + 1)],
        ("orders", [order("Rice", 1, "Seller E")], "Seller E"),
        ("orders", [order("Rice", 1, "seller c")], "did you mean 'Seller C'"),
        ("orders", [order("Rise", 1)], "did you mean 'Rice'"),
        ("orders", [order("Pickle", 1)], "Pickle"),
        ("orders", [order("Tea", 1, A)], "Seller A.*Tea|Tea.*Seller A"),
        *[("prices", [priced("Rice", p)], "price") for p in (0, -1, float("nan"), float("inf"), 1e10)],
        ("prices", [priced("Tea", 50)], "Tea"),
        ("prices", [priced("Tea leaves", 50)], "Tea leaves"),
        ("prices", [priced("Pickel", 50)], "did you mean 'Pickle'"),
        ("prices", [priced("Rice", 50), priced("Rice", 50)], "Rice"),
        ("action_ids", [99], "99"),
        ("action_ids", [10**30], "unknown action"),
        ("action_ids", [2, 2], "2"),
        ("action_ids", [1], "already active"),
        ("campaigns", [{"topic": "Staple", "budget": 1}], "did you mean 'Staples'"),
        ("campaigns", [CAMPAIGN, CAMPAIGN], "Staples"),
        *[("campaigns", [CAMPAIGN | {"budget": b}], "budget") for b in (0, -1, float("nan"), 1e13)],
        ("order", [order("Rice", 1)], "order"),
    ],
)
def test_one_bad_entry_rejects_the_whole_bundle(field, entries, message):
    env = fashionsim.make(grocer(**SOCIAL))
    env.reset(seed=0)
    env.step({"action_ids": [1]})
    untouched = env.clone()
    good = {"orders": [order("Tea", 3, D)], "prices": [priced("Pickle", 95)], "action_ids": [2]}
    with pytest.raises(fashionsim.InvalidAction, match=message):
        env.step(good | {field: good.get(field, []) + entries})
    assert env.state == untouched.state
    assert env.step({}) == untouched.step({})
    assert env.step(good) == untouched.step(good)


def test_a_campaign_is_rejected_without_social_media():
    with pytest.raises(fashionsim.InvalidAction, match=r"campaign|social"):
        play(grocer(), {"campaigns": [CAMPAIGN]})


def test_a_product_ordered_in_this_bundle_cannot_be_priced_yet():
    with pytest.raises(fashionsim.InvalidAction, match="Tea"):
        play(grocer(), {"orders": [order("Tea", 1)], "prices": [priced("Tea", 90)]})


def test_a_batch_skips_and_counts_what_the_rules_forbid():
    sim = fashionsim.make_batch(grocer(), num_envs=2, seed=[0, 0])
    sim.reset()
    action = sim.empty_action()
    action.activate[:, 0] = True
    sim.step(action)
    action.clear()
    action.activate[0, 0] = True
    action.seller[0] = 0
    action.order_quantity[0, [sim.products.index("Tea"), sim.products.index("Pickle")]] = 5
    action.price[0, sim.products.index("Tea")] = 90
    obs, reward, _, info = sim.step(action)
    assert info["ignored"].tolist() == [4, 0]
    assert (obs[0] == obs[1]).all()
    assert reward[0] == reward[1]


@pytest.mark.parametrize("settings", [{}, SOCIAL], ids=["classic", "social"])
def test_nothing_overflows_at_the_limits(settings):
    bundle = {
        "orders": [order("Rice", 10**9)] * 5,
        "prices": [priced("Rice", 1e9), priced("Pickle", 1e-9)],
        "campaigns": [CAMPAIGN | {"budget": 1e12}] if settings else [],
    }
    env = fashionsim.make(grocer(bank=1e14, **settings))
    env.reset(seed=0)
    for _ in range(5):
        after = env.step(bundle)
    assert np.isfinite([after.reward, *env.sim.current_obs()[0]]).all()
    assert rows(after)["Rice"].quantity_on_hand == approx(25e9)

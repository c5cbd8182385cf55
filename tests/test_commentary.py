"""What a person is told of an episode, checked against figures worked out another way."""

import json
import re

import pytest

import fashionsim
from fashionsim.commentary import Commentator
from fashionsim.server.commentary import EpisodeCommentary
from tests.live_server import ROOT

BAKERY = ROOT / "tests/stored/history.format1"


class Followed:
    def __init__(self, task, seed=0, **settings):
        self.env = fashionsim.make(task, **settings)
        self.now = self.env.reset(seed)
        self.follower = EpisodeCommentary(self.env, self.now)

    def step(self, action):
        self.now = self.env.step(action)
        self.follower.record(action, self.now)
        return json.loads(self.follower.annotated('{"result":0}'))["commentary"]

    def play(self, policy):
        act = self.env.player(policy)
        while not self.now.done:
            action, before = act(self.now), self.now
            yield before, self.follower.quote(action.model_dump(mode="json")), self.step(action)


def news(commentary):
    return " ".join(each["text"] for each in commentary["news"])


@pytest.mark.parametrize("task", ["kirana", "fashion", "expert", BAKERY, "product_listing_qa"])
def test_the_lines_add_up_to_the_grade_and_following_changes_nothing(task, caplog):
    followed, plain = Followed(task, seed=1), fashionsim.make(task)
    told = [commentary for _, _, commentary in followed.play("random")]
    observation, act = plain.reset(1), plain.player("random")
    while not observation.done:
        observation = plain.step(act(observation))
    assert (followed.now, told[-1]["grade"]) == (observation, plain.grade())
    figure = told[-1]["figure"]
    assert sum(each["change"] for each in told) == pytest.approx(plain.grade()[figure])
    assert told[-1]["total_reward"] == pytest.approx(plain.grade()["return"])
    if figure == "profit":
        assert [sum(each["lines"].values()) for each in told] == pytest.approx(
            [each["change"] for each in told]
        )
    assert not caplog.records


def test_a_quote_is_what_leaves_the_bank_and_the_closing_lines_are_the_rules():
    shop = Followed("fashion", seed=1)
    for before, quote, commentary in shop.play("random"):
        lines, bank = commentary["lines"], shop.now.store.bank_balance_inr
        assert quote.left + lines["Revenue"] + lines["Running costs"] == pytest.approx(bank)
        assert quote.warning or bank >= 0 or before.store.bank_balance_inr < -lines["Running costs"]
    store = shop.now.store
    salvaged = sum(row.stock_value_inr for row in shop.now.stock)
    salvaged += sum(row.quantity * row.buy_price_inr for row in shop.now.pending_orders)
    assert lines["Closing write-down"] == pytest.approx(-salvaged * 0.7 / 0.3)
    daily = store.current_daily_expense_inr + store.active_recurring_cost_inr
    assert lines["Bankruptcy charge"] == pytest.approx(-(85 - store.day) * daily) != 0


@pytest.mark.parametrize(("task", "weight"), [("kirana", 3), ("fashion", 1)])
def test_appeal_is_the_score_of_the_rules(task, weight):
    shop = Followed(task)
    row = shop.now.stock[0]
    offers = next(each.offers for each in shop.now.market if each.product_name == row.product_name)
    basis = row.buying_price_inr if task == "kirana" else min(offers.values())[0]
    action = {"prices": [{"product": row.product_name, "price": basis * 1.25}]}
    assert shop.follower.quote(action).entries[0].note == f"Appeal {row.demand_score - weight * 20:.0f}"
    assert shop.step(action)["details"]["appeal"][0] == pytest.approx(row.demand_score - weight * 20)


@pytest.mark.parametrize("seed", range(4))
def test_a_retailers_order_is_called_lost_just_when_the_hidden_one_is_struck_off(seed):
    shop, lost, told = Followed("expert", seed, reliability=0.5, lead_mean=3, lead_spread=0), set(), set()
    for _, _, commentary in shop.play("heuristic"):
        pending = shop.env.hidden_state()["state"]["pending_orders"]
        lost |= {order["due_day"] for order in pending if not order["comes"] and order["due_day"] < 30}
        told |= {shop.now.day - 1} if "Lost by the supplier" in news(commentary) else set()
    assert told == lost != set()


@pytest.mark.parametrize("reliability", [1, 1e-9])
def test_a_historys_order_is_called_lost_only_if_it_is(reliability):
    told = [news(each) for _, _, each in Followed(BAKERY, reliability=reliability).play("cover:14")]
    assert any("Lost by the supplier" in each for each in told) == (reliability < 1)


@pytest.mark.parametrize(
    ("task", "settings", "order", "delivery"),
    [
        ("easy", {}, {"action": "order", "product": "Product_A", "quantity": 2}, "Product_A (2)"),
        (
            BAKERY,
            {"reliability": 1, "lead_spread": 0, "order_every": 1},
            {"orders": {"007": 24}},
            "loaf (24)",
        ),
    ],
)
def test_an_order_is_called_late_just_when_no_delivery_is_named(task, settings, order, delivery):
    outcomes = set()
    for wait in range(Followed(task, **settings).env.task.max_steps):
        shop = Followed(task, **settings)
        for _ in range(wait):
            shop.step(shop.env.pass_action())
        warning, told = shop.follower.quote(order).warning or "", news(shop.step(order))
        while not shop.now.done:
            told += news(shop.step(shop.env.pass_action()))
        delivered = bool(re.search(f"Delivered: [^.]*{re.escape(delivery)}", told))
        assert ("Due too late to sell" in warning) != delivered, wait
        outcomes.add(delivered)
    assert outcomes == {True, False}


@pytest.mark.parametrize("horizon", [3, 4, 5])
def test_a_stores_order_is_called_late_just_when_none_of_it_sells(horizon):
    """The seller is punctual and takes four days. Goods come in the evening."""
    shop = Followed("fashion", horizon_days=horizon, commit_days=1)
    stocked = {row.product_name for row in shop.now.stock}
    name = next(
        row.product_name
        for row in shop.now.market
        if row.product_name not in stocked and row.seller_b_etd_days == 4
    )
    order = {"orders": [{"product": name, "seller": "Seller B", "quantity": 24}]}
    warning, told = shop.follower.quote(order).warning or "", news(shop.step(order))
    while not shop.now.done:
        told += news(shop.step({}))
    sold = shop.now.metadata["units_sold"].get(name)
    assert (f"Due too late to sell: {name}" in warning) == (not sold) == (horizon < 5)
    assert (f"Delivered: {name} (24)" in told) == (horizon >= 4)


def test_an_order_that_may_be_late_is_said_to_be():
    shop = Followed("easy", lead_mean=8, lead_spread=1)
    quote = shop.follower.quote({"action": "order", "product": "Product_A", "quantity": 2})
    assert quote.warning == "The episode ends in 10 days. May come too late to sell: Product_A."


@pytest.mark.parametrize("horizon", [9, 10, 11, 12])
def test_a_campaign_is_called_late_just_when_it_changes_no_sale(horizon):
    campaign, revenues = {"campaigns": [{"topic": "Denim", "budget": 20_000}]}, set()
    for action in ({}, campaign):
        shop = Followed("fashion", horizon_days=horizon, commit_days=1)
        warning = shop.follower.quote(action).warning or ""
        shop.step(action)
        while not shop.now.done:
            shop.step({})
        revenues.add(shop.env.grade()["revenue"])
    assert ("Reaches shoppers too late: Denim" in warning) == (len(revenues) == 1) == (horizon <= 10)


@pytest.mark.parametrize("task", ["product_listing_qa", "seo_collection_optimization"])
def test_a_listed_issue_comes_with_the_text_that_its_repair_would_overwrite(task):
    shop = Followed(task)
    issues = [each for each in shop.step(shop.env.pass_action())["details"]["issues"] if each["texts"]]
    assert issues
    for issue in issues:
        ids = issue.get("params", issue)
        opened = shop.env.clone().step(
            {"command": "query_product", "params": {"product_id": ids["product_id"]}}
        )
        product = opened.data["product"]
        record = next((each for each in product["images"] if each["id"] == ids.get("image_id")), product)
        assert issue["texts"].items() <= record.items()


def test_a_quote_says_nothing_of_the_luck_to_come():
    order = {"action": "order", "product": "Product_A", "quantity": 30}
    assert len({Followed("expert", seed).follower.quote(order).model_dump_json() for seed in range(5)}) == 1
    repair = {"command": "update_product", "params": {"product_id": "no-such-thing", "handle": "thing"}}
    assert Followed("full_store_audit").follower.quote(repair).mistakes == []


RICE = {"product": "Rice", "seller": "Seller A"}


@pytest.mark.parametrize(
    ("task", "action", "at", "message"),
    [
        (
            "kirana",
            {"orders": [RICE | {"quantity": 10**10}]},
            ["orders", 0, "quantity"],
            "must be at most 1,000,000,000",
        ),
        (
            "kirana",
            {"orders": [RICE | {"quantity": 1}] * 900 + [RICE]},
            ["orders", 900, "quantity"],
            "needs a value",
        ),
        (
            "kirana",
            {"prices": [{"product": "Rice", "price": 0}]},
            ["prices", 0, "price"],
            "must be at least 0.000000001",
        ),
        ("kirana", {"action_ids": [1, 1]}, [], "action id 1 is repeated"),
        ("easy", {}, [], "the action needs the field 'action', which says what kind of action it is"),
        (
            "easy",
            {"action": "bundle", "actions": [{"action": "noop", "x": 1}]},
            ["actions", 0, "x"],
            "is not a field here",
        ),
        (BAKERY, {"orders": {"tin": -1}}, ["orders", "tin"], "must be at least 0"),
        (BAKERY, {"orders": {"tea": 1}}, [], "unknown product 'tea'"),
        (
            "full_store_audit",
            {"command": "query_products", "params": {"page": 1.5}},
            ["params", "page"],
            "must be a whole number",
        ),
    ],
)
def test_a_mistake_is_placed_and_put_plainly(task, action, at, message):
    (mistake,) = Followed(task).follower.quote(action).mistakes
    assert (mistake.at, mistake.message[: len(message)]) == (at, message)


def test_a_commentator_that_fails_costs_no_step(monkeypatch, caplog):
    shop = Followed("easy")
    monkeypatch.setattr(type(shop.follower._commentator), "account", lambda *_: 1 / 0)
    commentary = shop.step({"action": "noop"})
    assert commentary["change"] == commentary["standing"] == shop.env.grade()["profit"]
    assert type(shop.follower._commentator) is Commentator and "ZeroDivisionError" in caplog.text

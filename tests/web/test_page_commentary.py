"""The player is told the goal, where the money went, and how they did."""

import pytest

import fashionsim

pytest.importorskip("playwright")

from playwright.sync_api import expect

from tests.web.driving import (
    baselines,
    beside,
    box,
    button,
    command,
    figure,
    press,
    rupees,
    switch,
    tab,
    visit,
)


def lines_of(page):
    cells = page.locator("#lines :is(dt, dd)").all_text_contents()
    return dict(zip(cells[::2], cells[1::2], strict=True))


def test_a_bankruptcy_is_asked_about_and_leaves_one_profit_with_its_charge_named(page, url):
    env = fashionsim.make("kirana")
    opening = env.reset(0)
    seller, (price, _) = min(opening.market[0].offers.items(), key=lambda offer: offer[1])
    after = env.step({"orders": [{"product": "Rice", "seller": seller, "quantity": 5000}]})
    profit = env.grade()["profit"]
    charge = after.store.cumulative_profit_inr - profit

    visit(page, url, "kirana")
    expect(page.locator("#goal")).to_contain_text("as much profit as you can by the end of day 30")
    box(page, "Order Rice").fill("5,000")
    expect(figure(page, "Costs", "#bill")).to_have_text(rupees(5000 * price))
    expect(figure(page, "Short by", "#bill")).to_have_text(rupees(5000 * price - 120_000))
    press(page, "Submit step")
    expect(page.get_by_role("dialog")).to_contain_text("goes bankrupt unless")
    page.keyboard.press("Enter")
    expect(button(page, "Submit step")).to_be_enabled()
    expect(page.locator("#clock")).to_have_text("Day 1 of 30")
    expect(box(page, "Order Rice")).to_have_value("5,000")

    press(page, "Submit step")
    press(page, "Play it anyway")
    expect(page.locator("#grade")).to_contain_text(f"bankruptcy charge of {rupees(charge)}")
    expect(page.locator("#standing")).to_have_text(rupees(profit))
    expect(figure(page, "Profit", "#grade")).to_have_text(rupees(profit))
    assert lines_of(page)["Bankruptcy charge"] == rupees(-charge)
    expect(page.locator("main")).not_to_contain_text(f"Profit{rupees(profit + charge)}")


def test_a_high_reward_is_not_green_while_the_shop_loses_money(page, url):
    visit(page, url, "kirana")
    tab(page, "Upgrades")
    for tick in page.get_by_role("checkbox").all()[:8]:
        tick.check()
    press(page, "Submit step")
    expect(figure(page, "Profit this step", "#lines")).to_have_class("bad")
    expect(figure(page, "Reward", "#breakdown")).to_contain_text("+0.")
    expect(page.locator("#outcome dd.good")).to_have_count(0)


def test_a_season_accounts_for_everything_and_ends_beside_the_built_in_policies(page, url, own_tasks):
    env = fashionsim.make(own_tasks["pop_up"])
    profits = {}
    for policy in env.task.policies:
        observation, play = env.reset(4), env.player(policy)
        while not observation.done:
            observation = env.step(play(observation))
        profits[policy] = env.grade()["profit"]
    opening = env.reset(4)
    scarce, plenty, upgrade = *opening.stock[:2], opening.marketing_actions[0]
    after = env.step({"action_ids": [upgrade.action_id], "campaigns": [{"topic": "Denim", "budget": 1899}]})

    visit(page, url, "pop_up", seed=4)
    row = page.get_by_role("row").filter(has_text=plenty.product_name)
    gain = plenty.selling_price_inr - plenty.buying_price_inr
    expect(row.locator("[data-label='Gain a unit']")).to_have_text(rupees(gain))
    price = box(page, f"Price of {plenty.product_name}")
    price.fill("₹99,999")
    expect(beside(price)).to_have_text("Nobody buys at this price")
    price.fill("")
    tab(page, "Upgrades").get_by_role("checkbox").first.check()
    tab(page, "Social")
    box(page, "Campaign for Denim").fill("Rs. 1,899")
    press(page, "Submit step")
    expect(page.get_by_role("dialog")).to_contain_text("ends in 9 days. Reaches shoppers too late: Denim.")
    press(page, "Play it anyway")
    lines = lines_of(page)
    assert (lines["Upgrades"], lines["Campaigns"]) == (rupees(-upgrade.cost_inr), "−₹1,899")
    satisfaction = f"{opening.store.customer_satisfaction:.0f} → {after.store.customer_satisfaction:.0f}"
    for news in (
        f"satisfaction {satisfaction}",
        "after the campaign: Denim",
        f"Sold out: {scarce.product_name}",
    ):
        expect(page.locator("#news")).to_contain_text(news)
    assert scarce.product_name not in [each.product_name for each in after.stock]
    expect(tab(page, "Stock").get_by_role("row").filter(has_text=scarce.product_name)).to_contain_text(
        "Sold out"
    )

    for _ in range(2):
        press(page, "Pass")
        env.step({})
    best = max(profits, key=profits.get)
    assert baselines(page) == {
        "You": rupees(env.grade()["profit"]),
        "Doing nothing": rupees(profits["pass"]),
        "The heuristic": rupees(profits["heuristic"]),
        f"Best built-in: {best}": rupees(profits[best]),
    }
    assert "Closing write-down" in lines_of(page)
    expect(row.locator("[data-label='Gain a unit']")).to_have_text("–")  # Not against the written-down cost.
    press(page, "Watch")
    expect(page.get_by_role("dialog")).to_contain_text("You would lose your result")


def test_a_style_is_searched_for_and_the_console_orders_from_the_cheapest_seller(page, url):
    opening = fashionsim.make("fashion").reset(0)
    styled = {row.product_name for row in opening.market if row.category == "Block Print"}
    stocked = [row.product_name for row in opening.stock if row.product_name in styled]
    assert "Indigo Wrap Skirt" in stocked

    visit(page, url, "fashion")
    box(page, "Search stock").fill("block print")
    expect(page.get_by_role("tabpanel").locator("td .name")).to_have_text(stocked)
    tab(page, "Market")
    box(page, "Seller of Indigo Wrap Skirt").get_by_label("Seller B").check()
    tab(page, "Console")
    command(page, 'order product="Indigo Wrap Skirt" quantity=7')
    expect(tab(page, "History")).to_contain_text('"seller":"Seller A"')
    for _ in range(2):
        press(page, "Pass")
    expect(page.locator("#news")).to_contain_text("Indigo Wrap Skirt (7)")


def test_fix_opens_with_the_description_and_calls_it_needed(page, url):
    env = fashionsim.make("product_listing_qa")

    def descriptions(seed):
        env.reset(seed)
        for issue in env.step(env.pass_action()).data["issues"]:
            if issue["fill_in"] == ["description"]:
                opened = env.step({"command": "query_product", "params": issue["params"]})
                yield issue, opened.data["product"]["description"]

    seed, issue, text = next((seed, *each) for seed in range(50) for each in descriptions(seed) if each[1])
    visit(page, url, "product_listing_qa", seed)
    press(page, "Run query_store_health")
    press(page, f"Fix {issue['description']}")
    expect(box(page, "Description")).to_be_focused()
    expect(box(page, "Description")).to_have_value(text)


def test_lost_orders_a_promotion_and_a_halved_score_are_told(page, url):
    visit(page, url, "let down")
    news = page.locator("#news")
    box(page, "Quantity").fill("20")
    expect(figure(page, "Leaves", "#bill")).to_have_text("60.00")
    press(page, "Submit step")
    box(page, "Promote").check()
    box(page, "Budget").fill("10")
    press(page, "Submit step")
    expect(news).to_contain_text("Lost by the supplier: Green tea (20)")
    expect(news).to_contain_text("lifted demand: Green tea +0% → +38%")
    press(page, "Pass")
    expect(page.locator("#grade")).to_contain_text("The score was halved")
    assert baselines(page)["You"] == "−40.00"
    expect(page.locator(".baselines")).to_contain_text("50.00 behind doing nothing")

    switch(page, "let_down_bakery")
    if figure(page, "Orders go out").inner_text() != "Today":
        press(page, "Pass until the order day")
    box(page, "Order Café loaf (007)").fill("1")
    press(page, "Submit step")
    for _ in range(3):
        press(page, "Pass")
    expect(tab(page, "History")).to_contain_text("Lost by the supplier: Café loaf (12)")


def test_an_audits_issues_follow_a_new_handle_a_null_and_a_regression(page, url):
    def issues(seed):
        env.reset(seed)
        return env.step(env.pass_action()).data["issues"]

    def on_a_bad_handle(found):
        handles = [each["params"]["product_id"] for each in found if each["rule"] == "bad_handle"]
        return [each for each in found if each["params"]["product_id"] in handles]

    env, rules = fashionsim.make("product_listing_qa"), ["bad_handle", "compare_at_not_above_price"]
    seed = next(
        seed for seed in range(5000) if [each["rule"] for each in on_a_bad_handle(issues(seed))] == rules
    )
    handle, was = on_a_bad_handle(issues(seed))
    product = env.step({"command": "query_product", "params": handle["params"]}).data["product"]
    mended = product["title"].lower().replace(" ", "-")

    visit(page, url, "product_listing_qa", seed)
    button(page, "Run query_store_health").press("Enter")
    expect(button(page, "Ask again")).to_be_focused()
    press(page, f"Fix {handle['description']}")
    page.keyboard.type(f"{mended}\n")
    expect(page.locator("#summary")).to_contain_text("Resolved bad_handle")
    expect(box(page, "Handle")).to_be_focused()

    press(page, f"Fix {was['description']}")
    expect(box(page, "Product ID optional")).to_have_value(mended)
    price = box(page, "Compare at price")
    price.fill("none at all")
    press(page, "Submit step")
    expect(beside(price)).to_have_text("Must be a number")
    expect(page.locator("#clock")).to_have_text("Step 2 of 25")
    price.fill("null")
    press(page, "Submit step")
    fixed = page.get_by_role("tabpanel").get_by_text("Fixed", exact=True)
    expect(fixed).to_have_count(2)

    box(page, "Variant ID").fill(was["params"]["variant_id"])
    price.fill("0.01")
    press(page, "Submit step")
    expect(page.locator("#summary")).to_contain_text("New issue")
    expect(fixed).to_have_count(1)

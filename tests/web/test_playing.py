"""Whole episodes through the page, checked against the same actions taken in process."""

import pytest

import fashionsim

pytest.importorskip("playwright")

from playwright.sync_api import expect

from tests.web.driving import (
    TIMEOUT_MS,
    beside,
    box,
    command,
    figure,
    plotted,
    press,
    rupees,
    switch,
    tab,
    visit,
    watch,
)


def played(task, seed, actions):
    """The environment and its observations after `actions`, and then passes to the end."""
    env = fashionsim.make(task)
    seen, waiting = [env.reset(seed)], list(actions)
    while not seen[-1].done:
        seen.append(env.step(waiting.pop(0) if waiting else env.pass_action()))
    return env, seen


def test_a_store_is_played_to_its_end_with_forms_and_raw_json(page, url, charts):
    milk = {"product": "Milk", "seller": "Seller B", "quantity": 40}
    first = {"orders": [milk], "prices": [{"product": "Rice", "price": 60}], "action_ids": [1]}
    raw_ids = {"[7, 12]": [7, 12], "2": [2], "4, 5": [4, 5]}
    env, seen = played("kirana", 3, [first, *({"orders": [milk], "action_ids": i} for i in raw_ids.values())])

    visit(page, url, "kirana", seed=3)
    box(page, "Price of Rice").fill("60")
    tab(page, "Market")
    box(page, "Search market").fill("milk")
    box(page, "Seller of Milk").get_by_label("Seller B").check()
    box(page, "Order Milk").fill("40")
    tab(page, "Upgrades").get_by_role("checkbox").first.check()
    press(page, "Submit step")
    expect(figure(page, "Bank")).to_have_text(rupees(seen[1].store.bank_balance_inr))
    difference = seen[1].metadata["reward_breakdown"]["difference_inr"]
    expect(figure(page, "Difference", "#breakdown")).to_have_text(rupees(difference))
    expect(page.locator(".basket li")).to_have_count(0)

    box(page, "Raw").check()
    for typed in raw_ids:
        box(page, "Orders").fill('[{"product": "Milk", "seller": "Seller B", "quantity": 40}]')
        box(page, "Action ids").fill(typed)
        press(page, "Submit step")
    expect(page.get_by_text("Active", exact=True)).to_have_count(6)
    watch(page, "pass", "At once")

    expect(figure(page, "Profit", "#grade")).to_have_text(rupees(env.grade()["profit"]))
    assert plotted(page, "Reward")["traces"][0]["y"] == [each.reward for each in seen[1:]]
    expect(tab(page, "Metadata")).to_contain_text(f'"done_reason": "{seen[-1].metadata["done_reason"]}"')
    press(page, "Next seed")
    expect(page.locator("#badges")).to_contain_text("Seed 4")
    expect(page.locator("#grade")).to_be_hidden()


def test_a_retailer_is_played_to_its_end_with_all_five_actions(page, url, charts):
    product = {"product": "Product_B"}
    actions = [
        {"action": "allocate", **product, "luxury_units": 2, "budget_units": 3},
        {"action": "order", **product, "quantity": 9},
        {"action": "set_price", **product, "segment": "luxury", "new_price": 19.5},
        {"action": "promote", **product, "budget_allocated": 12},
        {"action": "noop"},
    ]
    typed = {
        "Allocate": {"Luxury units": "2", "Budget units": "3"},
        "Order": {"Quantity": "9"},
        "Price": {"New price": "19.5"},
        "Promote": {"Budget": "12"},
        "Wait": {},
    }
    env, seen = played("medium_challenge", 1, actions)

    visit(page, url, "medium_challenge", seed=1)
    press(page, "Product_B")
    for kind, fields in typed.items():
        box(page, kind).check()
        for label, value in fields.items():
            box(page, label).fill(value)
        press(page, "Submit step")
    watch(page, "pass", "At once")

    expect(figure(page, "Score", "#grade")).to_have_text(f"{round(env.grade()['score'], 3):g}")
    expect(figure(page, "Cash")).to_have_text(f"{seen[-1].cash:,.2f}")
    bands = plotted(page, "Cash")["shapes"]
    marked = [each.day for each in seen if any(band["x0"] < each.day < band["x1"] for band in bands)]
    assert marked == [each.day for each in seen if each.disruption_active] != []


def test_an_audit_is_played_to_a_clean_store(page, url, charts):
    env = fashionsim.make("product_listing_qa")
    observation, act, repairs = env.reset(0), env.player("heuristic"), []
    while not observation.done:
        action = act(observation)
        observation = env.step(action)
        repairs += [action] * (not action.command.startswith("query"))

    visit(page, url, "product_listing_qa")
    press(page, "Run query_store_health")
    page.get_by_role("button", name="Fix ").first.click()
    expect(page.locator("#form :focus")).to_have_value("")
    expect(box(page, "Product ID").or_(box(page, "Product ID optional"))).not_to_have_value("")
    for action in repairs:
        box(page, "Command").select_option("query_store_health")
        box(page, "Command").select_option(action.command)
        for control in page.locator("#form input").all():
            control.fill("")
        for name, value in action.params.items():
            control = page.locator("#form").get_by_label(name.replace("_", " ")).first
            if name in ("status", "location_id"):
                control.select_option(value)
            else:
                control.fill(", ".join(value) if isinstance(value, list) else str(value or 0))
        press(page, "Submit step")

    expect(page.locator("#grade")).to_contain_text("The store is clean")
    expect(page.locator("#standing")).to_have_text("1")
    expect(page.get_by_role("tabpanel").get_by_text("Fixed", exact=True)).to_have_count(8)
    assert plotted(page, "Issues left")["traces"][0]["y"] == [8, *range(8, -1, -1)]


def test_a_collections_rules_are_written_in_the_form(page, url):
    env = fashionsim.make("seo_collection_optimization")
    observation, act = env.reset(0), env.player("heuristic")
    while (action := act(observation)).command != "update_collection":
        observation = env.step(action)

    visit(page, url, "seo_collection_optimization")
    box(page, "Command").select_option("update_collection")
    box(page, "Collection ID").fill(action.params["collection_id"])
    press(page, "Add one")
    (rule,) = action.params["rules"]
    box(page, "Column").select_option(rule["column"])
    box(page, "Relation").select_option(rule["relation"])
    box(page, "Condition").fill(rule["condition"])
    press(page, "Submit step")
    expect(page.locator("#summary")).to_contain_text("Resolved broken_collection_rule")


def test_a_policy_takes_over_a_season_and_can_be_stopped(page, url, charts):
    env = fashionsim.make("fashion")
    opening = env.reset(0)
    topic = opening.social[1].topic
    after = env.step({"campaigns": [{"topic": topic, "budget": 20_000}]})

    visit(page, url, "fashion")
    panel = tab(page, "Social")
    box(page, f"Campaign for {topic}").fill("20000")
    press(page, topic)
    press(page, "Submit step")
    expect(figure(page, "Bank")).to_have_text(rupees(after.store.bank_balance_inr))
    expect(panel).to_contain_text(after.social[1].posts[0])
    posts, sales = plotted(page, topic)["traces"]
    assert posts["y"] == opening.social[1].daily_posts + after.social[1].daily_posts[-3:]
    sold = [
        after.metadata["units_sold"].get(row.product_name, 0) for row in after.market if row.category == topic
    ]
    assert sales["y"] == pytest.approx([sum(sold) / 3])

    watch(page, "trend", "Slow")
    expect(page.locator("#clock")).not_to_have_text("Day 4 of 84", timeout=TIMEOUT_MS)
    expect(page.get_by_role("button", name="Pass")).to_be_disabled()
    press(page, "Stop")
    expect(page.get_by_role("button", name="Pass")).to_be_enabled()
    expect(page.locator("#grade")).to_be_hidden()
    watch(page, "trend", "At once")
    expect(page.locator("#grade")).to_contain_text("Profit", timeout=TIMEOUT_MS)
    assert plotted(page, "Cash")["traces"][0]["x"] == list(range(1, 86, 3))


def test_a_rejected_action_shows_its_cause_and_keeps_the_episode_and_what_was_typed(page, url):
    visit(page, url, "kirana")
    press(page, "Pass")
    alert, clock = page.locator("#rejection"), page.locator("#clock")
    box(page, "Order Rice").fill("2.5")
    box(page, "Price of Milk").fill("34")
    press(page, "Submit step")
    expect(alert).to_contain_text("Rice: quantity must be a whole number.")
    expect(beside(box(page, "Order Rice"))).to_have_text("Must be a whole number")
    expect(box(page, "Order Rice")).to_have_value("2.5")
    expect(box(page, "Price of Milk")).to_have_value("34")

    box(page, "Raw").check()
    mistakes = {
        "[{": "Orders is not valid JSON",
        '{"product": "Ricee", "seller": "Seller A", "quantity": 1}': "Ricee",
    }
    for typed, cause in mistakes.items():
        box(page, "Orders").fill(typed)
        press(page, "Submit step")
        expect(alert).to_contain_text(cause)
        expect(box(page, "Orders")).to_have_value(typed)
    box(page, "Seed").fill("-1")
    press(page, "Reset")
    expect(page.locator("#trouble")).to_contain_text("seed")
    expect(clock).to_have_text("Day 4 of 30")
    press(page, "Example")
    press(page, "Replace it")
    press(page, "Submit step")
    expect(clock).to_have_text("Day 7 of 30")
    expect(alert).to_be_hidden()

    # In these two, a mistake uses up the step.
    box(page, "Seed").fill("0")
    switch(page, "easy")
    box(page, "Quantity").fill("500")
    press(page, "Submit step")
    expect(page.get_by_role("dialog")).to_contain_text("would take stock plus pending past max_inventory")
    press(page, "Play it anyway")
    expect(alert).to_contain_text("Skipped, and the day passed: the order of Product_A")
    expect(box(page, "Quantity")).to_have_value("500")
    switch(page, "full_store_audit")
    box(page, "Command").select_option("query_product")
    box(page, "Product ID").fill("no-such-thing")
    press(page, "Submit step")
    expect(alert).to_contain_text("there is no product")
    expect(box(page, "Product ID")).to_have_value("no-such-thing")


def test_the_console_plays_the_episode_that_the_page_shows(page, url):
    visit(page, url, "kirana")
    tab(page, "Console")
    largest = 2**63 - 1
    expect(command(page, f"reset easy {largest}")).to_contain_text("opens with 200.00")
    expect(command(page, "state")).to_contain_text('"task_name": "easy"')
    env = fashionsim.make("easy")
    env.reset(largest)
    cash = env.step({"action": "order", "product": "Product_A", "quantity": 5}).cash
    expect(command(page, "order product=Product_A quantity=5")).to_contain_text(f"{cash:.2f} in cash")
    expect(command(page, '{"action": "order", "product": "Tea", "quantity": 1}')).to_contain_text(
        "Unknown product"
    )
    expect(command(page, "dance")).to_contain_text("no command dance")
    expect(page.locator("#clock")).to_have_text("Day 1 of 10")
    box(page, "Command").fill("reset full_store_audit")
    page.keyboard.press("Enter")
    press(page, "Start it")
    expect(command(page, 'query_products search="linen shirt"')).to_contain_text("harbour-linen-shirt")
    page.keyboard.press("ArrowUp")
    expect(page.locator(".console input")).to_have_value('query_products search="linen shirt"')

"""Nothing that the player typed is lost or misread."""

import pytest

pytest.importorskip("playwright")

from playwright.sync_api import expect

from tests.web.driving import box, command, press, switch, tab, visit


def test_reset_example_and_the_other_editor_ask_before_work_is_lost(page, url):
    visit(page, url, "kirana")
    rice, orders, dialog = box(page, "Order Rice"), box(page, "Orders"), page.get_by_role("dialog")
    press(page, "Example")
    press(page, "Reset")
    expect(dialog).to_be_hidden()
    rice.fill("12")
    for control, refusal in {"Reset": "Go back", "Example": "Keep it"}.items():
        press(page, control)
        page.keyboard.press("Control+Enter")  # It must not play the step behind the question.
        press(page, refusal)
        expect(rice).to_have_value("12")
    expect(page.locator("#clock")).to_have_text("Day 1 of 30")
    box(page, "Task").select_option("easy")
    expect(page.locator("#hint")).to_contain_text("Press Reset")

    box(page, "Raw").check()
    assert '"quantity":12' in orders.input_value()
    orders.fill("[{half typed")
    rice.fill("13")
    expect(page.locator("#aside")).to_have_text("What you typed in Raw is kept, and not sent.")
    box(page, "Raw").check()
    press(page, "Keep it")
    box(page, "Form").check()
    press(page, "Submit step")
    expect(rice).to_have_value("")
    box(page, "Raw").check()
    expect(orders).to_have_value("[{half typed")
    press(page, "Reset")
    expect(dialog).to_contain_text("the 1 step that you played, and the action that you typed")
    press(page, "Start it")

    box(page, "Quantity").fill("3")
    box(page, "Price").check()
    box(page, "New price").fill("$11")
    press(page, "Submit step")
    box(page, "Order").check()
    expect(box(page, "Quantity")).to_have_value("3")

    switch(page, "product_listing_qa")
    press(page, "Pass")
    box(page, "Command").select_option("update_product")
    box(page, "Description optional").fill("Woven by hand")
    for name in ("query_orders", "update_product"):
        box(page, "Command").select_option(name)
    page.get_by_role("button", name="Fix ").first.click()
    press(page, "Keep it")
    expect(box(page, "Description optional")).to_have_value("Woven by hand")


def test_numbers_are_read_as_people_write_them_and_never_guessed(page, url):
    read = {
        "1,899": 1899,
        "₹60": 60,
        "Rs. 1,00,000.50": 100_000.5,
        "60/-": 60,
        "1\u202f899 €": 1899,
        "−$5": -5,
    }
    unread = ["1,5", "0,125", "1,2345", "1.2.3", "₹", "5 6", "1e999", "0x10"]
    visit(page, url, "drawn")
    script = "async (texts) => texts.map((await import('./static/format.js')).numberOr)"
    assert page.evaluate(script, [*read, *unread]) == [*read.values(), *unread]


def test_the_console_knows_each_task_and_drops_no_word(page, url):
    visit(page, url, "kirana")
    tab(page, "Console")
    helps = {
        "42 easy": (
            "easy, seed 42",
            "set_price product=… segment=luxury|budget new_price=N",
            "query_products",
        ),
        "let down 1,000": ("let down, seed 1000", "promote product=…", "upgrade"),
        "full_store_audit": ("full_store_audit, seed 0", "query_products [status=", "quantity=N\n      Pay"),
        "drawn": ("drawn, seed 5", "Play a step as JSON.", "order"),
        "let_down_bakery": ("let_down_bakery, seed 0", "order product=… quantity=N", "campaign"),
        "fashion": ("fashion, seed 0", "campaign topic=… budget=N", "set_price"),
        "9": ("fashion, seed 9", "upgrade id=N", "allocate"),
    }
    for words, (started, offered, foreign) in helps.items():
        expect(command(page, f"reset {words}")).to_contain_text(started)
        text = command(page, "help").inner_text()
        assert offered in text and foreign not in text, words
    refused = {
        "pass 3": '"3" is extra',
        "watch trend fast": '"fast" is extra',
        "reset easy 1 2": "one task and one seed",
        "campaign topic=Block Print budget=5": '"Print" is not written as key=value',
        "campaign topic=Denim budget=5 budget=6": "budget is given twice",
        "campaign topic=Denim budget=5 days=3": "campaign takes no days",
        "upgrade id=1 action_ids=[2]": "upgrade takes no action_ids",
        'upgrade {"id": 1, "orders": []}': "upgrade takes no orders",
    }
    for line, why in refused.items():
        expect(command(page, line)).to_contain_text(why)
    expect(page.locator("#clock")).to_have_text("Day 1 of 84")
    expect(command(page, 'campaign topic="Block Print" budget=₹1,899')).to_contain_text("for ₹1,899")

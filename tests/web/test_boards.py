"""Engines from outside the package, with a board of their own and without."""

import json

import pytest

pytest.importorskip("playwright")

from playwright.sync_api import expect

from tests.web.driving import baselines, box, figure, plotted, press, switch, tab, visit, watch


def test_an_engine_with_no_board_plays_in_the_plain_view(page, url, charts):
    visit(page, url, "kiosk")
    expect(page.locator("#clock")).to_have_text("Step 0 of 30")
    press(page, "Example")
    assert "Daily" in json.loads(box(page, "Action as JSON").input_value())["order_quantity"]
    press(page, "Submit step")
    expect(page.locator("#clock")).to_have_text("Step 1 of 30")
    expect(box(page, "Action as JSON")).to_have_value("")
    expect(page.locator("#goal")).to_have_text("Make the profit as high as you can in 30 steps.")
    box(page, "Action as JSON").fill('{"order_quantity": {"Daily": "many"}}')
    press(page, "Submit step")
    expect(page.locator("#rejection")).to_contain_text("Order quantity, Daily must be a")
    expect(tab(page, "Observation")).to_contain_text("last_demand")
    watch(page, "heuristic", "At once")
    results = baselines(page)
    assert list(results) == ["This episode", "Doing nothing", "The heuristic", "Best built-in: heuristic"]
    assert results["This episode"] == page.locator("#total").inner_text()
    assert len(plotted(page, "Reward")["traces"][0]["y"]) == 30
    expect(page.locator("#plain")).to_be_hidden()


def test_a_board_imports_the_pages_modules_and_a_broken_one_gives_way(page, url):
    visit(page, url, "missing")
    for task, cause in {"missing": "board-missing.js", "faulty": "coins"}.items():
        switch(page, task)
        expect(page.locator("#plain")).to_contain_text(cause)
        press(page, "Pass")
        expect(page.locator("#clock")).to_have_text("Step 1 of 20")
    watch(page, "broken", "At once")
    expect(page.locator("#trouble")).to_contain_text("the broken policy failed with KeyError")
    watch(page, "heuristic", "At once")
    assert baselines(page) == {
        "This episode": "38",
        "Doing nothing": "0",
        "The heuristic": "40",
        "Best built-in: heuristic": "40",
    }
    expect(page.locator("#grade")).to_contain_text("Left out: broken, as it failed with KeyError.")
    press(page, "Play again")
    watch(page, "heuristic", "At once")
    expect(page.locator("#grade")).to_contain_text("As good as the best built-in policy that finished.")
    box(page, "Seed").fill("7")
    switch(page, "drawn")
    expect(page.locator("#plain")).to_be_hidden()
    press(page, "Example")
    press(page, "Submit step")
    expect(page.locator("#clock")).to_have_text("Step 1 of 20")
    expect(figure(page, "In the jar")).to_have_text(f"{int(box(page, 'Seed').input_value()) + 1} coins")

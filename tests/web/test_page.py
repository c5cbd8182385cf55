"""What holds for the page whichever task is played."""

import re

import pytest

pytest.importorskip("playwright")

from playwright.sync_api import expect

from tests.web.driving import (
    PHONE,
    TIMEOUT_MS,
    box,
    command,
    plotted,
    press,
    settle,
    switch,
    tab,
    visit,
    watch,
)


def test_two_tabs_do_not_share_an_episode_even_if_one_is_a_copy(page, url, charts):
    visit(page, url, "easy")
    press(page, "Pass")
    with page.expect_popup() as opened:
        page.evaluate("void open(location.href)")  # Like Duplicate Tab, this copies sessionStorage.
    twin = opened.value
    expect(twin.locator("#clock")).to_have_text("Day 0 of 10")
    switch(twin, "kirana")
    press(twin, "Pass")
    page.bring_to_front()
    press(page, "Pass")
    expect(page.locator("#clock")).to_have_text("Day 2 of 10")
    expect(twin.locator("#clock")).to_have_text("Day 4 of 30")


def test_names_with_markup_stay_text(page, url, markup, plotly):
    def shown_as_text(place):
        expect(place).to_contain_text(markup)
        assert page.locator(":is(main, dialog) img, b:text-is('Bold')").count() == 0

    visit(page, url, "marked_store")
    box(page, f"Order {markup} Kurta").fill("5")
    shown_as_text(page.locator(".basket"))
    press(page, "Submit step")
    for name in ("Stock", "Market", "Pending", "History", "Metadata", "Social"):
        shown_as_text(tab(page, name))
    press(page, markup)
    shown_as_text(page.locator(".spotlight figcaption"))
    shown_as_text(page.locator(".feed"))
    plotted(page, markup)

    switch(page, "marked_shop")
    box(page, "Quantity").fill("900")
    press(page, "Add to the day's bundle")
    box(page, "Quantity").fill("a few")
    expect(page.locator(".basket")).to_contain_text("Must be a whole number")
    page.locator(".basket button").last.click()
    shown_as_text(page.locator(".basket"))
    press(page, "Submit step")
    shown_as_text(page.get_by_role("dialog"))
    press(page, "Play it anyway")
    shown_as_text(page.locator("#rejection"))
    shown_as_text(page.locator("#news"))
    plotted(page, "Stock")
    plot = page.get_by_role("img", name="Stock, by day")
    plot.evaluate("(plot) => Plotly.Fx.hover(plot, {xval: 1})")
    shown_as_text(plot.locator(".hoverlayer"))

    switch(page, "marked_catalog")
    press(page, "Example")
    press(page, "Submit step")
    shown_as_text(page.get_by_role("tabpanel"))
    plotted(page, "Issues left")


def test_a_large_catalog_is_searched_sorted_and_paged(page, url):
    visit(page, url, "large")
    panel = tab(page, "Market")
    expect(panel).to_contain_text("1–30 of 20,100")
    expect(panel.locator("tbody tr")).to_have_count(30)
    box(page, "Search market").fill("item 19999")
    box(page, "Order Item 19999").fill("7")
    box(page, "Search market").fill("")
    press(page, "Next page")
    expect(panel).to_contain_text("31–60 of 20,100")
    for first in ("Item 0", "Item 19999"):
        panel.locator("th button").first.click()
        box(page, "Search market").fill("item")
        expect(panel.locator("tbody .name").first).to_have_text(first)
        box(page, "Search market").fill("")
    press(page, "Submit step")
    expect(tab(page, "Pending")).to_contain_text("Item 19999")


def test_it_works_under_a_prefix_and_says_when_it_is_waiting(page, url, plotly):
    held, strays = [], []

    def proxy(route):
        path = route.request.url.removeprefix(url)
        if not path.startswith("/shop/"):
            strays.append(path)
        if path == "/shop/reset" and not held:
            held.append(route)
        else:
            route.continue_(url=url + path.removeprefix("/shop"))

    page.route("**/*", proxy)
    with page.expect_request("**/reset", timeout=TIMEOUT_MS):
        page.goto(f"{url}/shop/dashboard?task=easy")
    note = page.locator("#waiting")
    expect(note).to_contain_text(re.compile("Starting easy.*compiles"))
    expect(note).to_be_visible()
    held[0].continue_(url=f"{url}/reset")
    expect(note).to_be_hidden(timeout=TIMEOUT_MS)
    watch(page, "pass", "At once")
    expect(page.locator("#grade")).to_contain_text("Score", timeout=TIMEOUT_MS)
    assert len(plotted(page, "Cash")["traces"][0]["y"]) == 11
    assert strays == []


def test_a_step_is_built_and_played_by_keyboard_alone(page, url):
    def tab_to(control):
        for _ in range(40):
            if control.evaluate("(control) => control === document.activeElement"):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {control}")

    visit(page, url, "kirana")
    tab_to(page.get_by_role("tab", name="Stock"))
    page.keyboard.press("ArrowRight")
    tab_to(box(page, "Seller of Rice").locator(":checked"))
    page.keyboard.press("ArrowLeft")
    seller = page.locator(":focus").get_attribute("value")
    page.keyboard.press("Tab")
    page.keyboard.type("25")
    page.keyboard.press("Control+Enter")
    settle(page)
    expect(page.locator("#clock")).to_have_text("Day 4 of 30")
    expect(box(page, "Order Rice")).to_be_focused()
    expect(tab(page, "History")).to_contain_text(f'"product":"Rice","seller":"{seller}","quantity":25')


def test_a_phone_shows_every_column_of_a_decision_and_keeps_the_figure_in_view(page, url):
    needed = {
        "fashion": {"On hand", "On order", "Last sold", "Cost", "Appeal", "Price", "Reorder", "Satisfaction"},
        "expert": {"On hand", "On order", "Price", "Demand", "Cost", "Lead days"},
        "drugstore": {"Stock", "On order", "Pace", "Forecast", "Cover", "Order"},
        "seo_collection_optimization": {"Issue", "Repair"},
    }
    # Of each tab: how wide the page is, and the columns whose first cell is wholly on the screen.
    survey = """() => [...document.querySelectorAll("[role=tab]")].map((tab) => {
        tab.click();
        const cells = [...document.querySelectorAll("#panel tbody tr:first-child td[data-label]")];
        const shown = cells.filter((cell) => cell.checkVisibility());
        const cut = shown.filter((cell) => cell.getBoundingClientRect().right > innerWidth);
        return [document.documentElement.scrollWidth, cut.length, shown.map((cell) => cell.dataset.label)];
    })"""
    page.set_viewport_size(PHONE)
    visit(page, url, "kirana")
    for task, columns in needed.items():
        switch(page, task)
        press(page, "Pass")
        widths, cut, shown = zip(*page.evaluate(survey), strict=True)
        assert (set(widths), set(cut)) == ({PHONE["width"]}, {0}), task
        assert columns <= {label for labels in shown for label in labels}
        page.evaluate("scrollTo(0, document.documentElement.scrollHeight)")
        for part in (page.get_by_role("button", name="Submit step"), page.locator("#standing")):
            expect(part).to_be_in_viewport()
        if task == "fashion":
            tab(page, "Social").locator("tbody button").first.click()
            expect(page.locator(".spotlight .plot")).to_be_in_viewport()


def test_a_task_that_is_not_listed_is_played_by_its_name(page, url):
    visit(page, url, "easy~3")
    expect(box(page, "Task")).to_have_value("easy~3")
    tab(page, "Console")
    expect(command(page, "reset 5 kirana~2")).to_contain_text("kirana~2, seed 5")
    expect(command(page, "reset kiran")).to_contain_text("did you mean 'kirana'")
    expect(command(page, "pass")).to_contain_text("It is day 4 of 30")

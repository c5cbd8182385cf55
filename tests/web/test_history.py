"""Real shops through the page, checked against the same orders placed in process."""

import pytest

import fashionsim

pytest.importorskip("playwright")

from playwright.sync_api import expect

from tests.web.driving import TIMEOUT_MS, box, figure, plotted, press, tab, visit, watch


def test_the_supermarkets_held_out_dates_are_played_to_the_end(page, url, plotly):
    env = fashionsim.make("supermarket", split="test")
    env.reset(0)
    observation = env.step({"orders": {"1": 50}})
    (order,), cost = observation.open_orders, observation.catalog[0].cost

    visit(page, url, "supermarket")
    expect(figure(page, "Date")).to_have_text("Mon 16 Oct 2017")
    expect(page.locator("#clock")).to_have_text("Day 1 of 77")
    box(page, "Search products").fill("tropical bananas")
    box(page, "Order Bananas (1)").fill("some")
    press(page, "Submit step")
    expect(page.locator("#rejection")).to_contain_text("Bananas (1): the order must be a number.")
    box(page, "Order Bananas (1)").fill("50")
    expect(page.locator(".order").first).to_contain_text(f"{order.quantity / 24:.0f} packs of 24")
    expect(figure(page, "Costs", "#bill")).to_have_text(f"{order.quantity * cost:.2f}")
    press(page, "Submit step")
    expect(figure(page, "Stock value")).to_have_text(f"{observation.stock_value:,.0f}")
    expect(tab(page, "Open orders").locator("td")).to_contain_text(["Bananas", "72", "Today"])

    watch(page, "cover:7", "At once")
    play = env.player("cover:7")
    while not observation.done:
        observation = env.step(play(observation))
    grade = env.grade()
    expect(figure(page, "Profit", "#grade")).to_have_text(f"{grade['profit']:,.0f}", timeout=TIMEOUT_MS)
    expect(figure(page, "Fill rate", "#grade")).to_have_text(f"{grade['fill_rate']:.0%}")
    expect(figure(page, "Share of the bound", "#grade")).to_have_text(f"{grade['share_of_bound']:.0%}")
    assert float(page.locator("#total").inner_text().replace(",", "")) == round(grade["return"], 3)
    assert plotted(page, "Profit")["traces"][0]["y"][-1] == round(grade["profit"])
    expect(figure(page, "Date")).to_have_text("Sun 31 Dec 2017")
    expect(page.get_by_role("button", name="Next seed")).to_have_count(0)


def test_the_drugstore_takes_no_orders_between_its_order_days(page, url):
    visit(page, url, "drugstore")
    first = page.locator("input.amount").first
    expect(figure(page, "Orders go out")).to_have_text("Today")
    first.fill("1")
    press(page, "Pass")
    expect(figure(page, "Orders go out")).to_have_text("In 6 days")
    expect(first).to_be_disabled()
    press(page, "Submit step")
    expect(page.get_by_role("dialog")).to_contain_text("The next orders go out in 6 days")
    press(page, "Play it anyway")
    expect(page.locator("#rejection")).to_contain_text("1 order did not go out")
    press(page, "Pass until the order day")
    expect(page.locator("#clock")).to_have_text("Day 8 of 77")
    expect(first).to_have_value("1")
    press(page, "Submit step")
    expect(tab(page, "Open orders")).to_contain_text("In 9 days")


def test_a_shops_own_split_is_kept_and_its_names_stay_text(page, url, markup):
    visit(page, url, "marked_bakery")
    expect(page.locator("#summary")).to_contain_text("a training episode")
    if figure(page, "Orders go out").inner_text() != "Today":
        press(page, "Pass until the order day")
    box(page, f"Order {markup} (007)").fill("1")
    expect(page.locator(".basket .name")).to_have_text(f"{markup} (007)")
    expect(page.locator(".basket")).to_contain_text("2 packs of 6")
    press(page, "Submit step")
    for name in ("Products", "Open orders", "Catalog"):
        expect(tab(page, name)).to_contain_text(markup)
        assert page.locator("main img, main b:text-is('Bold')").count() == 0
    expect(tab(page, "Terms")).to_contain_text("10% of orders never come")


def test_thousands_of_products_are_searched_sorted_and_ordered(page, url):
    visit(page, url, "warehouse")
    panel = tab(page, "Products")
    expect(page.locator("#clock")).to_have_text("Week 1 of 3")
    expect(panel).to_contain_text("1–30 of 5,000")
    press(page, "Pace")
    expect(panel.locator("tbody .name").first).to_have_text("Item 8")
    box(page, "Search products").fill("item 4999")
    box(page, "Order Item 4999").fill("7")
    press(page, "Submit step")
    expect(tab(page, "Open orders").locator("td")).to_contain_text(["Item 4999", "7", "This week"])
    watch(page, "cover:14", "At once")
    expect(figure(page, "Share of the bound", "#grade")).to_have_text("–", timeout=TIMEOUT_MS)


def test_cover_is_red_for_what_runs_out_before_the_next_order_days_delivery(page, url):
    observation = fashionsim.make("apparel", split="test").reset(0)
    shelves = {shelf.product: shelf for shelf in observation.shelves}

    def is_red(shelf):
        return (
            shelf.cycle_demand > 0 and shelf.stock + shelf.on_order < shelf.lead_demand + shelf.cycle_demand
        )

    short = next(
        each for each in shelves.values() if is_red(each) and each.stock + each.on_order > each.lead_demand
    )
    ample = next(each for each in shelves.values() if each.stock and each.cycle_demand and not is_red(each))
    visit(page, url, "apparel")
    # The last has ended, and has no stock.
    for product, red in ((short.product, 1), (ample.product, 0), ("POPLIN-M", 0)):
        box(page, "Search products").fill(product)
        row = page.get_by_role("row").filter(has_text=f"id {product} ")
        expect(row).to_have_count(1)
        expect(row.locator("span.bad")).to_have_count(red)

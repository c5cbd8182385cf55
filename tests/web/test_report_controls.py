"""The controls of the order report and of a backtest's report, opened as files on a phone."""

import csv

import pytest

import fashionsim
from fashionsim.cli import main
from fashionsim.ordering.report import write_order_page
from tests.ordering.test_buying import shop

pytest.importorskip("playwright")

from playwright.sync_api import expect

from tests.web.driving import PHONE


@pytest.fixture
def phone(browser):
    context, faults = browser.new_context(viewport=PHONE, permissions=["clipboard-read"]), []
    context.on("weberror", lambda fault: faults.append(fault.error))
    context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.accept()))
    yield context.new_page()
    context.close()
    assert faults == []


def fits(page):
    return page.evaluate(
        "[...document.querySelectorAll('html, section')].every((box) => box.scrollWidth <= box.clientWidth)"
    )


def test_one_suppliers_order_is_copied_printed_and_saved_by_itself(phone, tmp_path, markup):
    products = {
        "tee-l": (2, 7, f"40,14,Mill,{markup},L,"),
        "tee-s": (1, 7, f"40,14,Mill,{markup},S,"),
        "cap": (1, 7, "40,9.87,Mill,=1+1,,true"),
        "bag": (1, 7, "40,14,Tanner,,,"),
    }
    folder = shop(tmp_path / "shop", "price,cost,supplier,style,size,cost_assumed", products)
    write_order_page(fashionsim.advise(folder, "cover:14"), tmp_path / "order.html")
    phone.goto((tmp_path / "order.html").as_uri())
    phone.get_by_role("link", name="Mill").click()
    mill = phone.locator("#order-1")
    expect(mill.locator(".grid :is(th, td)")).to_have_text(["", "S", "L", "all", "", "7", "21", "28"])
    mill.get_by_text("Why", exact=True).click()
    expect(mill.get_by_text("14 expected by 3 Jun")).to_be_visible()
    assert fits(phone)

    mill.get_by_role("button", name="Copy").click()
    expect(mill.get_by_role("status")).to_have_text("Copied")
    assert phone.evaluate("navigator.clipboard.readText()").splitlines() == [
        *("Order to Mill from shop", "Delivery by 2024-05-27", ""),
        f"7 x {markup}, S (tee-s) at 14.00 = 98.00",
        f"21 x {markup}, L (tee-l) at 14.00 = 294.00",
        *("7 x =1+1 (cap)", "", "Total: 35 units"),
    ]

    with phone.expect_download() as saved:
        mill.get_by_role("link", name="Save CSV").click()
    saved.value.save_as(path := tmp_path / saved.value.suggested_filename)
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert rows[0] == ["product", "sku", "quantity", "unit_cost", "cost"]
    assert rows[2:] == [[f"{markup}, L", "tee-l", "21", "14", "294"], ["'=1+1", "cap", "7", "", ""]]
    assert main(["advise", str(folder), "--place", str(path)]) == 0

    phone.evaluate("() => { window.print = () => (window.printed = true) }")
    mill.get_by_role("button", name="Print").click()
    phone.emulate_media(media="print")
    printed = phone.locator("body").inner_text()
    assert phone.evaluate("printed") and markup in printed and "294.00" in printed
    assert not any(secret in printed for secret in ("Tanner", "bag", "stock", "expected", "9.87"))


def test_a_transfer_says_which_way_it_goes_on_a_phone(phone, tmp_path):
    products = {"town": (4, 3, "40,14,Tee,Town"), "mall": (1, 70, "40,14,Tee,Mall")}
    folder = shop(tmp_path / "shop", "price,cost,name,location", products)
    write_order_page(fashionsim.advise(folder, "cover:14"), tmp_path / "order.html")
    phone.goto((tmp_path / "order.html").as_uri())
    expect(phone.locator("#moves").get_by_role("cell", name="from Mall")).to_be_visible()
    expect(phone.locator("#moves").get_by_role("cell", name="to Town")).to_be_visible()


def test_a_backtests_report_fits_a_phone_and_plots_the_product_that_is_picked(phone, tmp_path):
    fashionsim.compare("apparel", ["cover:60", "cover:90", "heuristic"], trace=True).to_html(
        tmp_path / "report.html"
    )
    phone.goto((tmp_path / "report.html").as_uri())
    assert fits(phone)
    demand = "document.getElementById('product').data[0].y"
    before = phone.evaluate(demand)
    phone.get_by_label("Search products").fill("waist-m")
    expect(phone.locator("#product-choice option")).to_have_text(["Silk waistcoat, Ivory, M (WAIST-M)"])
    assert 0 < sum(phone.evaluate(demand)) < sum(before)

import csv
import shutil

import pytest

from fashionsim.core.tasks import copy_task
from tests.live_server import ROOT, live_server

MARKUP = "<img src=x onerror=alert(1)><b>Bold</b> &amp; co"
OUTSIDERS = (
    "examples/newsvendor.py:ENGINE",
    *(f"tests.web.outsiders:{name}" for name in ("DRAWN", "MISSING", "FAULTY")),
)
LARGE_CATALOG, LARGE_HISTORY = 20_000, 5000
LET_DOWN = """horizon = 3
cash = 100
reliability = 0.000001
[[products]]
name = "Green tea"
stock = 2
max_inventory = 90
cost = 2
price_budget = 5
demand_budget = 9
"""


@pytest.fixture(scope="session")
def markup():
    return MARKUP


def _replace(file, old, new):
    file.write_text(file.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


def _own_tasks(folder):
    """A task of each environment with markup in its names, and a store with a very large catalog."""
    store, retailer, catalog, large = (
        folder / name for name in ("marked_store", "marked_shop.toml", "marked_catalog.csv", "large")
    )
    for task, path in {"fashion": store, "medium_simple": retailer, "product_listing_qa": catalog}.items():
        copy_task(task, path)
    for name in ("stock.csv", "market_offers.csv"):
        _replace(store / name, "Block Print", MARKUP)
    _replace(retailer, "Product_A", MARKUP)
    _replace(retailer, "bundle = false", "bundle = true")
    _replace(catalog, "Harbour Linen Shirt", MARKUP)
    copy_task("kirana", large)
    with (large / "market_offers.csv").open("r+", encoding="utf-8", newline="") as file:
        first = next(iter(list(csv.DictReader(file))))
        rows = (first | {"product_name": f"Item {number}"} for number in range(LARGE_CATALOG))
        csv.DictWriter(file, list(first), lineterminator="\n").writerows(rows)
    return store, retailer, catalog, large, *_own_histories(folder), *_short_tasks(folder)


def _short_tasks(folder):
    """A boutique of three steps with a line about to sell out, and two shops whose supplier never comes."""
    boutique, retailer, bakery = folder / "pop_up", folder / "let down.toml", folder / "let_down_bakery"
    copy_task("fashion", boutique)
    _replace(boutique / "scenario.toml", "horizon_days = 84", "horizon_days = 9")
    with (boutique / "stock.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    rows[0] |= {"quantity_on_hand": 1, "stock_value_inr": rows[0]["buying_price_inr"]}
    with (boutique / "stock.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    retailer.write_text(LET_DOWN)
    copy_task(ROOT / "tests/stored/history.format1", bakery)
    _replace(bakery / "scenario.toml", "reliability = 0.9", "reliability = 0.000001")
    return boutique, retailer, bakery


def _own_histories(folder):
    """A bakery with markup in its names, and a weekly shop of very many products that earn nothing."""
    bakery, warehouse = folder / "marked_bakery", folder / "warehouse"
    copy_task(ROOT / "tests/stored/history.format1", bakery)
    _replace(bakery / "products.csv", "Café loaf", MARKUP)
    warehouse.mkdir()
    items = [f"Item {number}" for number in range(LARGE_HISTORY)]
    sales = (f"2024-01-{day:02},{item},{1 + at % 9}\n" for day in (1, 28) for at, item in enumerate(items))
    (warehouse / "sales.csv").write_text("date,product,units\n" + "".join(sales))
    (warehouse / "products.csv").write_text(
        "product,price,cost\n" + "".join(f"{item},1,1\n" for item in items)
    )
    (warehouse / "scenario.toml").write_text('period = "week"\ntest_from = 2024-01-08\n')
    return bakery, warehouse


@pytest.fixture(scope="session")
def own_tasks(tmp_path_factory):
    return {path.stem: path for path in _own_tasks(tmp_path_factory.mktemp("tasks"))}


@pytest.fixture(scope="session")
def url(own_tasks):
    tasks = ("kirana", *own_tasks.values(), *OUTSIDERS)
    with live_server(*(word for task in tasks for word in ("--task", task))) as address:
        yield address


# Not for the session: while Playwright is open, its event loop keeps other tests from running their own.
@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    from tests.web.driving import chromium

    with chromium() as launched:
        yield launched


@pytest.fixture
def plotly():
    """Only a test that asks for this loads the chart library, which takes longer than most tests."""


@pytest.fixture
def charts(page):
    """For a test of what is plotted. Those with `plotly` check that the library can draw each board's."""
    from tests.web.driving import with_noted_charts

    with_noted_charts(page)


@pytest.fixture
def page(browser, url, request):
    """Any uncaught error, alert, blocked script or request to another origin fails the test."""
    from tests.web.driving import DESKTOP, without_charts

    context, faults = browser.new_context(viewport=DESKTOP, has_touch=True, reduced_motion="reduce"), []

    def on_dialog(dialog):
        if dialog.type != "beforeunload":
            faults.append(dialog.message)
        dialog.accept()

    context.on("weberror", lambda fault: faults.append(fault.error))
    context.on("dialog", on_dialog)
    context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    context.on("request", lambda sent: sent.url.startswith(url) or faults.append(sent.url))
    page = context.new_page()
    yield page if {"charts", "plotly"} & set(request.fixturenames) else without_charts(page)
    context.close()
    assert faults == []

"""Rewrite docs/images/order.png: python -m tests.history.screenshot."""

import random
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import fashionsim
from fashionsim.ordering.report import write_order_page

with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
    shop, dice = Path(scratch, "drugstore"), random.Random(3)
    fashionsim.copy_task("drugstore", shop)
    counts = (f"2018-01-01,{product},{dice.randrange(150)}\n" for product in range(1, 201))
    (shop / "stock.csv").write_text("date,product,units\n" + "".join(counts))
    write_order_page(fashionsim.advise(shop, budget=1000), shop / "order.html")
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
    )
    page = browser.new_page(viewport={"width": 1100, "height": 760})
    page.goto((shop / "order.html").as_uri())
    page.screenshot(path=Path(__file__).parents[2] / "docs" / "images" / "order.png")

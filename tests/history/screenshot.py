"""Rewrite docs/images/order.png: python -m tests.history.screenshot."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import fashionsim
from fashionsim.ordering.report import write_order_page

with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
    report = Path(scratch, "order.html")
    write_order_page(fashionsim.advise("apparel"), report)
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
    )
    page = browser.new_page(viewport={"width": 1100, "height": 760})
    page.goto(report.as_uri())
    page.get_by_text("Why", exact=True).first.click()
    page.screenshot(path=Path(__file__).parents[2] / "docs" / "images" / "order.png")

"""Remake docs/images/web.png, `fashion` in mid-season: python -m tests.web.screenshot"""

from playwright.sync_api import expect

from tests.live_server import ROOT, live_server
from tests.web.driving import DESKTOP, PATIENCE_MS, box, chromium, press, tab, visit, watch

SEED = 2
PICTURE = ROOT / "docs/images/web.png"


def main():
    with live_server() as url, chromium() as browser:
        page = browser.new_page(viewport=DESKTOP)
        visit(page, url, "fashion", SEED)
        tab(page, "Social")
        watch(page, "trend", "Slow")
        expect(page.locator("#clock")).to_have_text("Day 52 of 84", timeout=PATIENCE_MS)
        press(page, "Stop")
        expect(page.get_by_role("button", name="Pass")).to_be_enabled()
        press(page, "Example")
        box(page, f"Campaign for {page.locator('.spotlight h2').inner_text()}").fill("20000")
        page.locator("#title").click()
        page.wait_for_timeout(500)
        page.screenshot(path=PICTURE)
    print(f"{PICTURE}: {PICTURE.stat().st_size // 1000} KB")


if __name__ == "__main__":
    main()

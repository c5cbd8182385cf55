"""Remake the pictures of the page in docs/images/: python -m tests.web.screenshot [web] [history]

Pillow, which shrinks them, comes with the `bench` group.
"""

import sys

from PIL import Image
from playwright.sync_api import expect

from tests.live_server import ROOT, live_server
from tests.web.driving import DESKTOP, TIMEOUT_MS, box, chromium, press, tab, visit, watch


def watch_until(page, policy, clock):
    watch(page, policy, "Slow")
    expect(page.locator("#clock")).to_have_text(clock, timeout=TIMEOUT_MS)
    press(page, "Stop")
    expect(page.get_by_role("button", name="Pass")).to_be_enabled()
    press(page, "Example")


def fashion_in_mid_season(page, url):
    visit(page, url, "fashion", seed=2)
    tab(page, "Social")
    watch_until(page, "trend", "Day 52 of 84")
    box(page, f"Campaign for {page.locator('.spotlight h2').inner_text()}").fill("20000")


def supermarket_in_november(page, url):
    visit(page, url, "supermarket")
    watch_until(page, "heuristic", "Day 46 of 77")
    for at, units in {0: "60", 2: "48", 4: "20"}.items():
        page.locator("input.amount").nth(at).fill(units)


SCENES = {"web": fashion_in_mid_season, "history": supermarket_in_november}


def main(names):
    with live_server() as url, chromium() as browser:
        for name in names:
            page, picture = browser.new_page(viewport=DESKTOP), ROOT / f"docs/images/{name}.png"
            SCENES[name](page, url)
            page.locator("#title").click()
            page.wait_for_timeout(500)
            page.screenshot(path=picture)
            Image.open(picture).convert("RGB").quantize(256, dither=Image.Dither.NONE).save(
                picture, optimize=True
            )
            print(f"{picture}: {picture.stat().st_size // 1000} KB")


if __name__ == "__main__":
    main(sys.argv[1:] or SCENES)

"""Working the page as a person does: by the names of its controls."""

import contextlib
import shutil

from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium")
PATIENCE_MS = 120_000  # A task's first reset may wait for the compiler.
DESKTOP, PHONE = {"width": 1440, "height": 900}, {"width": 375, "height": 740}


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        try:
            yield browser
        finally:
            browser.close()


def visit(page, url, task, seed=0):
    page.goto(f"{url}/?task={task}&seed={seed}")
    expect(page.locator("#title")).to_have_text(task, timeout=PATIENCE_MS)


def switch(page, task):
    page.get_by_label("Task").select_option(task)
    press(page, "Reset")
    expect(page.locator("#title")).to_have_text(task, timeout=PATIENCE_MS)
    settle(page)


def settle(page):
    """Wait until the page has drawn the reply to its last request."""
    page.evaluate("new Promise(requestAnimationFrame)")
    expect(page.locator("#composer")).to_have_attribute("aria-busy", "false", timeout=PATIENCE_MS)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    settle(page)


def box(page, label):
    return page.get_by_label(label, exact=True)


def tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()
    return page.get_by_role("tabpanel")


def figure(page, name, within="#figures"):
    return page.locator(f"{within} div", has=page.get_by_text(name, exact=True)).locator("dd")


def watch(page, policy, pace):
    box(page, "Policy").select_option(policy)
    box(page, "Pace").select_option(label=pace)
    press(page, "Watch")


def command(page, line):
    """Type a line in the console, and give the reply."""
    box(page, "Command").and_(page.locator(".console input")).fill(line)
    page.keyboard.press("Enter")
    reply = page.locator(".log pre").last
    expect(reply).not_to_have_class("typed", timeout=PATIENCE_MS)
    return reply


def plotted(page, title):
    """The chart's traces and shapes, once it has caught up with the page."""
    plot = page.get_by_role("img", name=f"{title}, by")
    expect(plot.locator("svg").first).to_be_attached()
    return plot.evaluate(
        """async (plot) => {
            await new Promise((resolve) => setTimeout(resolve, 200));
            return {traces: plot.data.map(({x, y}) => ({x, y})), shapes: plot.layout.shapes};
        }"""
    )

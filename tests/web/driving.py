"""Working the page as a person does: by the names of its controls."""

import contextlib
import shutil

from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium")
TIMEOUT_MS = 120_000  # A task's first reset may wait for the compiler.
DISABLED_FEATURES = (
    # Chromium would render its own address bar and keep a spare renderer for every test's window.
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,WebUIReloadButton,"
    "PreloadTopChromeWebUI,SpareRendererForSitePerProcess,"
    # This list replaces Playwright's, so it repeats those that affect tests or use the network.
    "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,"
    "HttpsFirstBalancedModeAutoEnable,LensOverlay,MediaRouter,PaintHolding,OptimizationHints,"
    "NetworkTimeServiceQuerying,AimEnabled,PreconnectToSearch"
)
# A test's page is closed before optimised code would repay its compiling.
FLAGS = ["--disable-gpu", "--js-flags=--no-maglev --no-turbofan", f"--disable-features={DISABLED_FEATURES}"]
DESKTOP, PHONE = {"width": 1440, "height": 900}, {"width": 375, "height": 740}


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        try:
            yield browser
        finally:
            browser.close()


def without_charts(page):
    devtools = page.context.new_cdp_session(page)
    devtools.send("Network.enable")
    devtools.send("Network.setBlockedURLs", {"urls": ["*/plotly.min.js"]})
    return page


def with_noted_charts(page):
    """In place of the chart library, one that draws nothing and keeps what it is given, as Plotly does."""
    script = (
        "window.Plotly = {react: (plot, data, layout) => Object.assign(plot, {data, layout}), purge() {}}"
    )
    page.context.route(
        "**/plotly.min.js", lambda route: route.fulfill(body=script, content_type="text/javascript")
    )


def rupees(amount):
    return f"{'−' * (amount < 0)}₹{abs(amount):,.0f}"


def visit(page, url, task, seed=0):
    page.goto(f"{url}/?task={task}&seed={seed}")
    expect(page.locator("#title")).to_have_text(task, timeout=TIMEOUT_MS)


def switch(page, task):
    """Whatever would be lost."""
    page.get_by_label("Task").select_option(task)
    settle(page)
    if page.locator("#hint").is_visible():
        press(page, "Reset")
    if page.get_by_role("dialog").is_visible():
        press(page, "Start it")
    expect(page.locator("#title")).to_have_text(task, timeout=TIMEOUT_MS)
    settle(page)


def settle(page):
    """Wait until the page has drawn the reply to its last request, or asks a question."""
    page.evaluate(
        """async (timeout) => {
            const deadline = performance.now() + timeout;
            const settled = () => document.querySelector("dialog[open], #composer[aria-busy=false]");
            await new Promise(requestAnimationFrame);
            do await new Promise(requestAnimationFrame);
            while (!settled() && performance.now() < deadline);
            if (!settled()) throw new Error("The page stays busy.");
        }""",
        TIMEOUT_MS,
    )


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name):
    button(page, name).click()
    settle(page)


def box(page, label):
    return page.get_by_label(label, exact=True)


def tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()
    return page.get_by_role("tabpanel")


def figure(page, name, within="#figures"):
    return page.locator(f"{within} div:has(> dt)", has=page.get_by_text(name, exact=True)).locator("dd")


def beside(control):
    """What the page says of a field."""
    return control.locator("xpath=following-sibling::*[@data-remark]")


def baselines(page):
    """The final card's comparison, once it is whole: the first figure of each row, by its name."""
    table = page.get_by_role("table", name="On the same seed")
    expect(table).to_have_attribute("aria-busy", "false", timeout=TIMEOUT_MS)
    return dict(row.split("\t")[:2] for row in table.locator("tbody tr").all_inner_texts())


def watch(page, policy, pace):
    box(page, "Policy").select_option(policy)
    box(page, "Pace").select_option(label=pace)
    press(page, "Watch")


def command(page, line):
    """Type a line in the console, and give the reply."""
    box(page, "Command").and_(page.locator(".console input")).fill(line)
    page.keyboard.press("Enter")
    reply = page.locator(".log pre").last
    expect(reply).not_to_have_class("typed", timeout=TIMEOUT_MS)
    return reply


def plotted(page, title):
    """The chart's traces and shapes, once it has caught up with the page."""
    settle(page)
    plot = page.get_by_role("img", name=f"{title}, by")
    expect(plot).to_have_attribute("aria-busy", "false", timeout=TIMEOUT_MS)
    return plot.evaluate(
        "(plot) => ({traces: plot.data.map(({x, y}) => ({x, y})), shapes: plot.layout.shapes})"
    )

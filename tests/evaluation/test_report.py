import shutil

import pytest

from fashionsim import compare

HOSTILE = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    compare("hard", {HOSTILE: "pass", "stock": "heuristic"}, episodes=30, trace=True).to_html(path)
    return path


def test_a_shops_report_has_its_plots_and_keeps_names_as_text(report):
    page = report.read_text(encoding="utf-8")
    assert all(title in page for title in ("Profit per episode", "Cash over time", "Stock over time"))
    assert "<img src=x" not in page


def test_an_audits_report_plots_scores(tmp_path):
    compare("product_listing_qa", ["heuristic"], episodes=2, trace=True).to_html(tmp_path / "audit.html")
    page = (tmp_path / "audit.html").read_text(encoding="utf-8")
    assert "Score per episode" in page and "Score over time" in page and "Cash over time" not in page


def test_a_browser_draws_it_without_the_network(report):
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    requests, errors = [], []
    with playwright.sync_playwright() as tools:
        browser = tools.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        page = browser.new_page(offline=True)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(report.as_uri())
        page.wait_for_selector("#stock .legendtext")
        assert page.locator("#cash .legendtext").all_text_contents() == [HOSTILE, "stock"]
        assert page.locator("#spread .bars").count() == 2
        browser.close()
    assert (requests, errors) == ([report.as_uri()], [])

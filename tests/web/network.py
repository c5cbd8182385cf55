"""A bad network between the page and the server."""

import contextlib
import re

import httpx

from tests.web.driving import TIMEOUT_MS


def _of(name):
    return re.compile(f"/{name}(\\?|$)")


def lose_request(page, name, times=1):
    page.route(_of(name), lambda route: route.abort(), times=times)


def lose_reply(page, name, times=1, status=None):
    """The server acts on it. The page gets nothing, or a proxy's page with that `status`."""

    def lose(route):
        route.fetch(timeout=TIMEOUT_MS)
        return route.fulfill(status=status, body="<h1>Bad gateway</h1>") if status else route.abort()

    page.route(_of(name), lose, times=times)


def repeat(page, name):
    """The server gets the next one twice, and the page the second reply."""

    def twice(route):
        route.fetch(timeout=TIMEOUT_MS)
        route.fulfill(response=route.fetch(timeout=TIMEOUT_MS))

    page.route(_of(name), twice, times=1)


@contextlib.contextmanager
def cut_off(page, name):
    page.route(_of(name), lambda route: route.abort())
    yield
    page.unroute(_of(name))


@contextlib.contextmanager
def delayed(page, name):
    """Requests wait until the block ends. It gives a function that waits for the first."""
    held, released = [], []

    def first():
        while not held:
            page.evaluate("new Promise(requestAnimationFrame)")
        return held[0].request

    page.route(_of(name), lambda route: route.continue_() if released else held.append(route))
    yield first
    released.append(True)
    for route in held:
        route.continue_()


class Tap:
    """Notes the page's session, to ask the server about it or to act behind the page's back."""

    def __init__(self, page, url):
        self._url = url
        page.on("request", lambda sent: sent.url.endswith("/reset") and self._note(sent))

    def _note(self, sent):
        self.session = sent.headers["x-session-id"]

    def ask(self, route, body=None):
        method = "GET" if body is None else "POST"
        headers, address = {"X-Session-Id": self.session}, f"{self._url}/{route}"
        return httpx.request(method, address, json=body, headers=headers, timeout=TIMEOUT_MS / 1000)

    @property
    def steps(self):
        return self.ask("state").json()["step_count"]

"""Small ways of talking to a server."""

import json
import time
import uuid

import httpx
from websockets.sync.client import connect

TIMEOUT = 600
"""Seconds. Only a hang should run out of it, even where kernels compile on a busy machine."""


def http_session(url):
    return httpx.Client(base_url=url, headers={"X-Session-Id": uuid.uuid4().hex}, timeout=TIMEOUT)


def open_socket(url, path="/ws", **options):
    address = f"ws{url.removeprefix('http')}{path}"
    return connect(address, max_size=None, open_timeout=TIMEOUT, ping_interval=None, **options)


def ask(socket, kind, data=None):
    socket.send(json.dumps({"type": kind, "data": data}))
    return json.loads(socket.recv(TIMEOUT))


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def events(response):
    """Each server-sent event, as its name and its data."""
    name = "message"
    for line in response.iter_lines():
        if line.startswith("event: "):
            name = line.removeprefix("event: ")
        elif line.startswith("data: "):
            yield name, json.loads(line.removeprefix("data: "))
            name = "message"


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)

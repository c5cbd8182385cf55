"""Other sites are kept out, and the server's own page works wherever it is deployed."""

import re

import httpx
import pytest
from fastapi.testclient import TestClient
from starlette.testclient import WebSocketDenialResponse
from websockets.exceptions import InvalidStatus

import fashionsim
from fashionsim.core.errors import InputError
from fashionsim.server.app import create_app
from fashionsim.server.settings import Settings
from tests.server.clients import ok, open_socket
from tests.server.toy import CoinJar

LOOPBACK, CONTAINER = ("127.0.0.1", 8000), ("192.0.2.2", 8000)
ALLOWED = ["https://Proxy.example:443/shop/", "http://localhost:5173"]


@pytest.fixture(scope="module")
def app(gates):
    return create_app(Settings([lambda: CoinJar("jar", gates)], allowed_origins=ALLOWED))


def client_of(app, server=LOOPBACK, host="localhost:8000"):
    """In process, as if each connection had arrived at `server`."""

    async def arriving(scope, receive, send):
        await app(scope | {"server": server}, receive, send)

    return TestClient(arriving, headers={"Host": host})


def socket_status(client, path, headers):
    try:
        with client.websocket_connect(path, headers=dict(headers)):
            return 200
    except WebSocketDenialResponse as denial:
        return denial.status_code


@pytest.mark.parametrize("headers", [{"Origin": "https://other.example"}, {"Host": "other.example:8000"}])
def test_every_route_and_socket_refuses_another_site_and_the_episode_goes_on(app, headers):
    client = client_of(app)
    ok(client.post("/reset", json={"seed": 3}))
    routes = [(method, path) for path, methods in app.openapi()["paths"].items() for method in methods]
    assert ("post", "/close") in routes
    for method, path in (*routes, ("get", "/"), ("get", "/static/api.js"), ("get", "/openapi.json")):
        refused = client.request(method, path, headers=headers)
        assert refused.status_code == 403, path
        assert re.search(r"other\.example.*--allow-origin", refused.json()["detail"])
    assert [socket_status(client, path, headers) for path in ("/ws", "/mcp")] == [403, 403]
    assert ok(client.post("/step", json={"action": {"coins": 1}}))["observation"]["coins"] == 4


@pytest.mark.parametrize(
    ("server", "host", "origin", "status"),
    [
        (LOOPBACK, "localhost:8000", "http://localhost:8000", 200),
        (LOOPBACK, "LOCALHOST:80", "http://localhost", 200),
        (LOOPBACK, "127.0.0.1:9000", "http://127.0.0.1:9000", 200),
        (("::1", 8000), "[::1]:8000", "http://[::1]:8000", 200),
        (LOOPBACK, "host.docker.internal:8000", None, 200),
        (LOOPBACK, "proxy.example", None, 200),
        (LOOPBACK, "proxy.example", "https://proxy.example", 200),
        (LOOPBACK, "127.0.0.1:8000", "https://proxy.example", 200),
        (LOOPBACK, "localhost:8000", "http://localhost:5173", 200),
        (CONTAINER, "localhost:9000", "http://localhost:9000", 200),
        (CONTAINER, "192.0.2.7:8000", "http://192.0.2.7:8000", 200),
        (CONTAINER, "shop.local:8000", "http://shop.local:8000", 200),
        (CONTAINER, "simulator:8000", "http://simulator:8000", 200),
        (CONTAINER, "simulator.example", None, 200),
        (CONTAINER, "you-shop.hf.space", "https://you-shop.hf.space", 200),
        (("/run/shop.sock", None), "shop.example", None, 200),
        (LOOPBACK, "localhost:8000", "null", 403),
        (LOOPBACK, "localhost:8000", "", 403),
        (LOOPBACK, "localhost:8000", "http://[", 403),
        (LOOPBACK, "localhost:8000", "http://localhost:3000", 403),
        (LOOPBACK, "localhost:8000", "http://localhost:99999", 403),
        (LOOPBACK, "localhost:8000", "http://localhost.other.example:8000", 403),
        (LOOPBACK, "localhost:8000", "http://192.0.2.7:8000", 403),
        (LOOPBACK, "proxy.example", "http://proxy.example", 403),
        (LOOPBACK, "rebound.example:8000", "http://rebound.example:8000", 403),
        (LOOPBACK, "localhost.other.example", None, 403),
        (LOOPBACK, "127.0.0.1.other.example", None, 403),
        (LOOPBACK, "shop.local:8000", None, 403),
        (("::1", 8000), "rebound.example:8000", None, 403),
        (("::ffff:127.0.0.1", 8000), "rebound.example:8000", None, 403),
        (("::1", 8000), "[::1]:8000", "http://[::1]:3000", 403),
        (CONTAINER, "localhost:9000", "http://localhost:8000", 403),
        (CONTAINER, "rebound.example:8000", "http://rebound.example:8000", 403),
        (CONTAINER, "you-shop.hf.space", "https://other-shop.hf.space", 403),
    ],
)
def test_origin_and_host(app, server, host, origin, status):
    client, headers = client_of(app, server, host), {} if origin is None else {"Origin": origin}
    assert client.post("/reset", headers=headers).status_code == status
    assert socket_status(client, "/ws", headers) == status


def test_the_page_works_behind_a_proxy_that_rewrites_host(app):
    client = client_of(app, CONTAINER, "192.0.2.2:8000")
    for origin, status in {"https://shop.example": 200, "http://rebound.example": 403, "null": 403}.items():
        headers = {"Origin": origin, "Sec-Fetch-Site": "same-origin"}
        assert client.post("/reset", headers=headers).status_code == status


@pytest.mark.parametrize(("bound", "status"), [("0.0.0.0", 200), ("::", 200), ("127.0.0.1", 403)])
def test_a_public_server_answers_to_any_name_over_loopback_too(monkeypatch, bound, status):
    monkeypatch.setenv("UVICORN_HOST", bound)
    assert client_of(create_app(), host="sandbox.example").get("/health").status_code == status


@pytest.mark.parametrize("site", ["cross-site", "same-site"])
def test_another_site_can_only_link_to_the_page(app, site):
    def status(path, mode):
        return client_of(app).get(path, headers={"Sec-Fetch-Site": site, "Sec-Fetch-Mode": mode}).status_code

    for path in ("/state", "/rivals", "/live/stream?session=taken"):
        assert (status(path, "no-cors"), status(path, "navigate")) == (403, 403)
    assert [status(path, "navigate") for path in ("/", "/web", "/dashboard", "/docs")] == [200] * 4


@pytest.mark.parametrize("path", ["/", "/static/index.html", "/docs"])
def test_only_named_sites_may_frame_a_page(app, path):
    named = "frame-ancestors 'self' https://proxy.example http://localhost:5173"
    for server, policy in {LOOPBACK: named, CONTAINER: f"{named} https://huggingface.co"}.items():
        assert policy in client_of(app, server).get(path).headers.get_list("content-security-policy")


def test_an_allowed_site_can_read_the_replies(app):
    client, origin = client_of(app), {"Origin": "http://localhost:5173"}
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "x-session-id"}
    for response in (client.options("/reset", headers=origin | asking), client.get("/state", headers=origin)):
        assert response.status_code == 200
        assert response.headers["access-control-allow-origin"] == origin["Origin"]


@pytest.mark.parametrize("url", ["*", "null", "shop.example", "localhost:3000", "https://*.example", ""])
def test_an_allowed_origin_that_could_never_match_is_refused(url):
    with pytest.raises(InputError, match="a scheme and one host"):
        create_app(Settings(allowed_origins=[url]))


def test_a_real_server_refuses_and_says_why(toy_url):
    assert httpx.get(f"{toy_url}/state", headers={"Host": "other.example"}).status_code == 403
    with pytest.raises(InvalidStatus, match="403"), open_socket(toy_url, origin="https://other.example"):
        pass
    client = fashionsim.RemoteEnv(toy_url, headers={"Origin": "https://other.example"})
    with pytest.raises(ConnectionError, match="--allow-origin"):
        client.reset()

import pytest

from tests.live_server import live_process, live_server
from tests.server.clients import http_session


@pytest.fixture(scope="session")
def url():
    with live_server() as address:
        yield address


@pytest.fixture
def http(url):
    with http_session(url) as client:
        yield client


@pytest.fixture(scope="session")
def gates(tmp_path_factory):
    return tmp_path_factory.mktemp("gates")


@pytest.fixture(scope="session")
def toy_url(gates):
    with live_process("-m", "tests.server.toy", str(gates)) as address:
        yield address


@pytest.fixture
def toy(toy_url):
    with http_session(toy_url) as client:
        yield client

import threading

import pytest

from fashionsim.agent import Agent, Endpoint
from fashionsim.cli import main
from tests.agent.mock_endpoint import MockEndpoint


@pytest.fixture(autouse=True)
def isolated(bare_environment):
    """Applies `bare_environment` to every test of the agent."""


@pytest.fixture
def mock(monkeypatch):
    pytest.importorskip("openai")
    with MockEndpoint() as server:
        monkeypatch.setattr("fashionsim.agent.endpoint.sleep", server.pauses.append)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def agent(mock):
    def make(timeout=60, retries=2, key=None, **options):
        return Agent("mock", Endpoint(mock.url, key, timeout=timeout, retries=retries), **options)

    return make


@pytest.fixture
def cli(capsys):
    def call(*args):
        status = main(["agent", *map(str, args)])
        return status, *capsys.readouterr()

    return call

"""Shared fixtures and options. Property tests draw the same examples on every run."""

import os

import pytest
from hypothesis import HealthCheck, Phase, settings

from tests.live_server import live_server

AGENT_VARIABLES = "API_BASE_URL OPENAI_BASE_URL OPENAI_API_KEY HF_TOKEN MODEL_NAME ENV_URL ENV_BASE_URL"

settings.register_profile(
    "compiled",
    derandomize=True,
    deadline=None,  # the first example may wait for the compiler
    database=None,
    max_examples=50,
    phases=[Phase.explicit, Phase.generate],  # shrinking a whole episode takes minutes
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.data_too_large],
)
settings.register_profile("interpreted", settings.get_profile("compiled"), max_examples=8)
# For a longer hunt, or a smaller failing example: pytest --hypothesis-profile=thorough
settings.register_profile("thorough", settings.get_profile("compiled"), max_examples=1000, phases=list(Phase))
settings.load_profile("compiled" if os.environ.get("NUMBA_DISABLE_JIT", "0") == "0" else "interpreted")


def pytest_addoption(parser):
    parser.addoption("--task", action="append", help="run the contract suite on this task; may be repeated")


def pytest_generate_tests(metafunc):
    if metafunc.module.__name__.endswith("test_contract") and "task" in metafunc.fixturenames:
        tasks = metafunc.config.getoption("task") or metafunc.module.TASKS
        metafunc.parametrize("task", tasks, ids=lambda task: getattr(task, "name", task))


@pytest.fixture(scope="session")
def server_url():
    """One server with the default settings, for the tests of its clients."""
    with live_server() as url:
        yield url


@pytest.fixture
def bare_environment(monkeypatch, tmp_path):
    """The test neither meets the developer's own endpoint or key, nor writes into the checkout."""
    for name in AGENT_VARIABLES.split():
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)


def _forbid_skip(report):
    """Where everything is installed, a skip means that a test has silently stopped running."""
    if report.skipped and os.environ.get("FASHIONSIM_REQUIRE_EXTRAS"):
        reason = report.longrepr[2]
        if "real exports" not in reason:  # other people's files, which cannot be shipped
            report.outcome, report.longrepr = "failed", f"skipped with every extra installed: {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))

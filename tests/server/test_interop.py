"""Other people's clients and checkers, against our server."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

import fashionsim
from tests.live_server import ROOT, live_process, live_server
from tests.server.clients import http_session, ok


def openenv_validate(*arguments):
    """In process, so that the tests share one import of OpenEnv, which takes seconds."""
    cli = pytest.importorskip("openenv.cli.__main__")
    result = CliRunner().invoke(cli.app, ["validate", *arguments, "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def run_tool(name, *arguments, cwd):
    pytest.importorskip(name)
    command = [Path(sys.executable).with_name(name), *arguments]
    finished = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def test_openenv_validates_the_package():
    report = openenv_validate(str(ROOT))
    assert {check["check_id"]: check["status"] for check in report["results"]}["static.manifest"] == "pass"
    assert report["manifest"]["version"] == fashionsim.__version__


def test_openenv_validates_the_running_server(url):
    report = openenv_validate("--url", url)
    assert (report["passed"], report["standard_profile"]) == (True, "openenv-http/1.x")


def test_the_stock_client_plays_an_episode(url):
    generic = pytest.importorskip("openenv.core.generic_client")
    env = fashionsim.make("kirana")
    env.reset(seed=2)
    with generic.GenericEnvClient(base_url=url).sync() as client:
        result = client.reset(seed=2)
        with pytest.raises(RuntimeError, match="Moon cheese"):
            client.step({"prices": [{"product": "Moon cheese", "price": 5}]})
        while not result.done:
            result, expected = client.step({"metadata": {}}), env.step({})
            assert result.reward == expected.reward
            assert result.metadata["reward_breakdown"] == expected.metadata["reward_breakdown"]
        assert client.state()["step_count"] == env.task.max_steps


def test_schemathesis_finds_no_server_error(tmp_path):
    pytest.importorskip("schemathesis")
    # A server of its own, since it starts runs and opens sessions. The event stream rightly never ends.
    with live_server() as url:
        run_tool(
            "schemathesis",
            "run",
            f"{url}/openapi.json",
            "--checks=not_a_server_error,status_code_conformance,response_schema_conformance",
            "--exclude-path=/live/stream",
            "--phases=examples,coverage,fuzzing",
            "--max-examples=8",
            "--generation-deterministic",
            "--request-timeout=300",
            cwd=tmp_path,
        )


def test_the_image_is_given_every_file_that_it_installs():
    wanted = set(re.findall(r"/tmp/source/(\S+)", (ROOT / "Dockerfile").read_text()))
    assert "openenv.yaml" in wanted
    assert wanted <= set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))


def the_server_command():
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    return "-c", "import sys; from {} import {} as run; sys.exit(run())".format(*scripts["server"].split(":"))


@pytest.mark.parametrize(
    "launcher",
    [("-m", "uvicorn", "server.app:app"), ("-m", "server.app"), the_server_command()],
    ids=["uvicorn", "module", "command"],
)
def test_openenvs_ways_of_launching_work_from_the_checkout(launcher):
    with live_process(*launcher, "--host", "127.0.0.1", "--port", "0") as url, http_session(url) as client:
        assert ok(client.get("/metadata"))["default_task"] == "kirana"

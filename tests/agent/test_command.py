import json
import runpy
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import fashionsim
from fashionsim.agent import play, replay
from fashionsim.cli import main
from fashionsim.core.tasks import BUNDLED
from tests.agent.mock_endpoint import HANG, lines_of
from tests.live_server import ROOT, live_server


def passing(request):
    return request["messages"][0]["content"].rpartition("nothing: ")[2]


@pytest.fixture
def configured(mock, monkeypatch):
    monkeypatch.setenv("API_BASE_URL", mock.url)
    monkeypatch.setenv("MODEL_NAME", "org/model:8b")
    mock.usual = passing
    return mock


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its `hard` is not the bundled one."""
    path = tmp_path_factory.mktemp("served") / "hard.toml"
    fashionsim.copy_task("hard", path)
    path.write_text(path.read_text().replace("Product_A", "Socks"))
    with live_server("--task", path) as url:
        yield url


def test_json_extends_that_of_run_on_the_same_seeds(configured, cli, capsys, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_made_up_token")
    main(["run", "easy", "--policy", "pass", "--episodes", "2", "--json"])
    usual = json.loads(capsys.readouterr().out)
    status, out, _ = cli("easy", "--episodes", 2, "--json")
    ours = json.loads(out)

    assert status == 0
    assert ours.keys() == usual.keys() | {"counts", "results", "differences"}
    assert ours["metrics"]["profit"] == usual["metrics"]["profit"]
    assert [result["policy"] for result in ours["results"]] == ["pass", "heuristic", "org/model:8b"]
    assert set(configured.keys) == {"Bearer hf_made_up_token"}


def test_flags_win_over_variables(configured, cli, monkeypatch):
    monkeypatch.setenv("API_BASE_URL", "not a URL")
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    status, out, _ = cli("easy", "--api-base-url", configured.url, "--model", "mine", "--api-key", "chosen")
    assert status == 0
    assert "mine - heuristic" in out and "forced_passes" in out
    assert (configured.requests[0]["model"], configured.keys[0]) == ("mine", "Bearer chosen")


def test_a_policy_needs_no_model_and_its_folder_replays(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    played = json.loads(cli("easy", "--policy", "heuristic", "--seed", 5, "--json")[1])
    status, out, _ = cli("--replay", "transcripts", "--json")

    assert status == 0
    ((name, figures),) = json.loads(out).items()
    assert Path(name).name == "easy-heuristic-5.jsonl"
    assert figures["score"] == played["metrics"]["score"]["mean"]


def test_a_policy_that_fails_is_named_with_its_line(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("shaky.py").write_text("def policy(sim):\n    return lambda obs, action: {}['x']\n")
    status, _, err = cli("easy", "--policy", "shaky.py:policy", "--baselines", "none")
    assert status == 2 and "shaky.py, line 2: KeyError: 'x'" in err


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--model", " "], "set MODEL_NAME"),
        (["--api-base-url", "localhost:8080"], "http or https URL"),
        (["--episodes", 0], "episodes must be"),
        (["--seed", -1], "seed must be"),
        (["--concurrency", 0], "concurrency must be"),
        (["--context", 100], "below the context"),
        (["--timeout", 0], "timeout"),
        (["--baselines", "heuristc"], "did you mean 'heuristic'"),
        (["--policy", "heuristc"], "did you mean 'heuristic'"),
        (["--policy", "json:nothing"], "has no 'nothing'"),
        (["--policy", "pass", "--guard-model", "guard"], "no model"),
        (["--playbook", "nowhere"], "no such folder"),
        (["--transcripts", __file__], "is a file"),
        (["--replay", "."], "holds no .jsonl"),
        (["--replay", __file__], "not a fashionsim transcript"),
    ],
)
def test_a_mistake_costs_one_line_and_no_request(args, cause, configured, cli, tmp_path):
    status, out, err = cli("easy", *args)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert not configured.requests and not list(tmp_path.iterdir())


@pytest.mark.parametrize("task", ["kirana", "easy", "product_listing_qa"])
def test_a_server_gives_the_same_transcript(task, server, configured, agent):
    reports = []
    for folder, url in (("here", None), ("served", server)):
        configured.script = ['{"nonsense": 1}']
        reports.append(play(task, agent(), transcripts=folder, env_url=url))
    here, served = reports

    assert served.counts["rejected_replies"] == 1
    assert lines_of(served.transcripts[0]) == lines_of(here.transcripts[0])
    assert list(served.table) == list(here.table)
    assert replay(here.transcripts[0], env_url=server) == replay(served.transcripts[0])


@pytest.mark.parametrize("variable", ["ENV_BASE_URL", "ENV_URL"])
def test_a_servers_own_task_has_no_baselines(variable, server, configured, cli, monkeypatch):
    monkeypatch.setenv(variable, server)
    status, out, err = cli("hard")
    assert status == 0
    assert "Socks" in configured.requests[0]["messages"][1]["content"]
    assert "No baselines" in err and "heuristic" not in out


def test_inference_plays_every_task(configured, monkeypatch, tmp_path):
    # Short prompts are quick to build.
    monkeypatch.setattr(sys, "argv", ["inference.py", "--baselines", "none", "--context", "2500"])
    runpy.run_path(str(ROOT / "inference.py"), run_name="__main__")
    finished = [lines_of(path) for path in tmp_path.glob("transcripts/*")]
    assert {lines[0]["task"] for lines in finished if lines[-1]["type"] == "result"} == set(BUNDLED)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_does_not_wait_for_a_reply_and_the_run_resumes(configured, cli):
    waiting = threading.Event()
    configured.script = [passing] * 3 + [lambda request: (waiting.set(), HANG)[1]]
    # A shell's background jobs, and so their children, ignore SIGINT.
    code = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from fashionsim.cli import main; sys.exit(main())"
    )
    process = subprocess.Popen([sys.executable, "-c", code, "agent", "product_listing_qa"])
    try:
        assert waiting.wait(100)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    finally:
        process.kill()
    assert "3 steps were there already" in cli("product_listing_qa")[2]

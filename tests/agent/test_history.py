"""The agent in a real shop."""

import json
import shutil
from pathlib import Path

import pytest

import fashionsim
from fashionsim import InputError
from fashionsim.agent import play, prompts, replay
from fashionsim.agent.llm import CONTEXT, MAX_TOKENS
from tests.agent.mock_endpoint import Raw, last_message, lines_of
from tests.live_server import live_server

STORED = Path(__file__).parents[1] / "stored"
BAKERY = STORED / "history.format1"


def buyer(request):
    return '{"orders": {"1": 30}}' if "Order now" in last_message(request) else "{}"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its bakery leaves the split open."""
    bakery = shutil.copytree(BAKERY, tmp_path_factory.mktemp("served") / "bakery")
    settings = bakery / "scenario.toml"
    settings.write_text(settings.read_text().replace('split = "train"', ""))
    with live_server("--task", bakery) as url:
        yield url, bakery


def test_a_stored_transcript_replays():
    figures = replay(STORED / "history.format1.jsonl", BAKERY)
    assert (figures["steps"], figures["revenue"]) == (9, 18.5)


def test_a_model_meets_the_baselines_sales_here_and_on_a_server(mock, agent, server):
    mock.usual = buyer
    here, served = (
        play("drugstore", agent(), baselines=["pass"], transcripts=folder, env_url=url)
        for folder, url in (("here", None), ("served", server[0]))
    )
    header, opening, *_ = lines_of(here.transcripts[0])
    assert header["settings"] == {"split": "test"}
    assert "2017-10-16, 0 of 77 days" in opening["observation"]
    assert lines_of(served.transcripts[0]) == lines_of(here.transcripts[0])
    assert here.counts["rejected_replies"] == 0
    assert here.table["bound"][0] == pytest.approx(here.table["bound"][1])
    for report in (here, served):
        assert report.table.difference("mock", "pass").metrics["profit"].stderr > 0


def test_a_policys_transcript_earns_what_compare_says_with_the_same_interval(cli):
    status, out, _ = cli("supermarket", "--policy", "cover:7", "--baselines", "none", "--json")
    expected = fashionsim.compare("supermarket", ["cover:7"]).results["cover:7"].to_json()
    assert status == 0
    assert json.loads(out)["metrics"]["profit"] == pytest.approx(expected["metrics"]["profit"])

    header, *steps, _ = lines_of(next(Path("transcripts").iterdir()))
    assert max(prompts.tokens_in(prompts.as_json(step["action"])) for step in steps) < MAX_TOKENS
    longest = max(prompts.tokens_in(step["observation"]) for step in steps[1:])
    always = sum(map(prompts.tokens_in, (header["instructions"], steps[0]["observation"], prompts.LEFT_OUT)))
    assert always + longest < CONTEXT - MAX_TOKENS


@pytest.mark.parametrize("settings", [{}, {"split": "test"}, {"split": "train"}])
def test_either_split_resumes_and_replays_anywhere(settings, mock, agent, server):
    url, bakery = server
    mock.usual, mock.script = '{"orders": {"rye": 2}}', ["{}", "{}", Raw(400)]
    with pytest.raises(ConnectionError):
        play("bakery", agent(), env_url=url, **settings)
    report = play(bakery, agent(), **settings)
    (path,) = report.transcripts
    assert report.counts["resumed_steps"] == 2
    assert lines_of(path)[0]["settings"] == {"split": "test"} | settings
    assert replay(path, bakery) == replay(path, env_url=url) == lines_of(path)[-1]["figures"]


def test_a_shops_own_split_is_kept():
    (path,) = play(BAKERY, "cover:7", baselines=()).transcripts
    assert (lines_of(path)[0]["settings"], replay(path)["steps"]) == ({}, 7)


@pytest.mark.parametrize(
    ("task", "settings"),
    [("bakery", {"split": "tset"}), ("bakery", {"horizon": 3}), ("easy", {"split": "train"})],
)
def test_a_server_refuses_any_other_setting(task, settings, agent, server):
    with pytest.raises(InputError, match=f"leave out {next(iter(settings))}"):
        play(task, agent(), env_url=server[0], **settings)

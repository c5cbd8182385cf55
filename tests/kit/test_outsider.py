"""The example engine, copied out of the checkout, gets everything that ours do."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import pytest
from fastapi.testclient import TestClient
from gymnasium.utils.env_checker import check_env

import fashionsim
from fashionsim import InputError, InvalidAction
from fashionsim.server.app import create_app
from fashionsim.server.settings import Settings
from tests.training.small import any_policy

ROOT = Path(__file__).parents[2]
PLAIN = """
from pathlib import Path
from tests.server.toy import CoinJar

class Jar(CoinJar):
    def __init__(self):
        super().__init__("jar", Path())
"""


@pytest.fixture(scope="module")
def kiosk(tmp_path_factory):
    copy = tmp_path_factory.mktemp("outside") / "their_kiosk.py"
    shutil.copy(ROOT / "examples" / "newsvendor.py", copy)
    return f"{copy}:ENGINE"


def python(*args, folder, path=()):
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    variables["PYTHONPATH"] = os.pathsep.join(map(str, path))
    result = subprocess.run(
        [sys.executable, "-B", *args], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def test_it_passes_the_contract_suite(kiosk):
    run = python("-m", "pytest", "-n0", "tests/batch/test_contract.py", "--task", kiosk, folder=ROOT)
    assert " passed" in run.stdout
    assert "skipped" not in run.stdout


def test_an_engine_of_another_shape_passes_it_too(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    chosen = "--task", "tests/kit/bakery.py:ENGINE", "-k", "not TestConcurrency"
    python("-m", "pytest", "-n0", "tests/batch/test_contract.py", *chosen, folder=ROOT)


def test_editing_its_rules_changes_the_next_run_and_an_unedited_one_is_not_compiled(tmp_path):
    source = (ROOT / "examples" / "newsvendor.py").read_text()

    def run(text):
        (tmp_path / "edited_kiosk.py").write_text(text)
        command = "-m fashionsim run edited_kiosk:ENGINE --episodes 50 --json"
        result = python(*command.split(), folder=tmp_path)
        return json.loads(result.stdout)["metrics"]["profit"]["mean"], "compiling" in result.stderr

    profit = run(source)[0]
    assert run(source) == (profit, False)
    assert run(source.replace("    return profit\n", "    return profit - 1\n")) == (
        pytest.approx(profit - 30),
        True,
    )


def test_it_runs_under_gymnasium(kiosk):
    check_env(fashionsim.GymEnv(kiosk), skip_render_check=True)
    assert gymnasium.make("fashionsim/kiosk-v0").reset(seed=0)[0].shape == (7,)
    envs, sim = fashionsim.make_vec(kiosk, 2, seed=0), fashionsim.make_batch(kiosk, 2, seed=0)
    envs.reset(), sim.reset()
    reward = envs.step([[-1, -1, -1], [0, -1, 1]])[1]
    assert reward.tolist() == sim.step({"order_quantity": [[0, 0, 0], [100, 0, 200]]})[1].tolist()


def test_compare_ranks_its_policies_and_writes_a_report(kiosk, tmp_path):
    table = fashionsim.compare(kiosk, episodes=50, trace=True, horizon=10)
    assert table.difference("heuristic", "pass").metrics["profit"].low > 0
    assert table.results["heuristic"].traces["profit"][:, -1].tolist() == table["profit"][50:].tolist()
    table.to_html(tmp_path / "report.html")
    assert "Profit over time" in (tmp_path / "report.html").read_text()


def test_it_has_rows_of_products_and_refuses_another_engines_policy(kiosk, tmp_path):
    envs = fashionsim.make_vec(kiosk, observations="products")
    assert envs.feature_names["products"][:3] == ("last_demand", "mean_demand", "params.price")
    assert envs.action_names == {"products": ("order_quantity",)}
    any_policy("easy").save(tmp_path / "easy.json")
    with pytest.raises(InputError, match="kiosk is a task of 'newsvendor'"):
        fashionsim.compare(kiosk, [tmp_path / "easy.json"])


def test_a_language_model_can_play_it_with_tools(kiosk):
    tools = fashionsim.ToolEnvironment(kiosk)
    opening = tools.reset(seed=1)
    assert "news kiosk" in opening
    assert "usual_readers" not in opening
    assert "did you mean 'Daily'" in tools.act({"order_quantity": {"Dailly": 1}})
    assert "day: 1" in tools.act({"order_quantity": {"Daily": 10}})
    assert tools.get_reward() == pytest.approx(10 * (2 - 1.2))


def test_it_is_served(kiosk):
    with TestClient(create_app(Settings([kiosk]))) as client:
        assert client.get("/tasks").json()["tasks"][0]["name"] == "kiosk"
        client.post("/reset", json={"seed": 1})
        assert client.post("/step", json={"action": {"order_quantity": {"Daily": 10}}}).json()["reward"] == 8
        assert client.post("/step", json={"action": {"order_quantity": {"Daily": 201}}}).status_code == 422


def test_its_batch_pickles(kiosk):
    sim = fashionsim.make_batch(kiosk, 3)
    sim.reset()
    assert (
        pickle.loads(pickle.dumps(sim)).rollout("random")["profit"].tolist()
        == sim.rollout("random")["profit"].tolist()
    )


def test_its_environment_pickles(kiosk):
    env = fashionsim.make(kiosk)
    env.reset(seed=3)
    env.step(env.example_action())
    twin = pickle.loads(pickle.dumps(env))
    assert twin.state == env.state
    assert twin.step(env.example_action()) == env.step(env.example_action())


def test_wrong_settings_are_named_together(kiosk):
    with pytest.raises(InputError) as caught:
        fashionsim.make(kiosk, prise=1, cost=[1, 2], horizon=1.5)
    assert [word in str(caught.value) for word in ("did you mean 'price'", "cost should", "whole")] == [
        True
    ] * 3
    with pytest.raises(InvalidAction):
        fashionsim.make(kiosk).step({})


def test_an_entry_point_names_its_tasks(tmp_path):
    shutil.copy(ROOT / "examples" / "newsvendor.py", tmp_path)
    (info := tmp_path / "kiosks-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: kiosks\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[fashionsim.engines]\nnewsvendor = newsvendor:ENGINE\ngone = gone:ENGINE\n"
    )
    listed = python("-m", "fashionsim", "tasks", "--json", folder=ROOT, path=[tmp_path])
    assert json.loads(listed.stdout)[-1]["name"] == "kiosk"
    assert "gone:ENGINE cannot be loaded" in listed.stderr


def test_a_plain_environment_gets_all_that_needs_no_batch(tmp_path):
    (tmp_path / "their_jar.py").write_text(PLAIN)
    task = f"{tmp_path / 'their_jar.py'}:Jar"
    assert fashionsim.compare(task, ["heuristic"], episodes=2, seed=3)["profit"].tolist() == [43, 44]
    tools = fashionsim.ToolEnvironment(task)
    assert tools.reset(seed=3).startswith("The jar holds 3 coins.\nYou have 20 turns")
    tools.act({"coins": 5})
    assert tools.get_reward() == 5
    with TestClient(create_app(Settings([task]))) as client:
        assert client.post("/reset", json={"seed": 9}).json()["observation"]["coins"] == 9
    with pytest.raises(InputError, match="no batch engine"):
        fashionsim.make_batch(task)


def test_what_is_no_engine_is_not_called():
    with pytest.raises(InputError, match="neither an Engine nor"):
        fashionsim.make("os:getcwd")
